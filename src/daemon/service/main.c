/* perfsnapd: reads its flags and settings, and runs the service. */
#include <fcntl.h>

#include "common/base/log.h"
#include "config.h"
#include "daemon/service/journal.h"
#include "daemon/service/service.h"

/* Started without standard error, the daemon would log into whichever file took its number. */
static void fill_standard_descriptors(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    closep(&fd);
}

static int run(const Flags *flags, Error *error)
{
    CLEANUP(settings_deinit) Settings settings;
    TRY(flags_load_settings(flags, &settings, error));
    if (flags->mode == MODE_CHECK)
        return 0;
    journal_configure(flags->mode == MODE_PRIVATE ? MIN(settings.log_level, LOG_WARNING)
                                                  : settings.log_level);
    return service_run(flags, &settings, error);
}

int main(int argc, char **argv)
{
    fill_standard_descriptors();
    CLEANUP(flags_deinit) Flags flags = {0};
    Error error = {0};
    int r = flags_parse(argc, argv, &flags, &error);
    if (r < 0) {
        log_error(r, "%s", error_text(&error, r));
        fputs("Try \"perfsnapd --help\".\n", stderr);
        return r == -ENOMEM ? EXIT_FAILURE : EXIT_USAGE;
    }

    if (flags.mode == MODE_HELP)
        flags_print_help(stdout);
    else if (flags.mode == MODE_VERSION)
        puts("perfsnapd " PERFSNAP_VERSION);
    else
        r = run(&flags, &error);
    if (r < 0)
        log_error(r, "%s%s", error.text[0] ? "" : "cannot start: ", error_text(&error, r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* perfsnap-exporter: turns the spool on standard input into XML on standard output. */
#include <libxml/parser.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/spool/spool.h"
#include "common/worker/sandbox.h"
#include "export/xml/writer.h"

/* The spool can never be read, so the daemon sets it aside instead of trying again. */
enum { EXIT_UNUSABLE = 3 };

/* Far more than a spool needs, as the daemon's own memory cap bounds its size. */
#define MEMORY_MAX_BYTES (4096 * MIB)

static int sync_output(Error *error)
{
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) && fsync(STDOUT_FILENO) < 0)
        return ERROR(error, negative_errno(), "cannot sync the XML: %m");
    return 0;
}

static int fail(int status, int code, const Error *error)
{
    log_error(code, "%s", error_text(error, code));
    return status;
}

static int export(Compression compression)
{
    Error error = {0};
    int r = sandbox_enter(MEMORY_MAX_BYTES, &error);
    if (r < 0)
        return fail(EXIT_FAILURE, r, &error);

    CLEANUP(profile_deinit) Profile profile = {0};
    r = spool_load(STDIN_FILENO, &profile, &error);
    if (r < 0) {
        bool unusable = r == -EBADMSG || r == -ENODATA || r == -EPROTONOSUPPORT;
        return fail(unusable ? EXIT_UNUSABLE : EXIT_FAILURE, r, &error);
    }

    r = xml_write(&profile, STDOUT_FILENO, compression, &error);
    if (r >= 0)
        r = sync_output(&error);
    return r < 0 ? fail(EXIT_FAILURE, r, &error) : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    bool gzip = argc == 2 && text_equal(argv[1], "--gzip");
    if (argc > 1 && !gzip) {
        log_error(0, "perfsnapd runs this program, as: perfsnap-exporter [--gzip] <SPOOL >XML");
        return EXIT_USAGE;
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    tzset();
    xmlInitParser();
    return export(gzip ? COMPRESSION_GZIP : COMPRESSION_NONE);
}

#include "cli/verb.h"

#include <getopt.h>
#include <stdio.h>

#include "common/base/log.h"
#include "common/base/text.h"

int verb_usage_error(const char *verb, const char *format, ...)
{
    CLEANUP(buffer_deinit) Buffer complaint = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&complaint, format, arguments);
    va_end(arguments);

    log_error(0, "%s", buffer_text(&complaint));
    fprintf(stderr, "Try \"perfsnap %s%s--help\".\n", verb ? verb : "", verb ? " " : "");
    return EXIT_USAGE;
}

int verb_option_error(int option, char **argv)
{
    const char *word = argv[optind - 1];
    if (option == ':')
        return verb_usage_error(argv[0], "%s needs a value", word);
    if (optopt > 0 && optopt < 0x80 && !text_after(word, "--"))
        return verb_usage_error(argv[0], "%s has no option -%c", argv[0], optopt);
    return verb_usage_error(argv[0], "%s has no option %s", argv[0], word);
}

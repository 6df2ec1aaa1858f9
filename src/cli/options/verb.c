#include "cli/options/verb.h"

#include <stdio.h>

#include "cli/options/mistyped.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"

static const char *running_help = "";

int verb_run(const Verb *verb, int argc, char **argv)
{
    running_help = verb->help;
    optind = 0;
    return verb->run(argc, argv);
}

int verb_exit_status(int code, const Error *error)
{
    if (code >= 0)
        return EXIT_SUCCESS;
    if (code == -ERESTART)
        return EXIT_RESTART;
    log_error(code, "%s", error_text(error, code));
    return EXIT_FAILURE;
}

int verb_usage_error(const char *verb, const char *format, ...)
{
    CLEANUP(buffer_deinit) Buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);

    log_error(0, "%s", buffer_text(&message));
    fprintf(stderr, "Try \"perfsnap %s%s--help\".\n", verb ? verb : "", verb ? " " : "");
    return EXIT_USAGE;
}

/* getopt_long() has not moved past a word whose first letter it refused, as in `-since`. */
static const char *refused_word(char **argv, const char *letter)
{
    const char *next = argv[optind], *last = argv[optind - 1];
    if (optopt <= 0 || optopt >= 0x80)
        return last;
    if (next && text_after(next, letter))
        return next;
    return text_after(last, "--") && strchr(last, '=') ? last : letter;
}

int verb_option_name_length(const char *word)
{
    return (int)strcspn(word, "=");
}

int verb_option_error(int option, char **argv)
{
    if (option == ':')
        return verb_usage_error(argv[0], "%s needs a value", argv[optind - 1]);
    const char letter[] = {'-', (char)optopt, '\0'};
    const char *word = refused_word(argv, letter);
    if (optopt != 0 && text_after(word, "--"))
        return verb_usage_error(argv[0], "%.*s takes no value", verb_option_name_length(word),
                                word);

    CLEANUP(buffer_deinit) Buffer offer = {0};
    mistyped_offer_option(word, running_help, &offer);
    if (offer.size == 0 && text_after(word, letter) &&
        !text_after(word, "--")) /* the rest may be a value, as in -pSECRET */
        word = letter;
    return verb_usage_error(argv[0], "%s has no option %.*s%s", argv[0],
                            verb_option_name_length(word), word, buffer_text(&offer));
}

int verb_take_json(int argc, char **argv, bool *out_json)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, {0}};
    *out_json = false;
    for (int option; (option = getopt_long(argc, argv, ":", options, NULL)) != -1;) {
        if (option != 'j')
            return verb_option_error(option, argv);
        *out_json = true;
    }
    return EXIT_SUCCESS;
}

int verb_take_limit(char **argv, size_t *out)
{
    Error error = {0};
    uint64_t limit;
    if (units_parse_number(optarg, 0, UINT32_MAX, &limit, &error) < 0)
        return verb_usage_error(argv[0], "--limit: %s", error.text);
    *out = limit;
    return EXIT_SUCCESS;
}

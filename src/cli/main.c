/* perfsnap: finds the verb and runs it. */
#include <getopt.h>
#include <locale.h>
#include <stdio.h>

#include "cli/options/mistyped.h"
#include "cli/options/verb.h"
#include "cli/output/terminal.h"
#include "cli/output/url.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "config.h"

enum { ATTEMPTS_MAX = 8 }; /* a full history coarsens every few minutes, so two nearly always do */

#define VERBS(...) ((const Verb *const[]){__VA_ARGS__, NULL})

static const struct {
    const char *title;
    const Verb *const *verbs;
} groups[] = {
    {"Ask what was recorded", VERBS(&explain_verb, &report_verb, &annotate_verb, &diff_verb,
                                    &resources_verb, &snapshots_verb, &validate_verb)},
    {"Take snapshots elsewhere", VERBS(&export_verb, &push_verb, &import_verb)},
    {"Record, and run the daemon", VERBS(&record_verb, &top_verb, &status_verb, &snapshot_verb,
                                         &pause_verb, &resume_verb, &reload_verb, &forget_verb)},
    {"Events and counters",
     VERBS(&events_verb, &stat_verb, &counters_verb, &enable_verb, &disable_verb)},
    {"Names", VERBS(&symbolize_verb)},
    {"Set-up", VERBS(&doctor_verb)},
};

static const Verb *find_verb(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(groups); i++)
        for (const Verb *const *verb = groups[i].verbs; *verb; verb++)
            if (text_equal((*verb)->name, name))
                return *verb;
    return NULL;
}

static int refuse_verb(const char *word)
{
    if (word[0] == '-')
        return verb_usage_error(NULL, "there is no option %.*s before the verb",
                                verb_option_name_length(word), word);
    CLEANUP(nearest_deinit) Nearest nearest = {.typed = word};
    for (size_t i = 0; i < ARRAY_LEN(groups); i++)
        for (const Verb *const *verb = groups[i].verbs; *verb; verb++)
            if (nearest_consider(&nearest, (*verb)->name) < 0)
                return verb_exit_status(-ENOMEM, &(Error){0});
    CLEANUP(buffer_deinit) Buffer offer = {0};
    mistyped_offer(&nearest, &offer);
    return verb_usage_error(NULL, "there is no verb %s%s", word, buffer_text(&offer));
}

static void print_overview(FILE *out)
{
    fputs("Usage: perfsnap [--socket PATH] VERB [OPTION]...\n\n"
          "Tells what used the CPU, now or at any time that perfsnapd has recorded.\n",
          out);
    for (size_t i = 0; i < ARRAY_LEN(groups); i++) {
        fprintf(out, "\n%s:\n", groups[i].title);
        for (const Verb *const *verb = groups[i].verbs; *verb; verb++)
            fprintf(out, "  %-10s %s\n", (*verb)->name, (*verb)->summary);
    }
    fputs("\nOptions:\n"
          "  --socket PATH  the daemon's socket; PERFSNAP_SOCKET does the same\n"
          "  -h, --help     this list or, after a verb, its options and examples\n"
          "  -V, --version  the version\n",
          out);
}

static bool is_help(const char *word)
{
    return text_equal(word, "--help") || text_equal(word, "-h");
}

typedef struct SharedOptions {
    bool help;
    bool version;
} SharedOptions;

static int set_socket(const char *path)
{
    if (path[0] == '\0')
        return verb_usage_error(NULL, "--socket needs a path");
    if (setenv("PERFSNAP_SOCKET", path, 1) == 0)
        return EXIT_SUCCESS;
    log_error(negative_errno(), "cannot set the socket: %m");
    return EXIT_FAILURE;
}

/* Whether a word that follows the first `kept` of `argv` starts a command that the verb runs. */
static bool starts_command(char **argv, int kept, const char *word)
{
    const Verb *verb = kept > 1 ? find_verb(argv[1]) : NULL;
    if (!verb || !verb->letters || word[0] == '-')
        return false;

    bool awaits_value = false;
    optind = 0;
    for (int option;
         (option = getopt_long(kept - 1, argv + 1, verb->letters, verb->options, NULL)) != -1;) {
        awaits_value = option == ':';
        if (optarg && optarg == argv[optind] && optarg[0] == '-' && optarg[1] != '\0')
            optind--; /* no value, but an option after a bare -g */
    }
    optind = 0;
    return !awaits_value;
}

/* Takes the options that every verb shares out of `argv`, up to `--` or a command. */
static int take_shared_options(int *argc, char **argv, SharedOptions *options)
{
    int kept = 1;
    int i = 1;
    for (; i < *argc && !text_equal(argv[i], "--") && !starts_command(argv, kept, argv[i]); i++) {
        const char *socket_path = text_after(argv[i], "--socket=");
        if (socket_path)
            TRY_STATUS(set_socket(socket_path));
        else if (text_equal(argv[i], "--socket"))
            TRY_STATUS(set_socket(i + 1 < *argc ? argv[++i] : ""));
        else if (is_help(argv[i]) || (kept == 1 && text_equal(argv[i], "help")))
            options->help = true;
        else if (kept == 1 && (text_equal(argv[i], "--version") || text_equal(argv[i], "-V")))
            options->version = true;
        else
            argv[kept++] = argv[i];
    }
    while (i < *argc)
        argv[kept++] = argv[i++];
    argv[kept] = NULL;
    *argc = kept;
    return EXIT_SUCCESS;
}

static int run_verb(const Verb *verb, int argc, char **argv)
{
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        int status = verb_run(verb, argc, argv);
        if (status != EXIT_RESTART)
            return status;
    }
    log_error(0, "the history keeps changing while it is read; try again once it is filled, or "
                 "ask for a shorter span");
    return EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    opterr = 0;
    SharedOptions options = {0};
    TRY_STATUS(take_shared_options(&argc, argv, &options));

    if (options.version) {
        puts("perfsnap " PERFSNAP_VERSION);
        return EXIT_SUCCESS;
    }
    if (argc < 2) {
        print_overview(options.help ? stdout : stderr);
        return options.help ? EXIT_SUCCESS : EXIT_USAGE;
    }

    const Verb *verb = find_verb(argv[1]);
    if (!verb)
        return refuse_verb(argv[1]);
    if (options.help) {
        return verb_exit_status(terminal_write(stdout, verb->help), &(Error){0});
    }
    return run_verb(verb, argc - 1, argv + 1);
}

static void log_to_terminal(LogSite *site, int level, int code, const char *message)
{
    CLEANUP(buffer_deinit) Buffer line = {0};
    buffer_printf(&line, "%s: %s", program_invocation_short_name,
                  level == LOG_WARNING ? "warning: " : "");
    url_append_masked(&line, message);
    buffer_append_byte(&line, '\n');
    if (line.failed)
        log_to_stderr(site, level, code, message);
    else
        terminal_write(stderr, line.data);
}

int main(int argc, char **argv)
{
    /* For the widths of characters alone: numbers and messages stay as scripts expect them. */
    setlocale(LC_CTYPE, "");
    log_configure(LOG_INFO, log_to_terminal);

    int status = run(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS) {
        log_error(negative_errno(), "cannot write the output: %m");
        return EXIT_FAILURE;
    }
    return status;
}

/* perfsnap doctor */
#include <getopt.h>

#include "cli/options/verb.h"
#include "cli/output/json.h"
#include "cli/output/terminal.h"
#include "cli/verbs/doctor/checks.h"
#include "common/base/log.h"
#include "common/base/text.h"

static const struct {
    const char *name;
    Style style;
} severities[] = {
    [SEVERITY_OK] = {"ok", STYLE_GREEN},
    [SEVERITY_NOTE] = {"note", STYLE_YELLOW},
    [SEVERITY_PROBLEM] = {"problem", STYLE_RED},
};

enum { SEVERITY_WIDTH = 9, CHECK_WIDTH = 21 };

static void append_diagnosis(const Diagnosis *diagnosis, const Terminal *terminal, Buffer *out)
{
    const char *severity = severities[diagnosis->severity].name;
    terminal_append(terminal, severities[diagnosis->severity].style, severity, out);
    buffer_printf(out, "%*s%-*s", SEVERITY_WIDTH - (int)strlen(severity), "", CHECK_WIDTH,
                  diagnosis->check);
    text_append_clean(out, diagnosis->message.data, diagnosis->message.size);
    if (diagnosis->command.size > 0) {
        buffer_printf(out, "\n%*s# ", SEVERITY_WIDTH + CHECK_WIDTH, "");
        terminal_append(terminal, STYLE_BOLD, diagnosis->command.data, out);
    }
    buffer_append_byte(out, '\n');
}

static int print_text(const Diagnoses *diagnoses)
{
    Terminal terminal = terminal_of(STDOUT_FILENO);
    CLEANUP(buffer_deinit) Buffer text = {0};
    VEC_FOREACH (diagnosis, diagnoses)
        append_diagnosis(diagnosis, &terminal, &text);
    return terminal_print(&text);
}

static int print_json(const Diagnoses *diagnoses)
{
    json_auto_t *list = json_array();
    VEC_FOREACH (diagnosis, diagnoses) {
        json_t *object = json_pack("{ss ss so ss? sb}", "check", diagnosis->check, "level",
                                   severities[diagnosis->severity].name, "message",
                                   output_json_text(diagnosis->message.data), "command",
                                   diagnosis->command.size > 0 ? diagnosis->command.data : NULL,
                                   "mends", diagnosis->fixes);
        output_json_append(&list, object);
    }
    return output_json(json_pack("{sO}", "findings", list));
}

static int check_and_print(bool json)
{
    CLEANUP(system_info_deinit) SystemInfo info;
    system_info_read(&info);

    CLEANUP(diagnoses_deinit) Diagnoses diagnoses = {0};
    int r = checks_run(&info, &diagnoses);
    if (r == 0)
        r = json ? print_json(&diagnoses) : print_text(&diagnoses);
    if (r < 0) {
        log_error(r, "cannot report the findings: %m");
        return EXIT_FAILURE;
    }

    VEC_FOREACH (diagnosis, &diagnoses)
        if (diagnosis->severity == SEVERITY_PROBLEM)
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
    bool json;
    TRY_STATUS(verb_take_json(argc, argv, &json));
    if (optind < argc)
        return verb_usage_error(argv[0], "doctor takes no arguments, but got %s", argv[optind]);
    return check_and_print(json);
}

const Verb doctor_verb = {
    .name = "doctor",
    .summary = "check this machine's set-up, and say what mends each finding",
    .help = "Usage: perfsnap doctor [--json]\n"
            "\n"
            "Checks the kernel, its sysctls, the hardware counters, the service, its\n"
            "capabilities and limits, whether stacks are whole, which debug files are\n"
            "missing, and whether MaxSize= lets the snapshots reach Keep=. Under each finding\n"
            "stands the command that mends it, to be run as root. Where none on this machine\n"
            "can, the finding says what does, and the command is the nearest step. It changes\n"
            "nothing itself.\n"
            "\n"
            "The exit status is 1 if it finds a problem, and 0 if it has only notes.\n"
            "\n"
            "Options:\n"
            "  --json  for scripts\n"
            "\n"
            "Examples:\n"
            "  sudo perfsnap doctor\n"
            "  perfsnap doctor --json | jq '.findings[] | select(.level == \"problem\")'\n",
    .run = run,
};

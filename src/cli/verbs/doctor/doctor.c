/* perfsnap doctor */
#include <getopt.h>

#include "cli/options/verb.h"
#include "cli/output/json.h"
#include "cli/output/terminal.h"
#include "cli/verbs/doctor/findings.h"
#include "common/base/log.h"
#include "common/base/text.h"

static const struct {
    const char *name;
    Style style;
} levels[] = {
    [LEVEL_OK] = {"ok", STYLE_GREEN},
    [LEVEL_NOTE] = {"note", STYLE_YELLOW},
    [LEVEL_PROBLEM] = {"problem", STYLE_RED},
};

enum { LEVEL_WIDTH = 9, CHECK_WIDTH = 21 };

static void append_finding(const Finding *finding, const Terminal *terminal, Buffer *out)
{
    const char *level = levels[finding->level].name;
    terminal_append(terminal, levels[finding->level].style, level, out);
    buffer_printf(out, "%*s%-*s", LEVEL_WIDTH - (int)strlen(level), "", CHECK_WIDTH,
                  finding->check);
    text_append_clean(out, finding->message.data, finding->message.size);
    if (finding->command.size > 0) {
        buffer_printf(out, "\n%*s# ", LEVEL_WIDTH + CHECK_WIDTH, "");
        terminal_append(terminal, STYLE_BOLD, finding->command.data, out);
    }
    buffer_append_byte(out, '\n');
}

static int print_text(const Findings *findings)
{
    Terminal terminal = terminal_of(STDOUT_FILENO);
    CLEANUP(buffer_deinit) Buffer text = {0};
    VEC_FOREACH (finding, findings)
        append_finding(finding, &terminal, &text);
    return terminal_print(&text);
}

static int print_json(const Findings *findings)
{
    json_auto_t *list = json_array();
    VEC_FOREACH (finding, findings) {
        json_t *object = json_pack(
            "{ss ss so ss? sb}", "check", finding->check, "level", levels[finding->level].name,
            "message", output_json_text(finding->message.data), "command",
            finding->command.size > 0 ? finding->command.data : NULL, "mends", finding->mends);
        if (json_array_append_new(list, object) < 0)
            return -ENOMEM;
    }
    return output_json(json_pack("{sO}", "findings", list));
}

static int examine(bool json)
{
    CLEANUP(facts_deinit) Facts facts;
    facts_gather(&facts);

    CLEANUP(findings_deinit) Findings findings = {0};
    int r = findings_from_facts(&facts, &findings);
    if (r == 0)
        r = json ? print_json(&findings) : print_text(&findings);
    if (r < 0) {
        log_error(r, "cannot report the findings: %m");
        return EXIT_FAILURE;
    }

    VEC_FOREACH (finding, &findings)
        if (finding->level == LEVEL_PROBLEM)
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
    bool json;
    int status = verb_take_json(argc, argv, &json);
    if (status != EXIT_SUCCESS)
        return status;
    if (optind < argc)
        return verb_usage_error(argv[0], "doctor takes no arguments, but got %s", argv[optind]);
    return examine(json);
}

const Verb doctor_verb = {
    .name = "doctor",
    .summary = "check this machine's set-up, and say what mends each finding",
    .help =
        "Usage: perfsnap doctor [--json]\n"
        "\n"
        "Checks the kernel, its sysctls, the hardware counters, the service, its capabilities\n"
        "and limits, and which debug files are missing. Under each finding stands the command\n"
        "that mends it, to be run as root. Where none on this machine can, the finding says what\n"
        "does, and the command is the nearest step. It changes nothing itself.\n"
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

/* perfsnap counters, enable and disable */
#include <getopt.h>
#include <stdio.h>

#include "cli/daemon/client.h"
#include "cli/options/verb.h"
#include "cli/output/json.h"
#include "cli/output/table.h"
#include "common/base/cpuset.h"
#include "common/base/text.h"

typedef struct CounterFilter {
    CpuSet cpus; /* empty for all */
    bool unavailable_only;
    bool json;
} CounterFilter;

static bool is_chosen(const CounterFilter *filter, const Words *row)
{
    if (filter->unavailable_only && text_equal(words_text(row, "state"), "free"))
        return false;
    return cpuset_next(&filter->cpus, 0) < 0 ||
           cpuset_has(&filter->cpus, (int)words_number_or_zero(row, "cpu"));
}

static json_t *text_or_null(const Words *row, const char *key)
{
    const char *text = words_value(row, key);
    return text ? output_json_text(text) : json_null();
}

static int print_json(const CounterFilter *filter, const Reply *reply, Error *error)
{
    json_auto_t *counters = json_array();
    VEC_FOREACH (row, &reply->rows) {
        if (!is_chosen(filter, row))
            continue;
        json_t *counter =
            json_pack("{si si so so so so so}", "cpu", (int)words_number_or_zero(row, "cpu"), "pmc",
                      (int)words_number_or_zero(row, "pmc"), "class", text_or_null(row, "class"),
                      "state", text_or_null(row, "state"), "event", text_or_null(row, "event"),
                      "scope", text_or_null(row, "scope"), "owner", text_or_null(row, "owner"));
        output_json_append(&counters, counter);
    }

    CpuSet cpus;
    json_auto_t *offline = json_array();
    TRY(cpuset_parse(words_text(&reply->values, "offline"), &cpus, error));
    CPUSET_FOREACH (cpu, &cpus)
        output_json_append(&offline, json_integer(cpu));
    return output_json(json_pack("{sO sO}", "counters", counters, "offline_cpus", offline));
}

static int print_table(const CounterFilter *filter, const Reply *reply)
{
    static const struct {
        const char *title, *key;
        ColumnKind kind;
    } columns[] = {
        {"CPU", "cpu", COLUMN_NUMBER},   {"PMC", "pmc", COLUMN_NUMBER},
        {"CLASS", "class", COLUMN_TEXT}, {"STATE", "state", COLUMN_TEXT},
        {"EVENT", "event", COLUMN_NAME}, {"OWNER", "owner", COLUMN_NAME},
    };
    CLEANUP(table_deinit) Table table = {0};
    for (size_t i = 0; i < ARRAY_LEN(columns); i++)
        table_add_column(&table, columns[i].title, columns[i].kind);
    VEC_FOREACH (row, &reply->rows)
        for (size_t i = 0; i < ARRAY_LEN(columns) && is_chosen(filter, row); i++)
            table_add_cell(&table, "%s", words_value(row, columns[i].key) ?: "-");
    TRY(table_print(&table));

    const char *offline = words_value(&reply->values, "offline");
    if (offline)
        printf("\nOffline CPUs: %.*s\n", (int)strspn(offline, "0123456789,-"), offline);
    return 0;
}

static int run_counters(int argc, char **argv)
{
    static const struct option options[] = {{"cpus", required_argument, NULL, 'C'},
                                            {"unavailable", no_argument, NULL, 'u'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    CounterFilter filter = {0};
    Error error = {0};
    for (int option; (option = getopt_long(argc, argv, ":C:u", options, NULL)) != -1;) {
        if (option == 'u')
            filter.unavailable_only = true;
        else if (option == 'j')
            filter.json = true;
        else if (option != 'C')
            return verb_option_error(option, argv);
        else if (cpuset_parse(optarg, &filter.cpus, &error) < 0)
            return verb_usage_error(argv[0], "%s", error.text);
    }
    if (optind < argc)
        return verb_usage_error(argv[0], "counters takes no argument; choose CPUs with -C");

    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    int r = client_ask_once("counters", &reply, &error);
    if (r >= 0)
        r = filter.json ? print_json(&filter, &reply, &error) : print_table(&filter, &reply);
    return verb_exit_status(r, &error);
}

/* There are no options, so that a negative number gets the daemon's answer like any other. */
static int run_switch(int argc, char **argv)
{
    int first = argc > 1 && text_equal(argv[1], "--") ? 2 : 1;
    if (argc - first != 2 || argv[first][0] == '\0' || argv[first + 1][0] == '\0')
        return verb_usage_error(argv[0], "%s takes a CPU and a counter: numbers, or all", argv[0]);

    CLEANUP(buffer_deinit) Buffer request = {0};
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    Error error = {0};
    words_append(&request, "%s", argv[0]);
    words_append(&request, "%s", argv[first]);
    words_append(&request, "%s", argv[first + 1]);
    int r = buffer_status(&request) ?: client_ask_once(request.data, &reply, &error);
    return verb_exit_status(r, &error);
}

const Verb counters_verb = {
    .name = "counters",
    .summary = "list the daemon's counters, and who holds them",
    .help = "Usage: perfsnap counters [OPTION]...\n"
            "\n"
            "Lists each counter of each online CPU. Counters 0 to 15 serve software events and\n"
            "tracepoints, and the hardware counters follow from 16.\n"
            "\n"
            "Options:\n"
            "  -C, --cpus LIST    only these CPUs, such as 0-3,8\n"
            "  -u, --unavailable  only the counters that are held or disabled\n"
            "      --json         print JSON\n"
            "\n"
            "Examples:\n"
            "  perfsnap counters -C 0\n"
            "  perfsnap counters --unavailable\n",
    .run = run_counters,
};

const Verb enable_verb = {
    .name = "enable",
    .summary = "make a disabled counter available again",
    .help =
        "Usage: perfsnap enable CPU PMC\n"
        "\n"
        "Enables counter PMC on CPU, as pmc_enable(3) does. Either may be \"all\". It takes root,\n"
        "or the group that ManageGroup= names.\n"
        "\n"
        "Examples:\n"
        "  perfsnap enable 0 16\n"
        "  perfsnap enable all all\n",
    .run = run_switch,
};

const Verb disable_verb = {
    .name = "disable",
    .summary = "keep a counter from the daemon and its clients",
    .help =
        "Usage: perfsnap disable CPU PMC\n"
        "\n"
        "Disables counter PMC on CPU, as pmc_disable(3) does, until it is enabled again. Either\n"
        "may be \"all\"; then every counter changes or none. A counter that is held is refused:\n"
        "\"perfsnap pause\" frees those of the always-on recording. It takes root, or the group\n"
        "that ManageGroup= names.\n"
        "\n"
        "Examples:\n"
        "  perfsnap disable 0 3\n"
        "  perfsnap disable all 16\n",
    .run = run_switch,
};

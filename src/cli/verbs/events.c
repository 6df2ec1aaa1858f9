/* perfsnap events */
#include <getopt.h>

#include "cli/daemon/client.h"
#include "cli/options/verb.h"
#include "cli/output/json.h"
#include "cli/output/table.h"
#include "common/base/log.h"
#include "common/base/text.h"

static int print_json(const Reply *reply)
{
    json_auto_t *events = json_array();
    VEC_FOREACH (row, &reply->rows) {
        const char *opens = words_text(row, "opens");
        json_t *event = json_pack(
            "{so so so so}", "name", output_json_text(words_text(row, "name")), "source",
            output_json_text(words_text(row, "source")), "opens",
            text_equal(opens, "untried") ? json_null() : json_boolean(text_equal(opens, "yes")),
            "description", output_json_text(words_text(row, "description")));
        output_json_append(&events, event);
    }
    return output_json(json_pack("{sO}", "events", events));
}

static int print_table(const Reply *reply)
{
    CLEANUP(table_deinit) Table table = {0};
    table_add_column(&table, "EVENT", COLUMN_TEXT);
    table_add_column(&table, "SOURCE", COLUMN_TEXT);
    table_add_column(&table, "OPENS", COLUMN_TEXT);
    table_add_column(&table, "DESCRIPTION", COLUMN_NAME);
    VEC_FOREACH (row, &reply->rows) {
        const char *opens = words_text(row, "opens");
        table_add_cell(&table, "%s", words_text(row, "name"));
        table_style_cell(&table, text_equal(opens, "no") ? STYLE_DIM : STYLE_PLAIN);
        table_add_cell(&table, "%s", words_text(row, "source"));
        table_add_cell(&table, "%s", opens);
        table_add_cell(&table, "%s", words_text(row, "description"));
    }
    return table_print(&table);
}

static void drop_those_that_fail(Reply *reply)
{
    size_t kept = 0;
    VEC_FOREACH (row, &reply->rows) {
        if (text_equal(words_text(row, "opens"), "no"))
            words_deinit(row);
        else
            reply->rows.items[kept++] = *row;
    }
    reply->rows.count = kept;
}

static int list_events(const char *pattern, bool usable, bool json, Error *error)
{
    CLEANUP(client_deinit) Client client = CLIENT_CLOSED;
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    CLEANUP(buffer_deinit) Buffer request = {0};
    words_append(&request, "events");
    if (pattern[0] != '\0')
        words_append(&request, "%s", pattern);
    TRY(client_begin(&client, &request, false, &reply, error));

    if (usable)
        drop_those_that_fail(&reply);
    if (json)
        return print_json(&reply);
    if (reply.rows.count > 0)
        return print_table(&reply);
    log_info("no event%s has \"%s\" in its name or description", usable ? " that opens" : "",
             pattern);
    return 0;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"usable", no_argument, NULL, 'u'}, {"json", no_argument, NULL, 'j'}, {0}};
    bool usable = false;
    bool json = false;
    for (int option; (option = getopt_long(argc, argv, ":u", options, NULL)) != -1;) {
        if (option != 'u' && option != 'j')
            return verb_option_error(option, argv);
        *(option == 'u' ? &usable : &json) = true;
    }
    if (argc - optind > 1)
        return verb_usage_error(argv[0], "events takes one pattern; put it in quotes");

    Error error = {0};
    int r = list_events(optind < argc ? argv[optind] : "", usable, json, &error);
    return verb_exit_status(r, &error);
}

const Verb events_verb = {
    .name = "events",
    .summary = "list this machine's events, and whether each opens",
    .help =
        "Usage: perfsnap events [OPTION]... [PATTERN]\n"
        "\n"
        "Lists the events that have a name on this machine, and tries to open each. PATTERN is\n"
        "looked for in names and descriptions; one with * or ? must match a whole name.\n"
        "Tracepoints are slow to try, and are tried only if at most 16 match.\n"
        "\n"
        "Options:\n"
        "  -u, --usable  leave out the events that do not open\n"
        "      --json    print JSON\n"
        "\n"
        "Examples:\n"
        "  perfsnap events --usable\n"
        "  perfsnap events tlb\n"
        "  perfsnap events 'sched:*'\n",
    .run = run,
};

/* perfsnap status. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/daemon/client.h"
#include "cli/options/verb.h"
#include "cli/output/advice.h"
#include "cli/output/terminal.h"
#include "cli/verbs/status-json.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "query/selection/span.h"

typedef struct Page {
    const Reply *reply;
    Terminal terminal;
    Buffer text;
} Page;

static uint64_t figure(const Page *page, const char *key)
{
    return words_number_or_zero(&page->reply->values, key);
}

PRINTF(4, 5)
static void add_line(Page *page, const char *title, Style style, const char *format, ...)
{
    CLEANUP(buffer_deinit) Buffer clean = {0};
    va_list arguments;
    va_start(arguments, format);
    terminal_vformat(&clean, format, arguments);
    va_end(arguments);

    page->text.failed |= clean.failed;
    buffer_printf(&page->text, "%-11s", title);
    terminal_append(&page->terminal, style, buffer_text(&clean), &page->text);
    buffer_append_byte(&page->text, '\n');
}

static void add_state(Page *page)
{
    const Words *values = &page->reply->values;
    uint64_t uptime_ns = figure(page, "uptime_ns");
    add_line(page, "Daemon:", STYLE_PLAIN, "perfsnapd %s, pid %s, up %s",
             words_text(values, "version"), words_text(values, "pid"),
             units_format_span(uptime_ns).text);

    const char *state = words_text(values, "state");
    if (figure(page, "resume_ns") > 0)
        add_line(page, "State:", STYLE_YELLOW, "paused until %s",
                 time_text(figure(page, "resume_ns")).text);
    else if (text_equal(state, "paused"))
        add_line(page, "State:", STYLE_YELLOW, "paused until \"perfsnap resume\"");
    else
        add_line(page, "State:", text_equal(state, "sampling") ? STYLE_GREEN : STYLE_YELLOW, "%s",
                 state);

    add_line(page, "Cost:", STYLE_PLAIN,
             "%s of CPU (%.2f%% of a core), %s resident, workers included",
             units_format_span(figure(page, "cpu_ns")).text,
             percent_of(figure(page, "cpu_ns"), uptime_ns),
             units_format_size(figure(page, "resident_bytes")).text);
}

static void add_event(Page *page, const Words *row)
{
    bool by_period = words_number_or_zero(row, "period") > 0;
    add_line(page, "Event:", STYLE_PLAIN, "%s %s %s%s: %s samples, %s lost, %s throttled",
             words_text(row, "event"), by_period ? "every" : "at",
             words_text(row, by_period ? "period" : "frequency"), by_period ? " events" : " Hz",
             words_text(row, "samples"), words_text(row, "lost"), words_text(row, "throttled"));
    if (words_value(row, "note"))
        add_line(page, "", STYLE_YELLOW, "%s", words_text(row, "note"));
    if (words_text(row, "unsampled")[0] != '\0')
        add_line(page, "", STYLE_RED,
                 "unsampled on CPU %s, where no counter is free; see \"perfsnap counters\"",
                 words_text(row, "unsampled"));
}

static void add_samples(Page *page)
{
    VEC_FOREACH (row, &page->reply->rows)
        if (words_value(row, "event"))
            add_event(page, row);
    add_line(page, "Samples:", figure(page, "lost") > 0 ? STYLE_YELLOW : STYLE_PLAIN,
             "%" PRIu64 " taken and %" PRIu64 " lost since the start", figure(page, "samples"),
             figure(page, "lost"));
    if (figure(page, "reduced_samples") > 0)
        add_line(page, "", STYLE_YELLOW, "%" PRIu64 " lost detail at the cap; raise MemoryMax=",
                 figure(page, "reduced_samples"));

    uint64_t stacks = figure(page, "user_stacks");
    if (stacks > 0)
        add_line(page, "Stacks:", STYLE_PLAIN, "%s; %.1f%% of user stacks reached their root",
                 words_text(&page->reply->values, "call_graph"),
                 100 - percent_of(figure(page, "truncated_stacks"), stacks));
}

static void add_names(Page *page)
{
    uint64_t unnamed = figure(page, "unnamed_samples");
    uint64_t samples = unnamed + figure(page, "named_samples");
    if (samples == 0)
        return;
    add_line(page, "Names:", STYLE_PLAIN, "%.1f%% of recent samples have no name",
             percent_of(unnamed, samples));
    VEC_FOREACH (row, &page->reply->rows) {
        const char *module = words_value(row, "unnamed");
        if (!module)
            continue;
        CLEANUP(buffer_deinit) Buffer advice = {0};
        advice_for_module(module, words_text(row, "build_id"), &advice);
        add_line(page, "", STYLE_PLAIN, "%.1f%% in %s: %s",
                 percent_of(words_number_or_zero(row, "samples"), samples), module,
                 buffer_text(&advice));
    }
}

static void add_snapshots(Page *page)
{
    const Words *values = &page->reply->values;
    if (figure(page, "next_snapshot_ns") > 0)
        add_line(page, "Snapshots:", STYLE_PLAIN, "every %s, the next at %s",
                 units_format_span(figure(page, "interval_ns")).text,
                 time_text(figure(page, "next_snapshot_ns")).text);
    else
        add_line(page, "Snapshots:", STYLE_PLAIN, "on request only");

    if (figure(page, "snapshots_failed") > 0)
        add_line(page, "", figure(page, "snapshots_waiting") > 0 ? STYLE_RED : STYLE_YELLOW,
                 "%s tries failed; %s wait, and %s were given up",
                 words_text(values, "snapshots_failed"), words_text(values, "snapshots_waiting"),
                 words_text(values, "snapshots_abandoned"));
    if (words_value(values, "failure"))
        add_line(page, "", STYLE_RED, "%s", words_text(values, "failure"));

    if (figure(page, "history_snapshots") == 0) {
        add_line(page, "History:", STYLE_PLAIN, "none yet");
        return;
    }
    add_line(page, "Last:", STYLE_PLAIN, "%s%s%s", time_text(figure(page, "last_snapshot_ns")).text,
             words_value(values, "last_snapshot") ? ", " : "", words_text(values, "last_snapshot"));
    add_line(page, "History:", STYLE_PLAIN, "back to %s, %s in %s snapshot%s",
             time_text(figure(page, "history_start_ns")).text,
             units_format_size(figure(page, "history_bytes")).text,
             words_text(values, "history_snapshots"),
             figure(page, "history_snapshots") == 1 ? "" : "s");
}

static int print_status(bool json, Error *error)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    TRY(client_ask_once("status", &reply, error));
    if (json)
        return output_json(status_to_json(&reply));

    Page page = {.reply = &reply, .terminal = terminal_of(STDOUT_FILENO)};
    add_state(&page);
    add_samples(&page);
    add_names(&page);
    add_snapshots(&page);
    int r = terminal_print(&page.text);
    buffer_deinit(&page.text);
    return r;
}

static int run(int argc, char **argv)
{
    bool json;
    int status = verb_take_json(argc, argv, &json);
    if (status != EXIT_SUCCESS)
        return status;
    if (optind < argc)
        return verb_usage_error(argv[0], "status takes no argument");

    Error error = {0};
    return verb_exit_status(print_status(json, &error), &error);
}

const Verb status_verb = {
    .name = "status",
    .summary = "what the daemon samples, and how it is doing",
    .help =
        "Usage: perfsnap status [--json]\n\n"
        "Shows the events and their rates, the samples taken and lost, the daemon's own cost,\n"
        "what has no name and how to mend that, and the snapshots. Any user may ask; paths and\n"
        "modules are shown only to those who may read the snapshots.\n\n"
        "Options:\n"
        "  --json  for scripts\n\n"
        "Examples:\n"
        "  perfsnap status\n"
        "  perfsnap status --json | jq .lost\n",
    .run = run,
};

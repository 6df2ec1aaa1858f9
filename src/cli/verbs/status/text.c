/* The status as labelled lines. */
#include <inttypes.h>

#include "cli/output/runtime-notes.h"
#include "cli/output/terminal.h"
#include "cli/verbs/status/view.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/profile/budget-level.h"
#include "common/protocol/protocol.h"
#include "query/selection/span-text.h"

typedef struct StatusText {
    const Reply *reply;
    Terminal terminal;
    Buffer text;
} StatusText;

static uint64_t figure(const StatusText *status, const char *key)
{
    return words_number_or_zero(&status->reply->values, key);
}

PRINTF(4, 5)
static void add_line(StatusText *status, const char *title, Style style, const char *format, ...)
{
    CLEANUP(buffer_deinit) Buffer clean = {0};
    va_list arguments;
    va_start(arguments, format);
    terminal_vformat(&clean, format, arguments);
    va_end(arguments);

    status->text.failed |= clean.failed;
    buffer_printf(&status->text, "%-11s", title);
    terminal_append(&status->terminal, style, buffer_text(&clean), &status->text);
    buffer_append_byte(&status->text, '\n');
}

static void add_state(StatusText *status)
{
    const Words *values = &status->reply->values;
    uint64_t uptime_ns = figure(status, "uptime_ns");
    add_line(status, "Daemon:", STYLE_PLAIN, "perfsnapd %s, pid %s, up %s",
             words_text(values, "version"), words_text(values, "pid"),
             units_format_span(uptime_ns).text);

    const char *state = words_text(values, "state");
    if (figure(status, "resume_ns") > 0)
        add_line(status, "State:", STYLE_YELLOW, "paused until %s",
                 time_text(figure(status, "resume_ns")).text);
    else if (text_equal(state, "paused"))
        add_line(status, "State:", STYLE_YELLOW, "paused until \"perfsnap resume\"");
    else
        add_line(status, "State:", text_equal(state, "sampling") ? STYLE_GREEN : STYLE_YELLOW, "%s",
                 state);

    add_line(status, "Cost:", STYLE_PLAIN,
             "%s of CPU (%.2f%% of a core), %s resident, workers included",
             units_format_span(figure(status, "cpu_ns")).text,
             percent_of(figure(status, "cpu_ns"), uptime_ns),
             units_format_size(figure(status, "resident_bytes")).text);
}

static void add_budget(StatusText *status)
{
    if (figure(status, "cpu_budget_ppb") == 0) {
        add_line(status, "Budget:", STYLE_PLAIN, "off");
        return;
    }
    add_line(status, "Budget:", STYLE_PLAIN, "%g%% of the machine; the last 5 minutes took %.2g%%",
             (double)figure(status, "cpu_budget_ppb") / PPB_PER_PERCENT,
             (double)figure(status, "cpu_budget_used_ppb") / PPB_PER_PERCENT);
    uint64_t level = MIN(figure(status, "cpu_budget_level"), (uint64_t)BUDGET_LEVEL_MAX);
    uint64_t times = figure(status, "cpu_budget_times_engaged");
    if (level > BUDGET_FULL_DETAIL)
        add_line(status, "", STYLE_YELLOW,
                 "it gives up %s; raise CpuBudget=", budget_level_describe((BudgetLevel)level));
    else if (times > 0)
        add_line(status, "", STYLE_PLAIN,
                 "it has all its detail again, after giving some up %" PRIu64 " time%s", times,
                 times == 1 ? "" : "s");
}

static void add_shortages(StatusText *status)
{
    if (figure(status, "workers_killed") > 0)
        add_line(status, "Workers:", STYLE_YELLOW,
                 "%" PRIu64
                 " killed, the last at %s; the log names them, and the OOM killer may be why",
                 figure(status, "workers_killed"),
                 time_text(figure(status, "last_worker_kill_ns")).text);
    if (figure(status, "refused_files") > 0)
        add_line(status, "Files:", STYLE_YELLOW,
                 "%" PRIu64 " went without names, as there are descriptors for only %" PRIu64
                 "; raise LimitNOFILE=",
                 figure(status, "refused_files"), figure(status, "pinned_files_max"));
}

static void add_event(StatusText *status, const Words *row)
{
    bool by_period = words_number_or_zero(row, "period") > 0;
    const char *set = words_text(row, by_period ? "period" : "frequency");
    const char *current =
        words_value(row, by_period ? "current_period" : "current_frequency") ?: set;
    const char *unit = by_period ? " events" : " Hz";
    add_line(status, "Event:", STYLE_PLAIN, "%s %s %s%s: %s samples, %s lost, %s throttled",
             words_text(row, "event"), by_period ? "every" : "at", current, unit,
             words_text(row, "samples"), words_text(row, "lost"), words_text(row, "throttled"));
    if (!text_equal(current, set))
        add_line(status, "", STYLE_YELLOW, "the CPU budget has changed that from %s%s", set, unit);
    if (words_number_or_zero(row, "throttled") > 0)
        add_line(status, "", STYLE_YELLOW,
                 "the kernel throttled the sampling, not a cgroup; lower Frequency=");
    if (words_value(row, "note"))
        add_line(status, "", STYLE_YELLOW, "%s", words_text(row, "note"));
    if (words_text(row, "unsampled")[0] != '\0')
        add_line(status, "", STYLE_RED,
                 "unsampled on CPU %s, where no counter is free; see \"perfsnap counters\"",
                 words_text(row, "unsampled"));
}

static void add_samples(StatusText *status)
{
    VEC_FOREACH (row, &status->reply->rows)
        if (words_value(row, "event"))
            add_event(status, row);
    add_line(status, "Samples:", figure(status, "lost") > 0 ? STYLE_YELLOW : STYLE_PLAIN,
             "%" PRIu64 " taken and %" PRIu64 " lost since the start", figure(status, "samples"),
             figure(status, "lost"));
    if (figure(status, "reduced_samples") > 0)
        add_line(status, "", STYLE_YELLOW, "%" PRIu64 " lost detail at the cap; raise MemoryMax=",
                 figure(status, "reduced_samples"));

    uint64_t stacks = figure(status, "user_stacks");
    if (stacks > 0)
        add_line(status, "Stacks:", STYLE_PLAIN, "%s; %.1f%% of user stacks reached their root",
                 words_text(&status->reply->values, "call_graph"),
                 100 - percent_of(figure(status, "truncated_stacks"), stacks));
}

static void add_waiting(StatusText *status)
{
    const char *problem = words_value(&status->reply->values, "waiting_bpf_problem");
    if (figure(status, "waiting_frequency") == 0) {
        add_line(status, "Waiting:", STYLE_PLAIN, "off");
        return;
    }
    add_line(status, "Waiting:", STYLE_PLAIN, "%" PRIu64 " threads at %" PRIu64 " Hz, through %s",
             figure(status, "waiting_threads"), figure(status, "waiting_frequency"),
             problem ? "/proc" : "BPF");
    if (figure(status, "waiting_slowed"))
        add_line(status, "", STYLE_YELLOW, "slowed to one pass every %s, to bound the cost",
                 units_format_span(figure(status, "waiting_interval_ns")).text);
    if (problem)
        add_line(status, "", STYLE_YELLOW, "without stacks: %s", problem);
}

static void add_names(StatusText *status)
{
    uint64_t unnamed = figure(status, "unnamed_samples");
    uint64_t samples = unnamed + figure(status, "named_samples");
    if (samples == 0)
        return;
    add_line(status, "Names:", STYLE_PLAIN, "%.1f%% of the last window's samples have no name",
             percent_of(unnamed, samples));
    VEC_FOREACH (row, &status->reply->rows) {
        const char *module = words_value(row, "unnamed");
        if (!module)
            continue;
        CLEANUP(advice_deinit) Advice advice = status_advise(row);
        add_line(status, "", STYLE_PLAIN, "%.1f%% in %s: %s",
                 percent_of(words_number_or_zero(row, "samples"), samples), module,
                 buffer_text(&advice.text));
    }
}

static void add_unread_files(StatusText *status)
{
    const char *title = "Unread:";
    VEC_FOREACH (row, &status->reply->rows)
        if (words_value(row, "unread"))
            add_line(status, TAKE(title) ?: "", STYLE_YELLOW, "%s %s", words_text(row, "unread"),
                     words_text(row, "reason"));
}

static void add_runtimes(StatusText *status)
{
    CLEANUP(buffer_deinit) Buffer counts = {0};
    VEC_FOREACH (row, &status->reply->rows) {
        uint64_t processes = words_number_or_zero(row, "processes");
        if (words_value(row, "runtime") && processes > 0)
            buffer_printf(&counts, "%s%s in %" PRIu64 " process%s", counts.size > 0 ? ", " : "",
                          words_text(row, "runtime"), processes, processes == 1 ? "" : "es");
    }
    const char *title = "Runtimes:";
    if (counts.size > 0)
        add_line(status, TAKE(title), STYLE_PLAIN, "%s", buffer_text(&counts));

    CLEANUP(text_list_deinit) TextList notes = {0};
    status->text.failed |= runtime_notes_find(status->reply, &notes) < 0;
    VEC_FOREACH (note, &notes)
        add_line(status, TAKE(title) ?: "", STYLE_YELLOW, "%s", *note);
}

static void add_resources(StatusText *status)
{
    uint64_t interval_ns = figure(status, "resource_interval_ns");
    uint64_t wanted_ns = figure(status, "wanted_resource_interval_ns");
    uint64_t cgroups = figure(status, "resource_cgroups");
    if (interval_ns == 0)
        return;
    if (cgroups == 0)
        add_line(status, "Resources:", STYLE_PLAIN, "every %s; no cgroup has been read yet",
                 units_format_span(interval_ns).text);
    else
        add_line(status, "Resources:", STYLE_PLAIN,
                 "of the machine and %" PRIu64 " cgroup%s, every %s", cgroups,
                 cgroups == 1 ? "" : "s", units_format_span(interval_ns).text);
    if (interval_ns > wanted_ns)
        add_line(status, "", STYLE_YELLOW,
                 "every %s would cost too much; Exclude= leaves cgroups out",
                 units_format_span(wanted_ns).text);
}

static void add_snapshots(StatusText *status)
{
    const Words *values = &status->reply->values;
    if (figure(status, "next_snapshot_ns") > 0)
        add_line(status, "Snapshots:", STYLE_PLAIN, "every %s, the next at %s",
                 units_format_span(figure(status, "interval_ns")).text,
                 time_text(figure(status, "next_snapshot_ns")).text);
    else
        add_line(status, "Snapshots:", STYLE_PLAIN, "on request only");

    if (figure(status, "snapshots_failed") > 0)
        add_line(status, "", figure(status, "snapshots_waiting") > 0 ? STYLE_RED : STYLE_YELLOW,
                 "%s tries failed; %s wait, and %s were given up",
                 words_text(values, "snapshots_failed"), words_text(values, "snapshots_waiting"),
                 words_text(values, "snapshots_abandoned"));
    if (words_value(values, "failure"))
        add_line(status, "", STYLE_RED, "%s", words_text(values, "failure"));

    if (figure(status, "history_snapshots") == 0) {
        add_line(status, "Kept:", STYLE_PLAIN, "none yet");
        return;
    }
    add_line(status, "Last:", STYLE_PLAIN, "%s%s%s",
             time_text(figure(status, "last_snapshot_ns")).text,
             words_value(values, "last_snapshot") ? ", " : "", words_text(values, "last_snapshot"));
    add_line(status, "Kept:", STYLE_PLAIN, "back to %s, %s in %s snapshot%s",
             time_text(figure(status, "history_start_ns")).text,
             units_format_size(figure(status, "history_bytes")).text,
             words_text(values, "history_snapshots"),
             figure(status, "history_snapshots") == 1 ? "" : "s");
}

/* A size of step that reaches no further than a finer one holds nothing. */
static void add_steps(StatusText *status)
{
    uint64_t reached_ns = UINT64_MAX;
    VEC_FOREACH (row, &status->reply->rows) {
        uint64_t step_ns = words_number_or_zero(row, "step_seconds") * NS_PER_S;
        uint64_t start_ns = words_number_or_zero(row, "start_ns");
        if (step_ns == 0 || start_ns >= reached_ns)
            continue;
        reached_ns = start_ns;
        add_line(status, "", STYLE_PLAIN, "in steps of %s back to %s",
                 units_format_span(step_ns).text, time_text(start_ns).text);
    }
}

static void add_history_faults(StatusText *status)
{
    if (figure(status, "history_store_failing"))
        add_line(status, "", STYLE_RED, "writing failed, and it has yet to catch up: %s",
                 words_value(&status->reply->values, "history_store_failure")
                     ?: "root is told why");
    VEC_FOREACH (row, &status->reply->rows) {
        if (words_value(row, "damaged"))
            add_line(status, "", STYLE_YELLOW, "%s is a damaged stretch, set aside",
                     words_text(row, "damaged"));
        if (words_value(row, "newer"))
            add_line(status, "", STYLE_YELLOW, "%s is from a newer release, and is left alone",
                     words_text(row, "newer"));
    }
}

static void add_history(StatusText *status)
{
    if (!words_value(&status->reply->values, "history_store_bytes")) {
        add_line(status, "History:", STYLE_PLAIN, "off");
        return;
    }
    uint64_t max_bytes = figure(status, "history_store_max_size_bytes");
    uint64_t keep_ns = figure(status, "history_store_keep_ns");
    add_line(status, "History:", STYLE_PLAIN, "%s%s%s%s%s",
             units_format_size(figure(status, "history_store_bytes")).text, max_bytes ? " of " : "",
             max_bytes ? units_format_size(max_bytes).text : "", keep_ns ? ", kept for " : "",
             keep_ns ? units_format_span(keep_ns).text : "");
    add_steps(status);
    if (figure(status, "history_store_waiting") > 1)
        add_line(status, "", STYLE_PLAIN, "%" PRIu64 " snapshots have yet to enter",
                 figure(status, "history_store_waiting"));
    add_history_faults(status);
}

static void add_warnings(StatusText *status, const Warnings *warnings)
{
    VEC_FOREACH (warning, warnings) {
        add_line(status, "Warning:", STYLE_YELLOW, "%s:", buffer_text(&warning->message));
        add_line(status, "", STYLE_PLAIN, "%s", buffer_text(&warning->advice.text));
    }
}

int status_print_text(const Reply *reply, const Warnings *warnings)
{
    StatusText status = {.reply = reply, .terminal = terminal_of(STDOUT_FILENO)};
    add_state(&status);
    add_budget(&status);
    add_shortages(&status);
    add_samples(&status);
    add_waiting(&status);
    add_names(&status);
    add_unread_files(&status);
    add_runtimes(&status);
    add_resources(&status);
    add_snapshots(&status);
    add_history(&status);
    add_warnings(&status, warnings);
    int r = terminal_print(&status.text);
    buffer_deinit(&status.text);
    return r;
}

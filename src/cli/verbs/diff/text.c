/* What `diff` found, in sentences around its tables. */
#include <math.h>

#include "cli/output/coverage.h"
#include "cli/verbs/diff/tables.h"
#include "cli/verbs/diff/view.h"
#include "common/base/units.h"

#define LENGTHS_DIFFER 0.1

static void describe_total(const Diff *diff, Buffer *out)
{
    const Change *total = &diff->verdicts.total;
    bool many_hosts =
        diff->coverages[BEFORE].hosts.count > 1 || diff->coverages[AFTER].hosts.count > 1;
    const Coverage *first = &diff->coverages[BEFORE];
    const char *amount = diff_is_of_waiting(diff) ? "seconds" : "CPU seconds";
    if (diff_is_of_waiting(diff))
        buffer_append_text(out, "\nWaiting time, in ");
    else if (first->is_not_cpu && text_equal(diff->event.items[0], first->unit))
        buffer_append_text(out, "\nThe ");
    else if (first->is_not_cpu)
        buffer_printf(out, "\n%s, in ", diff->event.items[0]);
    else
        buffer_printf(out, "\nOn-CPU %s (%s), in ", diff->of_time ? "time" : "events",
                      diff->event.items[0]);
    if (diff->of_time && diff->per == PER_SECOND)
        buffer_append_text(out, diff_is_of_waiting(diff) ? "threads" : "cores");
    else
        buffer_printf(out, "%s a %s", diff->of_time ? amount : diff_unit(diff),
                      exposure_name(diff->per));
    buffer_printf(out, "%s: %.*f to %.*f", many_hosts && diff->per == PER_SECOND ? " a host" : "",
                  diff_decimals(diff), diff_in_units(diff, total->rates[BEFORE]),
                  diff_decimals(diff), diff_in_units(diff, total->rates[AFTER]));
    if (total->rates[BEFORE] > 0)
        buffer_printf(out, ", %+.1f%%", 100 * total->difference / total->rates[BEFORE]);
    buffer_append_text(out, total->real || !diff_knows_noise(diff) ? "\n" : ", within noise\n");
}

static void describe_noise(const Diff *diff, Buffer *out)
{
    const Batches *batches = diff->comparison.batches;
    if (diff->per != diff->request->per)
        buffer_append_text(out, "Without a duration there are no rates, so totals are compared.\n");
    if (!diff_knows_noise(diff))
        buffer_append_text(
            out,
            "The figures are not known to be counts of samples, so no change is judged against noise.\n");
    else if (diff->verdicts.model.scatter_bound > 0)
        buffer_printf(out,
                      "Noise (~) is judged from sampling and from the scatter of %zu and %zu %s.\n",
                      batches[BEFORE].exposures.count, batches[AFTER].exposures.count,
                      diff->request->runs[BEFORE].count > 1 || diff->request->runs[AFTER].count > 1
                          ? "runs"
                          : "files");
    else
        buffer_printf(
            out,
            "Noise (~) is judged from sampling, and is at least %.0f%%; several runs a side tell more.\n",
            100 * diff->verdicts.model.floor);

    double before_s = batches[BEFORE].exposure / (double)diff->request->runs[BEFORE].count;
    double after_s = batches[AFTER].exposure / (double)diff->request->runs[AFTER].count;
    if (diff->per == PER_SECOND && !diff_has_span(diff->request) &&
        diff->coverages[AFTER].files == diff->request->runs[AFTER].count &&
        fabs(after_s - before_s) > LENGTHS_DIFFER * before_s)
        buffer_append_text(
            out, "The runs differ in length. If each did the same work, use --per-run.\n");
}

static void describe_missing_callers(const Diff *diff, Buffer *out)
{
    BudgetLevel level =
        MAX(diff->coverages[BEFORE].budget_level, diff->coverages[AFTER].budget_level);
    if (level >= BUDGET_NO_CALLERS && !diff_is_of_waiting(diff) && !diff_is_of_groups(diff))
        buffer_append_text(out, "Some samples lack their callers, which alone can change "
                                "cumulative figures and call paths.\n");
}

static UnitText seconds_text(double seconds)
{
    return units_format_span((uint64_t)(seconds * NS_PER_S));
}

static void describe_partial_run(const PartialRun *part, Buffer *out)
{
    const char *path = part->run->path;
    buffer_printf(out, "Note:    only a part of %s", path ? "" : "a run");
    if (path)
        text_append_clean(out, path, strlen(path));
    buffer_printf(out, " is counted (%s), but as the whole run's work",
                  seconds_text(part->seconds).text);
    if (part->left_out_seconds > 0)
        buffer_printf(out, "; the span leaves out %s", seconds_text(part->left_out_seconds).text);
    if (part->unsampled_seconds > 0)
        buffer_printf(out, "; %s of the span was not sampled",
                      seconds_text(part->unsampled_seconds).text);
    buffer_append_byte(out, '\n');
}

static void describe_unrecorded(const Diff *diff, Side side, Buffer *out)
{
    for (Language language = LANGUAGE_NONE + 1; language < LANGUAGE_COUNT; language++)
        if (languages_have(diff_unrecorded_languages(diff, side), language) &&
            diff_compares_code(diff->request))
            buffer_printf(out,
                          "Note:    recorded without %s frames, so native functions are compared\n",
                          language_name(language));
}

static void describe_inconclusive(const Diff *diff, Buffer *out)
{
    const Gate *gate = &diff->gate;
    buffer_printf(out, "; the total rose by %.1f%% and the limit is %g%%, but noise is %.1f%%. ",
                  gate->total_percent, gate->limit_percent,
                  100 * diff->verdicts.total.noise / gate->total_before);
    if (gate->runs_needed > 0)
        buffer_printf(out, "It needs %s %zu runs a side to be sure.\n",
                      diff->verdicts.model.scatter_bound > 0 ? "about" : "at least",
                      gate->runs_needed);
    else
        buffer_append_text(
            out, "No number of runs tells so small a rise from drift; raise the limit.\n");
}

static void describe_pass(const Gate *gate, Buffer *out)
{
    buffer_printf(out, "; the total changed by %+.1f%% and the limit is %g%%. ",
                  gate->total_percent, gate->limit_percent);
    if (round(10 * gate->possible_percent) > 0)
        buffer_printf(out, "A rise of up to %.1f%% cannot be excluded.\n", gate->possible_percent);
    else
        buffer_append_text(out, "Even with noise, that is no rise.\n");
}

static void describe_failure(const Diff *diff, Buffer *out)
{
    buffer_append_text(out, diff->gate_row ? "; " : "; the total");
    if (diff->gate_row)
        diff_name_gate_row(diff, out);
    buffer_printf(out, " rose by %.1f%% of the total before, and the limit is %g%%\n",
                  diff->gate.rise_percent, diff->gate.limit_percent);
}

static void describe_gate(const Diff *diff, const Terminal *terminal, Buffer *out)
{
    static const Style styles[] = {
        [GATE_PASSED] = STYLE_GREEN, [GATE_FAILED] = STYLE_RED, [GATE_INCONCLUSIVE] = STYLE_YELLOW};
    const Gate *gate = &diff->gate;
    buffer_append_text(out, "\nGate: ");
    terminal_append(terminal, styles[gate->verdict], gate_verdict_name(gate->verdict), out);
    if (gate->stalls_decide)
        buffer_printf(out,
                      "; %s lost most samples, which may hide or feign a rise above the limit of "
                      "%g%%. Compare spans or runs without such a loss.\n",
                      units_format_span(diff->coverages[BEFORE].stalled_ns +
                                        diff->coverages[AFTER].stalled_ns)
                          .text,
                      gate->limit_percent);
    else if (gate->verdict == GATE_INCONCLUSIVE)
        describe_inconclusive(diff, out);
    else if (gate->verdict == GATE_FAILED)
        describe_failure(diff, out);
    else
        describe_pass(gate, out);
}

int diff_print_text(const DiffView *view)
{
    const Diff *diff = view->diff;
    Terminal terminal = terminal_of(STDOUT_FILENO);
    CLEANUP(buffer_deinit) Buffer out = {0};
    for (Side side = BEFORE; side < SIDES; side++) {
        terminal_append(&terminal, STYLE_BOLD, side == BEFORE ? "Before" : "After", &out);
        buffer_append_byte(&out, '\n');
        coverage_describe(&diff->coverages[side], &out);
        describe_unrecorded(diff, side, &out);
        if (diff->request->by == BY_CPU && diff->coverages[side].idle == 0)
            buffer_append_text(
                &out, "Note:    any idle time is included; to leave it out takes SeparateCpu=\n");
        VEC_FOREACH (part, &diff->partial_runs)
            if (part->side == side)
                describe_partial_run(part, &out);
    }
    describe_total(diff, &out);
    describe_noise(diff, &out);
    describe_missing_callers(diff, &out);
    TRY(diff_render_tables(view, &terminal, &out));
    if (diff->request->has_gate)
        describe_gate(diff, &terminal, &out);
    return terminal_print(&out);
}

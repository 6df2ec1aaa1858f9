#include "cli/output/coverage.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/units.h"

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void describe_time(const Coverage *coverage, Buffer *out)
{
    Span span = coverage_span(coverage);
    UnitText duration = units_format_span(coverage_duration_ns(coverage));
    bool has_start = !(coverage->lacks & LACKS_START);
    bool has_duration = !(coverage->lacks & LACKS_DURATION);
    if (has_start && has_duration)
        buffer_printf(out, "%s (%s), ", span_text(span).text, duration.text);
    else if (has_start)
        buffer_printf(
            out, "%s, ",
            (span.end_ns > span.start_ns ? span_text(span) : time_text(span.start_ns)).text);
    else if (has_duration)
        buffer_printf(out, "%s, ", duration.text);
}

static void describe_lacks(const Coverage *coverage, Buffer *out)
{
    const char *separator = "Lacks:   ";
    for (const LackName *name = lack_names; name->lack; name++) {
        if (coverage->lacks & name->lack) {
            buffer_printf(out, "%s%s", separator, name->words);
            separator = ", ";
        }
    }
    buffer_append_text(out, coverage->lacks ? "\n" : "");
}

static void describe_span(const Coverage *coverage, Buffer *out)
{
    buffer_append_text(out, "Covered: ");
    describe_time(coverage, out);
    buffer_printf(out, "%zu file%s", coverage->files, plural(coverage->files));
    if (coverage->under_way)
        buffer_append_text(out, ", the window under way");
    if (coverage->lacks & LACKS_HOST)
        buffer_append_byte(out, '\n');
    else if (coverage->hosts.count != 1)
        buffer_printf(out, ", %zu hosts\n", coverage->hosts.count);
    else
        buffer_printf(out, ", %s\n",
                      *coverage->hosts.items[0] ? coverage->hosts.items[0] : "1 host");

    if (coverage->paused.count > 0) {
        buffer_printf(out, "Paused:  %s in all: ",
                      units_format_span(span_list_duration_ns(&coverage->paused)).text);
        span_list_describe(&coverage->paused, out);
        buffer_append_byte(out, '\n');
    }

    AUTO_VEC SpanList gaps = {0};
    out->failed |= coverage_gaps(coverage, &gaps) < 0;
    if (gaps.count == 0)
        return;
    buffer_printf(out,
                  "Gaps:    %s in all: ", units_format_span(span_list_duration_ns(&gaps)).text);
    span_list_describe(&gaps, out);
    buffer_append_byte(out, '\n');
}

static void describe_samples(const Coverage *coverage, Buffer *out)
{
    if (coverage->lacks & LACKS_SAMPLES)
        buffer_append_text(out, "Samples: not counted, ");
    else
        buffer_printf(out, "Samples: %" PRIu64 ", ", coverage->samples);
    if (!lacks_is_foreign(coverage->lacks) || coverage->lost > 0)
        buffer_printf(out, "%" PRIu64 " lost%s, ", coverage->lost,
                      coverage->kind == SAMPLE_WAITING && coverage->lost > 0 ? " among all threads"
                                                                             : "");
    buffer_printf(out, "%.1f%% without a name",
                  coverage->lacks & LACKS_SAMPLES
                      ? percent_of(coverage->unnamed.weight, coverage->total.weight)
                      : percent_of(coverage->unnamed.samples, coverage->samples));
    if (coverage->throttled > 0)
        buffer_printf(out, ", sampling throttled %" PRIu64 " time%s", coverage->throttled,
                      plural(coverage->throttled));
    if (coverage->throttled_ns > 0)
        buffer_printf(out, " for %s", units_format_span(coverage->throttled_ns).text);
    if (coverage->idle > 0 && (coverage->lacks & LACKS_SAMPLES))
        buffer_append_text(out, "; idle left out");
    else if (coverage->idle > 0)
        buffer_printf(out, "; %" PRIu64 " idle left out", coverage->idle);
    if (coverage->idle > 0 && coverage->kind == SAMPLE_WAITING)
        buffer_printf(out, " (%.0f seconds, %.1f threads; see --idle)",
                      coverage->idle_weight / NS_PER_S,
                      coverage->idle_weight / (double)MAX(coverage_duration_ns(coverage), 1));
    buffer_append_byte(out, '\n');
}

static double scale_of(const Coverage *coverage)
{
    Count total = coverage->total;
    return total.weight > 0 ? count_estimate(total) / (double)total.weight : 1;
}

static void describe_files(const Coverage *coverage, Buffer *out)
{
    if (coverage_overlap_ns(coverage) >= GAP_MIN_NS)
        buffer_printf(out, "Note:    files of one host overlap by %s; what both saw counts twice\n",
                      units_format_span(coverage_overlap_ns(coverage)).text);
    if (coverage->damaged.count > 0)
        buffer_printf(out, "Note:    %zu unreadable file%s skipped\n", coverage->damaged.count,
                      plural(coverage->damaged.count));
}

void coverage_describe_budget(const Coverage *coverage, Buffer *out)
{
    if (coverage->budget_level != BUDGET_FULL_DETAIL)
        buffer_printf(
            out,
            "Note:    the daemon reached its CpuBudget=; no time is missing, but for a while it gave up\n         %s\n",
            budget_level_describe(coverage->budget_level));
}

static void describe_notes(const Coverage *coverage, Buffer *out)
{
    const double least_scale = 1.001; /* that three decimals can show */
    if (coverage->total.missed > 0)
        buffer_printf(out,
                      "Note:    %s time and rates are estimated: scaled by %s%.3f for lost samples "
                      "and throttling of the sampling\n",
                      coverage->kind == SAMPLE_WAITING ? "waiting" : "CPU",
                      scale_of(coverage) < least_scale ? "under " : "",
                      MAX(scale_of(coverage), least_scale));
    if (coverage->stalled_ns > coverage->unestimated_ns)
        buffer_printf(out,
                      "Note:    %s lost most samples; what ran then is guessed from the seconds "
                      "nearby\n",
                      units_format_span(coverage->stalled_ns - coverage->unestimated_ns).text);
    if (coverage->unestimated_ns > 0)
        buffer_printf(out,
                      "Note:    %s lost most samples, and what ran then is unknown: CPU time and "
                      "rates are lower bounds,\n         and the shares say nothing of that time\n",
                      units_format_span(coverage->unestimated_ns).text);
    VEC_FOREACH (cpus, &coverage->cpus_without_counter)
        buffer_printf(out, "Note:    CPU %s had no counter; what ran there is left out\n", *cpus);
    if (coverage->estimated > coverage->estimated_in_steps)
        buffer_printf(out,
                      "Note:    %" PRIu64 " samples have no second, and were taken in "
                      "proportion to the span\n",
                      coverage->estimated - coverage->estimated_in_steps);
    if (coverage->reduced != REDUCED_NOTHING)
        buffer_printf(out, "Note:    the daemon reached its memory cap, and gave up some %s\n",
                      coverage->reduced == REDUCED_STACKS ? "stacks" : "stacks and names");
    coverage_describe_budget(coverage, out);
    describe_files(coverage, out);
    for (size_t i = 0; i < coverage->other_events.count; i++)
        buffer_printf(out, "%s%s%s", i == 0 ? "Note:    --event can also choose " : ", ",
                      coverage->other_events.items[i],
                      i + 1 == coverage->other_events.count ? "\n" : "");
}

static void describe_history(const Coverage *coverage, Buffer *out)
{
    if (coverage->step_seconds > 0) {
        buffer_printf(
            out,
            "Steps:   of up to %s, without lines, threads, short-lived pids or any second "
            "but the busiest: ",
            units_format_span(coverage->step_seconds * NS_PER_S).text);
        span_list_describe(&coverage->steps, out);
        buffer_append_byte(out, '\n');
    }
    if (coverage->estimated_in_steps > 0)
        buffer_printf(out,
                      "Note:    the span cuts a step, so %" PRIu64
                      " samples are estimated from the whole step\n",
                      coverage->estimated_in_steps);
    if (coverage->thinned > 0)
        buffer_printf(
            out,
            "Note:    %.1f%% of the samples have " NAME_THINNED
            " for their middle frames; cumulative figures and callers may lack that much\n",
            percent_of(coverage->thinned, coverage->samples));
    if (coverage->without_code > 0)
        buffer_printf(out,
                      "Note:    %zu snapshot%s only in the history, which keeps no machine code\n",
                      coverage->without_code, coverage->without_code == 1 ? " is" : "s are");
}

void coverage_describe_caveats(const Coverage *coverage, Buffer *out)
{
    describe_history(coverage, out);
    describe_notes(coverage, out);
}

void coverage_describe(const Coverage *coverage, Buffer *out)
{
    describe_span(coverage, out);
    describe_samples(coverage, out);
    describe_lacks(coverage, out);
    coverage_describe_caveats(coverage, out);
}

void coverage_describe_time(const Coverage *coverage, Buffer *out)
{
    describe_span(coverage, out);
    if (coverage->step_seconds > 0)
        buffer_printf(out, "Steps:   of up to %s\n",
                      units_format_span(coverage->step_seconds * NS_PER_S).text);
    describe_files(coverage, out);
}

static json_t *gaps_to_json(const Coverage *coverage)
{
    AUTO_VEC SpanList gaps = {0};
    json_t *array = coverage_gaps(coverage, &gaps) == 0 ? json_array() : NULL;
    VEC_FOREACH (gap, &gaps)
        output_json_append(&array, json_pack("{s:o, s:o}", "start", output_json_time(gap->start_ns),
                                             "end", output_json_time(gap->end_ns)));
    return array;
}

/* Replaces the figures that the files do not give with null. */
static void set_lacks(const Coverage *coverage, json_t **object)
{
    static const struct {
        Lacks lacks;
        const char *keys[10];
    } unknown[] = {
        {LACKS_START, {"start"}},
        {LACKS_START | LACKS_DURATION, {"end", "gaps"}},
        {LACKS_DURATION, {"seconds"}},
        {LACKS_HOST, {"hosts"}},
        {LACKS_SAMPLES, {"samples", "unnamed", "idle"}},
        {LACKS_SECONDS,
         {"lost", "throttled", "throttled_seconds", "paused_seconds", "stalled_seconds",
          "unestimated_seconds", "overlap_seconds", "step_seconds"}},
    };
    for (size_t i = 0; i < ARRAY_LEN(unknown); i++)
        for (const char *const *key = unknown[i].keys; (coverage->lacks & unknown[i].lacks) && *key;
             key++)
            output_json_set(object, *key, json_null());
    json_t *names = json_array();
    for (const LackName *name = lack_names; name->lack; name++)
        if (coverage->lacks & name->lack)
            output_json_append(&names, json_string(name->key));
    output_json_set(object, "lacks", names);
}

json_t *coverage_to_json(const Coverage *coverage)
{
    Span span = coverage_span(coverage);
    uint32_t step_seconds = MAX(coverage->step_seconds, coverage->summed_step_seconds) ?: 1;
    // clang-format off
    json_t *object = json_pack("{s:o, s:o, s:f, s:o, s:f, s:I, s:o, s:o, s:I, s:I, s:I, s:I, s:I, s:I, s:b,"
                     " s:f, s:f, s:f, s:f, s:b, s:f, s:o, s:I, s:I, s:I, s:b}",
        "start", output_json_time(span.start_ns),
        "end", output_json_time(span.end_ns),
        "seconds", (double)coverage_duration_ns(coverage) / NS_PER_S,
        "gaps", gaps_to_json(coverage),
        "overlap_seconds", (double)coverage_overlap_ns(coverage) / NS_PER_S,
        "files", (json_int_t)coverage->files,
        "damaged", output_json_texts(&coverage->damaged),
        "hosts", output_json_texts(&coverage->hosts),
        "samples", (json_int_t)coverage->samples,
        "lost", (json_int_t)coverage->lost,
        "throttled", (json_int_t)coverage->throttled,
        "unnamed", (json_int_t)coverage->unnamed.samples,
        "estimated", (json_int_t)coverage->estimated,
        "idle", (json_int_t)coverage->idle,
        "reduced", coverage->reduced != REDUCED_NOTHING,
        "paused_seconds", (double)span_list_duration_ns(&coverage->paused) / NS_PER_S,
        "throttled_seconds", (double)coverage->throttled_ns / NS_PER_S,
        "stalled_seconds", (double)coverage->stalled_ns / NS_PER_S,
        "unestimated_seconds", (double)coverage->unestimated_ns / NS_PER_S,
        "rates_estimated", coverage->total.missed > 0,
        "scale", scale_of(coverage),
        "cpus_without_counter", output_json_texts(&coverage->cpus_without_counter),
        "step_seconds", (json_int_t)step_seconds,
        "thinned", (json_int_t)coverage->thinned,
        "without_code", (json_int_t)coverage->without_code,
        "under_way", coverage->under_way);
    // clang-format on
    if (coverage->budget_level != BUDGET_FULL_DETAIL)
        output_json_set(&object, "budget_level", json_integer(coverage->budget_level));
    if (coverage->lacks)
        set_lacks(coverage, &object);
    if (coverage->undecided > 0)
        output_json_set(&object, "undecided", json_integer((json_int_t)coverage->undecided));
    if (coverage->without_threads.count > 0)
        output_json_set(
            &object, "without_threads_seconds",
            json_real((double)span_list_duration_ns(&coverage->without_threads) / NS_PER_S));
    if (coverage->kind == SAMPLE_WAITING)
        output_json_set(&object, "idle_seconds", json_real(coverage->idle_weight / NS_PER_S));
    return object;
}

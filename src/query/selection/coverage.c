#include "query/selection/coverage.h"

#include <inttypes.h>

#include "cli/output/json.h"
#include "common/base/clock.h"
#include "common/base/units.h"

#define GAP_MIN_NS NS_PER_S /* a shorter one is the seam between two files */

void coverage_deinit(Coverage *coverage)
{
    VEC_DEINIT(&coverage->spans);
    text_list_deinit(&coverage->hosts);
    VEC_FOREACH (spans, &coverage->host_spans)
        VEC_DEINIT(spans);
    VEC_DEINIT(&coverage->host_spans);
    text_list_deinit(&coverage->events);
    text_list_deinit(&coverage->other_events);
    text_list_deinit(&coverage->damaged);
    *coverage = (Coverage){0};
}

int text_list_intern(TextList *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i], text))
            return (int)i;
    TRY(text_list_add(list, text));
    return (int)list->count - 1;
}

static int add_source(Coverage *coverage, const Profile *profile, const Source *source)
{
    TRY(VEC_RESERVE(&coverage->host_spans, 1));
    int host = TRY(text_list_intern(&coverage->hosts, profile_text(profile, source->host)));
    TRY(VEC_EXTEND(&coverage->host_spans, coverage->hosts.count));
    Span span = {source->start_ns, source->end_ns};
    coverage->source_time_ns += span.end_ns - span.start_ns;
    coverage->reduced = MAX(coverage->reduced, source->reduced);
    TRY(span_list_add(&coverage->host_spans.items[host], span));
    return span_list_add(&coverage->spans, span);
}

int coverage_add(Coverage *coverage, const Profile *profile)
{
    const Catalog *catalog = &profile->catalog;
    coverage->files++;
    VEC_FOREACH (source, &profile->sources)
        TRY(add_source(coverage, profile, source));
    VEC_FOREACH (event, &profile->events)
        TRY(text_list_intern(&coverage->events, profile_text(profile, event->name)));
    VEC_FOREACH (cpu, &profile->cpus) {
        coverage->lost += cpu->lost;
        coverage->throttled += cpu->throttled;
    }
    VEC_FOREACH (entry, &profile->entries) {
        const Location *location = &catalog->locations.items[profile_leaf(profile, entry)];
        coverage->samples += entry->count.samples;
        if (catalog_lacks_name(catalog, &catalog->symbols.items[location->symbol]))
            coverage->unnamed += entry->count.samples;
    }
    return 0;
}

uint64_t coverage_duration_ns(const Coverage *coverage)
{
    return span_list_duration_ns(&coverage->spans);
}

uint64_t coverage_host_time_ns(const Coverage *coverage)
{
    uint64_t total_ns = 0;
    VEC_FOREACH (spans, &coverage->host_spans)
        total_ns += span_list_duration_ns(spans);
    return total_ns;
}

static uint64_t overlap_ns(const Coverage *coverage)
{
    return coverage->source_time_ns - coverage_host_time_ns(coverage);
}

static Span whole_span(const Coverage *coverage)
{
    const SpanList *spans = &coverage->spans;
    return spans->count > 0
               ? (Span){spans->items[0].start_ns, spans->items[spans->count - 1].end_ns}
               : (Span){0};
}

static int find_gaps(const Coverage *coverage, SpanList *gaps)
{
    for (size_t i = 1; i < coverage->spans.count; i++) {
        Span gap = {coverage->spans.items[i - 1].end_ns, coverage->spans.items[i].start_ns};
        if (gap.end_ns - gap.start_ns >= GAP_MIN_NS)
            TRY(VEC_PUSH(gaps, gap));
    }
    return 0;
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void describe_span(const Coverage *coverage, Buffer *out)
{
    buffer_printf(out, "Covered: %s (%s), %zu file%s, ", span_text(whole_span(coverage)).text,
                  units_format_span(coverage_duration_ns(coverage)).text, coverage->files,
                  plural(coverage->files));
    if (coverage->hosts.count != 1)
        buffer_printf(out, "%zu hosts\n", coverage->hosts.count);
    else
        buffer_printf(out, "%s\n", *coverage->hosts.items[0] ? coverage->hosts.items[0] : "1 host");

    AUTO_VEC SpanList gaps = {0};
    out->failed |= find_gaps(coverage, &gaps) < 0;
    if (gaps.count == 0)
        return;
    buffer_printf(out,
                  "Gaps:    %s in all: ", units_format_span(span_list_duration_ns(&gaps)).text);
    span_list_describe(&gaps, out);
    buffer_append_byte(out, '\n');
}

static void describe_samples(const Coverage *coverage, Buffer *out)
{
    buffer_printf(out, "Samples: %" PRIu64 ", %" PRIu64 " lost, %.1f%% without a name",
                  coverage->samples, coverage->lost,
                  100.0 * (double)coverage->unnamed / (double)MAX(coverage->samples, 1));
    if (coverage->throttled > 0)
        buffer_printf(out, ", throttled %" PRIu64 " time%s", coverage->throttled,
                      plural(coverage->throttled));
    if (coverage->idle > 0)
        buffer_printf(out, "; %" PRIu64 " idle left out", coverage->idle);
    buffer_append_byte(out, '\n');
}

static void describe_doubts(const Coverage *coverage, Buffer *out)
{
    if (coverage->estimated > 0)
        buffer_printf(out,
                      "Note:    %" PRIu64 " samples have no second, and were taken in "
                      "proportion to the span\n",
                      coverage->estimated);
    if (overlap_ns(coverage) >= GAP_MIN_NS)
        buffer_printf(out, "Note:    files of one host overlap by %s; what both saw counts twice\n",
                      units_format_span(overlap_ns(coverage)).text);
    if (coverage->reduced != REDUCED_NOTHING)
        buffer_printf(out, "Note:    the daemon reached its memory cap, and gave up some %s\n",
                      coverage->reduced == REDUCED_STACKS ? "stacks" : "stacks and names");
    if (coverage->damaged.count > 0)
        buffer_printf(out, "Note:    %zu unreadable file%s skipped\n", coverage->damaged.count,
                      plural(coverage->damaged.count));
    for (size_t i = 0; i < coverage->other_events.count; i++)
        buffer_printf(out, "%s%s%s", i == 0 ? "Note:    --event can also choose " : ", ",
                      coverage->other_events.items[i],
                      i + 1 == coverage->other_events.count ? "\n" : "");
}

void coverage_describe(const Coverage *coverage, Buffer *out)
{
    describe_span(coverage, out);
    describe_samples(coverage, out);
    describe_doubts(coverage, out);
}

static json_t *gaps_to_json(const Coverage *coverage)
{
    AUTO_VEC SpanList gaps = {0};
    json_t *array = find_gaps(coverage, &gaps) == 0 ? json_array() : NULL;
    VEC_FOREACH (gap, &gaps)
        output_json_append(&array, json_pack("{s:o, s:o}", "start", output_json_time(gap->start_ns),
                                             "end", output_json_time(gap->end_ns)));
    return array;
}

json_t *coverage_to_json(const Coverage *coverage)
{
    Span span = whole_span(coverage);
    // clang-format off
    return json_pack("{s:o, s:o, s:f, s:o, s:f, s:I, s:o, s:o, s:I, s:I, s:I, s:I, s:I, s:I, s:b}",
        "start", output_json_time(span.start_ns),
        "end", output_json_time(span.end_ns),
        "seconds", (double)coverage_duration_ns(coverage) / NS_PER_S,
        "gaps", gaps_to_json(coverage),
        "overlap_seconds", (double)overlap_ns(coverage) / NS_PER_S,
        "files", (json_int_t)coverage->files,
        "damaged", output_json_texts(&coverage->damaged),
        "hosts", output_json_texts(&coverage->hosts),
        "samples", (json_int_t)coverage->samples,
        "lost", (json_int_t)coverage->lost,
        "throttled", (json_int_t)coverage->throttled,
        "unnamed", (json_int_t)coverage->unnamed,
        "estimated", (json_int_t)coverage->estimated,
        "idle", (json_int_t)coverage->idle,
        "reduced", coverage->reduced != REDUCED_NOTHING);
    // clang-format on
}

#include "query/selection/coverage.h"

#include "common/profile/loss.h"
#include "common/profile/own-frame.h"

void coverage_deinit(Coverage *coverage)
{
    free(coverage->unit);
    VEC_DEINIT(&coverage->spans);
    VEC_DEINIT(&coverage->sampled);
    VEC_DEINIT(&coverage->paused);
    VEC_DEINIT(&coverage->steps);
    VEC_DEINIT(&coverage->without_threads);
    text_list_deinit(&coverage->cpus_without_counter);
    text_list_deinit(&coverage->hosts);
    VEC_FOREACH (spans, &coverage->host_spans)
        VEC_DEINIT(spans);
    VEC_DEINIT(&coverage->host_spans);
    text_list_deinit(&coverage->events);
    text_list_deinit(&coverage->other_events);
    text_list_deinit(&coverage->damaged);
    unmatched_deinit(&coverage->unmatched);
    *coverage = (Coverage){0};
}

static int name_cpus_without_counter(Coverage *coverage, const Profile *profile,
                                     const Source *source)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    buffer_printf(&text, "%s%s%s", profile_text(profile, source->cpus_without_counter),
                  source->host ? " of " : "", profile_text(profile, source->host));
    TRY(buffer_status(&text));
    return text_list_intern(&coverage->cpus_without_counter, text.data);
}

static bool counts_event(const Coverage *coverage, const Profile *profile, uint32_t event)
{
    return profile->events.items[event].kind == coverage->kind;
}

static bool has_sampled(const Coverage *coverage, const Profile *profile, uint32_t source)
{
    VEC_FOREACH (cpu, &profile->cpus)
        if (cpu->source == source && counts_event(coverage, profile, cpu->event))
            return true;
    return false;
}

static int add_source(Coverage *coverage, const Profile *profile, uint32_t position)
{
    const Source *source = &profile->sources.items[position];
    TRY(VEC_RESERVE(&coverage->host_spans, 1));
    int host = TRY(text_list_intern(&coverage->hosts, profile_text(profile, source->host)));
    TRY(VEC_EXTEND(&coverage->host_spans, coverage->hosts.count));
    if (profile->lacks & LACKS_START)
        return 0;
    Span span = {source->start_ns, source->end_ns};
    TRY(span_list_add(&coverage->spans, span));
    if (!has_sampled(coverage, profile, position))
        return span_list_add(&coverage->paused, span);

    coverage->source_time_ns += span.end_ns - span.start_ns;
    coverage->reduced = MAX(coverage->reduced, source->reduced);
    coverage->budget_level = MAX(coverage->budget_level, source->budget_level);
    coverage->step_seconds = MAX(coverage->step_seconds, source->step_seconds);
    if (source->step_seconds > 0)
        TRY(span_list_add(&coverage->steps, span));
    if (source->cpus_without_counter && coverage->kind == SAMPLE_ON_CPU)
        TRY(name_cpus_without_counter(coverage, profile, source));
    TRY(span_list_add(&coverage->host_spans.items[host], span));
    return span_list_add(&coverage->sampled, span);
}

/* Steps and sums do not say which of their losses got an estimate, only whether any did. */
static void add_losses(Coverage *coverage, const Profile *profile, Count total)
{
    VEC_FOREACH (loss, &profile->losses) {
        if (!counts_event(coverage, profile, loss->key.event))
            continue;
        bool is_settled =
            profile_is_sums(profile) || profile->sources.items[loss->key.source].step_seconds > 0;
        uint64_t stalled_ns = loss->stalled ? loss_duration_ns(profile, loss) : 0;
        coverage->throttled_ns += loss->throttled_ns;
        coverage->stalled_ns += stalled_ns;
        coverage->unestimated_ns +=
            (is_settled ? total.missed : loss->weight) == 0 ? stalled_ns : 0;
    }
}

static int add_event(Coverage *coverage, const Profile *profile, const ProfileEvent *event)
{
    if (!coverage->unit) {
        coverage->unit = TRY_ALLOC(strdup(profile_text(profile, event->unit)));
        coverage->is_not_cpu = event->is_not_cpu;
    }
    return text_list_intern(&coverage->events, profile_text(profile, event->name));
}

int coverage_add(Coverage *coverage, const Profile *profile)
{
    const Catalog *catalog = &profile->catalog;
    coverage->lacks |= profile_lacks(profile);
    if (profile->lacks & LACKS_START)
        coverage->undated_ns += profile->end_ns - profile->start_ns;
    for (uint32_t i = 0; i < profile->sources.count; i++)
        TRY(add_source(coverage, profile, i));
    VEC_FOREACH (event, &profile->events)
        if (event->kind == coverage->kind)
            TRY(add_event(coverage, profile, event));
    VEC_FOREACH (cpu, &profile->cpus) {
        if (!counts_event(coverage, profile, cpu->event))
            continue;
        coverage->lost += cpu->lost;
        coverage->throttled += cpu->throttled;
    }
    Count total = {0};
    VEC_FOREACH (entry, &profile->entries) {
        if (!counts_event(coverage, profile, entry->key.event))
            continue;
        const Location *location = &catalog->locations.items[own_location(profile, entry)];
        count_add(&total, entry->count);
        if (catalog_lacks_name(catalog, &catalog->symbols.items[location->symbol]))
            count_add(&coverage->unnamed, entry->count);
        if (entry_is_of_step(profile, entry) &&
            profile_stack_is_thinned(profile, &profile->stacks.items[entry->key.stack]))
            coverage->thinned += entry->count.samples;
    }
    count_add(&coverage->total, total);
    coverage->samples += total.samples;
    add_losses(coverage, profile, total);
    return 0;
}

uint64_t coverage_duration_ns(const Coverage *coverage)
{
    if (coverage->lacks & LACKS_DURATION)
        return 0;
    return span_list_duration_ns(&coverage->sampled) + coverage->undated_ns;
}

uint64_t coverage_host_duration_ns(const Coverage *coverage, const char *host)
{
    if (coverage->lacks & (LACKS_START | LACKS_DURATION))
        return 0;
    for (size_t i = 0; i < coverage->hosts.count; i++)
        if (text_equal(coverage->hosts.items[i], host))
            return span_list_duration_ns(&coverage->host_spans.items[i]);
    return 0;
}

/* One file of another program's has a source for each value of a label, all over the same time. */
static bool repeats_host(const Profile *profile, uint32_t source)
{
    for (uint32_t i = 0; lacks_is_foreign(profile->lacks) && i < source; i++)
        if (profile->sources.items[i].host == profile->sources.items[source].host)
            return true;
    return false;
}

uint64_t coverage_sampled_ns(const Profile *profile)
{
    uint64_t total_ns = 0;
    for (uint32_t i = 0; i < profile->sources.count; i++)
        if (profile_has_sampled(profile, i, EVENT_ANY) && !repeats_host(profile, i))
            total_ns += profile->sources.items[i].end_ns - profile->sources.items[i].start_ns;
    return total_ns;
}

uint64_t coverage_overlap_ns(const Coverage *coverage)
{
    if (lacks_is_foreign(coverage->lacks))
        return 0; /* such files are mostly of one process each */
    uint64_t overlap_ns = coverage->source_time_ns;
    VEC_FOREACH (spans, &coverage->host_spans)
        overlap_ns -= span_list_duration_ns(spans);
    return overlap_ns;
}

Span coverage_span(const Coverage *coverage)
{
    const SpanList *spans = &coverage->spans;
    return spans->count > 0
               ? (Span){spans->items[0].start_ns, spans->items[spans->count - 1].end_ns}
               : (Span){0};
}

int coverage_gaps(const Coverage *coverage, SpanList *gaps)
{
    if (coverage->lacks & (LACKS_START | LACKS_DURATION))
        return 0;
    for (size_t i = 1; i < coverage->spans.count; i++) {
        Span gap = {coverage->spans.items[i - 1].end_ns, coverage->spans.items[i].start_ns};
        if (gap.end_ns - gap.start_ns >= GAP_MIN_NS)
            TRY(VEC_PUSH(gaps, gap));
    }
    return 0;
}

#include "query/findings/series/series.h"

#include <string.h>

/* The daemon counts such a pass in each of its seconds, but it saw only one instant. */
#define SLOWEST_PASS_SECONDS 15.0

void series_set_deinit(SeriesSet *set)
{
    VEC_FOREACH (series, &set->list)
        VEC_DEINIT(&series->points);
    VEC_DEINIT(&set->list);
    index_deinit(&set->index);
    cgroup_names_deinit(&set->cgroup_names);
    strings_deinit(&set->strings);
}

const Series *series_set_find(const SeriesSet *set, SeriesKey key)
{
    _Static_assert(sizeof(SeriesKey) == 20, "a SeriesKey has no padding, and compares as bytes");
    INDEX_FOREACH (i, &set->index, hash_bytes(&key, sizeof(key)))
        if (memcmp(&set->list.items[i].key, &key, sizeof(key)) == 0)
            return &set->list.items[i];
    return NULL;
}

int series_set_add(SeriesSet *set, SeriesKey key)
{
    const Series *known = series_set_find(set, key);
    if (known)
        return (int)(known - set->list.items);
    TRY(cgroup_names_add(&set->cgroup_names, strings_get(&set->strings, key.cgroup)));
    return INDEX_PUSH(&set->index, hash_bytes(&key, sizeof(key)), &set->list, (Series){.key = key});
}

static Measure observed_by(Measure measure)
{
    if (measure == MEASURE_WAITING)
        return MEASURE_WAITING_OBSERVED;
    if (measure == MEASURE_PEAK_CPU)
        return MEASURE_PEAKS_OBSERVED;
    return measure_is_of_samples(measure) ? MEASURE_CPU_OBSERVED : MEASURE_RESOURCES_OBSERVED;
}

const Series *series_observed(const SeriesSet *set, SeriesKey key)
{
    return series_set_find(set, (SeriesKey){observed_by(key.measure), .host = key.host});
}

int series_add_point(Series *series, Span span, double amount, uint32_t step)
{
    if (amount == 0 || span.end_ns <= span.start_ns)
        return 0;
    series->total += amount;
    return VEC_PUSH(&series->points, (Point){span, (float)amount, step});
}

double point_amount_within(const Point *point, Span span)
{
    return point->amount * (double)span_duration_ns(span_overlap(point->span, span)) /
           (double)span_duration_ns(point->span);
}

static double amount_within(const Series *series, Span span, uint32_t step)
{
    double amount = 0;
    VEC_FOREACH (point, &series->points)
        if (point->step <= step && spans_overlap(point->span, span))
            amount += point_amount_within(point, span);
    return amount;
}

double series_rate(const SeriesSet *set, SeriesKey key, Span span, uint32_t step)
{
    const Series *series = series_set_find(set, key);
    const Series *observed = series_observed(set, key);
    if (!series || !observed)
        return 0;
    double seconds = amount_within(observed, span, step);
    return seconds > 0 ? amount_within(series, span, step) / seconds : 0;
}

static const Series *budget_levels(const SeriesSet *set, StringId host)
{
    return series_set_find(set, (SeriesKey){MEASURE_BUDGET_LEVEL, .host = host});
}

BudgetLevel series_budget_level(const SeriesSet *set, StringId host, Span span)
{
    const Series *levels = budget_levels(set, host);
    BudgetLevel level = BUDGET_FULL_DETAIL;
    for (size_t i = 0; levels && i < levels->points.count; i++)
        if (spans_overlap(levels->points.items[i].span, span))
            level = MAX(level, (BudgetLevel)levels->points.items[i].amount);
    return level;
}

double series_quantum_at(const SeriesSet *set, const Series *series, BudgetLevel level)
{
    if (series->key.measure == MEASURE_WAITING)
        return level >= BUDGET_FEW_PASSES ? MAX(series->quantum, SLOWEST_PASS_SECONDS)
                                          : series->quantum;
    const Series *levels = budget_levels(set, series->key.host);
    if (!levels || level < BUDGET_RATE_4TH)
        return series->quantum;
    return MAX(series->quantum, levels->quantum * budget_level_rate_divisor(level));
}

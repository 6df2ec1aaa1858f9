#include "query/findings/series/thresholds.h"

#define MEGABYTE ((double)MIB)

double series_last_limit(const SeriesSet *set, Measure measure, StringId host, StringId cgroup)
{
    const Series *limits = series_set_find(set, (SeriesKey){measure, host, .cgroup = cgroup});
    const Point *last = NULL;
    for (size_t i = 0; limits && i < limits->points.count; i++)
        if (!last || limits->points.items[i].span.end_ns > last->span.end_ns)
            last = &limits->points.items[i];
    return last ? last->amount / span_seconds(last->span) : 0;
}

/*
 * A tenth of a core, or more on a large machine, but never so much that one spinning thread is
 * missed. Beyond that, the work of a garbage collection or of one heavy request is let pass.
 */
static Threshold cpu_threshold(const SeriesSet *set, SeriesKey key)
{
    double cpus = series_last_limit(set, MEASURE_CPU_LIMIT, key.host, 0);
    double quota = series_last_limit(set, MEASURE_CPU_LIMIT, key.host, key.cgroup);
    double floor = MIN(MAX(0.1, cpus / 160), 0.4);
    double scale = quota > 0 && key.cgroup ? MIN(MAX(quota, 0.25), 1) : 1;
    return (Threshold){.floor = floor * scale, .excess = 13 * floor * scale};
}

/* A share of the cgroup's limit, if that is less than `bytes` and the like share of the machine. */
static double memory_floor(const SeriesSet *set, SeriesKey key, double bytes, double of_machine,
                           double of_limit)
{
    double machine = series_last_limit(set, MEASURE_MEMORY_LIMIT, key.host, 0);
    double limit = series_last_limit(set, MEASURE_MEMORY_LIMIT, key.host, key.cgroup);
    double floor = MAX(bytes, of_machine * machine);
    return limit > 0 ? MIN(floor, of_limit * limit) : floor;
}

static Threshold waiting_threshold(WaitKind wait)
{
    if (wait == WAIT_CPU)
        return (Threshold){0.2, 3, true};
    return wait_is_passive(wait) ? (Threshold){0.35, 3.5, true} : (Threshold){0.2, 3.5, true};
}

Threshold threshold_of(const SeriesSet *set, const Series *series)
{
    SeriesKey key = series->key;
    switch (key.measure) {
    case MEASURE_CPU:
        return cpu_threshold(set, key);
    case MEASURE_CGROUP_CPU: {
        /* The small jobs of a whole cgroup add up, so it takes more. */
        Threshold of_program = cpu_threshold(set, key);
        return (Threshold){.floor = 2 * of_program.floor, .excess = 4 * of_program.excess};
    }
    case MEASURE_STARTS:
        return (Threshold){.floor = 1, .excess = 30};
    case MEASURE_WAITING:
        return waiting_threshold(key.wait);
    case MEASURE_THROTTLED:
        return (Threshold){.floor = 0.2, .excess = 2};
    case MEASURE_STEAL:
        return (Threshold){
            .floor = MAX(0.15 * series_last_limit(set, MEASURE_CPU_LIMIT, key.host, 0), 0.15),
            .excess = 3};
    case MEASURE_RESIDENT:
        return (Threshold){.floor = memory_floor(set, key, 96 * MEGABYTE, 0.004, 0.25)};
    case MEASURE_CGROUP_MEMORY:
        return (Threshold){
            .floor = 0.3 * series_last_limit(set, MEASURE_MEMORY_LIMIT, key.host, key.cgroup)};
    case MEASURE_MEMORY_PRESSURE:
        return (Threshold){.floor = 0.1, .excess = 1};
    default:
        return (Threshold){0};
    }
}

/* Memory does not wander as traffic does, and a leak matters long before it is large. */
Threshold threshold_of_drift(const SeriesSet *set, const Series *series, double *ratio)
{
    Threshold threshold = threshold_of(set, series);
    if (series->key.measure == MEASURE_RESIDENT) {
        *ratio = 1.3;
        return (Threshold){.floor = memory_floor(set, series->key, 32 * MEGABYTE, 0.001, 0.1)};
    }
    *ratio = GRADUAL_MIN_RATIO;
    threshold.floor *= series->quantum > 0 ? 1.5 : 1;
    return threshold;
}

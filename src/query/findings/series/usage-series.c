#include "query/findings/series/usage-series.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "export/formats/display-name.h"
#include "query/findings/series/sample-series.h"

/*
 * A quota's periods count only while the cgroup runs, and the usual ones are 10 to the second. One
 * that wakes now and then and is throttled each time is not throttled all the time.
 */
#define PERIODS_MIN_PER_SECOND 5.0

/* One interval of usage, and the host, cgroup and program whose series it goes into. */
typedef struct Interval {
    SeriesSet *set;
    const Usage *usage;
    SeriesKey key;
    uint32_t step;
} Interval;

static Span span_of(const Usage *usage)
{
    return (Span){usage->start_ns, usage->end_ns};
}

static double value_of(const Interval *interval, Resource resource)
{
    return (double)interval->usage->values[resource];
}

static int add_amount(const Interval *interval, Measure measure, double amount)
{
    if (amount == 0)
        return 0;
    SeriesKey key = interval->key;
    key.measure = measure;
    int position = TRY(series_set_add(interval->set, key));
    return series_add_point(&interval->set->list.items[position], span_of(interval->usage), amount,
                            interval->step);
}

static int add_level(const Interval *interval, Measure measure, double level)
{
    return add_amount(interval, measure, level * span_seconds(span_of(interval->usage)));
}

/* A long interval's last reading would miss what came and went. */
static double memory_of(const Interval *interval)
{
    return value_of(interval, interval->step == STEP_SECOND ? RESOURCE_MEMORY_BYTES
                                                            : RESOURCE_MEMORY_PEAK_BYTES);
}

static int add_machine_or_cgroup(const Interval *interval)
{
    TRY(add_amount(interval, MEASURE_STEAL, value_of(interval, RESOURCE_STEAL_NS) / NS_PER_S));
    TRY(add_amount(interval, MEASURE_MEMORY_PRESSURE,
                   value_of(interval, RESOURCE_MEMORY_PRESSURE_NS) / NS_PER_S));
    TRY(add_amount(interval, MEASURE_OOM_KILLS, value_of(interval, RESOURCE_OOM_KILLS)));
    TRY(add_amount(interval, MEASURE_IO,
                   value_of(interval, RESOURCE_READ_BYTES) +
                       value_of(interval, RESOURCE_WRITTEN_BYTES)));
    TRY(add_level(interval, MEASURE_CPU_LIMIT,
                  value_of(interval, RESOURCE_CPU_LIMIT_MICROCORES) / MICROCORES_PER_CORE));
    return add_level(interval, MEASURE_MEMORY_LIMIT,
                     value_of(interval, RESOURCE_MEMORY_LIMIT_BYTES));
}

/* Without a limit, a cgroup's memory is mostly page cache, which may grow as it likes. */
static int add_cgroup(const Interval *interval)
{
    double periods = MAX(value_of(interval, RESOURCE_PERIODS),
                         PERIODS_MIN_PER_SECOND * span_seconds(span_of(interval->usage)));
    TRY(add_level(interval, MEASURE_THROTTLED,
                  value_of(interval, RESOURCE_THROTTLED_PERIODS) / periods));
    if (interval->usage->values[RESOURCE_MEMORY_LIMIT_BYTES] != NO_LIMIT)
        TRY(add_level(interval, MEASURE_CGROUP_MEMORY, memory_of(interval)));
    return add_machine_or_cgroup(interval);
}

static int add_process(Interval *interval, const Profile *profile)
{
    const Process *process = &profile->processes.items[interval->usage->process];
    const char *name = program_name(profile, process);
    if (process->pid == PID_MERGED || program_is_unjudged(name))
        return 0;
    interval->key.name = TRY(strings_add(&interval->set->strings, name));
    return add_level(interval, MEASURE_RESIDENT, memory_of(interval));
}

static int add_usage(SeriesSet *set, const Profile *profile, const Usage *usage)
{
    const Source *source = &profile->sources.items[usage->source];
    const char *cgroup = profile_text(profile, usage->cgroup);
    if (usage->end_ns <= usage->start_ns || text_ends_with(cgroup, "/perfsnapd.service"))
        return 0;
    Interval interval = {set, usage, .step = source_step(profile, source)};
    interval.key.host = TRY(strings_add(&set->strings, profile_text(profile, source->host)));
    if (usage->scope == USAGE_OF_MACHINE) {
        TRY(add_level(&interval, MEASURE_RESOURCES_OBSERVED, 1));
        return add_machine_or_cgroup(&interval);
    }
    interval.key.cgroup = TRY(strings_add(&set->strings, cgroup));
    return usage->scope == USAGE_OF_CGROUP ? add_cgroup(&interval)
                                           : add_process(&interval, profile);
}

int series_add_usage(SeriesSet *set, const Profile *profile)
{
    VEC_FOREACH (usage, &profile->usage)
        TRY(add_usage(set, profile, usage));
    return 0;
}

#include "query/findings/usage-series.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "export/formats/display-name.h"
#include "query/findings/sample-series.h"

/*
 * A quota's periods count only while the cgroup runs, and the usual ones are 10 to the second. One
 * that wakes now and then and is throttled each time is not throttled all the time.
 */
#define PERIODS_MIN_PER_SECOND 5.0

/* One interval, and whose it is. */
typedef struct Reading {
    SeriesSet *set;
    const Usage *usage;
    SeriesKey key;
    uint32_t step;
} Reading;

static Span span_of(const Usage *usage)
{
    return (Span){usage->start_ns, usage->end_ns};
}

static double value_of(const Reading *reading, Resource resource)
{
    return (double)reading->usage->values[resource];
}

static int add_amount(const Reading *reading, Measure measure, double amount)
{
    if (amount == 0)
        return 0;
    SeriesKey key = reading->key;
    key.measure = measure;
    int position = TRY(series_set_add(reading->set, key));
    return series_add_point(&reading->set->list.items[position], span_of(reading->usage), amount,
                            reading->step);
}

static int add_level(const Reading *reading, Measure measure, double level)
{
    return add_amount(reading, measure, level * span_seconds(span_of(reading->usage)));
}

/* A long interval's last reading would miss what came and went. */
static double memory_of(const Reading *reading)
{
    return value_of(reading, reading->step == STEP_SECOND ? RESOURCE_MEMORY_BYTES
                                                          : RESOURCE_MEMORY_PEAK_BYTES);
}

static int add_machine_or_cgroup(const Reading *reading)
{
    TRY(add_amount(reading, MEASURE_STEAL, value_of(reading, RESOURCE_STEAL_NS) / NS_PER_S));
    TRY(add_amount(reading, MEASURE_MEMORY_PRESSURE,
                   value_of(reading, RESOURCE_MEMORY_PRESSURE_NS) / NS_PER_S));
    TRY(add_amount(reading, MEASURE_OOM_KILLS, value_of(reading, RESOURCE_OOM_KILLS)));
    TRY(add_amount(reading, MEASURE_IO,
                   value_of(reading, RESOURCE_READ_BYTES) +
                       value_of(reading, RESOURCE_WRITTEN_BYTES)));
    TRY(add_level(reading, MEASURE_CPU_LIMIT,
                  value_of(reading, RESOURCE_CPU_LIMIT_MICROCORES) / MICROCORES_PER_CORE));
    return add_level(reading, MEASURE_MEMORY_LIMIT, value_of(reading, RESOURCE_MEMORY_LIMIT_BYTES));
}

/* Without a limit, a cgroup's memory is mostly page cache, which may grow as it likes. */
static int add_cgroup(const Reading *reading)
{
    double periods = MAX(value_of(reading, RESOURCE_PERIODS),
                         PERIODS_MIN_PER_SECOND * span_seconds(span_of(reading->usage)));
    TRY(add_level(reading, MEASURE_THROTTLED,
                  value_of(reading, RESOURCE_THROTTLED_PERIODS) / periods));
    if (reading->usage->values[RESOURCE_MEMORY_LIMIT_BYTES] != NO_LIMIT)
        TRY(add_level(reading, MEASURE_CGROUP_MEMORY, memory_of(reading)));
    return add_machine_or_cgroup(reading);
}

static int add_process(Reading *reading, const Profile *profile)
{
    const Process *process = &profile->processes.items[reading->usage->process];
    const char *name = program_name(profile, process);
    if (process->pid == PID_MERGED || program_is_unjudged(name))
        return 0;
    reading->key.name = TRY(strings_add(&reading->set->strings, name));
    return add_level(reading, MEASURE_RESIDENT, memory_of(reading));
}

static int add_usage(SeriesSet *set, const Profile *profile, const Usage *usage)
{
    const Source *source = &profile->sources.items[usage->source];
    const char *cgroup = profile_text(profile, usage->cgroup);
    if (usage->end_ns <= usage->start_ns || text_ends_with(cgroup, "/perfsnapd.service"))
        return 0;
    Reading reading = {set, usage, .step = source_step(profile, source)};
    reading.key.host = TRY(strings_add(&set->strings, profile_text(profile, source->host)));
    if (usage->scope == USAGE_OF_MACHINE) {
        TRY(add_level(&reading, MEASURE_RESOURCES_OBSERVED, 1));
        return add_machine_or_cgroup(&reading);
    }
    reading.key.cgroup = TRY(strings_add(&set->strings, cgroup));
    return usage->scope == USAGE_OF_CGROUP ? add_cgroup(&reading) : add_process(&reading, profile);
}

int series_add_usage(SeriesSet *set, const Profile *profile)
{
    VEC_FOREACH (usage, &profile->usage)
        TRY(add_usage(set, profile, usage));
    return 0;
}

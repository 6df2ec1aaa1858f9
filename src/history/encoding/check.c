#include "history/encoding/check.h"

#include "common/profile/seconds.h"

#define TIME_MAX_NS (UINT64_C(16725225600) * NS_PER_S) /* the year 2500, as in XML */

static bool is_span(uint64_t start_ns, uint64_t end_ns)
{
    return start_ns <= end_ns && end_ns < TIME_MAX_NS;
}

/* Adds to a total, unless that would pass `max`. */
static bool add_within(Count *total, Count count, Count max)
{
    if (count.samples > max.samples - total->samples || count.weight > max.weight - total->weight ||
        count.missed > max.missed - total->missed)
        return false;
    count_add(total, count);
    return true;
}

static const Count count_max = {INT64_MAX, INT64_MAX, INT64_MAX};

int check_header(const Profile *profile, Error *error)
{
    if (!is_span(profile->start_ns, profile->end_ns))
        return ERROR(error, -EBADMSG, "its span is impossible");
    if (profile->sources.count == 0)
        return ERROR(error, -EBADMSG, "it has no source");
    VEC_FOREACH (source, &profile->sources)
        if (!is_span(source->start_ns, source->end_ns) || source->peak_ns >= TIME_MAX_NS ||
            source->reduced > REDUCED_DETAIL || source->budget_level > BUDGET_LEVEL_MAX)
            return ERROR(error, -EBADMSG, "a source is impossible");
    VEC_FOREACH (event, &profile->events)
        if (event->kind > SAMPLE_WAITING)
            return ERROR(error, -EBADMSG, "an event is of no known kind");

    Count total = {0};
    VEC_FOREACH (cpu, &profile->cpus)
        if (!add_within(&total, (Count){cpu->samples, cpu->lost, cpu->throttled}, count_max))
            return ERROR(error, -EBADMSG, "the CPUs' counts add up to more than 2^63");
    return 0;
}

static int check_losses(const Profile *profile, Error *error)
{
    Count total = {0};
    VEC_FOREACH (loss, &profile->losses) {
        const Source *source = &profile->sources.items[loss->key.source];
        if (loss->key.second != SECOND_UNKNOWN &&
            (loss->key.second < seconds_at(profile, source->start_ns) ||
             loss->key.second > seconds_last(profile, source->start_ns, source->end_ns)))
            return ERROR(error, -EBADMSG, "a loss lies outside its source");
        if (!add_within(&total, (Count){loss->samples, loss->weight, loss->throttled_ns},
                        count_max))
            return ERROR(error, -EBADMSG, "the losses add up to more than 2^63");
    }
    return 0;
}

static bool suits_event(const Profile *profile, uint32_t event, WaitKind wait, StringId on)
{
    if (profile->events.items[event].kind == SAMPLE_ON_CPU)
        return wait == WAIT_NONE && on == 0;
    return wait != WAIT_NONE && wait < WAIT_KINDS;
}

static int check_waits(const Profile *profile, Error *error)
{
    bool suit = true;
    VEC_FOREACH (entry, &profile->entries)
        suit &= suits_event(profile, entry->key.event, entry->key.wait, entry->key.on);
    VEC_FOREACH (total, &profile->cumulative)
        suit &= suits_event(profile, total->event, total->wait, 0);
    return suit ? 0 : ERROR(error, -EBADMSG, "a kind of wait does not suit its event");
}

static int check_usage(const Profile *profile, const Usage *usage, Error *error)
{
    if (usage->source >= profile->sources.count || usage->scope > USAGE_OF_PROCESS ||
        (usage->scope == USAGE_OF_PROCESS &&
         profile->processes.items[usage->process].source != usage->source))
        return ERROR(error, -EBADMSG, "some usage is of nothing that its source had");
    const Source *source = &profile->sources.items[usage->source];
    if (usage->start_ns < source->start_ns || usage->end_ns < usage->start_ns ||
        usage->end_ns > source->end_ns)
        return ERROR(error, -EBADMSG, "some usage lies outside its source");
    return 0;
}

static int check_process(const Process *process, Error *error)
{
    if (process->started_ns >= TIME_MAX_NS)
        return ERROR(error, -EBADMSG, "a process starts at an impossible time");
    for (size_t kind = 0; kind < SAMPLE_KINDS; kind++)
        if (process->pid == PID_MERGED && process->unsampled[kind] > process->merged)
            return ERROR(error, -EBADMSG, "the counts of a merged process disagree");
    return 0;
}

static int check_entries(const Profile *profile, Error *error)
{
    AUTO_FREE uint64_t *samples = TRY_ALLOC(calloc(profile->events.count + 1, sizeof(*samples)));
    Count total = {0};
    VEC_FOREACH (entry, &profile->entries) {
        if (!add_within(&total, entry->count, count_max))
            return ERROR(error, -EBADMSG, "the counts add up to more than 2^63");
        if (entry->count.samples == 0 && entry->count.weight > 0)
            return ERROR(error, -EBADMSG, "a count has a weight but no samples");
        samples[entry->key.event] += entry->count.samples;
    }
    VEC_FOREACH (cpu, &profile->cpus)
        samples[cpu->event] -= cpu->samples;
    for (size_t i = 0; i < profile->events.count; i++)
        if (samples[i] != 0)
            return ERROR(error, -EBADMSG, "the CPUs and the stacks differ in their samples");
    VEC_FOREACH (cumulative, &profile->cumulative)
        if (!add_within(&(Count){0}, cumulative->count, total))
            return ERROR(error, -EBADMSG, "a cumulative count exceeds the total");
    return 0;
}

static int check_buckets(const Profile *profile, Error *error)
{
    AUTO_FREE Count *timed = TRY_ALLOC(calloc(profile->entries.count + 1, sizeof(*timed)));
    uint32_t last_second = seconds_last(profile, profile->start_ns, profile->end_ns);
    VEC_FOREACH (bucket, &profile->buckets) {
        if (bucket->second > last_second)
            return ERROR(error, -EBADMSG, "a time bucket lies outside the span");
        if (!add_within(&timed[bucket->entry], bucket->count,
                        profile->entries.items[bucket->entry].count))
            return ERROR(error, -EBADMSG, "time buckets hold more than their entry");
    }
    return 0;
}

int check_samples(const Profile *profile, Error *error)
{
    VEC_FOREACH (process, &profile->processes)
        TRY(check_process(process, error));
    VEC_FOREACH (usage, &profile->usage)
        TRY(check_usage(profile, usage, error));
    TRY(check_waits(profile, error));
    TRY(check_losses(profile, error));
    TRY(check_entries(profile, error));
    return check_buckets(profile, error);
}

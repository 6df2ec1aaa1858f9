/*
 * The tables that say whose the samples are move out of the profile, and each source's rows come
 * back in turn. A merge then copies just the stacks and names that those refer to.
 */
#include "query/selection/split.h"

#include "common/profile/merge.h"
#include "common/profile/seconds.h"

#define DROPPED UINT32_MAX

typedef struct Split {
    Profile *part;
    Profile whole;          /* the tables that moved out */
    U32Vec entry_sources;   /* beside `whole.entries` */
    U32Vec events, entries; /* their positions in `part`, or DROPPED */
} Split;

static void split_deinit(Split *split)
{
    profile_deinit(&split->whole);
    VEC_DEINIT(&split->entry_sources);
    VEC_DEINIT(&split->events);
    VEC_DEINIT(&split->entries);
}

static int move_tables_out(Split *split)
{
    Profile *part = split->part;
    VEC_FOREACH (entry, &part->entries)
        TRY(VEC_PUSH(&split->entry_sources, profile_source_of(part, entry)));
    VEC_FOREACH (process, &part->processes)
        process->source = 0;
    split->whole = (Profile){.start_ns = part->start_ns,
                             .sources = TAKE(part->sources),
                             .labels = TAKE(part->labels),
                             .events = TAKE(part->events),
                             .cpus = TAKE(part->cpus),
                             .losses = TAKE(part->losses),
                             .entries = TAKE(part->entries),
                             .buckets = TAKE(part->buckets)};
    TRY(VEC_EXTEND(&split->events, split->whole.events.count));
    return VEC_EXTEND(&split->entries, split->whole.entries.count);
}

static uint32_t shifted(const Split *split, uint32_t second)
{
    uint32_t by = seconds_at(&split->whole, split->part->start_ns);
    return second == SECOND_UNKNOWN ? second : second - MIN(second, by);
}

/* A pause keeps all the events, as its snapshot did. */
static int take_metadata(Split *split, uint32_t source)
{
    const Profile *whole = &split->whole;
    Profile *part = split->part;
    part->sources.count = part->labels.count = part->events.count = 0;
    part->start_ns = whole->sources.items[source].start_ns;
    part->end_ns = whole->sources.items[source].end_ns;
    TRY(VEC_PUSH(&part->sources, whole->sources.items[source]));
    VEC_FOREACH (label, &whole->labels)
        if (label->source == source)
            TRY(VEC_PUSH(&part->labels, (Label){0, label->key, label->value}));

    bool paused = !profile_has_sampled(whole, source, EVENT_ANY);
    for (uint32_t i = 0; i < split->events.count; i++) {
        bool kept = paused || profile_has_sampled(whole, source, i);
        split->events.items[i] = kept ? (uint32_t)part->events.count : DROPPED;
        if (kept)
            TRY(VEC_PUSH(&part->events, whole->events.items[i]));
    }
    return 0;
}

static int take_counters(Split *split, uint32_t source)
{
    Profile *part = split->part;
    part->cpus.count = part->losses.count = 0;
    VEC_FOREACH (cpu, &split->whole.cpus) {
        CpuCount copy = *cpu;
        copy.source = 0;
        copy.event = split->events.items[cpu->event];
        if (cpu->source == source)
            TRY(VEC_PUSH(&part->cpus, copy));
    }
    VEC_FOREACH (loss, &split->whole.losses) {
        Loss copy = *loss;
        copy.key = (LossKey){split->events.items[loss->key.event], 0, loss->key.idle,
                             shifted(split, loss->key.second)};
        if (loss->key.source == source && copy.key.event != DROPPED)
            TRY(VEC_PUSH(&part->losses, copy));
    }
    return 0;
}

static int take_samples(Split *split, uint32_t source)
{
    Profile *part = split->part;
    part->entries.count = part->buckets.count = 0;
    for (size_t i = 0; i < split->entry_sources.count; i++) {
        ProfileEntry entry = split->whole.entries.items[i];
        entry.key.event = split->events.items[entry.key.event];
        bool kept = split->entry_sources.items[i] == source && entry.key.event != DROPPED;
        split->entries.items[i] = kept ? (uint32_t)part->entries.count : DROPPED;
        if (kept)
            TRY(VEC_PUSH(&part->entries, entry));
    }
    VEC_FOREACH (bucket, &split->whole.buckets) {
        uint32_t entry = split->entries.items[bucket->entry];
        if (entry != DROPPED)
            TRY(VEC_PUSH(&part->buckets,
                         (TimeBucket){entry, shifted(split, bucket->second), bucket->count}));
    }
    return 0;
}

int split_sources(Profile *profile, SourceHandler *handler, void *context)
{
    if (profile->sources.count == 1)
        return handler(context, profile);

    CLEANUP(split_deinit) Split split = {.part = profile};
    TRY(move_tables_out(&split));
    for (uint32_t i = 0; i < split.whole.sources.count; i++) {
        TRY(take_metadata(&split, i));
        TRY(take_counters(&split, i));
        TRY(take_samples(&split, i));
        CLEANUP(profile_deinit) Profile copy = {0};
        CLEANUP(merge_deinit) Merge merge = {.profile = &copy};
        TRY(merge_add(&merge, profile));
        TRY(handler(context, &copy));
    }
    return 0;
}

/*
 * The tables that say whose the samples are move out of the profile, and each source's rows come
 * back in turn. A merge then copies just the stacks and names that those refer to.
 */
#include "query/selection/split.h"

#include "common/profile/merge.h"
#include "common/profile/seconds.h"

#define DROPPED UINT32_MAX

typedef struct Split {
    Profile *single;        /* the given profile, which holds one source at a time */
    Profile whole;          /* the tables that moved out */
    U32Vec entry_sources;   /* beside `whole.entries` */
    U32Vec events, entries; /* their positions in `single`, or DROPPED */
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
    Profile *single = split->single;
    VEC_FOREACH (entry, &single->entries)
        TRY(VEC_PUSH(&split->entry_sources, profile_source_of(single, entry)));
    VEC_FOREACH (process, &single->processes)
        process->source = 0;
    split->whole = (Profile){.start_ns = single->start_ns,
                             .sources = TAKE(single->sources),
                             .labels = TAKE(single->labels),
                             .events = TAKE(single->events),
                             .cpus = TAKE(single->cpus),
                             .losses = TAKE(single->losses),
                             .entries = TAKE(single->entries),
                             .buckets = TAKE(single->buckets),
                             .usage = TAKE(single->usage)};
    TRY(VEC_EXTEND(&split->events, split->whole.events.count));
    return VEC_EXTEND(&split->entries, split->whole.entries.count);
}

static uint32_t shifted(const Split *split, uint32_t second)
{
    uint32_t by = seconds_at(&split->whole, split->single->start_ns);
    return second == SECOND_UNKNOWN ? second : second - MIN(second, by);
}

/* A pause keeps all the events, as its snapshot did. */
static int take_metadata(Split *split, uint32_t source)
{
    const Profile *whole = &split->whole;
    Profile *single = split->single;
    single->sources.count = single->labels.count = single->events.count = 0;
    single->start_ns = whole->sources.items[source].start_ns;
    single->end_ns = whole->sources.items[source].end_ns;
    TRY(VEC_PUSH(&single->sources, whole->sources.items[source]));
    VEC_FOREACH (label, &whole->labels)
        if (label->source == source)
            TRY(VEC_PUSH(&single->labels, (Label){0, label->key, label->value}));

    bool paused = !profile_has_sampled(whole, source, EVENT_ANY);
    for (uint32_t i = 0; i < split->events.count; i++) {
        bool kept = paused || profile_has_sampled(whole, source, i);
        split->events.items[i] = kept ? (uint32_t)single->events.count : DROPPED;
        if (kept)
            TRY(VEC_PUSH(&single->events, whole->events.items[i]));
    }
    return 0;
}

static int take_counters(Split *split, uint32_t source)
{
    Profile *single = split->single;
    single->cpus.count = single->losses.count = 0;
    VEC_FOREACH (cpu, &split->whole.cpus) {
        CpuCount copy = *cpu;
        copy.source = 0;
        copy.event = split->events.items[cpu->event];
        if (cpu->source == source)
            TRY(VEC_PUSH(&single->cpus, copy));
    }
    VEC_FOREACH (loss, &split->whole.losses) {
        Loss copy = *loss;
        copy.key = (LossKey){split->events.items[loss->key.event], 0, loss->key.idle,
                             shifted(split, loss->key.second)};
        if (loss->key.source == source && copy.key.event != DROPPED)
            TRY(VEC_PUSH(&single->losses, copy));
    }
    return 0;
}

static int take_samples(Split *split, uint32_t source)
{
    Profile *single = split->single;
    single->entries.count = single->buckets.count = 0;
    for (size_t i = 0; i < split->entry_sources.count; i++) {
        ProfileEntry entry = split->whole.entries.items[i];
        entry.key.event = split->events.items[entry.key.event];
        bool kept = split->entry_sources.items[i] == source && entry.key.event != DROPPED;
        split->entries.items[i] = kept ? (uint32_t)single->entries.count : DROPPED;
        if (kept)
            TRY(VEC_PUSH(&single->entries, entry));
    }
    VEC_FOREACH (bucket, &split->whole.buckets) {
        uint32_t entry = split->entries.items[bucket->entry];
        if (entry != DROPPED)
            TRY(VEC_PUSH(&single->buckets,
                         (TimeBucket){entry, shifted(split, bucket->second), bucket->count}));
    }
    return 0;
}

static int take_usage(Split *split, uint32_t source)
{
    split->single->usage.count = 0;
    VEC_FOREACH (usage, &split->whole.usage) {
        Usage copy = *usage;
        copy.source = 0;
        if (usage->source == source)
            TRY(VEC_PUSH(&split->single->usage, copy));
    }
    return 0;
}

int split_sources(Profile *profile, SourceHandler *handler, void *context)
{
    if (profile->sources.count == 1)
        return handler(context, profile);

    CLEANUP(split_deinit) Split split = {.single = profile};
    TRY(move_tables_out(&split));
    for (uint32_t i = 0; i < split.whole.sources.count; i++) {
        TRY(take_metadata(&split, i));
        TRY(take_counters(&split, i));
        TRY(take_samples(&split, i));
        TRY(take_usage(&split, i));
        CLEANUP(profile_deinit) Profile copy = {0};
        CLEANUP(merge_deinit) Merge merge = {.profile = &copy};
        TRY(merge_add(&merge, profile));
        TRY(handler(context, &copy));
    }
    return 0;
}

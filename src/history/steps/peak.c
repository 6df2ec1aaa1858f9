#include "history/steps/peak.h"

#include "common/base/sort.h"
#include "common/profile/idle.h"
#include "common/profile/seconds.h"

static bool is_first_on_cpu(const Profile *profile, uint32_t event)
{
    const ProfileEvent *events = profile->events.items;
    return events[event].kind == SAMPLE_ON_CPU &&
           (event == 0 || (event == 1 && events[0].kind == SAMPLE_WAITING));
}

static uint64_t work_of(const Profile *profile, const TimeBucket *bucket)
{
    const ProfileEntry *entry = &profile->entries.items[bucket->entry];
    bool counts = is_first_on_cpu(profile, entry->key.event) && !entry_is_idle(profile, entry);
    return counts ? bucket->count.weight + bucket->count.missed : 0;
}

/* Adds up the values of each key, and leaves the totals as keys with the old keys as values. */
static int rank_by_total(KeyedList *list)
{
    TRY(sort_keyed_alone(list->items, list->count));
    size_t count = 0;
    for (size_t i = 0; i < list->count;) {
        Keyed total = {.value = list->items[i].key};
        for (; i < list->count && list->items[i].key == total.value; i++)
            total.key += list->items[i].value;
        list->items[count++] = total;
    }
    list->count = count;
    return sort_keyed_alone(list->items, list->count);
}

int peak_keep(Profile *profile, bool expects_more)
{
    AUTO_VEC KeyedList seconds = {0};
    VEC_FOREACH (bucket, &profile->buckets) {
        uint64_t work = work_of(profile, bucket);
        if (work > 0)
            TRY(VEC_PUSH(&seconds, (Keyed){bucket->second, work}));
    }
    TRY(rank_by_total(&seconds));
    uint64_t peak = seconds.count > 0 ? seconds.items[seconds.count - 1].value : SECOND_UNKNOWN;
    uint32_t last = seconds_last(profile, profile->start_ns, profile->end_ns);

    size_t kept = 0;
    VEC_FOREACH (bucket, &profile->buckets)
        if (bucket->second == peak || (expects_more && bucket->second == last))
            profile->buckets.items[kept++] = *bucket;
    profile->buckets.count = kept;

    VEC_FOREACH (source, &profile->sources)
        source->peak_ns = 0;
    VEC_FOREACH (bucket, &profile->buckets) {
        uint32_t source = profile_source_of(profile, &profile->entries.items[bucket->entry]);
        if (bucket->second == peak)
            profile->sources.items[source].peak_ns = seconds_origin_ns(profile) + peak * NS_PER_S;
    }
    return 0;
}

int peak_list_stacks(const Profile *profile, size_t limit, U32Vec *stacks)
{
    AUTO_VEC KeyedList ranked = {0};
    VEC_FOREACH (bucket, &profile->buckets) {
        uint32_t stack = profile->entries.items[bucket->entry].key.stack;
        uint64_t work = work_of(profile, bucket);
        if (work > 0 && !profile_stack_is_thinned(profile, &profile->stacks.items[stack]))
            TRY(VEC_PUSH(&ranked, (Keyed){stack, work}));
    }
    TRY(rank_by_total(&ranked));
    for (size_t i = ranked.count - MIN(limit, ranked.count); i < ranked.count; i++)
        TRY(VEC_PUSH(stacks, (uint32_t)ranked.items[i].value));
    return 0;
}

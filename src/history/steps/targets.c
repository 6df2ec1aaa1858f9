#include "history/steps/targets.h"

#include "common/base/sort.h"

/* Lists the targets, the one to keep first at the end. */
static int rank_targets(const Profile *profile, KeyedList *ranked)
{
    size_t texts = strings_count(&profile->catalog.strings);
    AUTO_FREE uint64_t *weights = TRY_ALLOC(calloc(texts, sizeof(*weights)));
    VEC_FOREACH (entry, &profile->entries)
        weights[entry->key.on] += 1 + (entry->key.wait == WAIT_IDLE ? 0 : entry->count.weight);
    for (StringId on = 1; on < texts; on++)
        if (weights[on] > 0)
            TRY(VEC_PUSH(ranked, (Keyed){weights[on], on}));
    return sort_keyed_alone(ranked->items, ranked->count);
}

int targets_thin(Profile *profile, size_t limit)
{
    StringId thinned = TRY(profile_add_text(profile, NAME_THINNED));
    AUTO_VEC KeyedList ranked = {0};
    TRY(rank_targets(profile, &ranked));
    if (ranked.count <= limit)
        return 0;

    AUTO_FREE bool *is_rare =
        TRY_ALLOC(calloc(strings_count(&profile->catalog.strings), sizeof(*is_rare)));
    for (size_t i = 0; i < ranked.count - limit; i++)
        is_rare[ranked.items[i].value] = true;
    VEC_FOREACH (entry, &profile->entries)
        if (is_rare[entry->key.on])
            entry->key.on = thinned;
    return 0;
}

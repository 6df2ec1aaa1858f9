#include "query/analysis/omissions.h"

void omissions_deinit(Omissions *omissions)
{
    VEC_DEINIT(&omissions->list);
    index_deinit(&omissions->index);
    *omissions = (Omissions){0};
}

static int find(const Omissions *omissions, uint64_t hash)
{
    INDEX_FOREACH (i, &omissions->index, hash)
        if (omissions->list.items[i].hash == hash)
            return (int)i;
    return -ENOENT;
}

static Count bound_of(const Omissions *omissions, uint64_t hash)
{
    int position = find(omissions, hash);
    return position < 0 ? (Count){0} : omissions->list.items[position].bound;
}

/* Only the first call for a hash counts in each profile. */
static int add_once(Omissions *omissions, uint64_t hash, Count bound)
{
    int position = find(omissions, hash);
    if (position < 0)
        position =
            TRY(INDEX_PUSH(&omissions->index, hash, &omissions->list, (Omission){.hash = hash}));
    Omission *omission = &omissions->list.items[position];
    if (omission->last_profile != omissions->profiles)
        count_add(&omission->bound, bound);
    omission->last_profile = omissions->profiles;
    return 0;
}

static int add_module(Omissions *omissions, uint64_t module, Count bound)
{
    TRY(add_once(omissions, module, bound));
    Count total = bound_of(omissions, module);
    omissions->largest.samples = MAX(omissions->largest.samples, total.samples);
    omissions->largest.weight = MAX(omissions->largest.weight, total.weight);
    return 0;
}

int omissions_add(Omissions *omissions, const Profile *profile)
{
    if (!profile_is_sums(profile))
        return 0;
    const Catalog *catalog = &profile->catalog;
    AUTO_FREE Count *bounds = TRY_ALLOC(calloc(catalog->modules.count, sizeof(*bounds)));
    VEC_FOREACH (total, &profile->cumulative)
        if (cumulative_is_bound(profile, total))
            count_add(&bounds[location_frame(catalog, total->location, 0).module], total->count);

    omissions->profiles++;
    for (uint32_t i = 0; i < catalog->locations.count; i++) {
        Count bound = bounds[location_frame(catalog, i, 0).module];
        if (bound.samples == 0)
            continue;
        FunctionHash hash = hash_function_at(catalog, i);
        TRY(location_is_stand_in(catalog, i) ? add_module(omissions, hash.module, bound)
                                             : add_once(omissions, hash.function, bound));
    }
    return 0;
}

static FunctionHash hash_row(const Ranking *ranking, size_t row)
{
    const CodeKey *key = &ranking->code.keys.items[row];
    const CodeModule *module = &ranking->code.modules.items[key->module];
    return hash_function(
        hash_module(ranking_text(ranking, module->path), ranking_text(ranking, module->build_id)),
        ranking_text(ranking, key->name));
}

static uint64_t weight_of(const Ranking *ranking, size_t row, bool cumulative)
{
    return cumulative ? ranking->rows.items[row].cumulative.weight
                      : ranking->rows.items[row].own.weight;
}

/* Whether a function may lack something, and with it may gain `distance`. */
static bool may_gain(const Omissions *omissions, FunctionHash hash, uint64_t distance)
{
    Count cut = bound_of(omissions, hash.module), kept = bound_of(omissions, hash.function);
    return cut.samples > kept.samples && cut.weight - kept.weight >= distance;
}

static int compare_hashes(const void *a, const void *b)
{
    return COMPARE(((const FunctionHash *)a)->function, ((const FunctionHash *)b)->function);
}

int omissions_judge(const Omissions *omissions, const Ranking *ranking, bool cumulative,
                    size_t limit, FunctionList *whole)
{
    if (omissions->largest.samples == 0)
        return VERDICT_EXACT;
    AUTO_VEC U32Vec first = {0};
    TRY(ranking_sort(ranking, cumulative, limit, &first));
    if (limit == 0 || first.count < limit)
        return VERDICT_NEEDS_ALL;
    uint64_t least = weight_of(ranking, first.items[limit - 1], cumulative);
    if (omissions->largest.weight >= least)
        return VERDICT_NEEDS_ALL;

    AUTO_VEC FunctionList doubtful = {0};
    for (size_t row = 0; row < ranking->rows.count; row++) {
        uint64_t distance = least - MIN(weight_of(ranking, row, cumulative), least);
        if (distance > omissions->largest.weight)
            continue;
        FunctionHash hash = hash_row(ranking, row);
        if (may_gain(omissions, hash, distance) && !function_list_has(whole, hash))
            TRY(VEC_PUSH(&doubtful, hash));
    }
    TRY(VEC_APPEND(whole, doubtful.items, doubtful.count));
    VEC_SORT(whole, compare_hashes);
    return doubtful.count > 0 ? VERDICT_NEEDS_FUNCTIONS : VERDICT_EXACT;
}

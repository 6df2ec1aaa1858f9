#include "query/analysis/comparison.h"

#include <math.h>

#include "common/base/text.h"

void comparison_deinit(Comparison *comparison)
{
    code_index_deinit(&comparison->code);
    VEC_DEINIT(&comparison->functions);
    VEC_DEINIT(&comparison->names);
    VEC_DEINIT(&comparison->name_positions);
    VEC_DEINIT(&comparison->paths);
    index_deinit(&comparison->path_index);
    for (Side side = BEFORE; side < SIDES; side++)
        VEC_DEINIT(&comparison->batches[side].exposures);
    VEC_DEINIT(&comparison->keys);
}

void verdicts_deinit(Verdicts *verdicts)
{
    VEC_DEINIT(&verdicts->functions);
    VEC_DEINIT(&verdicts->paths);
    VEC_DEINIT(&verdicts->keys);
}

static StringId name_of(const Comparison *comparison, uint32_t key)
{
    return comparison->code.keys.items[key].name;
}

static ComparedFunction *totals_of_name(const Comparison *comparison, uint32_t key)
{
    return &comparison->names.items[comparison->name_positions.items[name_of(comparison, key)] - 1];
}

static int add_new_keys(Comparison *comparison)
{
    while (comparison->functions.count < comparison->code.keys.count) {
        StringId name = name_of(comparison, (uint32_t)comparison->functions.count);
        TRY(VEC_EXTEND(&comparison->name_positions, name + 1));
        if (comparison->name_positions.items[name] == 0) {
            TRY(VEC_PUSH(&comparison->names, (ComparedFunction){0}));
            comparison->name_positions.items[name] = (uint32_t)comparison->names.count;
        }
        TRY(VEC_PUSH(&comparison->functions, (ComparedFunction){0}));
    }
    return 0;
}

static bool is_thinned(const Comparison *comparison, uint32_t key)
{
    return text_equal(code_index_text(&comparison->code, name_of(comparison, key)), NAME_THINNED);
}

/* The innermost frame comes first, so a recursive function counts once, at that frame. */
static void add_frame(const Comparison *comparison, ComparedFunction *function, Side side,
                      bool innermost, Count count)
{
    if (function->last_entry == comparison->entries)
        return;
    function->last_entry = comparison->entries;
    rate_add(&function->sums.cumulative[side], &comparison->batches[side], count);
    if (innermost)
        rate_add(&function->sums.own[side], &comparison->batches[side], count);
}

static int add_functions(Comparison *comparison, Side side, Count count)
{
    TRY(add_new_keys(comparison));
    comparison->entries++;
    VEC_FOREACH (key, &comparison->keys) {
        bool innermost = key == comparison->keys.items;
        add_frame(comparison, &comparison->functions.items[*key], side, innermost, count);
        add_frame(comparison, totals_of_name(comparison, *key), side, innermost, count);
    }
    return 0;
}

/* Returns the path, -ENOSPC or -ENOMEM. */
static int extend_path(Comparison *comparison, uint32_t parent, StringId name)
{
    uint64_t hash = hash_pair(parent, name);
    INDEX_FOREACH (i, &comparison->path_index, hash)
        if (comparison->paths.items[i].parent == parent && comparison->paths.items[i].name == name)
            return (int)i;
    if (comparison->paths.count == CALL_PATHS_MAX)
        return -ENOSPC;
    return INDEX_PUSH(&comparison->path_index, hash, &comparison->paths,
                      (CallPath){.parent = parent, .name = name});
}

/* A function within itself is one step: it recurses, or calls its own `.part` or `.cold`. */
static int add_paths(Comparison *comparison, Side side, bool thinned, Count count)
{
    const Batches *batches = &comparison->batches[side];
    const U32Vec *keys = &comparison->keys;
    uint32_t path = NO_PARENT;
    for (size_t i = keys->count; i-- > 0;) {
        if (thinned && is_thinned(comparison, keys->items[i]))
            return 0;
        StringId name = name_of(comparison, keys->items[i]);
        if (path != NO_PARENT && comparison->paths.items[path].name == name)
            continue;
        int next = extend_path(comparison, path, name);
        if (next < 0)
            return next == -ENOSPC ? 0 : next;
        path = (uint32_t)next;
        rate_add(&comparison->paths.items[path].sums.cumulative[side], batches, count);
    }
    rate_add(&comparison->paths.items[path].sums.own[side], batches, count);
    return 0;
}

int comparison_add(Comparison *comparison, Side side, const Profile *profile)
{
    TRY(code_index_begin(&comparison->code, profile));
    VEC_FOREACH (entry, &profile->entries) {
        TRY(code_index_expand(&comparison->code, entry->key.stack, &comparison->keys));
        rate_add(&comparison->total[side], &comparison->batches[side], entry->count);
        TRY(add_functions(comparison, side, entry->count));
        bool thinned = entry_is_of_step(profile, entry) &&
                       profile_stack_is_thinned(profile, &profile->stacks.items[entry->key.stack]);
        comparison->thinned[side] += thinned ? count_estimate(entry->count) : 0;
        TRY(add_paths(comparison, side, thinned, entry->count));
    }
    return 0;
}

static Verdict judge(const NoiseModel *model, size_t index, const CodeSums *sums)
{
    return (Verdict){.index = (uint32_t)index,
                     .own = rate_compare(model, sums->own),
                     .cumulative = rate_compare_thinned(model, sums->cumulative)};
}

static int compare_differences(double a, double b)
{
    return COMPARE(b > 0, a > 0) ?: COMPARE(fabs(b), fabs(a));
}

static int compare_functions(const void *left, const void *right)
{
    const Verdict *a = left;
    const Verdict *b = right;
    int kind = COMPARE(b->own.real, a->own.real) ?: COMPARE(verdict_is_real(b), verdict_is_real(a));
    if (kind != 0)
        return kind;
    int size = !a->own.real && a->cumulative.real
                   ? compare_differences(a->cumulative.difference, b->cumulative.difference)
                   : compare_differences(a->own.difference, b->own.difference);
    return size ?: COMPARE(a->index, b->index);
}

static int compare_paths(const void *left, const void *right)
{
    const Verdict *a = left;
    const Verdict *b = right;
    return compare_differences(a->cumulative.difference, b->cumulative.difference)
               ?: COMPARE(a->index, b->index);
}

typedef enum Presence { ON_BOTH, AFTER_ONLY, BEFORE_ONLY, PRESENCES } Presence;

static const CodeSums *sums_of(const Comparison *comparison, uint32_t key)
{
    return &comparison->functions.items[key].sums;
}

static Presence presence_of(const Comparison *comparison, uint32_t key)
{
    const RateSums *sides = sums_of(comparison, key)->cumulative;
    return sides[AFTER].weight <= 0    ? BEFORE_ONLY
           : sides[BEFORE].weight <= 0 ? AFTER_ONLY
                                       : ON_BOTH;
}

static int compare_keys(const void *left, const void *right, void *context)
{
    const Comparison *comparison = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int kind = COMPARE(name_of(comparison, a), name_of(comparison, b))
                   ?: COMPARE(presence_of(comparison, a), presence_of(comparison, b));
    double a_weight = sums_of(comparison, a)->cumulative[AFTER].weight;
    double b_weight = sums_of(comparison, b)->cumulative[AFTER].weight;
    return kind ?: COMPARE(b_weight, a_weight) ?: COMPARE(a, b);
}

static int add_verdict(Verdicts *verdicts, size_t first, size_t count, const CodeSums *sums)
{
    Verdict verdict = judge(&verdicts->model, first, sums);
    verdict.key_count = (uint32_t)count;
    return VEC_PUSH(&verdicts->functions, verdict);
}

/* For the keys from `first` to `end`, which have one name and are in the order of Presence. */
static int judge_same_name(const Comparison *comparison, size_t first, size_t end,
                           Verdicts *verdicts)
{
    const uint32_t *keys = verdicts->keys.items;
    size_t counts[PRESENCES] = {0};
    for (size_t i = first; i < end; i++)
        counts[presence_of(comparison, keys[i])]++;

    if (counts[ON_BOTH] == 0 && counts[BEFORE_ONLY] > 0 && counts[AFTER_ONLY] > 0)
        return add_verdict(verdicts, first, end - first,
                           &totals_of_name(comparison, keys[first])->sums);

    if (counts[BEFORE_ONLY] == 1 && counts[AFTER_ONLY] == 1) {
        end -= 2;
        CodeSums moved = *sums_of(comparison, keys[end]);
        moved.own[BEFORE] = sums_of(comparison, keys[end + 1])->own[BEFORE];
        moved.cumulative[BEFORE] = sums_of(comparison, keys[end + 1])->cumulative[BEFORE];
        TRY(add_verdict(verdicts, end, 2, &moved));
    }
    for (size_t i = first; i < end; i++)
        TRY(add_verdict(verdicts, i, 1, sums_of(comparison, keys[i])));
    return 0;
}

static int judge_functions(const Comparison *comparison, Verdicts *verdicts)
{
    U32Vec *keys = &verdicts->keys;
    for (uint32_t key = 0; key < comparison->functions.count; key++)
        if (!is_thinned(comparison, key))
            TRY(VEC_PUSH(keys, key));
    if (keys->count > 1)
        qsort_r(keys->items, keys->count, sizeof(uint32_t), compare_keys, (void *)comparison);

    for (size_t first = 0, end = 0; first < keys->count; first = end) {
        StringId name = name_of(comparison, keys->items[first]);
        while (end < keys->count && name_of(comparison, keys->items[end]) == name)
            end++;
        TRY(judge_same_name(comparison, first, end, verdicts));
    }
    VEC_SORT(&verdicts->functions, compare_functions);
    return 0;
}

/* From the leaves up. A path is listed if what its listed descendants leave over is still real. */
static int judge_paths(const Comparison *comparison, Verdicts *verdicts)
{
    AUTO_VEC VEC(double) explained = {0};
    TRY(VEC_EXTEND(&explained, comparison->paths.count));
    for (size_t i = comparison->paths.count; i-- > 0;) {
        const CallPath *path = &comparison->paths.items[i];
        Verdict verdict = judge(&verdicts->model, i, &path->sums);
        verdict.own = rate_compare_thinned(&verdicts->model, path->sums.own);
        double left_over = verdict.cumulative.difference - explained.items[i];
        if (verdict.own.real ||
            (verdict.cumulative.real && fabs(left_over) > verdict.cumulative.noise)) {
            TRY(VEC_PUSH(&verdicts->paths, verdict));
            explained.items[i] = verdict.cumulative.difference;
        }
        if (path->parent != NO_PARENT)
            explained.items[path->parent] += explained.items[i];
    }
    VEC_SORT(&verdicts->paths, compare_paths);
    return 0;
}

int comparison_judge(const Comparison *comparison, Verdicts *verdicts)
{
    verdicts->model = noise_model(comparison->batches,
                                  2 * (comparison->functions.count + comparison->paths.count));
    noise_model_add_stalls(&verdicts->model, comparison->total, comparison->stalled_shares);
    for (Side side = BEFORE; side < SIDES; side++)
        verdicts->model.thinned_rates[side] =
            comparison->thinned[side] / comparison->batches[side].exposure;
    verdicts->total = rate_compare(&verdicts->model, comparison->total);
    TRY(judge_functions(comparison, verdicts));
    return judge_paths(comparison, verdicts);
}

const CodeKey *verdict_key(const Comparison *comparison, const Verdicts *verdicts,
                           const Verdict *verdict, size_t position)
{
    return &comparison->code.keys.items[verdicts->keys.items[verdict->index + position]];
}

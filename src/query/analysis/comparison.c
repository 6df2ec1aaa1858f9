#include "query/analysis/comparison.h"

#include <math.h>

#include "common/base/text.h"
#include "query/analysis/wait-variance.h"

/* An entry, as it adds to the sums of one side. */
typedef struct Observation {
    Side side;
    Count count;
    double wait_variance;
} Observation;

void comparison_deinit(Comparison *comparison)
{
    code_index_deinit(&comparison->code);
    groups_deinit(&comparison->groups);
    VEC_DEINIT(&comparison->group_sums);
    VEC_DEINIT(&comparison->key_groups);
    VEC_DEINIT(&comparison->functions);
    VEC_DEINIT(&comparison->names);
    strings_deinit(&comparison->name_texts);
    VEC_DEINIT(&comparison->paths);
    index_deinit(&comparison->path_index);
    for (Side side = BEFORE; side < SIDES; side++)
        VEC_DEINIT(&comparison->batches[side].exposures);
    VEC_DEINIT(&comparison->keys);
}

void comparison_group_by(Comparison *comparison, Grouping by)
{
    comparison->by = by;
    comparison->code.granularity = by == BY_LINE     ? GRANULARITY_LINE
                                   : by == BY_MODULE ? GRANULARITY_MODULE
                                                     : GRANULARITY_NAME;
}

void verdicts_deinit(Verdicts *verdicts)
{
    VEC_DEINIT(&verdicts->functions);
    VEC_DEINIT(&verdicts->paths);
    VEC_DEINIT(&verdicts->keys);
}

static StringId name_of(const Comparison *comparison, uint32_t key)
{
    return comparison->functions.items[key].name;
}

static ComparedFunction *totals_of_name(const Comparison *comparison, uint32_t key)
{
    return &comparison->names.items[name_of(comparison, key)];
}

static int add_name(Comparison *comparison, const CodeKey *key)
{
    const CodeIndex *code = &comparison->code;
    if (code_index_language(code, key) == LANGUAGE_NONE)
        return strings_add(&comparison->name_texts, code_index_text(code, key->name));
    CLEANUP(buffer_deinit) Buffer name = {0};
    buffer_printf(&name, "%s/%s", basename(code_index_text(code, key->file)),
                  code_index_text(code, key->name));
    TRY(buffer_status(&name));
    return strings_add(&comparison->name_texts, name.data);
}

static int add_new_keys(Comparison *comparison)
{
    while (comparison->functions.count < comparison->code.keys.count) {
        const CodeKey *key = &comparison->code.keys.items[comparison->functions.count];
        StringId name = TRY(add_name(comparison, key));
        TRY(VEC_EXTEND(&comparison->names, (size_t)name + 1));
        TRY(VEC_PUSH(&comparison->functions, (ComparedFunction){.name = name}));
    }
    return 0;
}

static bool is_thinned(const Comparison *comparison, uint32_t key)
{
    return text_equal(strings_get(&comparison->name_texts, name_of(comparison, key)), NAME_THINNED);
}

static void observe(const Comparison *comparison, RateSums sums[SIDES], const Observation *seen)
{
    rate_add(&sums[seen->side], &comparison->batches[seen->side], seen->count);
    sums[seen->side].wait_variance += seen->wait_variance;
}

/* A recursive function counts once. */
static void add_frame(const Comparison *comparison, ComparedFunction *function,
                      const Observation *seen)
{
    if (function->last_entry != comparison->entries)
        observe(comparison, function->sums.cumulative, seen);
    function->last_entry = comparison->entries;
}

static int add_functions(Comparison *comparison, uint32_t own_key, const Observation *seen)
{
    TRY(add_new_keys(comparison));
    comparison->entries++;
    observe(comparison, comparison->functions.items[own_key].sums.own, seen);
    observe(comparison, totals_of_name(comparison, own_key)->sums.own, seen);
    VEC_FOREACH (key, &comparison->keys) {
        add_frame(comparison, &comparison->functions.items[*key], seen);
        add_frame(comparison, totals_of_name(comparison, *key), seen);
    }
    return 0;
}

/* Returns the path, -ENOSPC or -ENOMEM. */
static int extend_path(Comparison *comparison, uint32_t parent, uint32_t key)
{
    StringId name = name_of(comparison, key);
    uint64_t hash = hash_pair(parent, name);
    INDEX_FOREACH (i, &comparison->path_index, hash)
        if (comparison->paths.items[i].parent == parent &&
            name_of(comparison, comparison->paths.items[i].key) == name)
            return (int)i;
    if (comparison->paths.count == CALL_PATHS_MAX)
        return -ENOSPC;
    return INDEX_PUSH(&comparison->path_index, hash, &comparison->paths,
                      (CallPath){.parent = parent, .key = key});
}

/* The history drops a stack's middle frames as it ages, and the CPU budget drops its callers. */
static bool counts_as_thinned(const Profile *profile, const ProfileEntry *entry)
{
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    BudgetLevel level = profile->sources.items[profile_source_of(profile, entry)].budget_level;
    return (stack->truncated && level >= BUDGET_NO_CALLERS) ||
           (entry_is_of_step(profile, entry) && profile_stack_is_thinned(profile, stack));
}

/* A function within itself is one step: it recurses, or calls its own `.part` or `.cold`. */
static int add_paths(Comparison *comparison, size_t own, bool thinned, const Observation *seen)
{
    const U32Vec *keys = &comparison->keys;
    uint32_t path = NO_PARENT;
    for (size_t i = keys->count; i-- > own;) {
        if (thinned && is_thinned(comparison, keys->items[i]))
            return 0;
        StringId name = name_of(comparison, keys->items[i]);
        if (path != NO_PARENT && name_of(comparison, comparison->paths.items[path].key) == name)
            continue;
        int next = extend_path(comparison, path, keys->items[i]);
        if (next < 0)
            return next == -ENOSPC ? 0 : next;
        path = (uint32_t)next;
        observe(comparison, comparison->paths.items[path].sums.cumulative, seen);
    }
    observe(comparison, comparison->paths.items[path].sums.own, seen);
    return 0;
}

static int add_code(Comparison *comparison, const ProfileEntry *entry, bool thinned,
                    const Observation *seen)
{
    TRY(code_index_expand(&comparison->code, entry->key.stack, &comparison->keys));
    size_t own = code_index_own_position(&comparison->code, entry);
    TRY(add_functions(comparison, comparison->keys.items[own], seen));
    if (thinned && comparison->code.profile->stacks.items[entry->key.stack].truncated)
        return 0; /* not even the start of its path is known */
    return add_paths(comparison, own, thinned, seen);
}

static int add_code_groups(Comparison *comparison, const ProfileEntry *entry,
                           const Observation *seen)
{
    CodeIndex *code = &comparison->code;
    U32Vec *groups = &comparison->key_groups;
    TRY(code_index_expand(code, entry->key.stack, &comparison->keys));
    while (groups->count < code->keys.count) {
        uint32_t group = TRY(
            groups_add_code(&comparison->groups, comparison->by, code, (uint32_t)groups->count));
        TRY(VEC_PUSH(groups, group));
    }
    TRY(VEC_EXTEND(&comparison->group_sums, comparison->groups.list.count));
    ComparedFunction *sums = comparison->group_sums.items;
    uint32_t own_key = comparison->keys.items[code_index_own_position(code, entry)];
    comparison->entries++;
    observe(comparison, sums[groups->items[own_key]].sums.own, seen);
    VEC_FOREACH (key, &comparison->keys)
        add_frame(comparison, &sums[groups->items[*key]], seen);
    return 0;
}

static int add_to_group(Comparison *comparison, size_t group, const Observation *seen)
{
    TRY(VEC_EXTEND(&comparison->group_sums, group + 1));
    observe(comparison, comparison->group_sums.items[group].sums.own, seen);
    observe(comparison, comparison->group_sums.items[group].sums.cumulative, seen);
    return 0;
}

static int add_entry(Comparison *comparison, const ProfileEntry *entry, const Observation *seen)
{
    Grouping by = comparison->by;
    bool thinned = (grouping_is_of_code(by) || by == BY_STACK) &&
                   counts_as_thinned(comparison->code.profile, entry);
    comparison->thinned[seen->side] += thinned ? count_estimate(entry->count) : 0;
    if (by == BY_SYMBOL)
        return add_code(comparison, entry, thinned, seen);
    if (grouping_is_of_code(by))
        return add_code_groups(comparison, entry, seen);
    if (by == BY_CPU || thinned)
        return 0;
    size_t group = TRY(groups_add_entry(&comparison->groups, by, &comparison->code, entry));
    return add_to_group(comparison, group, seen);
}

static int add_cpus(Comparison *comparison, Side side, Count total)
{
    const Profile *profile = comparison->code.profile;
    VEC_FOREACH (cpu, &profile->cpus) {
        Observation seen = {side, group_count_cpu(profile, cpu, total), 0};
        if (count_estimate(seen.count) <= 0)
            continue;
        size_t group = TRY(groups_add_cpu(&comparison->groups, &comparison->code, cpu));
        TRY(add_to_group(comparison, group, &seen));
    }
    return 0;
}

int comparison_add(Comparison *comparison, Side side, const Profile *profile)
{
    TRY(code_index_begin(&comparison->code, profile));
    AUTO_FREE double *variances = TRY_ALLOC(calloc(profile->entries.count + 1, sizeof(*variances)));
    TRY(wait_variances(profile, variances));
    Count total = {0};
    VEC_FOREACH (entry, &profile->entries) {
        Observation seen = {side, entry->count, variances[entry - profile->entries.items]};
        count_add(&total, entry->count);
        observe(comparison, comparison->total, &seen);
        TRY(add_entry(comparison, entry, &seen));
    }
    return comparison->by == BY_CPU ? add_cpus(comparison, side, total) : 0;
}

static Verdict judge(const NoiseModel *model, size_t index, const CodeSums *sums)
{
    return (Verdict){.index = (uint32_t)index,
                     .own = rate_compare(model, sums->own),
                     .cumulative = rate_compare_thinned(
                         model, model->lacks_stacks ? sums->own : sums->cumulative)};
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
    return 0;
}

static int judge_groups(const Comparison *comparison, Verdicts *verdicts)
{
    for (size_t i = 0; i < comparison->group_sums.count; i++) {
        const char *name =
            code_index_text(&comparison->code, comparison->groups.list.items[i].name);
        Verdict verdict = judge(&verdicts->model, i, &comparison->group_sums.items[i].sums);
        if (comparison->by == BY_STACK)
            verdict.own = verdict.cumulative; /* a thinned stack may have been this one */
        if (!text_equal(name, NAME_THINNED))
            TRY(VEC_PUSH(&verdicts->functions, verdict));
    }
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
            (verdict.cumulative.real && fabs(left_over) > verdict.cumulative.noise &&
             !verdicts->model.lacks_samples)) {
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
                                  2 * (comparison->functions.count + comparison->paths.count) +
                                      comparison->group_sums.count);
    verdicts->model.lacks_samples = comparison->lacks & LACKS_SAMPLES;
    verdicts->model.lacks_stacks = comparison->lacks & LACKS_STACKS;
    noise_model_add_stalls(&verdicts->model, comparison->total, comparison->stalled_shares);
    for (Side side = BEFORE; side < SIDES; side++)
        verdicts->model.thinned_rates[side] =
            comparison->thinned[side] / comparison->batches[side].exposure;
    verdicts->total = rate_compare(&verdicts->model, comparison->total);
    TRY(judge_functions(comparison, verdicts));
    TRY(judge_groups(comparison, verdicts));
    VEC_SORT(&verdicts->functions, compare_functions);
    return verdicts->model.lacks_stacks ? 0 : judge_paths(comparison, verdicts);
}

const CodeKey *verdict_key(const Comparison *comparison, const Verdicts *verdicts,
                           const Verdict *verdict, size_t position)
{
    return &comparison->code.keys.items[verdicts->keys.items[verdict->index + position]];
}

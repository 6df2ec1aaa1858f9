#include "query/analysis/comparison.h"

#include <math.h>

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
    VEC_DEINIT(&comparison->units);
}

void verdicts_deinit(Verdicts *verdicts)
{
    VEC_DEINIT(&verdicts->functions);
    VEC_DEINIT(&verdicts->paths);
    VEC_DEINIT(&verdicts->units);
}

static StringId name_of(const Comparison *comparison, uint32_t unit)
{
    return comparison->code.units.items[unit].name;
}

static ComparedFunction *namesakes_of(const Comparison *comparison, uint32_t unit)
{
    return &comparison->names
                .items[comparison->name_positions.items[name_of(comparison, unit)] - 1];
}

static int take_in_new_units(Comparison *comparison)
{
    while (comparison->functions.count < comparison->code.units.count) {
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

/* The innermost frame comes first, so a function that is met again has had its own samples. */
static void add_frame(const Comparison *comparison, ComparedFunction *function, Side side,
                      bool innermost, Count count)
{
    if (function->last_entry == comparison->entries)
        return;
    function->last_entry = comparison->entries;
    measure_add(&function->measures.cumulative[side], &comparison->batches[side], count);
    if (innermost)
        measure_add(&function->measures.own[side], &comparison->batches[side], count);
}

static int add_functions(Comparison *comparison, Side side, Count count)
{
    TRY(take_in_new_units(comparison));
    comparison->entries++;
    VEC_FOREACH (unit, &comparison->units) {
        bool innermost = unit == comparison->units.items;
        add_frame(comparison, &comparison->functions.items[*unit], side, innermost, count);
        add_frame(comparison, namesakes_of(comparison, *unit), side, innermost, count);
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
static int add_paths(Comparison *comparison, Side side, Count count)
{
    const Batches *batches = &comparison->batches[side];
    const U32Vec *units = &comparison->units;
    uint32_t path = NO_PARENT;
    for (size_t i = units->count; i-- > 0;) {
        StringId name = name_of(comparison, units->items[i]);
        if (path != NO_PARENT && comparison->paths.items[path].name == name)
            continue;
        int next = extend_path(comparison, path, name);
        if (next < 0)
            return next == -ENOSPC ? 0 : next;
        path = (uint32_t)next;
        measure_add(&comparison->paths.items[path].measures.cumulative[side], batches, count);
    }
    measure_add(&comparison->paths.items[path].measures.own[side], batches, count);
    return 0;
}

int comparison_add(Comparison *comparison, Side side, const Profile *profile)
{
    TRY(code_index_begin(&comparison->code, profile));
    VEC_FOREACH (entry, &profile->entries) {
        TRY(code_index_expand(&comparison->code, entry->key.stack, &comparison->units));
        measure_add(&comparison->total[side], &comparison->batches[side], entry->count);
        TRY(add_functions(comparison, side, entry->count));
        TRY(add_paths(comparison, side, entry->count));
    }
    return 0;
}

static Verdict judge(const NoiseModel *model, size_t subject, const Measures *measures)
{
    return (Verdict){.subject = (uint32_t)subject,
                     .own = measure_compare(model, measures->own),
                     .cumulative = measure_compare(model, measures->cumulative)};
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
    return size ?: COMPARE(a->subject, b->subject);
}

static int compare_paths(const void *left, const void *right)
{
    const Verdict *a = left;
    const Verdict *b = right;
    return compare_differences(a->cumulative.difference, b->cumulative.difference)
               ?: COMPARE(a->subject, b->subject);
}

typedef enum Presence { ON_BOTH, AFTER_ONLY, BEFORE_ONLY, PRESENCES } Presence;

static const Measures *measures_of(const Comparison *comparison, uint32_t unit)
{
    return &comparison->functions.items[unit].measures;
}

static Presence presence_of(const Comparison *comparison, uint32_t unit)
{
    const Measure *sides = measures_of(comparison, unit)->cumulative;
    return sides[AFTER].weight <= 0    ? BEFORE_ONLY
           : sides[BEFORE].weight <= 0 ? AFTER_ONLY
                                       : ON_BOTH;
}

static int compare_units(const void *left, const void *right, void *context)
{
    const Comparison *comparison = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int kind = COMPARE(name_of(comparison, a), name_of(comparison, b))
                   ?: COMPARE(presence_of(comparison, a), presence_of(comparison, b));
    double a_weight = measures_of(comparison, a)->cumulative[AFTER].weight;
    double b_weight = measures_of(comparison, b)->cumulative[AFTER].weight;
    return kind ?: COMPARE(b_weight, a_weight) ?: COMPARE(a, b);
}

static int add_verdict(Verdicts *verdicts, size_t first, size_t count, const Measures *measures)
{
    Verdict verdict = judge(&verdicts->model, first, measures);
    verdict.unit_count = (uint32_t)count;
    return VEC_PUSH(&verdicts->functions, verdict);
}

/* For the units from `first` to `end`, which have one name and are in the order of Presence. */
static int judge_namesakes(const Comparison *comparison, size_t first, size_t end,
                           Verdicts *verdicts)
{
    const uint32_t *units = verdicts->units.items;
    size_t counts[PRESENCES] = {0};
    for (size_t i = first; i < end; i++)
        counts[presence_of(comparison, units[i])]++;

    if (counts[ON_BOTH] == 0 && counts[BEFORE_ONLY] > 0 && counts[AFTER_ONLY] > 0)
        return add_verdict(verdicts, first, end - first,
                           &namesakes_of(comparison, units[first])->measures);

    if (counts[BEFORE_ONLY] == 1 && counts[AFTER_ONLY] == 1) {
        end -= 2;
        Measures moved = *measures_of(comparison, units[end]);
        moved.own[BEFORE] = measures_of(comparison, units[end + 1])->own[BEFORE];
        moved.cumulative[BEFORE] = measures_of(comparison, units[end + 1])->cumulative[BEFORE];
        TRY(add_verdict(verdicts, end, 2, &moved));
    }
    for (size_t i = first; i < end; i++)
        TRY(add_verdict(verdicts, i, 1, measures_of(comparison, units[i])));
    return 0;
}

static int judge_functions(const Comparison *comparison, Verdicts *verdicts)
{
    U32Vec *units = &verdicts->units;
    for (uint32_t unit = 0; unit < comparison->functions.count; unit++)
        TRY(VEC_PUSH(units, unit));
    if (units->count > 1)
        qsort_r(units->items, units->count, sizeof(uint32_t), compare_units, (void *)comparison);

    for (size_t first = 0, end = 0; first < units->count; first = end) {
        StringId name = name_of(comparison, units->items[first]);
        while (end < units->count && name_of(comparison, units->items[end]) == name)
            end++;
        TRY(judge_namesakes(comparison, first, end, verdicts));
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
        Verdict verdict = judge(&verdicts->model, i, &path->measures);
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
    verdicts->total = measure_compare(&verdicts->model, comparison->total);
    TRY(judge_functions(comparison, verdicts));
    return judge_paths(comparison, verdicts);
}

const CodeUnit *verdict_unit(const Comparison *comparison, const Verdicts *verdicts,
                             const Verdict *verdict, size_t position)
{
    return &comparison->code.units.items[verdicts->units.items[verdict->subject + position]];
}

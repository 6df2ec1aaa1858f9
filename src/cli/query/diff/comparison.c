#include "cli/query/diff/comparison.h"

#include <math.h>

void comparison_deinit(Comparison *comparison)
{
    code_index_deinit(&comparison->code);
    VEC_DEINIT(&comparison->functions);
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
}

static int add_functions(Comparison *comparison, Side side, Count count)
{
    const Batches *batches = &comparison->batches[side];
    TRY(VEC_EXTEND(&comparison->functions, comparison->code.units.count));
    ComparedFunction *functions = comparison->functions.items;
    measure_add(&functions[comparison->units.items[0]].measures.own[side], batches, count);
    comparison->tallies++;
    VEC_FOREACH (unit, &comparison->units) {
        if (functions[*unit].last_tally != comparison->tallies)
            measure_add(&functions[*unit].measures.cumulative[side], batches, count);
        functions[*unit].last_tally = comparison->tallies;
    }
    return 0;
}

/* Returns the path, -ENOSPC or -ENOMEM. */
static int extend_path(Comparison *comparison, uint32_t parent, uint32_t function)
{
    uint64_t hash = hash_pair(parent, function);
    INDEX_FOREACH (i, &comparison->path_index, hash)
        if (comparison->paths.items[i].parent == parent &&
            comparison->paths.items[i].function == function)
            return (int)i;
    if (comparison->paths.count == CALL_PATHS_MAX)
        return -ENOSPC;
    return INDEX_PUSH(&comparison->path_index, hash, &comparison->paths,
                      (CallPath){.parent = parent, .function = function});
}

/* A function within itself is one step: it recurses, or calls its own `.part` or `.cold`. */
static int add_paths(Comparison *comparison, Side side, Count count)
{
    const Batches *batches = &comparison->batches[side];
    const U32Vec *units = &comparison->units;
    uint32_t path = NO_PARENT;
    for (size_t i = units->count; i-- > 0;) {
        if (i + 1 < units->count && units->items[i] == units->items[i + 1])
            continue;
        int next = extend_path(comparison, path, units->items[i]);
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
    VEC_FOREACH (tally, &profile->tallies) {
        TRY(code_index_expand(&comparison->code, tally->key.stack, &comparison->units));
        measure_add(&comparison->total[side], &comparison->batches[side], tally->count);
        TRY(add_functions(comparison, side, tally->count));
        TRY(add_paths(comparison, side, tally->count));
    }
    return 0;
}

static Verdict judge(const NoiseModel *model, size_t subject, const Measures *measures)
{
    return (Verdict){(uint32_t)subject, measure_compare(model, measures->own),
                     measure_compare(model, measures->cumulative)};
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
    for (size_t i = 0; i < comparison->functions.count; i++)
        TRY(VEC_PUSH(&verdicts->functions,
                     judge(&verdicts->model, i, &comparison->functions.items[i].measures)));
    VEC_SORT(&verdicts->functions, compare_functions);
    return judge_paths(comparison, verdicts);
}

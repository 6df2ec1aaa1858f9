#include "cli/verbs/diff/rows.h"

#include <math.h>

bool diff_is_of_waiting(const Diff *diff)
{
    return diff->request->selection.kind == SAMPLE_WAITING;
}

bool diff_is_of_groups(const Diff *diff)
{
    return diff->request->by != BY_SYMBOL;
}

bool diff_knows_noise(const Diff *diff)
{
    return !(diff_lacks(diff) & LACKS_SAMPLES);
}

bool diff_knows_callers(const Diff *diff)
{
    return !(diff_lacks(diff) & LACKS_STACKS) || !grouping_is_of_code(diff->request->by);
}

bool diff_knows_modules(const Diff *diff)
{
    return code_index_knows_modules(&diff->comparison.code, diff_lacks(diff));
}

GroupView diff_groups(const Diff *diff)
{
    return (GroupView){diff->request->by, &diff->comparison.groups, &diff->comparison.code,
                       diff_lacks(diff)};
}

const char *diff_unit(const Diff *diff)
{
    const Coverage *first = &diff->coverages[BEFORE];
    return first->is_not_cpu ? first->unit : UNIT_EVENTS;
}

double diff_in_units(const Diff *diff, double rate)
{
    return diff->of_time ? rate / NS_PER_S : rate;
}

int diff_decimals(const Diff *diff)
{
    const double *rates = diff->verdicts.total.rates;
    double total = diff_in_units(diff, fmax(rates[BEFORE], rates[AFTER]));
    return total > 0 ? (int)fmin(fmax(3 - floor(log10(total) + 0.1), 0), 15) : 3;
}

const char *diff_text(const Diff *diff, StringId id)
{
    return code_index_text(&diff->comparison.code, id);
}

const CodeKey *row_key(const Diff *diff, const Verdict *verdict, size_t position)
{
    return verdict_key(&diff->comparison, &diff->verdicts, verdict, position);
}

const char *row_function(const Diff *diff, const Verdict *verdict)
{
    return diff_text(diff, row_key(diff, verdict, 0)->name);
}

const char *row_module(const Diff *diff, const Verdict *verdict, size_t position)
{
    return diff_text(
        diff, diff->comparison.code.modules.items[row_key(diff, verdict, position)->module].path);
}

bool row_is_inlined(const Diff *diff, const Verdict *verdict)
{
    for (size_t i = 0; i < verdict->key_count; i++)
        if (!row_key(diff, verdict, i)->inlined)
            return false;
    return true;
}

int rows_choose(const DiffView *view, const VerdictList *all, VerdictList *out)
{
    VEC_FOREACH (verdict, all)
        if (view->with_noise || verdict_is_real(verdict))
            TRY(VEC_PUSH(out, *verdict));
    if (view->limit == 0 || out->count <= view->limit)
        return 0;

    const Verdict *items = out->items;
    size_t rises = 0;
    while (rises < out->count && items[rises].own.real && items[rises].own.difference > 0)
        rises++;
    size_t kept = 0;
    size_t next = rises;
    while (kept < rises && kept + (next - rises) < view->limit) {
        bool fall = kept > 0 && next < out->count && items[next].own.real &&
                    -items[next].own.difference > items[kept].own.difference;
        *(fall ? &next : &kept) += 1;
    }
    memmove(&out->items[kept], &items[rises], (view->limit - kept) * sizeof(Verdict));
    out->count = view->limit;
    return 0;
}

const CodeKey *diff_key(const Diff *diff, uint32_t position)
{
    return &diff->comparison.code.keys.items[position];
}

int row_path_keys(const Diff *diff, uint32_t path, U32Vec *out)
{
    const CallPath *paths = diff->comparison.paths.items;
    size_t depth = 0;
    for (uint32_t step = path; step != NO_PARENT; step = paths[step].parent)
        depth++;
    out->count = 0;
    TRY(VEC_EXTEND(out, depth));
    for (uint32_t step = path; step != NO_PARENT; step = paths[step].parent)
        out->items[--depth] = paths[step].key;
    return 0;
}

void diff_name_gate_row(const Diff *diff, Buffer *out)
{
    GroupView groups = diff_groups(diff);
    if (diff_is_of_groups(diff))
        group_describe(&groups, diff->gate_row->index, out);
    else
        buffer_append_text(out, row_function(diff, diff->gate_row));
}

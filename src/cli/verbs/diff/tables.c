#include "cli/verbs/diff/tables.h"

#define MORE_FRAMES " < ..."

enum {
    PATH_FRAMES_MIN = 2, /* a function and its caller */
    PATH_FRAMES_MAX = 6,
    FIGURES_WIDTH = 44, /* what the columns before a call path usually take */
    MODULES_SHOWN = 3,
};

static void add_difference(const Diff *diff, const Change *change, Table *table)
{
    table_add_cell(table, "%s%+.*f", change->real || !diff_knows_noise(diff) ? "" : "~",
                   diff_decimals(diff), diff_in_units(diff, change->difference));
    table_style_cell(table, !change->real            ? STYLE_DIM
                            : change->difference > 0 ? STYLE_RED
                                                     : STYLE_GREEN);
}

/* A row starts with its real figure, if it has one. Noise, Before and After are of that figure. */
static bool leads_with_cumulative(const Verdict *verdict)
{
    return verdict->cumulative.real && !verdict->own.real;
}

static void add_numbers(const Diff *diff, const Verdict *verdict, Table *table)
{
    bool cumulative = leads_with_cumulative(verdict);
    const Change *first = cumulative ? &verdict->cumulative : &verdict->own;
    add_difference(diff, first, table);
    if (diff_knows_noise(diff))
        table_add_cell(table, "%.*f", diff_decimals(diff), diff_in_units(diff, first->noise));
    for (Side side = BEFORE; side < SIDES; side++)
        table_add_cell(table, "%.*f", diff_decimals(diff), diff_in_units(diff, first->rates[side]));
    if (grouping_is_of_code(diff->request->by) && diff_knows_callers(diff))
        add_difference(diff, cumulative ? &verdict->own : &verdict->cumulative, table);
}

static uint32_t inner_frame(const U32Vec *functions, size_t depth)
{
    return functions->items[functions->count - 1 - depth];
}

/* How many of its innermost frames tell a path from the others that are shown. */
static int count_telling_frames(const Diff *diff, const VerdictList *shown, uint32_t path,
                                const U32Vec *functions)
{
    size_t needed = PATH_FRAMES_MIN;
    VEC_FOREACH (verdict, shown) {
        if (verdict->index == path || needed >= PATH_FRAMES_MAX)
            continue;
        AUTO_VEC U32Vec other = {0};
        TRY(row_path_keys(diff, verdict->index, &other));
        size_t same = 0;
        while (same < MIN(functions->count, other.count) &&
               inner_frame(functions, same) == inner_frame(&other, same))
            same++;
        needed = MAX(needed, same + 1);
    }
    return (int)needed;
}

/* Frames are whole. Those beyond the telling ones are added while the line has room. */
static int add_path_cell(const Diff *diff, const VerdictList *shown, uint32_t path, size_t width,
                         Table *table)
{
    AUTO_VEC U32Vec functions = {0};
    TRY(row_path_keys(diff, path, &functions));
    size_t needed =
        width > 0 ? TRY(count_telling_frames(diff, shown, path, &functions)) : PATH_FRAMES_MAX;
    CLEANUP(buffer_deinit) Buffer text = {0};
    size_t depth = 0;
    for (; depth < MIN(functions.count, (size_t)PATH_FRAMES_MAX); depth++) {
        const CodeKey *key = diff_key(diff, inner_frame(&functions, depth));
        size_t size_before = text.size;
        buffer_printf(&text, "%s%s", depth > 0 ? " < " : "", diff_text(diff, key->name));
        if (*code_index_script_file(&diff->comparison.code, key))
            buffer_printf(&text, " (%s)", basename(diff_text(diff, key->file)));
        size_t used = FIGURES_WIDTH + terminal_text_width(buffer_text(&text)) + strlen(MORE_FRAMES);
        if (depth >= needed && used > width) {
            buffer_truncate(&text, size_before);
            break;
        }
    }
    table_add_cell(table, "%s%s", buffer_text(&text), depth < functions.count ? MORE_FRAMES : "");
    return buffer_status(&text);
}

static int add_function_cells(const Diff *diff, const Verdict *verdict, Table *table)
{
    table_add_cell(table, "%s%s", row_function(diff, verdict),
                   row_is_inlined(diff, verdict) ? " (inlined)" : "");
    if (!diff_knows_modules(diff))
        return 0;
    CLEANUP(buffer_deinit) Buffer text = {0};
    for (size_t i = 0; i < MIN(verdict->key_count, MODULES_SHOWN); i++) {
        const char *file =
            code_index_script_file(&diff->comparison.code, row_key(diff, verdict, i));
        buffer_printf(&text, "%s%s%s%s", i > 0 ? ", " : "", basename(row_module(diff, verdict, i)),
                      *file ? " " : "", file);
    }
    table_add_cell(table, "%s%s", buffer_text(&text),
                   verdict->key_count > MODULES_SHOWN ? ", ..." : "");
    return buffer_status(&text);
}

static void add_columns(const Diff *diff, bool of_paths, bool cumulative, Table *table)
{
    bool of_code = grouping_is_of_code(diff->request->by);
    const char *own = of_code ? "Own" : "Change";
    table_add_column(table, cumulative ? "Cumul." : own, COLUMN_NUMBER);
    if (diff_knows_noise(diff))
        table_add_column(table, "Noise", COLUMN_NUMBER);
    table_add_column(table, "Before", COLUMN_NUMBER);
    table_add_column(table, "After", COLUMN_NUMBER);
    if (of_code && diff_knows_callers(diff))
        table_add_column(table, cumulative ? own : "Cumul.", COLUMN_NUMBER);

    GroupView groups = diff_groups(diff);
    if (of_paths) {
        table_add_column(table, "Call path", COLUMN_FOLDED);
    } else if (diff_is_of_groups(diff)) {
        group_add_columns(&groups, table);
    } else {
        table_add_column(table, "Function", COLUMN_NAME);
        if (diff_knows_modules(diff))
            table_add_column(table, "Module", COLUMN_MINOR_NAME);
    }
}

/* Adds the rows that lead with the cumulative figure, or the others. Returns how many. */
static int fill_table(const Diff *diff, const VerdictList *shown, bool of_paths, bool cumulative,
                      size_t width, Table *table)
{
    GroupView groups = diff_groups(diff);
    add_columns(diff, of_paths, cumulative, table);
    int rows = 0;
    VEC_FOREACH (verdict, shown) {
        if (leads_with_cumulative(verdict) != cumulative)
            continue;
        add_numbers(diff, verdict, table);
        if (diff_is_of_groups(diff))
            group_add_cells(&groups, verdict->index, table);
        else
            TRY(of_paths ? add_path_cell(diff, shown, verdict->index, width, table)
                         : add_function_cells(diff, verdict, table));
        rows++;
    }
    return rows;
}

static int render_verdicts(const DiffView *view, const VerdictList *all, const Terminal *terminal,
                           Buffer *out)
{
    bool of_paths = all == &view->diff->verdicts.paths;
    AUTO_VEC VerdictList shown = {0};
    TRY(rows_choose(view, all, &shown));
    if (shown.count == 0 && !of_paths)
        buffer_printf(out, "\nNo %s changed%s.\n",
                      diff_is_of_groups(view->diff) ? grouping_name(view->diff->request->by)
                                                    : "function",
                      diff_knows_noise(view->diff) ? " by more than noise" : "");
    for (int cumulative = false; cumulative <= true; cumulative++) {
        CLEANUP(table_deinit) Table table = {0};
        if (TRY(fill_table(view->diff, &shown, of_paths, cumulative, terminal->width, &table)) == 0)
            continue;
        buffer_append_text(out, !cumulative ? "\n"
                                : diff_knows_noise(view->diff)
                                    ? "\nOnly the cumulative change is real:\n"
                                    : "\nOnly the cumulative figure changed:\n");
        TRY(table_render(&table, terminal, out));
    }
    return 0;
}

int diff_render_tables(const DiffView *view, const Terminal *terminal, Buffer *out)
{
    TRY(render_verdicts(view, &view->diff->verdicts.functions, terminal, out));
    return render_verdicts(view, &view->diff->verdicts.paths, terminal, out);
}

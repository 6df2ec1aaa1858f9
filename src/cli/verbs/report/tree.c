#include "cli/verbs/report/tree.h"

#include <inttypes.h>

#include "query/analysis/ranked-tree.h"

#define DEFAULT_MIN_PERCENT 1.0

enum { INDENT_MAX = 20 }; /* columns, in a terminal: a name needs the rest */

static const CodeKey *key_of(const Ranking *ranking, const TreeRow *row)
{
    return stack_tree_key(&ranking->groups.stacks, &ranking->code, row->node);
}

static void add_numbers(const Ranking *ranking, const TreeRow *row, Table *table)
{
    double own = ranking_share(ranking, row->own.weight);
    table_add_cell(table, "%.1f%%", ranking_share(ranking, row->cumulative.weight));
    table_add_cell(table, "%.1f%%", own);
    table_style_cell(table, style_of_share(own));
    if (ranking_is_of_time(ranking))
        table_add_cell(table, "%.2f", count_estimate(row->cumulative) / NS_PER_S);
    else
        table_add_cell(table, "%" PRIu64, row->cumulative.weight + row->cumulative.missed);
}

/* A tree that is too deep has one column to a level, and starts again at the left with a number. */
static void add_name(const Ranking *ranking, const TreeRow *row, bool is_too_deep, Table *table)
{
    const CodeKey *key = key_of(ranking, row);
    const char *script = code_index_script_file(&ranking->code, key);
    uint32_t indent = is_too_deep ? row->depth % INDENT_MAX : 2 * row->depth;
    char levels[sizeof("+4294967295 ")] = "";
    if (is_too_deep && row->depth >= INDENT_MAX)
        snprintf(levels, sizeof(levels), "+%" PRIu32 " ", row->depth - indent);
    table_add_cell(table, "%s%*s%s%s%s%s", levels, (int)indent, "",
                   ranking_text(ranking, key->name), *script ? " (" : "", script,
                   *script ? ")" : "");
}

int report_render_tree(const Report *report, const Terminal *terminal, Buffer *out)
{
    const Ranking *ranking = report->stacks;
    AUTO_VEC TreeRows rows = {0};
    int left_out =
        TRY(report->has_limit ? ranked_tree_list(ranking, report->view.limit, 0, &rows)
                              : ranked_tree_list(ranking, 0, DEFAULT_MIN_PERCENT, &rows));
    bool is_too_deep = false;
    VEC_FOREACH (row, &rows)
        is_too_deep |= terminal->width > 0 && 2 * row->depth > INDENT_MAX;

    CLEANUP(table_deinit) Table table = {0};
    table_add_column(&table, report->coverage.thinned > 0 ? "Cumul.>=" : "Cumul.", COLUMN_NUMBER);
    table_add_column(&table, "Own", COLUMN_NUMBER);
    table_add_column(&table, ranking_amount_title(ranking), COLUMN_NUMBER);
    table_add_column(&table, "Function", COLUMN_NAME);
    VEC_FOREACH (row, &rows) {
        add_numbers(ranking, row, &table);
        add_name(ranking, row, is_too_deep, &table);
    }
    buffer_append_byte(out, '\n');
    TRY(table_render(&table, terminal, out));
    if (left_out > 0)
        buffer_printf(out, "%d smaller row%s left out; --limit 0 shows all\n", left_out,
                      left_out == 1 ? " is" : "s are");
    return 0;
}

json_t *report_tree_to_json(const Report *report)
{
    const Ranking *ranking = report->stacks;
    const RankingView *view = &report->view;
    AUTO_VEC TreeRows rows = {0};
    json_t *array = ranked_tree_list(ranking, view->limit, 0, &rows) >= 0 ? json_array() : NULL;
    VEC_FOREACH (row, &rows) {
        json_t *object = ranking_code_to_json(ranking, key_of(ranking, row));
        output_json_set(&object, "depth", json_integer(row->depth));
        output_json_set(&object, "own", ranking_count_to_json(ranking, view, row->own));
        output_json_set(&object, "cumulative",
                        ranking_count_to_json(ranking, view, row->cumulative));
        output_json_append(&array, object);
    }
    return array;
}

#include "cli/output/ranking.h"

#include <inttypes.h>

#include "common/base/clock.h"

static bool by_cumulative(const Ranking *ranking, const RankingView *view)
{
    return view->cumulative || ranking->relation != RELATION_NONE;
}

static bool is_thinned(const RankingView *view)
{
    return view->coverage && view->coverage->thinned > 0;
}

static RankingView view_of_row(const Ranking *ranking, const RankingView *view, uint32_t row)
{
    RankingView own = *view;
    if (view->coverage && !ranking_is_of_code(ranking) && ranking->groups.items[row].host) {
        const char *host = ranking_text(ranking, ranking->groups.items[row].host);
        own.duration_ns = coverage_host_duration_ns(view->coverage, host) ?: view->duration_ns;
    }
    return own;
}

static void add_columns(const Ranking *ranking, const RankingView *view, Table *table)
{
    static const char *const titles[] = {
        [BY_SYMBOL] = "Function", [BY_MODULE] = "Module", [BY_PROCESS] = "Process",
        [BY_THREAD] = "Thread",   [BY_LINE] = "Line",     [BY_CGROUP] = "Cgroup",
        [BY_CPU] = "CPU",         [BY_HOST] = "Host",     [BY_PROGRAM] = "Program",
    };
    Grouping by = ranking->by;
    table_add_column(table, ranking_is_of_code(ranking) ? "Own" : "Share", COLUMN_NUMBER);
    if (ranking_is_of_code(ranking))
        table_add_column(table, is_thinned(view) ? "Cumul.>=" : "Cumul.", COLUMN_NUMBER);
    table_add_column(table, ranking_is_of_time(ranking) ? "CPU s" : "Events", COLUMN_NUMBER);
    if (ranking_is_of_time(ranking) && view->duration_ns > 0)
        table_add_column(table, "Cores", COLUMN_NUMBER);
    table_add_column(table, "Samples", COLUMN_NUMBER);
    if (by == BY_PROCESS || by == BY_THREAD)
        table_add_column(table, by == BY_PROCESS ? "PID" : "TID", COLUMN_NUMBER);
    table_add_column(table, titles[by], COLUMN_NAME);
    if (by == BY_LINE || by == BY_THREAD)
        table_add_column(table, by == BY_LINE ? "Function" : "Process", COLUMN_NAME);
    if (by == BY_SYMBOL || by == BY_LINE)
        table_add_column(table, "Module", COLUMN_NAME);
    if (ranking->many_hosts && by != BY_HOST)
        table_add_column(table, "Host", COLUMN_NAME);
}

static void add_numbers(const Ranking *ranking, const RankingView *view, const RankRow *row,
                        Table *table)
{
    double share = ranking_share(ranking, row->own.weight);
    table_add_cell(table, "%.1f%%", share);
    table_style_cell(table, style_of_share(share));
    if (ranking_is_of_code(ranking))
        table_add_cell(table, "%.1f%%", ranking_share(ranking, row->cumulative.weight));

    Count count = by_cumulative(ranking, view) ? row->cumulative : row->own;
    if (ranking_is_of_time(ranking))
        table_add_cell(table, "%.2f", count_estimate(count) / NS_PER_S);
    else
        table_add_cell(table, "%" PRIu64, count.weight + count.missed);
    if (ranking_is_of_time(ranking) && view->duration_ns > 0)
        table_add_cell(table, "%.3f", count_estimate(count) / (double)view->duration_ns);
    table_add_cell(table, "%" PRIu64, count.samples);
}

static const char *text_or_unknown(const Ranking *ranking, StringId id)
{
    return id ? ranking_text(ranking, id) : NAME_UNKNOWN;
}

static void add_code_cells(const Ranking *ranking, const CodeKey *key, Table *table)
{
    if (ranking->by == BY_LINE && key->line > 0)
        table_add_cell(table, "%s:%u", basename(text_or_unknown(ranking, key->file)), key->line);
    else if (ranking->by == BY_LINE)
        table_add_cell(table, "[no line]");
    if (ranking->by != BY_MODULE)
        table_add_cell(table, "%s%s", ranking_text(ranking, key->name),
                       key->inlined ? " (inlined)" : "");

    CLEANUP(buffer_deinit) Buffer module = {0};
    code_index_name_module(&ranking->code, key->module, &module);
    table->texts.failed |= module.failed;
    table_add_cell(table, "%s", buffer_text(&module));
    table_style_cell(table, ranking->by == BY_MODULE ? STYLE_PLAIN : STYLE_DIM);
}

static void add_id_cell(uint32_t id, Table *table)
{
    if (id == PID_MERGED)
        table_add_cell(table, "merged");
    else
        table_add_cell(table, "%u", id);
}

static void add_group_cells(const Ranking *ranking, const Group *group, Table *table)
{
    if (ranking->by == BY_PROGRAM) {
        table_add_cell(table, "%s", text_or_unknown(ranking, group->name));
    } else if (ranking->by == BY_PROCESS) {
        add_id_cell(group->pid, table);
        table_add_cell(table, "%s", text_or_unknown(ranking, group->name));
    } else if (ranking->by == BY_THREAD) {
        add_id_cell(group->tid, table);
        table_add_cell(table, "%s", text_or_unknown(ranking, group->thread_name));
        if (group->pid == PID_MERGED)
            table_add_cell(table, "%s (merged)", text_or_unknown(ranking, group->name));
        else
            table_add_cell(table, "%s (%u)", text_or_unknown(ranking, group->name), group->pid);
    } else if (ranking->by == BY_CGROUP) {
        table_add_cell(table, "%s", text_or_unknown(ranking, group->cgroup));
    } else if (ranking->by == BY_CPU && group->cpu == CPU_ANY) {
        table_add_cell(table, "[any: a part of a snapshot needs SeparateCpu=]");
    } else if (ranking->by == BY_CPU) {
        table_add_cell(table, "%" PRId64, group->cpu);
    }
    if (ranking->many_hosts || ranking->by == BY_HOST)
        table_add_cell(table, "%s", text_or_unknown(ranking, group->host));
}

int ranking_to_table(const Ranking *ranking, const RankingView *view, Table *table)
{
    AUTO_VEC U32Vec rows = {0};
    TRY(ranking_sort(ranking, by_cumulative(ranking, view), view->limit, &rows));
    add_columns(ranking, view, table);
    VEC_FOREACH (row, &rows) {
        RankingView row_view = view_of_row(ranking, view, *row);
        add_numbers(ranking, &row_view, &ranking->rows.items[*row], table);
        if (ranking_is_of_code(ranking))
            add_code_cells(ranking, &ranking->code.keys.items[*row], table);
        else
            add_group_cells(ranking, &ranking->groups.items[*row], table);
    }
    return buffer_status(&table->texts);
}

static json_t *text_or_null(const Ranking *ranking, StringId id)
{
    return id ? json_string(ranking_text(ranking, id)) : json_null();
}

static json_t *code_to_json(const Ranking *ranking, const CodeKey *key)
{
    const CodeModule *module = &ranking->code.modules.items[key->module];
    StringId name = ranking->by == BY_MODULE ? module->path : key->name;
    json_t *object = json_pack("{s:s, s:s, s:o}", "name", ranking_text(ranking, name), "module",
                               ranking_text(ranking, module->path), "build_id",
                               text_or_null(ranking, module->build_id));
    if (ranking->by != BY_MODULE) {
        output_json_set(&object, "inlined", json_boolean(key->inlined));
        output_json_set(&object, "file", text_or_null(ranking, key->file));
    }
    if (ranking->by == BY_LINE)
        output_json_set(&object, "line", key->line ? json_integer(key->line) : json_null());
    return object;
}

static json_t *id_or_null(uint32_t id)
{
    return id == PID_MERGED ? json_null() : json_integer(id);
}

static json_t *group_to_json(const Ranking *ranking, uint32_t row)
{
    const Group *group = &ranking->groups.items[row];
    const char *host = ranking_text(ranking, group->host);
    const char *process = ranking_text(ranking, group->name);
    switch (ranking->by) {
    case BY_PROGRAM:
        return json_pack("{s:s, s:I}", "name", process, "processes",
                         (json_int_t)ranking->rows.items[row].processes);
    case BY_PROCESS:
        return json_pack("{s:s, s:o, s:s}", "name", process, "pid", id_or_null(group->pid), "host",
                         host);
    case BY_THREAD:
        return json_pack("{s:s, s:o, s:s, s:o, s:s}", "name",
                         ranking_text(ranking, group->thread_name), "tid", id_or_null(group->tid),
                         "process", process, "pid", id_or_null(group->pid), "host", host);
    case BY_CGROUP:
        return json_pack("{s:s}", "name", ranking_text(ranking, group->cgroup));
    case BY_CPU:
        return json_pack("{s:o, s:s}", "cpu",
                         group->cpu == CPU_ANY ? json_null() : json_integer(group->cpu), "host",
                         host);
    default:
        return json_pack("{s:s}", "name", host);
    }
}

json_t *ranking_count_to_json(const Ranking *ranking, const RankingView *view, Count count)
{
    json_t *object =
        json_pack("{s:I, s:I, s:f}", "samples", (json_int_t)count.samples, "weight",
                  (json_int_t)count.weight, "percent", ranking_share(ranking, count.weight));
    if (ranking_is_of_time(ranking))
        output_json_set(&object, "cpu_seconds", json_real(count_estimate(count) / NS_PER_S));
    if (ranking_is_of_time(ranking) && view->duration_ns > 0)
        output_json_set(&object, "cores",
                        json_real(count_estimate(count) / (double)view->duration_ns));
    return object;
}

json_t *ranking_to_json(const Ranking *ranking, const RankingView *view)
{
    AUTO_VEC U32Vec rows = {0};
    json_t *array = ranking_sort(ranking, by_cumulative(ranking, view), view->limit, &rows) == 0
                        ? json_array()
                        : NULL;
    VEC_FOREACH (position, &rows) {
        const RankRow *row = &ranking->rows.items[*position];
        json_t *object = ranking_is_of_code(ranking)
                             ? code_to_json(ranking, &ranking->code.keys.items[*position])
                             : group_to_json(ranking, *position);
        RankingView row_view = view_of_row(ranking, view, *position);
        output_json_set(&object, "own", ranking_count_to_json(ranking, &row_view, row->own));
        output_json_set(&object, "cumulative",
                        ranking_count_to_json(ranking, &row_view, row->cumulative));
        output_json_append(&array, object);
    }
    return array;
}

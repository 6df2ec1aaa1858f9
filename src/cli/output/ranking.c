#include "cli/output/ranking.h"

#include <inttypes.h>
#include <math.h>

#include "cli/output/coverage.h"
#include "cli/output/group.h"
#include "common/base/clock.h"
#include "common/base/units.h"

static bool by_cumulative(const Ranking *ranking, const RankingView *view)
{
    return view->cumulative || ranking->relation != RELATION_NONE;
}

static bool is_thinned(const RankingView *view)
{
    return view->coverage && view->coverage->thinned > 0;
}

static bool is_of_waiting(const Ranking *ranking)
{
    return ranking->kind == SAMPLE_WAITING;
}

static bool shows_main_wait(const Ranking *ranking)
{
    return is_of_waiting(ranking) && ranking->by != BY_WAIT && ranking->relation == RELATION_NONE;
}

static bool shows_cumulative(const Ranking *ranking)
{
    return ranking_is_of_code(ranking) && !(ranking->lacks & LACKS_STACKS);
}

static bool shows_samples(const Ranking *ranking)
{
    return !is_of_waiting(ranking) && !(ranking->lacks & LACKS_SAMPLES);
}

static bool shows_processes(const Ranking *ranking)
{
    return grouping_counts_processes(ranking->by) && !(ranking->lacks & LACKS_PIDS);
}

/* Another program's profile may give pids for some of its programs alone. */
static bool knows_processes(const Ranking *ranking, const RankRow *row)
{
    return shows_processes(ranking) && (row->processes > 0 || !lacks_is_foreign(ranking->lacks));
}

static bool shows_modules(const Ranking *ranking)
{
    return code_index_knows_modules(&ranking->code, ranking->lacks);
}

const char *ranking_amount_title(const Ranking *ranking)
{
    const char *unit = ranking_text(ranking, ranking->unit);
    if (ranking_is_of_time(ranking))
        return is_of_waiting(ranking) ? "Seconds" : "CPU s";
    if (!ranking->is_not_cpu)
        return "Events";
    return text_equal(unit, UNIT_BYTES)         ? "Bytes"
           : text_equal(unit, UNIT_NANOSECONDS) ? "Nanoseconds"
           : text_equal(unit, UNIT_COUNT)       ? "Count"
                                                : "Amount";
}

static bool shows_arguments(const Ranking *ranking, const U32Vec *rows)
{
    VEC_FOREACH (row, rows)
        if (ranking->by == BY_PROCESS && ranking->rows.items[*row].arguments)
            return true;
    return false;
}

static GroupView groups_of(const Ranking *ranking)
{
    return (GroupView){ranking->by, &ranking->groups, &ranking->code, ranking->lacks};
}

static RankingView view_of_row(const Ranking *ranking, const RankingView *view, uint32_t row)
{
    RankingView own = *view;
    if (view->coverage && !ranking_is_of_code(ranking) && ranking->groups.list.items[row].host) {
        const char *host = ranking_text(ranking, ranking->groups.list.items[row].host);
        own.duration_ns = coverage_host_duration_ns(view->coverage, host) ?: view->duration_ns;
    }
    return own;
}

static void add_number_columns(const Ranking *ranking, const RankingView *view, Table *table)
{
    table_add_column(table, ranking_is_of_code(ranking) ? "Own" : "Share", COLUMN_NUMBER);
    if (shows_cumulative(ranking))
        table_add_column(table, is_thinned(view) ? "Cumul.>=" : "Cumul.", COLUMN_NUMBER);
    table_add_column(table, ranking_amount_title(ranking), COLUMN_NUMBER);
    if (ranking_is_of_time(ranking) && view->duration_ns > 0)
        table_add_column(table, is_of_waiting(ranking) ? "Threads" : "Cores", COLUMN_NUMBER);
    if (shows_samples(ranking))
        table_add_column(table, "Samples", COLUMN_NUMBER);
    if (shows_processes(ranking))
        table_add_column(table, "Processes", COLUMN_NUMBER);
}

static void add_code_columns(const Ranking *ranking, Table *table)
{
    if (ranking->by == BY_LINE)
        table_add_column(table, "Line", COLUMN_NAME);
    if (ranking->by != BY_MODULE)
        table_add_column(table, "Function", COLUMN_NAME);
    if (shows_modules(ranking))
        table_add_column(table, "Module",
                         ranking->by == BY_MODULE ? COLUMN_NAME : COLUMN_MINOR_NAME);
}

static void add_columns(const Ranking *ranking, const RankingView *view, Table *table)
{
    GroupView groups = groups_of(ranking);
    add_number_columns(ranking, view, table);
    if (ranking_is_of_code(ranking))
        add_code_columns(ranking, table);
    else if (ranking->by != BY_STACK)
        group_add_columns(&groups, table);
    if (shows_main_wait(ranking))
        table_add_column(table, "Wait", COLUMN_TEXT);
    if (ranking->by == BY_STACK)
        group_add_columns(&groups, table); /* it is last, as it may take several lines */
    else if (shows_main_wait(ranking))
        table_add_column(table, "On", COLUMN_NAME);
}

static void add_numbers(const Ranking *ranking, const RankingView *view, const RankRow *row,
                        Table *table)
{
    double share = ranking_share(ranking, row->own.weight);
    table_add_cell(table, "%.1f%%", share);
    table_style_cell(table, style_of_share(share));
    if (shows_cumulative(ranking))
        table_add_cell(table, "%.1f%%", ranking_share(ranking, row->cumulative.weight));

    Count count = by_cumulative(ranking, view) ? row->cumulative : row->own;
    if (ranking_is_of_time(ranking))
        table_add_cell(table, "%.2f", count_estimate(count) / NS_PER_S);
    else
        table_add_cell(table, "%" PRIu64, count.weight + count.missed);
    if (ranking_is_of_time(ranking) && view->duration_ns > 0)
        table_add_cell(table, "%.3f", count_estimate(count) / (double)view->duration_ns);
    if (shows_samples(ranking))
        table_add_cell(table, "%" PRIu64, count.samples);
    if (knows_processes(ranking, row))
        table_add_cell(table, "%" PRIu64, row->processes);
    else if (shows_processes(ranking))
        table_add_cell(table, "-");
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
    if (!shows_modules(ranking))
        return;

    CLEANUP(buffer_deinit) Buffer module = {0};
    code_index_name_module(&ranking->code, key->module, &module);
    table->texts.failed |= module.failed;
    const char *file = code_index_script_file(&ranking->code, key);
    table_add_cell(table, "%s%s%s", buffer_text(&module), *file ? " " : "", file);
    table_style_cell(table, ranking->by == BY_MODULE ? STYLE_PLAIN : STYLE_DIM);
}

/* A text, with its share of the row's own time unless that is all. */
static void add_part_cell(const char *text, uint64_t weight, const RankRow *row, Table *table)
{
    long percent = lround(percent_of(weight, row->own.weight));
    if (*text && percent < 100)
        table_add_cell(table, "%s (%ld%%)", text, percent);
    else
        table_add_cell(table, "%s", text);
}

static void add_cells(const Ranking *ranking, const RankingView *view, uint32_t position,
                      Table *table)
{
    const RankRow *row = &ranking->rows.items[position];
    RankingView row_view = view_of_row(ranking, view, position);
    GroupView groups = groups_of(ranking);
    add_numbers(ranking, &row_view, row, table);
    if (ranking_is_of_code(ranking))
        add_code_cells(ranking, &ranking->code.keys.items[position], table);
    else if (ranking->by != BY_STACK)
        group_add_cells(&groups, position, table);
    MainWait wait =
        shows_main_wait(ranking) ? main_wait_of(&ranking->waits, position) : (MainWait){0};
    if (shows_main_wait(ranking))
        add_part_cell(wait_kind_name(wait.kind), wait.kind_weight, row, table);
    if (ranking->by == BY_STACK)
        group_add_cells(&groups, position, table);
    else if (shows_main_wait(ranking))
        add_part_cell(ranking_text(ranking, wait.on), wait.on_weight, row, table);
}

void ranking_describe_row(const Ranking *ranking, uint32_t position, Buffer *out)
{
    GroupView groups = groups_of(ranking);
    if (!ranking_is_of_code(ranking)) {
        group_describe(&groups, position, out);
        return;
    }
    const CodeKey *key = &ranking->code.keys.items[position];
    if (ranking->by == BY_MODULE)
        code_index_name_module(&ranking->code, key->module, out);
    else if (key->line > 0)
        buffer_printf(out, "%s:%u", basename(text_or_unknown(ranking, key->file)), key->line);
    else
        buffer_append_text(out, ranking_text(ranking, key->name));
}

int ranking_to_table(const Ranking *ranking, const RankingView *view, Table *table)
{
    AUTO_VEC U32Vec rows = {0};
    TRY(ranking_sort(ranking, by_cumulative(ranking, view), view->limit, &rows));
    bool has_arguments = shows_arguments(ranking, &rows);
    add_columns(ranking, view, table);
    if (has_arguments)
        table_add_column(table, "Arguments", COLUMN_NAME);
    VEC_FOREACH (row, &rows) {
        add_cells(ranking, view, *row, table);
        if (has_arguments)
            table_add_cell(table, "%s", ranking_text(ranking, ranking->rows.items[*row].arguments));
    }
    return buffer_status(&table->texts);
}

static json_t *text_or_null(const Ranking *ranking, StringId id)
{
    return id ? json_string(ranking_text(ranking, id)) : json_null();
}

json_t *ranking_code_to_json(const Ranking *ranking, const CodeKey *key)
{
    const CodeModule *module = &ranking->code.modules.items[key->module];
    StringId name = ranking->by == BY_MODULE ? module->path : key->name;
    json_t *object = json_pack("{s:s, s:o, s:o}", "name", ranking_text(ranking, name), "module",
                               text_or_null(ranking, shows_modules(ranking) ? module->path : 0),
                               "build_id", text_or_null(ranking, module->build_id));
    if (module->language != LANGUAGE_NONE)
        output_json_set(&object, "language", json_string(language_name(module->language)));
    if (ranking->by != BY_MODULE) {
        output_json_set(&object, "inlined", json_boolean(key->inlined));
        output_json_set(&object, "file", text_or_null(ranking, key->file));
    }
    if (ranking->by == BY_LINE)
        output_json_set(&object, "line", key->line ? json_integer(key->line) : json_null());
    return object;
}

static json_t *group_row_to_json(const Ranking *ranking, uint32_t position)
{
    const RankRow *row = &ranking->rows.items[position];
    GroupView groups = groups_of(ranking);
    json_t *object = group_to_json(&groups, position);
    if (grouping_counts_processes(ranking->by))
        output_json_set(&object, "processes",
                        knows_processes(ranking, row) ? json_integer((json_int_t)row->processes)
                                                      : json_null());
    if (row->user)
        output_json_set(&object, "user", json_string(ranking_text(ranking, row->user)));
    if (row->arguments)
        output_json_set(&object, "arguments", json_string(ranking_text(ranking, row->arguments)));
    return object;
}

static void set_main_wait(const Ranking *ranking, uint32_t position, json_t **object)
{
    MainWait wait = main_wait_of(&ranking->waits, position);
    uint64_t own = ranking->rows.items[position].own.weight;
    output_json_set(object, "wait",
                    wait.kind == WAIT_NONE ? json_null() : json_string(wait_kind_name(wait.kind)));
    output_json_set(object, "wait_percent", json_real(percent_of(wait.kind_weight, own)));
    output_json_set(object, "on", text_or_null(ranking, wait.on));
    output_json_set(object, "on_percent", json_real(percent_of(wait.on_weight, own)));
}

json_t *ranking_count_to_json(const Ranking *ranking, const RankingView *view, Count count)
{
    json_t *object = json_pack(
        "{s:o, s:I, s:f}", "samples", samples_to_json(ranking->lacks, count.samples), "weight",
        (json_int_t)count.weight, "percent", ranking_share(ranking, count.weight));
    if (ranking_is_of_time(ranking))
        output_json_set(&object, is_of_waiting(ranking) ? "seconds" : "cpu_seconds",
                        json_real(count_estimate(count) / NS_PER_S));
    if (ranking_is_of_time(ranking) && view->duration_ns > 0)
        output_json_set(&object, is_of_waiting(ranking) ? "threads" : "cores",
                        json_real(count_estimate(count) / (double)view->duration_ns));
    else if (ranking_is_of_time(ranking) && (ranking->lacks & LACKS_DURATION))
        output_json_set(&object, "cores", json_null());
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
                             ? ranking_code_to_json(ranking, &ranking->code.keys.items[*position])
                             : group_row_to_json(ranking, *position);
        if (shows_main_wait(ranking))
            set_main_wait(ranking, *position, &object);
        RankingView row_view = view_of_row(ranking, view, *position);
        output_json_set(&object, "own", ranking_count_to_json(ranking, &row_view, row->own));
        output_json_set(&object, "cumulative",
                        ranking_is_of_code(ranking) && !shows_cumulative(ranking)
                            ? json_null()
                            : ranking_count_to_json(ranking, &row_view, row->cumulative));
        output_json_append(&array, object);
    }
    return array;
}

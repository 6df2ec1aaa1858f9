#include "cli/verbs/top/resources.h"

#include <inttypes.h>
#include <math.h>

#include "cli/output/resources.h"

typedef struct FigureColumn {
    const char *title;
    Figure figure;
    bool hides_zeros; /* it is left out if it has nothing else */
} FigureColumn;

static const FigureColumn columns[] = {
    {"Cores", FIGURE_CORES, false},
    {"Throttled", FIGURE_THROTTLED_PERCENT, true},
    {"Memory", FIGURE_MEMORY_BYTES, false},
    {"OOM", FIGURE_OOM_KILLS, true},
    {"CPU-P", FIGURE_CPU_PRESSURE_PERCENT, false},
    {"Mem-P", FIGURE_MEMORY_PRESSURE_PERCENT, false},
    {"IO-P", FIGURE_IO_PRESSURE_PERCENT, false},
    {"Quota", FIGURE_CPU_LIMIT_CORES, false},
    {"Limit", FIGURE_MEMORY_LIMIT_BYTES, false},
    {"Steal", FIGURE_STEAL_PERCENT, true},
    {"Read", FIGURE_READ_BYTES, true},
    {"Written", FIGURE_WRITTEN_BYTES, true},
    {"Peak", FIGURE_MEMORY_PEAK_BYTES, false},
    {"Change", FIGURE_MEMORY_CHANGE_BYTES, false},
};

typedef VEC(const ResourceRow *) ResourceRows;

static bool is_listed(const Browser *browser, const ResourceTable *resources,
                      const ResourceRow *row)
{
    VEC_FOREACH (page, &browser->pages)
        if (browser_is_narrowed_by(browser, page) &&
            !item_holds_resource(&page->item, resources, row))
            return false;
    return !resources->with_processes || row->scope == USAGE_OF_PROCESS;
}

/* Unknown memory counts as none, and equal rows keep their order. */
static int compare_memory(const void *left, const void *right)
{
    const ResourceRow *a = *(const ResourceRow *const *)left;
    const ResourceRow *b = *(const ResourceRow *const *)right;
    double ours = fmax(usage_figure(&a->total, FIGURE_MEMORY_BYTES), 0);
    double theirs = fmax(usage_figure(&b->total, FIGURE_MEMORY_BYTES), 0);
    return COMPARE(a->scope, b->scope) ?: COMPARE(theirs, ours) ?: COMPARE(a, b);
}

static bool has_column(const ResourceRows *listed, const FigureColumn *column)
{
    VEC_FOREACH (row, listed) {
        double value = usage_figure(&(*row)->total, column->figure);
        if (!isnan(value) && (value != 0 || !column->hides_zeros))
            return true;
    }
    return false;
}

static void add_figure(const ResourceRow *row, Figure figure, Table *table)
{
    table_add_cell(table, "%s", figure_text(figure, usage_figure(&row->total, figure)).text);
    if (usage_is_held_back_by(&row->total, figure))
        table_style_cell(table, STYLE_RED);
}

static void add_names(const ResourceTable *resources, const ResourceRow *row, Table *table)
{
    if (row->scope == USAGE_OF_PROCESS) {
        if (row->pid == PID_MERGED)
            table_add_cell(table, "merged");
        else
            table_add_cell(table, "%" PRIu32, row->pid);
        table_add_cell(table, "%s", resource_text(resources, row->name));
    }
    table_add_cell(table, "%s",
                   row->scope == USAGE_OF_PROCESS ? resource_cgroup_name(resources, row)
                                                  : resource_name(resources, row));
}

int resources_list(const Browser *browser, const ResourceTable *resources, bool with_hosts,
                   Table *table, RowList *rows)
{
    AUTO_VEC ResourceRows listed = {0};
    VEC_FOREACH (row, &resources->rows)
        if (is_listed(browser, resources, row))
            TRY(VEC_PUSH(&listed, row));
    if (browser->by_memory)
        VEC_SORT(&listed, compare_memory);

    bool has[ARRAY_LEN(columns)];
    for (size_t i = 0; i < ARRAY_LEN(columns); i++)
        if ((has[i] = has_column(&listed, &columns[i])))
            table_add_column(table, columns[i].title, COLUMN_NUMBER);
    if (resources->with_processes) {
        table_add_column(table, "PID", COLUMN_NUMBER);
        table_add_column(table, "Process", COLUMN_NAME);
    }
    table_add_column(table, "Cgroup", COLUMN_NAME);
    if (with_hosts)
        table_add_column(table, "Host", COLUMN_NAME);

    VEC_FOREACH (row, &listed) {
        for (size_t i = 0; i < ARRAY_LEN(columns); i++)
            if (has[i])
                add_figure(*row, columns[i].figure, table);
        add_names(resources, *row, table);
        if (with_hosts)
            table_add_cell(table, "%s", resource_text(resources, (*row)->host));
        Row added = {.item = item_of_resource(resources, *row), .position = rows->count};
        added.id = added.item.id;
        TRY(VEC_PUSH(rows, added));
    }
    return buffer_status(&table->texts);
}

#include "cli/output/resources.h"

#include <math.h>
#include <stdio.h>

#define NEARLY_ALL 0.9

enum { HELD_BACK_SHOWN = 3 };

typedef enum FigureUnit { IN_SECONDS, IN_CORES, IN_PERCENT, IN_BYTES, IN_COUNT } FigureUnit;

static const struct {
    const char *key; /* in JSON; NULL for one that is only drawn */
    FigureUnit unit;
} figures[FIGURES] = {
    [FIGURE_SECONDS] = {"seconds", IN_SECONDS},
    [FIGURE_CPU_SECONDS] = {"cpu_seconds", IN_SECONDS},
    [FIGURE_CORES] = {"cores", IN_CORES},
    [FIGURE_CPU_LIMIT_CORES] = {"cpu_limit_cores", IN_CORES},
    [FIGURE_THROTTLED_SECONDS] = {"throttled_seconds", IN_SECONDS},
    [FIGURE_THROTTLED_PERCENT] = {"throttled_percent", IN_PERCENT},
    [FIGURE_STEAL_SECONDS] = {"steal_seconds", IN_SECONDS},
    [FIGURE_STEAL_PERCENT] = {"steal_percent", IN_PERCENT},
    [FIGURE_CPU_PRESSURE_PERCENT] = {"cpu_pressure_percent", IN_PERCENT},
    [FIGURE_MEMORY_PRESSURE_PERCENT] = {"memory_pressure_percent", IN_PERCENT},
    [FIGURE_IO_PRESSURE_PERCENT] = {"io_pressure_percent", IN_PERCENT},
    [FIGURE_MEMORY_BYTES] = {"memory_bytes", IN_BYTES},
    [FIGURE_MEMORY_PEAK_BYTES] = {"memory_peak_bytes", IN_BYTES},
    [FIGURE_MEMORY_CHANGE_BYTES] = {"memory_change_bytes", IN_BYTES},
    [FIGURE_MEMORY_LIMIT_BYTES] = {"memory_limit_bytes", IN_BYTES},
    [FIGURE_OOM_KILLS] = {"oom_kills", IN_COUNT},
    [FIGURE_READ_BYTES] = {"read_bytes", IN_BYTES},
    [FIGURE_WRITTEN_BYTES] = {"written_bytes", IN_BYTES},
    [FIGURE_IO_BYTES_PER_SECOND] = {NULL, IN_BYTES},
};

/* A float this large would not fit the integer that it is cast to. */
static double bounded(double value)
{
    return fmax(fmin(value, 0x1p62), -0x1p62);
}

UnitText figure_text(Figure figure, double value)
{
    UnitText out = {"-"};
    if (isnan(value))
        return out;
    const char *sign = value < 0                                           ? "-"
                       : value > 0 && figure == FIGURE_MEMORY_CHANGE_BYTES ? "+"
                                                                           : "";
    switch (figures[figure].unit) {
    case IN_SECONDS:
        return units_format_span((uint64_t)bounded(value * NS_PER_S));
    case IN_CORES:
        snprintf(out.text, sizeof(out.text), "%.2f", value);
        break;
    case IN_PERCENT:
        snprintf(out.text, sizeof(out.text), "%.0f%%", value);
        break;
    case IN_BYTES:
        snprintf(out.text, sizeof(out.text), "%s%.24s%s", sign,
                 units_format_size((uint64_t)bounded(fabs(value))).text,
                 figure == FIGURE_IO_BYTES_PER_SECOND ? "/s" : "");
        break;
    case IN_COUNT:
        snprintf(out.text, sizeof(out.text), "%.0f", value);
    }
    return out;
}

static void set_figures(json_t **object, const UsageSum *sum)
{
    output_json_set(object, "start", output_json_time(sum->usage.start_ns));
    output_json_set(object, "end", output_json_time(sum->usage.end_ns));
    for (Figure i = 0; i < FIGURES; i++) {
        if (!figures[i].key)
            continue;
        double value = usage_figure(sum, i);
        bool is_whole = figures[i].unit == IN_BYTES || figures[i].unit == IN_COUNT;
        output_json_set(object, figures[i].key,
                        isnan(value) ? json_null()
                        : is_whole   ? json_integer((json_int_t)bounded(value))
                                     : json_real(value));
    }
}

json_t *resource_row_to_json(const ResourceTable *table, const ResourceRow *row)
{
    json_t *object = json_pack("{s:s, s:s}", "name", resource_text(table, row->name), "host",
                               resource_text(table, row->host));
    if (row->scope == USAGE_OF_PROCESS) {
        output_json_set(&object, "pid",
                        row->pid == PID_MERGED ? json_null() : json_integer(row->pid));
        output_json_set(&object, "cgroup", json_string(resource_text(table, row->cgroup)));
    }
    output_json_set_container(&object, resource_cgroup(table, row));
    set_figures(&object, &row->total);
    if (!table->with_timelines)
        return object;

    json_t *timeline = json_array();
    VEC_FOREACH (point, &row->timeline) {
        json_t *interval = json_object();
        set_figures(&interval, point);
        output_json_append(&timeline, interval);
    }
    output_json_set(&object, "timeline", timeline);
    return object;
}

/* What held a selection back */

static bool chooses_cgroups(const Selection *selection)
{
    return selection->cgroups.count > 0 || selection->units.count > 0 ||
           selection_chooses_processes(selection);
}

/* Whose pressure bears on the selection. */
static UsageScope scope_of_pressure(const ResourceTable *table, const Selection *selection)
{
    VEC_FOREACH (row, &table->rows)
        if (chooses_cgroups(selection) && row->scope == USAGE_OF_CGROUP &&
            usage_has(&row->total.usage, RESOURCE_CPU_PRESSURE_NS))
            return USAGE_OF_CGROUP;
    return USAGE_OF_MACHINE;
}

static void begin_clause(Buffer *out)
{
    buffer_append_text(out, out->size > 0 ? "; " : "");
}

static void describe_throttling(const UsageSum *sum, Buffer *out)
{
    double cores = usage_figure(sum, FIGURE_CPU_LIMIT_CORES);
    buffer_append_text(out, "was throttled by its CPU quota");
    if (!isnan(cores))
        buffer_printf(out, " of %g core%s", cores, cores == 1 ? "" : "s");
    buffer_printf(
        out, " in %.0f%% of its periods, for %s", usage_figure(sum, FIGURE_THROTTLED_PERCENT),
        figure_text(FIGURE_THROTTLED_SECONDS, usage_figure(sum, FIGURE_THROTTLED_SECONDS)).text);
}

/* A cgroup may be short-lived, or be selected only in the snapshots that have a certain process. */
static bool covers_part_of_time(const ResourceTable *table, const ResourceRow *row)
{
    VEC_FOREACH (machine, &table->rows)
        if (machine->scope == USAGE_OF_MACHINE && machine->host == row->host)
            return (double)row->total.ns < NEARLY_ALL * (double)machine->total.ns;
    return false;
}

static void describe_pressure(const ResourceTable *table, const ResourceRow *row, Buffer *out)
{
    const UsageSum *sum = &row->total;
    static const char *const names[] = {"CPU", "memory", "I/O"};
    size_t named = 0;
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        Figure figure = FIGURE_CPU_PRESSURE_PERCENT + i;
        if (!usage_is_held_back_by(sum, figure))
            continue;
        if (named++ == 0)
            begin_clause(out);
        buffer_printf(out, "%s %s pressure %.0f%%", named == 1 ? "was under" : " and", names[i],
                      usage_figure(sum, figure));
    }
    if (named > 0 && covers_part_of_time(table, row))
        buffer_printf(out, " of the time, over %s", units_format_span(sum->ns).text);
    else if (named > 0)
        buffer_append_text(out, " of the time");
}

/* Leaves an empty buffer empty if nothing held it back. */
static void describe_row(const ResourceTable *table, const ResourceRow *row,
                         UsageScope pressure_scope, Buffer *out)
{
    const UsageSum *sum = &row->total;
    if (usage_is_held_back_by(sum, FIGURE_THROTTLED_PERCENT))
        describe_throttling(sum, out);
    if (row->scope == pressure_scope)
        describe_pressure(table, row, out);
    if (row->scope == pressure_scope && usage_is_held_back_by(sum, FIGURE_OOM_KILLS)) {
        double kills = usage_figure(sum, FIGURE_OOM_KILLS);
        begin_clause(out);
        buffer_printf(out, "had %.0f OOM kill%s", kills, kills == 1 ? "" : "s");
    }
    if (usage_is_held_back_by(sum, FIGURE_STEAL_PERCENT)) {
        begin_clause(out);
        buffer_printf(out, "lost %.0f%% of its CPU time to the hypervisor (steal)",
                      usage_figure(sum, FIGURE_STEAL_PERCENT));
    }
}

void held_back_describe(const ResourceTable *table, const Selection *selection, Buffer *out)
{
    UsageScope pressure_scope = scope_of_pressure(table, selection);
    bool has_hosts = table->rows.count > 1 && table->rows.items[1].scope == USAGE_OF_MACHINE;
    size_t counts[USAGE_OF_PROCESS + 1] = {0};
    size_t unshown = 0;
    VEC_FOREACH (row, &table->rows) {
        CLEANUP(buffer_deinit) Buffer clauses = {0};
        describe_row(table, row, pressure_scope, &clauses);
        out->failed |= clauses.failed;
        if (clauses.size == 0)
            continue;
        const char *host = resource_text(table, row->host);
        if (++counts[row->scope] > HELD_BACK_SHOWN)
            unshown++;
        else if (row->scope == USAGE_OF_MACHINE)
            buffer_printf(out, "Machine: %s %s\n", *host ? host : "it", clauses.data);
        else
            buffer_printf(out, "Cgroup:  %s%s%s %s\n", resource_name(table, row),
                          has_hosts ? " on " : "", has_hosts ? host : "", clauses.data);
    }
    if (unshown > 0)
        buffer_printf(out, "         and %zu more; see \"perfsnap resources\"\n", unshown);
}

json_t *held_back_to_json(const ResourceTable *table, const Selection *selection)
{
    UsageScope pressure_scope = scope_of_pressure(table, selection);
    json_t *array = json_array();
    VEC_FOREACH (row, &table->rows) {
        CLEANUP(buffer_deinit) Buffer clauses = {0};
        describe_row(table, row, pressure_scope, &clauses);
        if (clauses.size > 0 || clauses.failed)
            output_json_append(&array, clauses.failed ? NULL : resource_row_to_json(table, row));
    }
    return array;
}

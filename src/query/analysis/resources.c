#include "query/analysis/resources.h"

#include <math.h>
#include <string.h>

#include "common/base/units.h"

enum { POINTS_MAX = 250000 }; /* 64 MB; beyond it the timelines get coarser */

/* Below these, a figure is part of any busy machine's day. */
enum { THROTTLED_MIN_PERCENT = 1, CPU_PRESSURE_MIN_PERCENT = 10, STALL_MIN_PERCENT = 5 };

static double value_of(const UsageSum *sum, Resource resource)
{
    return usage_has(&sum->usage, resource) ? (double)sum->usage.values[resource] : NAN;
}

static double limit_of(const UsageSum *sum, Resource resource)
{
    return sum->usage.values[resource] == NO_LIMIT ? NAN : value_of(sum, resource);
}

static double per_ns(const UsageSum *sum, Resource resource)
{
    return value_of(sum, resource) / (double)MAX(sum->known_ns[resource], 1);
}

/* A reading comes a little after its interval's end, which can make a full one seem overfull. */
static double percent_of_time(const UsageSum *sum, Resource resource)
{
    double percent = 100 * per_ns(sum, resource);
    return percent > 100 ? 100 : percent;
}

static double throttled_percent(const UsageSum *sum)
{
    double periods = value_of(sum, RESOURCE_PERIODS);
    return periods == 0 ? 0 : 100 * value_of(sum, RESOURCE_THROTTLED_PERIODS) / periods;
}

double usage_figure(const UsageSum *sum, Figure figure)
{
    switch (figure) {
    case FIGURE_SECONDS:
        return (double)sum->ns / NS_PER_S;
    case FIGURE_CPU_SECONDS:
        return value_of(sum, RESOURCE_CPU_NS) / NS_PER_S;
    case FIGURE_CORES:
        return per_ns(sum, RESOURCE_CPU_NS);
    case FIGURE_CPU_LIMIT_CORES:
        return limit_of(sum, RESOURCE_CPU_LIMIT_MICROCORES) / MICROCORES_PER_CORE;
    case FIGURE_THROTTLED_SECONDS:
        return value_of(sum, RESOURCE_THROTTLED_NS) / NS_PER_S;
    case FIGURE_THROTTLED_PERCENT:
        return throttled_percent(sum);
    case FIGURE_STEAL_SECONDS:
        return value_of(sum, RESOURCE_STEAL_NS) / NS_PER_S;
    case FIGURE_STEAL_PERCENT:
        return 100 * per_ns(sum, RESOURCE_STEAL_NS) * MICROCORES_PER_CORE /
               limit_of(sum, RESOURCE_CPU_LIMIT_MICROCORES);
    case FIGURE_CPU_PRESSURE_PERCENT:
        return percent_of_time(sum, RESOURCE_CPU_PRESSURE_NS);
    case FIGURE_MEMORY_PRESSURE_PERCENT:
        return percent_of_time(sum, RESOURCE_MEMORY_PRESSURE_NS);
    case FIGURE_IO_PRESSURE_PERCENT:
        return percent_of_time(sum, RESOURCE_IO_PRESSURE_NS);
    case FIGURE_MEMORY_BYTES:
        return value_of(sum, RESOURCE_MEMORY_BYTES);
    case FIGURE_MEMORY_PEAK_BYTES:
        return value_of(sum, RESOURCE_MEMORY_PEAK_BYTES);
    case FIGURE_MEMORY_CHANGE_BYTES:
        return value_of(sum, RESOURCE_MEMORY_BYTES) - value_of(sum, RESOURCE_MEMORY_START_BYTES);
    case FIGURE_MEMORY_LIMIT_BYTES:
        return limit_of(sum, RESOURCE_MEMORY_LIMIT_BYTES);
    case FIGURE_OOM_KILLS:
        return value_of(sum, RESOURCE_OOM_KILLS);
    case FIGURE_READ_BYTES:
        return value_of(sum, RESOURCE_READ_BYTES);
    case FIGURE_WRITTEN_BYTES:
        return value_of(sum, RESOURCE_WRITTEN_BYTES);
    default:
        return (per_ns(sum, RESOURCE_READ_BYTES) + per_ns(sum, RESOURCE_WRITTEN_BYTES)) * NS_PER_S;
    }
}

bool usage_is_held_back_by(const UsageSum *sum, Figure figure)
{
    static const double least[FIGURES] = {
        [FIGURE_THROTTLED_PERCENT] = THROTTLED_MIN_PERCENT,
        [FIGURE_STEAL_PERCENT] = STALL_MIN_PERCENT,
        [FIGURE_CPU_PRESSURE_PERCENT] = CPU_PRESSURE_MIN_PERCENT,
        [FIGURE_MEMORY_PRESSURE_PERCENT] = STALL_MIN_PERCENT,
        [FIGURE_IO_PRESSURE_PERCENT] = STALL_MIN_PERCENT,
        [FIGURE_OOM_KILLS] = 1,
    };
    return least[figure] > 0 && usage_figure(sum, figure) >= least[figure];
}

static UsageSum sum_of(const Usage *usage)
{
    UsageSum sum = {*usage, .ns = usage->end_ns - usage->start_ns};
    for (Resource i = 0; resource_is_amount(i); i++)
        sum.known_ns[i] = usage_has(usage, i) ? sum.ns : 0;
    return sum;
}

static void sum_add(UsageSum *total, const UsageSum *other)
{
    bool is_later = other->usage.start_ns >= total->usage.start_ns;
    Usage earlier = is_later ? total->usage : other->usage;
    usage_add(&earlier, is_later ? &other->usage : &total->usage);
    total->usage = earlier;
    total->ns += other->ns;
    for (Resource i = 0; resource_is_amount(i); i++)
        total->known_ns[i] += other->known_ns[i];
}

void resource_table_deinit(ResourceTable *table)
{
    VEC_FOREACH (row, &table->rows)
        VEC_DEINIT(&row->timeline);
    VEC_DEINIT(&table->rows);
    index_deinit(&table->index);
    cgroup_names_deinit(&table->cgroup_names);
    strings_deinit(&table->strings);
}

const char *resource_cgroup_name(const ResourceTable *table, const ResourceRow *row)
{
    return cgroup_names_get(&table->cgroup_names, resource_cgroup(table, row));
}

const char *resource_name(const ResourceTable *table, const ResourceRow *row)
{
    return row->scope == USAGE_OF_CGROUP ? resource_cgroup_name(table, row)
                                         : resource_text(table, row->name);
}

static bool share_step(const ResourceTable *table, const UsageSum *a, const UsageSum *b)
{
    return table->step_ns > 0 &&
           a->usage.start_ns / table->step_ns == b->usage.start_ns / table->step_ns;
}

static void coarsen(ResourceTable *table)
{
    table->step_ns = table->step_ns > 0 ? 2 * table->step_ns : NS_PER_MINUTE;
    table->points = 0;
    VEC_FOREACH (row, &table->rows) {
        size_t kept = 0;
        VEC_FOREACH (point, &row->timeline) {
            if (kept > 0 && share_step(table, &row->timeline.items[kept - 1], point))
                sum_add(&row->timeline.items[kept - 1], point);
            else
                row->timeline.items[kept++] = *point;
        }
        row->timeline.count = kept;
        table->points += kept;
    }
}

static int add_point(ResourceTable *table, ResourceRow *row, const UsageSum *point)
{
    size_t count = row->timeline.count;
    if (count > 0 && share_step(table, &row->timeline.items[count - 1], point)) {
        sum_add(&row->timeline.items[count - 1], point);
        return 0;
    }
    TRY(VEC_PUSH(&row->timeline, *point));
    if (++table->points > POINTS_MAX + table->rows.count)
        coarsen(table);
    return 0;
}

static int copy_text(ResourceTable *table, const Profile *profile, StringId id)
{
    return strings_add(&table->strings, profile_text(profile, id));
}

static int identify(ResourceTable *table, const Profile *profile, const Usage *usage,
                    ResourceRow *row)
{
    row->scope = usage->scope;
    row->host = TRY(copy_text(table, profile, profile->sources.items[usage->source].host));
    if (usage->scope == USAGE_OF_MACHINE) {
        row->name = TRY(strings_add(&table->strings, NAME_MACHINE));
    } else if (usage->scope == USAGE_OF_CGROUP) {
        row->name = TRY(copy_text(table, profile, usage->cgroup));
    } else {
        const Process *process = &profile->processes.items[usage->process];
        row->name = TRY(copy_text(table, profile, process->name));
        row->cgroup = TRY(copy_text(table, profile, usage->cgroup));
        row->pid = process->pid;
        row->started_ns = process->started_ns;
    }
    return 0;
}

/* Two daemons may date a process's start a little differently, as /proc has it in ticks. */
static bool is_same(const ResourceRow *a, const ResourceRow *b)
{
    return a->scope == b->scope && a->host == b->host && a->name == b->name && a->pid == b->pid &&
           MAX(a->started_ns, b->started_ns) - MIN(a->started_ns, b->started_ns) < NS_PER_S;
}

static int add_usage(ResourceTable *table, const Profile *profile, const Usage *usage)
{
    ResourceRow added = {.total = sum_of(usage)};
    TRY(identify(table, profile, usage, &added));
    uint64_t hash = hash_pair(hash_pair(added.host, added.name), added.pid);
    INDEX_FOREACH (i, &table->index, hash) {
        ResourceRow *row = &table->rows.items[i];
        if (!is_same(row, &added))
            continue;
        if (row->cgroup != added.cgroup)
            TRY(cgroup_names_add(&table->cgroup_names, resource_cgroup(table, &added)));
        row->cgroup = added.cgroup;
        sum_add(&row->total, &added.total);
        return table->with_timelines ? add_point(table, row, &added.total) : 0;
    }
    TRY(cgroup_names_add(&table->cgroup_names, resource_cgroup(table, &added)));
    int position = TRY(INDEX_PUSH(&table->index, hash, &table->rows, added));
    return table->with_timelines ? add_point(table, &table->rows.items[position], &added.total) : 0;
}

int resource_table_add(ResourceTable *table, const Profile *profile)
{
    VEC_FOREACH (usage, &profile->usage)
        if (usage->scope != (table->with_processes ? USAGE_OF_CGROUP : USAGE_OF_PROCESS))
            TRY(add_usage(table, profile, usage));
    return 0;
}

bool resource_row_met_a_limit(const ResourceRow *row)
{
    return usage_is_held_back_by(&row->total, FIGURE_THROTTLED_PERCENT) ||
           usage_is_held_back_by(&row->total, FIGURE_OOM_KILLS);
}

static int compare_rows(const void *left, const void *right, void *table)
{
    const ResourceRow *a = left, *b = right;
    const uint64_t *ours = a->total.usage.values, *theirs = b->total.usage.values;
    return COMPARE(a->scope, b->scope) ?: COMPARE(resource_row_met_a_limit(b), resource_row_met_a_limit(a))
        ?: COMPARE(theirs[RESOURCE_CPU_NS], ours[RESOURCE_CPU_NS])
        ?: COMPARE(theirs[RESOURCE_MEMORY_PEAK_BYTES], ours[RESOURCE_MEMORY_PEAK_BYTES])
        ?: strcmp(resource_text(table, a->name), resource_text(table, b->name))
        ?: strcmp(resource_text(table, a->host), resource_text(table, b->host))
        ?: COMPARE(a->pid, b->pid);
}

static int compare_points(const void *left, const void *right)
{
    const UsageSum *a = left, *b = right;
    return COMPARE(a->usage.start_ns, b->usage.start_ns);
}

void resource_table_sort(ResourceTable *table)
{
    if (table->rows.count > 0)
        qsort_r(table->rows.items, table->rows.count, sizeof(ResourceRow), compare_rows, table);
    VEC_FOREACH (row, &table->rows)
        VEC_SORT(&row->timeline, compare_points);
}

void resource_table_limit(ResourceTable *table, size_t rows, size_t points)
{
    while (table->rows.count > rows) {
        ResourceRow *row = &table->rows.items[--table->rows.count];
        table->points -= row->timeline.count;
        VEC_DEINIT(&row->timeline);
    }
    while (table->points > MAX(points, 2 * table->rows.count))
        coarsen(table);
}

static size_t bar_of(Span span, size_t count, uint64_t ns)
{
    uint64_t bar =
        share_of(count, MAX(ns, span.start_ns) - span.start_ns, span.end_ns - span.start_ns);
    return MIN(bar, count - 1);
}

const UsageSum *resource_row_to_bars(const ResourceRow *row, Figure figure, Span span,
                                     double *heights, size_t count)
{
    for (size_t i = 0; i < count; i++)
        heights[i] = NAN;
    const UsageSum *highest = NULL;
    VEC_FOREACH (point, &row->timeline) {
        double height = usage_figure(point, figure);
        if (isnan(height))
            continue;
        size_t last = bar_of(span, count, point->usage.end_ns - 1);
        for (size_t i = bar_of(span, count, point->usage.start_ns); i <= last; i++)
            heights[i] = fmax(heights[i], height);
        if (!highest || height > usage_figure(highest, figure))
            highest = point;
    }
    return highest;
}

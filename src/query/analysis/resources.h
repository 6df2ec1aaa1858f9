/* Adds up Usage over profiles, in a row for each machine, cgroup and process. */
#pragma once

#include "common/base/span.h"
#include "common/profile/cgroup-name.h"
#include "common/profile/profile.h"

#define NAME_MACHINE "[machine]"

/* Intervals added up. They may have gaps between them. */
typedef struct UsageSum {
    Usage usage;
    uint64_t ns;
    uint64_t known_ns[RESOURCE_MEMORY_START_BYTES]; /* the part of it for which each amount is */
} UsageSum;

typedef enum Figure {
    FIGURE_SECONDS,
    FIGURE_CPU_SECONDS,
    FIGURE_CORES,
    FIGURE_CPU_LIMIT_CORES,
    FIGURE_THROTTLED_SECONDS,
    FIGURE_THROTTLED_PERCENT, /* of the periods in which it ran */
    FIGURE_STEAL_SECONDS,
    FIGURE_STEAL_PERCENT, /* of all CPUs' time */
    FIGURE_CPU_PRESSURE_PERCENT,
    FIGURE_MEMORY_PRESSURE_PERCENT,
    FIGURE_IO_PRESSURE_PERCENT,
    FIGURE_MEMORY_BYTES,
    FIGURE_MEMORY_PEAK_BYTES,
    FIGURE_MEMORY_CHANGE_BYTES,
    FIGURE_MEMORY_LIMIT_BYTES,
    FIGURE_OOM_KILLS,
    FIGURE_READ_BYTES,
    FIGURE_WRITTEN_BYTES,
    FIGURE_IO_BYTES_PER_SECOND,
    FIGURES,
} Figure;

/* NAN where it is unknown or unlimited. */
double usage_figure(const UsageSum *sum, Figure figure);

/* Whether a figure is one of throttling, pressure, steal or OOM kills, and high enough to matter.
 */
bool usage_is_held_back_by(const UsageSum *sum, Figure figure);

typedef struct ResourceRow {
    UsageScope scope;
    StringId host, name; /* in the table's strings. A process has its program's name */
    StringId cgroup;     /* of a process: its last */
    uint32_t pid;        /* with the next, of a process */
    uint64_t started_ns;
    UsageSum total;
    VEC(UsageSum) timeline; /* oldest first */
} ResourceRow;

/* Whether it was throttled enough to matter, or had an OOM kill. */
bool resource_row_met_a_limit(const ResourceRow *row);

/* Set the first two fields. */
typedef struct ResourceTable {
    bool with_processes, with_timelines;

    Strings strings;
    CgroupNames cgroup_names;
    VEC(ResourceRow) rows;
    Index index;
    size_t points;    /* of all timelines */
    uint64_t step_ns; /* once they were too many: the span within which intervals are added up */
} ResourceTable;

void resource_table_deinit(ResourceTable *table);

/* Profiles should come oldest first. Returns 0 or -ENOMEM. */
int resource_table_add(ResourceTable *table, const Profile *profile);

/*
 * Puts the machines first, then the cgroups that met a limit, then the rest by CPU time and by
 * memory. Add no more after that.
 */
void resource_table_sort(ResourceTable *table);

/* Keeps the first rows of a sorted table, and coarsens their timelines to so many points in all. */
void resource_table_limit(ResourceTable *table, size_t rows, size_t points);

static inline const char *resource_text(const ResourceTable *table, StringId id)
{
    return strings_get(&table->strings, id);
}

/* The path of a row's cgroup, or of the one that its process is in. A machine has none. */
static inline const char *resource_cgroup(const ResourceTable *table, const ResourceRow *row)
{
    return resource_text(table, row->scope == USAGE_OF_CGROUP ? row->name : row->cgroup);
}

/* These are for people to read, so a container's cgroup has its short name. */
const char *resource_cgroup_name(const ResourceTable *table, const ResourceRow *row);
const char *resource_name(const ResourceTable *table, const ResourceRow *row);

/* Divides a span into bars, each as high as its highest interval, or NAN. Returns the highest. */
const UsageSum *resource_row_to_bars(const ResourceRow *row, Figure figure, Span span,
                                     double *heights, size_t count);

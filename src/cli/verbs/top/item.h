/* What a row stands for, in a form that outlasts its table: a cgroup, a program, a function. */
#pragma once

#include "query/analysis/ranking.h"
#include "query/analysis/resources.h"

typedef struct RowItem {
    Grouping by; /* never BY_LINE: the item of a line is its function */
    uint64_t id; /* the same in every ranking */
    const char *name;
    uint32_t number;    /* a pid or a tid */
    WaitKind wait;      /* `name` is then what it was on */
    bool with_children; /* a cgroup stands for those below it too, as in resources */
    bool is_shortened;  /* its row shows the cgroup's short name */
} RowItem;

/* These borrow the name from the table. A machine's item is its host. */
RowItem item_of_ranked(const Ranking *ranking, uint32_t position);
RowItem item_of_resource(const ResourceTable *table, const ResourceRow *row);

/* The id of the row itself, which differs from its item's for a line. */
uint64_t item_id_of_ranked(const Ranking *ranking, uint32_t position);

/* Appends its name as clean text. */
void item_describe(const RowItem *item, Buffer *out);

/*
 * Leaves a selected profile only the samples that counted to the item's row or, for a function,
 * those whose stacks hold it. Afterwards it can only be ranked. Returns 0 or -ENOMEM.
 */
int item_narrow(const RowItem *item, Profile *profile);

/* Whether resources can be narrowed to an item, and whether a row of them then stays. */
bool item_has_resources(const RowItem *item);
bool item_holds_resource(const RowItem *item, const ResourceTable *table, const ResourceRow *row);

/* Whether the item is a cgroup that neither lies within `cgroup` nor stands for it. */
bool item_is_apart_from_cgroup(const RowItem *item, const char *cgroup);

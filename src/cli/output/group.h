/* The columns and JSON keys that name a Group, for `report`, `top` and `diff`. */
#pragma once

#include "cli/output/json.h"
#include "cli/output/table.h"
#include "query/analysis/group.h"

typedef struct GroupView {
    Grouping by; /* not BY_SYMBOL */
    const Groups *groups;
    const CodeIndex *code;
    Lacks lacks;
} GroupView;

void group_add_columns(const GroupView *view, Table *table);
void group_add_cells(const GroupView *view, uint32_t position, Table *table);

/* Appends a few words that name the group. */
void group_describe(const GroupView *view, uint32_t position, Buffer *out);

/* A new object, or NULL without memory. */
json_t *group_to_json(const GroupView *view, uint32_t position);

/* The call tree of a ranking BY_STACK, from its roots down. */
#pragma once

#include "query/analysis/ranking.h"

typedef struct TreeRow {
    uint32_t node, depth; /* a root has depth 0 */
    Count own, cumulative;
} TreeRow;

/* Each row is followed by those of its callees, the largest first. */
typedef VEC(TreeRow) TreeRows;

/*
 * Fills an empty list with the `limit` largest nodes, or all for 0, of those that have at least
 * `min_percent` of the total. Returns how many it leaves out, or -ENOMEM.
 */
int ranked_tree_list(const Ranking *ranking, size_t limit, double min_percent, TreeRows *out);

#include "query/analysis/ranked-tree.h"

#include <assert.h>

static const StackNode *node_of(const Ranking *ranking, const TreeRow *row)
{
    return &ranking->groups.stacks.nodes.items[row->node];
}

/* A row for each node, in their order. */
static int count_nodes(const Ranking *ranking, TreeRows *rows)
{
    const StackTree *tree = &ranking->groups.stacks;
    for (uint32_t i = 0; i < tree->nodes.count; i++) {
        uint32_t caller = tree->nodes.items[i].caller;
        assert(caller == NO_CALLER || rows->items);
        uint32_t depth = caller == NO_CALLER ? 0 : rows->items[caller].depth + 1;
        TRY(VEC_PUSH(rows, (TreeRow){.node = i, .depth = depth}));
    }
    for (size_t i = 0; rows->items && i < ranking->rows.count; i++) {
        const Group *group = &ranking->groups.list.items[i];
        count_add(&rows->items[group->own_stack].own, ranking->rows.items[i].own);
        count_add(&rows->items[group->stack].cumulative, ranking->rows.items[i].own);
    }
    for (size_t i = rows->count; i-- > 0;)
        if (tree->nodes.items[i].caller != NO_CALLER)
            count_add(&rows->items[tree->nodes.items[i].caller].cumulative,
                      rows->items[i].cumulative);
    return 0;
}

static const char *name_of(const Ranking *ranking, const TreeRow *row)
{
    return ranking_text(ranking, ranking->code.keys.items[node_of(ranking, row)->key].name);
}

/* A caller comes before its callees, so any first rows make a tree. */
static int compare_rows(const void *left, const void *right, void *ranking)
{
    const TreeRow *a = left;
    const TreeRow *b = right;
    int by_size =
        COMPARE(b->cumulative.weight, a->cumulative.weight) ?: COMPARE(a->depth, b->depth);
    return by_size ?: strcmp(name_of(ranking, a), name_of(ranking, b)) ?: COMPARE(a->node, b->node);
}

/* Each row gets the next free place under its caller, and keeps room for its own descendants. */
static int arrange(const Ranking *ranking, const TreeRows *sorted, TreeRows *out)
{
    size_t nodes = ranking->groups.stacks.nodes.count; /* the last place is the roots' caller's */
    AUTO_FREE size_t *sizes = TRY_ALLOC(calloc(nodes + 1, sizeof(*sizes)));
    AUTO_FREE size_t *next_places = TRY_ALLOC(calloc(nodes + 1, sizeof(*next_places)));
    for (size_t i = sorted->count; i-- > 0;) {
        const TreeRow *row = &sorted->items[i];
        sizes[MIN(node_of(ranking, row)->caller, nodes)] += ++sizes[row->node];
    }
    TRY(VEC_EXTEND(out, sorted->count));
    VEC_FOREACH (row, sorted) {
        size_t *place = &next_places[MIN(node_of(ranking, row)->caller, nodes)];
        out->items[*place] = *row;
        next_places[row->node] = *place + 1;
        *place += sizes[row->node];
    }
    return 0;
}

int ranked_tree_list(const Ranking *ranking, size_t limit, double min_percent, TreeRows *out)
{
    AUTO_VEC TreeRows rows = {0};
    TRY(count_nodes(ranking, &rows));
    size_t all = rows.count;
    size_t kept = 0;
    VEC_FOREACH (row, &rows)
        if (ranking_share(ranking, row->cumulative.weight) >= min_percent)
            rows.items[kept++] = *row;
    if (kept > 1)
        qsort_r(rows.items, kept, sizeof(TreeRow), compare_rows, (void *)ranking);
    rows.count = MIN(kept, limit ?: kept);
    TRY(arrange(ranking, &rows, out));
    return (int)(all - rows.count);
}

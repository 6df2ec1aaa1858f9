/* Numbers the stacks of many profiles, as the nodes of one tree. All zeros is an empty tree. */
#pragma once

#include "query/analysis/code-index.h"

#define NO_CALLER UINT32_MAX

/* A stack: its innermost function, and the node of the rest. That one has a lower number. */
typedef struct StackNode {
    uint32_t caller;
    uint32_t key;      /* in the CodeIndex; the first that had this identity */
    uint64_t identity; /* under GRANULARITY_NAME, a name in any module */
} StackNode;

typedef struct StackTree {
    VEC(StackNode) nodes;
    Index index;
} StackTree;

void stack_tree_deinit(StackTree *tree);

/* Returns the node of these keys, which come innermost first, or -ENOMEM. */
int stack_tree_add(StackTree *tree, const CodeIndex *code, const U32Vec *keys);

static inline const CodeKey *stack_tree_key(const StackTree *tree, const CodeIndex *code,
                                            uint32_t node)
{
    return &code->keys.items[tree->nodes.items[node].key];
}

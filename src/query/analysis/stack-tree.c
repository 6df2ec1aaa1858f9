#include "query/analysis/stack-tree.h"

#include <string.h>

void stack_tree_deinit(StackTree *tree)
{
    VEC_DEINIT(&tree->nodes);
    index_deinit(&tree->index);
}

/* Between builds a program may be renamed, and a script may move to another folder. */
static uint64_t identify(const CodeIndex *code, uint32_t position)
{
    const CodeKey *key = &code->keys.items[position];
    if (code->granularity != GRANULARITY_NAME)
        return position;
    const char *script = basename(code_index_script_file(code, key));
    return hash_pair(key->name, hash_bytes(script, strlen(script)));
}

static int add_callee(StackTree *tree, StackNode node)
{
    uint64_t hash = hash_pair(node.caller, node.identity);
    INDEX_FOREACH (i, &tree->index, hash)
        if (tree->nodes.items[i].caller == node.caller &&
            tree->nodes.items[i].identity == node.identity)
            return (int)i;
    return INDEX_PUSH(&tree->index, hash, &tree->nodes, node);
}

int stack_tree_add(StackTree *tree, const CodeIndex *code, const U32Vec *keys)
{
    uint32_t node = NO_CALLER;
    for (size_t i = keys->count; i-- > 0;)
        node = TRY(
            add_callee(tree, (StackNode){node, keys->items[i], identify(code, keys->items[i])}));
    return (int)node;
}

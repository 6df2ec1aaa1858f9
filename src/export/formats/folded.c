#include "export/formats/folded.h"

#include <assert.h>
#include <inttypes.h>

#include "export/formats/call-tree.h"

/* The format has no quoting, and Java's and Rust's names hold its separator. */
static void append_name(Buffer *out, const char *name)
{
    size_t start = out->size;
    buffer_append_text(out, name);
    for (size_t i = start; i < out->size; i++)
        if (out->data[i] == ';')
            out->data[i] = ':';
}

/* How many functions have each name, by its string. */
static int count_namesakes(const CallTree *tree, U32Vec *counts)
{
    TRY(VEC_EXTEND(counts, strings_count(&tree->strings)));
    VEC_FOREACH (function, &tree->functions) {
        assert(counts->items);
        counts->items[function->name]++;
    }
    return 0;
}

/* A reader merges by name, so a script's function that shares its name gets its file. */
static void append_function(Buffer *out, const CallTree *tree, const U32Vec *namesakes,
                            const TreeFunction *function)
{
    append_name(out, strings_get(&tree->strings, function->name));
    assert(namesakes->items);
    if (function->script && namesakes->items[function->name] > 1) {
        buffer_append_text(out, " (");
        append_name(out, strings_get(&tree->strings, function->script));
        buffer_append_byte(out, ')');
    }
}

/* `path` is scratch space. */
static int write_line(const CallTree *tree, const U32Vec *namesakes, uint32_t leaf, uint64_t value,
                      U32Vec *path, OutputStream *stream)
{
    path->count = 0;
    for (uint32_t node = leaf; node != CALL_TREE_ROOT; node = tree->nodes.items[node].parent)
        TRY(VEC_PUSH(path, tree->nodes.items[node].function));

    for (size_t i = path->count; i-- > 0;) {
        append_function(&stream->buffer, tree, namesakes, &tree->functions.items[path->items[i]]);
        buffer_append_byte(&stream->buffer, i > 0 ? ';' : ' ');
    }
    buffer_printf(&stream->buffer, "%" PRIu64 "\n", value);
    return output_stream_drain(stream);
}

int folded_write(const Profile *profile, const FoldedOptions *options, OutputStream *stream)
{
    CLEANUP(call_tree_deinit) CallTree tree = {.identity = TREE_BY_NAME};
    AUTO_VEC U32Vec leaves = {0};
    TRY(call_tree_add(&tree, profile, &leaves));

    AUTO_VEC U64Vec values = {0};
    TRY(VEC_EXTEND(&values, tree.nodes.count));
    for (size_t i = 0; i < leaves.count; i++) {
        const ProfileEntry *entry = &profile->entries.items[i];
        assert(leaves.items[i] < values.count);
        if (entry->key.event == options->event)
            values.items[leaves.items[i]] +=
                options->weights ? entry->count.weight : entry->count.samples;
    }

    AUTO_VEC U32Vec namesakes = {0};
    TRY(count_namesakes(&tree, &namesakes));
    AUTO_VEC U32Vec path = {0};
    for (size_t node = 0; node < values.count; node++)
        if (values.items[node] > 0)
            TRY(write_line(&tree, &namesakes, node, values.items[node], &path, stream));
    return 0;
}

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

/* `path` is scratch space. */
static int write_line(const CallTree *tree, uint32_t leaf, uint64_t value, U32Vec *path,
                      OutputStream *stream)
{
    path->count = 0;
    for (uint32_t node = leaf; node != CALL_TREE_ROOT; node = tree->nodes.items[node].parent)
        TRY(VEC_PUSH(path, tree->nodes.items[node].function));

    for (size_t i = path->count; i-- > 0;) {
        const TreeFunction *function = &tree->functions.items[path->items[i]];
        append_name(&stream->buffer, strings_get(&tree->strings, function->name));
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

    AUTO_VEC U32Vec path = {0};
    for (size_t node = 0; node < values.count; node++)
        if (values.items[node] > 0)
            TRY(write_line(&tree, node, values.items[node], &path, stream));
    return 0;
}

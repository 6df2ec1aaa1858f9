#include "symbolizer/runtimes/node/node.h"

#include "symbolizer/runtimes/names.h"
#include "symbolizer/runtimes/node/code.h"
#include "symbolizer/runtimes/node/function.h"
#include "symbolizer/runtimes/node/scripts.h"

typedef struct NodeReader {
    NodeLayout layout;
    NodeScripts scripts;
} NodeReader;

/* The functions at one instruction, innermost first. */
typedef struct Functions {
    ScriptFunction items[INLINED_MAX + 1];
    Buffer names[INLINED_MAX + 1];
    size_t count;
} Functions;

static void functions_deinit(Functions *functions)
{
    for (size_t i = 0; i < ARRAY_LEN(functions->names); i++)
        buffer_deinit(&functions->names[i]);
}

static int reader_copy(void **out, const void *model, uint64_t load_bias, WalkPlan *out_plan)
{
    NodeReader *reader = TRY_ALLOC(calloc(1, sizeof(*reader)));
    reader->layout = ((const NodeReader *)model)->layout;
    *out_plan = (WalkPlan){.kind = WALK_KIND_V8, .v8 = reader->layout.plan};
    out_plan->v8.text_start += load_bias;
    out_plan->v8.text_end += load_bias;
    *out = reader;
    return 0;
}

/* All that the plan needs is in the file, so it is ready before node has started. */
static int reader_new(void **out, const ElfFile *file, const RuntimeProcess *process,
                      WalkPlan *out_plan, Error *error)
{
    NodeReader model = {0};
    TRY(node_layout_read(&model.layout, file, error));
    return reader_copy(out, &model, process->load_bias, out_plan);
}

static void reader_free(void *reader)
{
    node_scripts_deinit(&((NodeReader *)reader)->scripts);
    free(reader);
}

static size_t reader_bytes(const void *reader)
{
    return sizeof(NodeReader) + ((const NodeReader *)reader)->scripts.bytes;
}

static int add_function(Functions *functions, NodeScripts *scripts, const NodeHeap *heap,
                        const NodeFrame *frame)
{
    uint64_t script_object = node_function_script(heap, frame->shared);
    if (!script_object)
        return -ENOENT;
    int32_t start;
    const NodeScript *script;
    Buffer *name = &functions->names[functions->count];
    buffer_truncate(name, 0);
    TRY(node_function_describe(heap, frame->shared, name, &start));
    TRY(node_scripts_find(scripts, heap, script_object, &script));

    /* Functions of one name and file count as one, and a script has many without a name. */
    uint32_t first_line = node_script_line(script, start);
    if (name->size == 0 && first_line > 0)
        buffer_printf(name, "(anonymous:%u)", first_line);
    else if (name->size == 0)
        buffer_append_text(name, "(anonymous)");
    TRY(buffer_status(name));
    functions->items[functions->count++] = (ScriptFunction){
        .name = buffer_text(name),
        .file = script->file.data,
        .first_line = first_line,
        .line = node_script_line(script, frame->position),
    };
    return 0;
}

static int name_frame(void *context, const RuntimeProcess *process, const ScriptKey *key,
                      RuntimeCatalog *names)
{
    NodeReader *reader = context;
    NodeHeap heap = {.layout = &reader->layout, .memory = process->memory};
    if (!node_function_has_tag(&heap, key->function, key->tag))
        return -ENOENT;
    node_scripts_trim(&reader->scripts);

    NodeFrames frames;
    node_code_find_frames(&heap, key, &frames);
    CLEANUP(functions_deinit) Functions functions = {0};
    for (size_t i = 0; i < frames.count; i++) {
        int r = add_function(&functions, &reader->scripts, &heap, &frames.items[i]);
        if (r == -ENOMEM || r == -EBUSY)
            return r;
        if (r < 0 && i == frames.count - 1)
            return -ENOENT;
        if (r < 0)
            functions.items[functions.count++] = (ScriptFunction){0};
    }

    /* A new script has refreshed the memory, and reads that have stopped look like zeros. */
    if (!node_function_has_tag(&heap, key->function, key->tag) ||
        runtime_memory_failure(process->memory) < 0)
        return -ENOENT;
    return runtime_add_location(names, functions.items, functions.count);
}

const Runtime node_runtime = {
    .language = LANGUAGE_NODE,
    .recognizes = node_layout_is_in,
    .reader_new = reader_new,
    .reader_copy = reader_copy,
    .reader_free = reader_free,
    .reader_bytes = reader_bytes,
    .name_frame = name_frame,
    .allows_trials = true,
};

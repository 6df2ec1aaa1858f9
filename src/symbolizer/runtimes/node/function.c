#include "symbolizer/runtimes/node/function.h"

enum { SHARED_DATA = 8, INTERPRETER_DATA_BYTECODE = 8 };

/* The last kinds of function are those that set a class's fields. They may have its name. */
enum { FUNCTION_KIND_MASK = 31, FUNCTION_MEMBERS_INITIALIZER = 24 };

/*
 * A ScopeInfo is a row of slots. After the fixed ones come the names and properties of the
 * variables that closures share, and then those slots that its flags announce.
 */
enum {
    SCOPE_FLAGS = 0,
    SCOPE_VARIABLE_COUNT = 2,
    SCOPE_START = 3,             /* in V8 13; before that, it follows the function's names */
    SCOPE_INLINE_NAMES_MAX = 74, /* more names are in one hash table */

    SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
    SCOPE_HAS_NAME = 3 << 12,
    SCOPE_HAS_INFERRED_NAME = 1 << 14,
};

static uint64_t scope_slot(const NodeHeap *heap, uint64_t scope, uint64_t slot)
{
    return heap_word(heap, scope, (1 + slot) * sizeof(uint64_t));
}

static V8SharedPart read_part(const NodeHeap *heap, uint64_t shared)
{
    V8SharedPart part;
    if (!heap_as(heap, shared, heap->layout->types.shared) ||
        runtime_memory_read(heap->memory, shared - 1 + heap->layout->plan.shared_script, &part,
                            sizeof(part)) < 0)
        return (V8SharedPart){0};
    return part;
}

uint64_t node_function_script(const NodeHeap *heap, uint64_t shared)
{
    const V8Plan *plan = &heap->layout->plan;
    uint64_t script = read_part(heap, shared).script;
    if (heap_as(heap, script, plan->debug_info_type))
        script = heap_word(heap, script, V8_DEBUG_INFO_SCRIPT);
    return heap_as(heap, script, plan->script_type);
}

bool node_function_has_tag(const NodeHeap *heap, uint64_t shared, uint32_t tag)
{
    uint64_t script = node_function_script(heap, shared);
    uint64_t script_id = heap_word(heap, script, V8_SCRIPT_ID);
    return script && v8_function_tag(script_id, read_part(heap, shared).literal_id) == tag;
}

uint64_t node_function_baseline_code(const NodeHeap *heap, uint64_t shared)
{
    return heap_as(heap, heap_word(heap, shared, SHARED_DATA), heap->layout->types.code);
}

uint64_t node_function_bytecode(const NodeHeap *heap, uint64_t shared)
{
    const NodeLayout *layout = heap->layout;
    uint64_t data = heap_word(heap, shared, SHARED_DATA);
    if (heap_as(heap, data, layout->types.code))
        data = heap_word(heap, data, layout->code.deoptimization);
    if (heap_as(heap, data, layout->types.interpreter_data))
        data = heap_word(heap, data, INTERPRETER_DATA_BYTECODE);
    return heap_as(heap, data, layout->types.bytecode);
}

/* A name is a string, or 0 or `undefined` for none. Anything else has moved while it was read. */
static int append_name(const NodeHeap *heap, uint64_t string, Buffer *out)
{
    if (string != 0 && heap_type(heap, string) == HEAP_NO_TYPE)
        return -ENOENT;
    return out->size > 0 ? 0 : heap_append_string(heap, string, out);
}

static int read_scope(const NodeHeap *heap, uint64_t shared, Buffer *name, int32_t *out_start)
{
    const NodeLayout *layout = heap->layout;
    uint64_t scope = heap_word(heap, shared, layout->shared_scope_info);
    if (!heap_as(heap, scope, layout->types.scope_info))
        return -ENOENT;
    uint64_t flags = scope_slot(heap, scope, SCOPE_FLAGS);
    if (v8_is_integer(flags))
        flags >>= 32;

    uint64_t count = scope_slot(heap, scope, SCOPE_VARIABLE_COUNT) >> 32;
    uint64_t slot = layout->scope_variables + (count <= SCOPE_INLINE_NAMES_MAX ? count : 1) + count;
    if (flags & SCOPE_HAS_CLASS_VARIABLE)
        slot++;
    if (flags & SCOPE_HAS_NAME) {
        TRY(append_name(heap, scope_slot(heap, scope, slot), name));
        slot += 2;
    }
    if (flags & SCOPE_HAS_INFERRED_NAME)
        TRY(append_name(heap, scope_slot(heap, scope, slot++), name));

    if (layout->scope_variables > SCOPE_START)
        slot = SCOPE_START;
    uint64_t start = scope_slot(heap, scope, slot);
    *out_start = v8_is_integer(start) ? (int32_t)(start >> 32) : -1;
    return 0;
}

int node_function_describe(const NodeHeap *heap, uint64_t shared, Buffer *name, int32_t *out_start)
{
    V8SharedPart part = read_part(heap, shared);
    uint32_t kind = part.flags & FUNCTION_KIND_MASK;
    if (kind >= heap->layout->static_initializer_kind)
        buffer_append_text(name, "<static_initializer>");
    else if (kind >= FUNCTION_MEMBERS_INITIALIZER)
        buffer_append_text(name, "<instance_members_initializer>");

    *out_start = 0;
    if (part.literal_id != 0)
        TRY(read_scope(heap, shared, name, out_start));
    return buffer_status(name);
}

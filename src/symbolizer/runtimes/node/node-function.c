#include "symbolizer/runtimes/node/node-function.h"

enum { SHARED_DATA = 8, INTERPRETER_DATA_BYTECODE = 8 };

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

static uint32_t literal_id(const NodeHeap *heap, uint64_t shared)
{
    uint64_t offset = heap->layout->plan.shared_script + offsetof(V8SharedPart, literal_id);
    return (uint32_t)heap_number(heap, shared, offset, sizeof(uint32_t));
}

uint64_t node_function_script(const NodeHeap *heap, uint64_t shared)
{
    const V8Plan *plan = &heap->layout->plan;
    uint64_t script =
        heap_word(heap, heap_as(heap, shared, heap->layout->types.shared), plan->shared_script);
    if (heap_as(heap, script, plan->debug_info_type))
        script = heap_word(heap, script, V8_DEBUG_INFO_SCRIPT);
    return heap_as(heap, script, plan->script_type);
}

bool node_function_has_tag(const NodeHeap *heap, uint64_t shared, uint32_t tag)
{
    uint64_t script = node_function_script(heap, shared);
    return script &&
           v8_function_tag(heap_word(heap, script, V8_SCRIPT_ID), literal_id(heap, shared)) == tag;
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
    *out_start = 0;
    if (literal_id(heap, shared) != 0)
        TRY(read_scope(heap, shared, name, out_start));
    if (name->size == 0)
        buffer_append_text(name, "(anonymous)");
    return buffer_status(name);
}

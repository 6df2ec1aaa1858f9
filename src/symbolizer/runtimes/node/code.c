#include "symbolizer/runtimes/node/code.h"

#include "symbolizer/runtimes/node/function.h"

enum { CODE_ALIGNMENT_BYTES = 32, CODE_KIND_MASK = 15, INSTRUCTIONS_CODE = 8 };
#define CODE_MAX_BYTES MIB /* V8 optimizes no function that would come near it */

/* A bytecode may follow a prefix that widens its operands. The debugger has its own two. */
enum { BYTECODE_PREFIXES = 4 };

/* V8's SourcePosition. Both numbers are stored plus 1, so 0 is no place in no inlined function. */
typedef uint64_t SourcePosition;

static int32_t position_index(SourcePosition position)
{
    return position & 1 ? -1 : (int32_t)(position >> 1 & ((1 << 30) - 1)) - 1;
}

static int32_t position_inlining(SourcePosition position)
{
    return (int32_t)(position >> 31 & UINT16_MAX) - 1;
}

/* A call that was inlined. */
typedef struct InliningPosition {
    SourcePosition call;
    int32_t callee; /* among the code's literals, or -1 for the code's own function */
    uint32_t unused;
} InliningPosition;

/* A table holds pairs of differences, of the offset in the code and of the position. */
static SourcePosition find_position(const NodeHeap *heap, uint64_t table, uint64_t code_offset)
{
    CLEANUP(buffer_deinit) Buffer bytes = {0};
    if (heap_append_bytes(heap, table, &bytes) < 0)
        return 0;
    Cursor cursor = cursor_of(bytes.data, bytes.size);
    unsigned flag_bits = heap->layout->has_breakable_positions ? 2 : 1;
    SourcePosition position = 0;
    for (uint64_t next = 0; cursor.left > 0;) { /* offsets count from -1, the function's entry */
        next += cursor_number32(&cursor) >> flag_bits;
        if (next > code_offset + 1)
            break;
        uint64_t zigzag = cursor_number(&cursor, UINT64_MAX);
        position += zigzag >> 1 ^ -(zigzag & 1);
    }
    return cursor.failed ? 0 : position;
}

/* V8 makes a function's table only once it needs one, as for a stack trace or to optimize. */
static int32_t find_in_bytecode(const NodeHeap *heap, uint64_t bytecode, int64_t offset)
{
    if (offset < -1 || offset >= heap_length(heap, bytecode))
        return -1;
    uint64_t table = heap_word(heap, bytecode, heap->layout->bytecode_positions);
    return position_index(find_position(heap, table, (uint64_t)offset));
}

/* With its prefix. It is 0 for what is no bytecode. */
static uint32_t bytecode_size(const NodeHeap *heap, uint64_t bytecode, uint32_t offset)
{
    const NodeLayout *layout = heap->layout;
    uint64_t at = (uint64_t)layout->bytecode_start + offset;
    uint8_t opcode = (uint8_t)heap_number(heap, bytecode, at, 1);
    if (opcode >= BYTECODE_PREFIXES)
        return layout->bytecode_sizes[0][opcode];
    uint8_t size = layout->bytecode_sizes[1 + opcode % 2][heap_number(heap, bytecode, at + 1, 1)];
    return size > 0 ? size + 1U : 0;
}

/* Baseline code's table has the size of its prologue, and then of the code for each bytecode. */
static int32_t find_in_baseline(const NodeHeap *heap, uint64_t shared, uint64_t code,
                                uint64_t code_offset)
{
    CLEANUP(buffer_deinit) Buffer bytes = {0};
    uint64_t bytecode = node_function_bytecode(heap, shared);
    if (heap_append_bytes(heap, heap_word(heap, code, heap->layout->code.positions), &bytes) < 0)
        return -1;
    Cursor sizes = cursor_of(bytes.data, bytes.size);
    uint64_t end = cursor_number32(&sizes);
    if (code_offset < end)
        return find_in_bytecode(heap, bytecode, -1);
    for (uint32_t offset = 0, size = 1; size > 0 && sizes.left > 0; offset += size) {
        end += cursor_number32(&sizes);
        if (code_offset < end)
            return find_in_bytecode(heap, bytecode, offset);
        size = bytecode_size(heap, bytecode, offset);
    }
    return -1;
}

/* The function that optimized code was made for, or 0. Later versions keep it in a wrapper. */
static uint64_t optimized_function(const NodeHeap *heap, uint64_t code)
{
    const NodeLayout *layout = heap->layout;
    if ((heap_number(heap, code, layout->code.flags, 1) & CODE_KIND_MASK) <=
        layout->code.baseline_kind)
        return 0;
    uint64_t data = heap_word(heap, code, layout->code.deoptimization);
    uint64_t shared = heap_element(heap, data, layout->deoptimization.shared);
    return heap_as(heap, shared, layout->types.shared)
               ?: heap_as(heap, heap_word(heap, shared, sizeof(uint64_t)), layout->types.shared);
}

/* Gives at most INLINED_MAX frames, of which the last is in `shared`. */
static int find_in_optimized(const NodeHeap *heap, uint64_t shared, uint64_t code,
                             uint64_t code_offset, NodeFrames *out)
{
    const NodeLayout *layout = heap->layout;
    uint64_t data = heap_word(heap, code, layout->code.deoptimization);
    uint64_t literals = heap_element(heap, data, layout->deoptimization.literals);
    SourcePosition position =
        find_position(heap, heap_word(heap, code, layout->code.positions), code_offset);

    CLEANUP(buffer_deinit) Buffer calls = {0};
    if (position_inlining(position) >= 0)
        TRY(heap_append_bytes(
            heap, heap_element(heap, data, layout->deoptimization.inlining_positions), &calls));
    while (position_inlining(position) >= 0) {
        InliningPosition inlining;
        Cursor cursor = cursor_from(cursor_of(calls.data, calls.size),
                                    (uint64_t)position_inlining(position) * sizeof(inlining));
        cursor_read(&cursor, &inlining, sizeof(inlining));
        uint64_t callee =
            inlining.callee < 0 ? shared : heap_element(heap, literals, (uint32_t)inlining.callee);
        if (cursor.failed || out->count == INLINED_MAX - 1)
            return -ENOENT;
        out->items[out->count++] = (NodeFrame){callee, position_index(position)};
        position = inlining.call;
    }
    out->items[out->count++] = (NodeFrame){shared, position_index(position)};
    return 0;
}

/* The Code of an object that holds machine code, if that covers the address. */
static uint64_t code_at(const NodeHeap *heap, uint64_t holder, uint64_t address,
                        uint64_t *out_offset)
{
    const NodeLayout *layout = heap->layout;
    uint64_t code = holder, start = holder - 1 + layout->code.header_bytes;
    if (layout->code.instructions) {
        code = heap_as(heap, heap_word(heap, holder, INSTRUCTIONS_CODE), layout->types.code);
        start = heap_word(heap, code, layout->code.start);
        if (heap_word(heap, code, layout->code.instructions) != holder)
            return 0;
    }
    *out_offset = address - start;
    return *out_offset < heap_number(heap, code, layout->code.size, sizeof(uint32_t)) ? code : 0;
}

/*
 * Looks back for the header of the object that holds an instruction. The function's own pointer
 * would not do: it never leads to code that was entered in a loop, and changes while frames live.
 */
static uint64_t find_code(const NodeHeap *heap, uint64_t address, uint64_t *out_offset)
{
    uint64_t header = (address & -(uint64_t)CODE_ALIGNMENT_BYTES) - heap->layout->code.header_bytes;
    uint64_t map;
    for (; address - header < CODE_MAX_BYTES &&
           runtime_memory_read(heap->memory, header, &map, sizeof(map)) == 0;
         header -= CODE_ALIGNMENT_BYTES)
        if (map >> V8_ADDRESS_BITS == 0 && map > UINT16_MAX &&
            heap_as(heap, header + 1, heap->layout->types.instructions))
            return code_at(heap, header + 1, address, out_offset);
    return 0;
}

static bool is_sampled(const ScriptKey *key)
{
    return key->position & 1;
}

static bool code_is_unchanged(const NodeHeap *heap, const ScriptKey *key)
{
    uint64_t words[V8_SAMPLED_WORDS];
    if (!is_sampled(key))
        return key->position ==
               v8_call_digest(runtime_memory_word(heap->memory, key->code - sizeof(uint64_t)));
    return runtime_memory_read(heap->memory, v8_sampled_words_address(key->code), words,
                               sizeof(words)) == 0 &&
           key->position == v8_sampled_digest(words);
}

/* Leaves `out` without the last frame if that has no position. */
static void find_in_machine_code(const NodeHeap *heap, const ScriptKey *key, NodeFrames *out)
{
    uint64_t offset, address = is_sampled(key) ? key->code : key->code - 1;
    uint64_t code = code_is_unchanged(heap, key) ? find_code(heap, address, &offset) : 0;
    if (!code)
        return;
    if (code == node_function_baseline_code(heap, key->function)) {
        int32_t position = find_in_baseline(heap, key->function, code, offset);
        out->items[out->count++] = (NodeFrame){key->function, position};
        return;
    }

    /* Another function's code is that of a callee, which is without its frame just then. */
    uint64_t owner = optimized_function(heap, code);
    if (owner && (owner == key->function || is_sampled(key)) &&
        find_in_optimized(heap, owner, code, offset, out) < 0)
        out->count = 0;
}

void node_code_find_frames(const NodeHeap *heap, const ScriptKey *key, NodeFrames *out)
{
    int32_t position = -1;
    out->count = 0;
    if (key->code)
        find_in_machine_code(heap, key, out);
    else /* the interpreter counts from the pointer to the bytecode */
        position = find_in_bytecode(heap, node_function_bytecode(heap, key->function),
                                    (int64_t)key->position + 1 - heap->layout->bytecode_start);
    if (out->count == 0 || out->items[out->count - 1].shared != key->function)
        out->items[out->count++] = (NodeFrame){key->function, position};
}

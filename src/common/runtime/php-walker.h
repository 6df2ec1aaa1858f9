/*
 * Walks PHP's frames, which are a linked list that only the main thread has.
 *
 * A function's object may be gone a microsecond after the sample: each closure has a copy of its
 * own, and a file's top-level code is freed once it has run. The strings that name it last for the
 * request, and in opcache for good. So the key has their addresses, with `function` for the name
 * and `code` for the file, and its `position` is the line itself.
 */
#pragma once

#include "common/runtime/php-plan.h"
#include "common/runtime/walker.h"

/* The start of a zend_string, which its characters follow. */
typedef struct PhpString {
    uint32_t references, flags;
    uint64_t hash; /* 0 until it is needed, which for a name is at once */
    uint64_t length;
} PhpString;

/* The start of a zend_execute_data. */
typedef struct PhpFrame {
    uint64_t opline, call, return_value, function, this, call_info, previous;
} PhpFrame;

enum { PHP_FUNCTION_WORDS = 32 };

typedef struct PhpWalk {
    bool has_started;
    uint64_t next_frame; /* 0 past the outermost */
    PhpFrame frame;
    uint64_t function[PHP_FUNCTION_WORDS];
} PhpWalk;

/* It is 0 for no string, and 1 for one that cannot be read. */
static inline uint64_t php_digest(const WalkThread *thread, uint64_t address)
{
    PhpString string;
    if (!address || !walk_read(thread, address, &string, sizeof(string)))
        return address != 0;
    if (string.hash)
        return string.hash;

    /* Some have none, as the file of eval()'d code. */
    TextTail tail;
    return walk_digest_text(thread, address + sizeof(string) + string.length, string.length, &tail);
}

/* The tag of the strings that are now at a key's addresses. */
static inline uint32_t php_tag(const WalkThread *thread, const ScriptKey *key)
{
    uint64_t tag = tag_mix(0, php_digest(thread, key->function));
    tag = tag_mix(tag, php_digest(thread, key->scope));
    return (uint32_t)tag_mix(tag, php_digest(thread, key->code));
}

/* The line that a frame is in, or 0. `opline` is the instruction that was last saved in it. */
static inline uint32_t php_line(const PhpOpArrayPlan *plan, const WalkThread *thread,
                                const uint64_t *function, uint64_t frame, uint64_t opline)
{
    enum { OPLINE_BYTES = 32, OPLINE_LINE = 24 };
    uint64_t first = function[plan->opcodes / 8 % PHP_FUNCTION_WORDS];
    uint64_t count = function[plan->opcode_count / 8 % PHP_FUNCTION_WORDS];
    uint64_t size = (plan->opcode_count % 8 ? count >> 32 : (uint32_t)count) * OPLINE_BYTES;

    /* The loop keeps its place in two registers, and saves it only before what may fail or call. */
    if (thread->dispatch[0] == frame && thread->dispatch[1] - first < size)
        opline = thread->dispatch[1];

    uint32_t line = 0;
    if (opline - first >= size || (opline - first) % OPLINE_BYTES)
        return 0;
    return walk_read(thread, opline + OPLINE_LINE, &line, sizeof(line)) ? line : 0;
}

/* `function` has the words of the frame's zend_function. */
static inline WalkStep php_make_key(const PhpOpArrayPlan *plan, const WalkThread *thread,
                                    const uint64_t *function, uint64_t frame, uint64_t opline,
                                    ScriptFrame *out)
{
    enum { INTERNAL = 1, USER = 2, EVAL = 4 };
    enum { CLOSURE = 1 << 22, FAKE_CLOSURE = 1 << 23, CLASS_NAME = 8 };
    uint64_t type = function[0] & 0xff, flags = function[0] >> 32, class = function[2];
    ScriptKey *key = &out->key;
    *key = (ScriptKey){.function = function[1]};

    if (type == USER || type == EVAL) {
        key->code = function[plan->file / 8 % PHP_FUNCTION_WORDS];
        key->first_line = (uint32_t)function[(plan->file / 8 + 1) % PHP_FUNCTION_WORDS];
        key->position = php_line(plan, thread, function, frame, opline);
    } else if (type != INTERNAL) {
        return WALK_FAILED;
    } else if (!key->function) {
        return WALK_NOTHING; /* such as the bottom of a fiber */
    } else {
        out->stack_address = 0; /* even as a callback it needs no call of the interpreter */
    }

    /* Closures and included code have a class too, but it is only the one that they run in. */
    bool is_method = class && key->function && (flags & (CLOSURE | FAKE_CLOSURE)) != CLOSURE;
    if (is_method && !walk_read(thread, class + CLASS_NAME, &key->scope, sizeof(key->scope)))
        key->scope = UINT64_MAX;
    key->tag = php_tag(thread, key);
    return WALK_FRAME;
}

static inline WalkStep php_walk_step(const PhpPlan *plan, const WalkThread *thread, PhpWalk *walk,
                                     ScriptFrame *out)
{
    enum { CALL_TOP = 1 << 17 }; /* C code has made the call */
    if (!walk->has_started && thread->is_main &&
        !walk_read(thread, plan->current_frame, &walk->next_frame, sizeof(walk->next_frame)))
        return WALK_FAILED;
    walk->has_started = true;

    const PhpFrame *frame = &walk->frame;
    uint64_t address = walk->next_frame;
    if (!address)
        return WALK_DONE;
    if (!walk_read(thread, address, &walk->frame, sizeof(walk->frame)))
        return WALK_FAILED;
    walk->next_frame = frame->previous;
    if (!frame->function)
        return WALK_NOTHING;

    uint64_t size = plan->op_array.file + 2 * sizeof(uint64_t);
    __asm__("" : "+r"(size)); /* so that BPF's verifier sees the bound on this very number */
    if (size > sizeof(walk->function) ||
        !walk_read(thread, frame->function, walk->function, (uint32_t)size))
        return WALK_FAILED;
    out->stack_address = frame->call_info & CALL_TOP ? SCRIPT_FRAME_ENTRY : 0;
    return php_make_key(&plan->op_array, thread, walk->function, address, frame->opline, out);
}

/*
 * Walks V8's frames, which lie on the native stack and are linked by frame pointers.
 *
 * C++ between them need keep no frame pointer. JavaScript calls it from an exit frame, and it calls
 * JavaScript through an entry frame, which points to the exit frame before. The thread's isolate
 * points to the last. No version exports where a thread keeps its isolate, so that is searched for
 * on the stack, and left in the hint. Without one, the walk starts at the frame pointer.
 */
#pragma once

#include <stddef.h>

#include "common/runtime/v8-plan.h"
#include "common/runtime/walker.h"

enum {
    V8_SEARCH_BYTES = 16 * 1024,
    V8_SEARCH_WORDS = 4,  /* in one step */
    V8_SEARCH_PAUSE = 64, /* walks between a thread's searches; the hint counts them down */

    V8_STACK_BYTES = 4 << 20, /* a worker's, which is the largest by default */
    V8_STACK_MAX_BYTES = 1 << 30,
    V8_STACK_SLACK_BYTES = 1 << 17, /* for C++ beneath the limit; a worker has 192 KB there */
    V8_BUILTINS_BYTES = 4 << 20,    /* twice what they take */
    V8_ARGUMENTS_MAX = 1 << 20,     /* more do not fit on a stack */

    V8_ENTRY_MARKER = 2,
    V8_CONSTRUCT_ENTRY_MARKER = 4,
};

#define V8_ADDRESS_MASK                                                                            \
    ((1ULL << V8_ADDRESS_BITS) - 1) /* leaves out arm64's pointer authentication code */

typedef struct V8IsolateHead {
    uint64_t cage_base; /* 0 without pointer compression */
    uint64_t self, stack_limit;
} V8IsolateHead;

/* The words around a frame pointer. */
typedef struct V8Frame {
    uint64_t bytecode_offset, bytecode; /* in the interpreter's frames */
    uint64_t argument_count, function;
    uint64_t context; /* in a frame that is no function's, the marker of its type */
    uint64_t caller_fp, return_address;
} V8Frame;

typedef enum V8Stage { V8_STAGE_START, V8_STAGE_SEARCH, V8_STAGE_FRAMES } V8Stage;

typedef struct V8Walk {
    uint32_t stage;
    uint32_t searched_bytes;
    bool is_in_v8;   /* else the frames so far may be any code's */
    bool is_sampled; /* `pc` is no return address */
    uint64_t entry_sp, builtin;
    uint64_t fp, pc; /* of the next frame; `pc` is 0 if not known */
    V8Frame frame;
    uint64_t script, script_id; /* the last one, as a caller often has the same */
    uint64_t words[V8_SAMPLED_WORDS];
} V8Walk;

/* These give 0 for what cannot be read. */
static inline uint64_t v8_read_word(const WalkThread *thread, uint64_t address)
{
    uint64_t word;
    return walk_read(thread, address, &word, sizeof(word)) ? word : 0;
}

static inline uint16_t v8_read_type(const WalkThread *thread, uint64_t object)
{
    return (uint16_t)v8_read_word(thread, v8_read_word(thread, object - 1) - 1 + V8_MAP_TYPE);
}

/* Leaves an address in the hint if it is that of the isolate that runs on this stack. */
static inline bool v8_try_isolate(const V8Plan *plan, WalkThread *thread, V8Walk *walk,
                                  uint64_t isolate)
{
    V8IsolateHead head;
    if (isolate % 16 != 0 || isolate <= UINT16_MAX || isolate > V8_ADDRESS_MASK ||
        !walk_read(thread, isolate, &head, sizeof(head)) || head.cage_base != 0 ||
        head.self != isolate)
        return false;

    uint64_t bottom = head.stack_limit - V8_STACK_SLACK_BYTES;
    walk->entry_sp = v8_read_word(thread, isolate + plan->isolate.entry_sp);
    uint64_t size = walk->entry_sp ? walk->entry_sp - bottom : V8_STACK_BYTES;
    if (size > V8_STACK_MAX_BYTES || thread->stack_pointer - bottom >= size)
        return false;
    thread->hint = isolate;
    return true;
}

/* On x86-64, whether the bytes before an address end in one of the calls that V8 makes. */
static inline bool v8_follows_call(const WalkThread *thread, uint64_t address)
{
    uint64_t bytes = v8_read_word(thread, address - sizeof(uint64_t));
    return (bytes >> 24 & 0xff) == 0xe8 ||     /* call rel32 */
           (bytes >> 48 & 0xf8ff) == 0xd0ff || /* call *%reg */
           (bytes >> 40 & 0xffff) == 0x55ff || /* call *disp8(%r13) */
           (bytes >> 16 & 0xffff) == 0x95ff;   /* call *disp32(%r13) */
}

/* Where a builtin that has set up no frame will return to, or 0. */
static inline uint64_t v8_find_return_address(const V8Plan *plan, const WalkThread *thread)
{
    if (plan->is_arm64)
        return thread->link & V8_ADDRESS_MASK;
    uint64_t top = v8_read_word(thread, thread->stack_pointer);
    if (top == thread->frame_pointer)
        top = v8_read_word(thread, thread->stack_pointer + sizeof(top));
    return v8_follows_call(thread, top) ? top : 0;
}

/* V8 may copy its builtins next to the code that it compiles. */
static inline bool v8_is_compiled(const V8Plan *plan, const V8Walk *walk, uint64_t pc)
{
    return pc != 0 && pc - plan->text_start >= plan->text_end - plan->text_start &&
           pc - walk->builtin + V8_BUILTINS_BYTES >= 2 * V8_BUILTINS_BYTES;
}

static inline WalkStep v8_start_at_registers(const V8Plan *plan, const WalkThread *thread,
                                             V8Walk *walk)
{
    walk->stage = V8_STAGE_FRAMES;
    walk->fp = thread->frame_pointer;
    walk->is_sampled = v8_is_compiled(plan, walk, thread->instruction_pointer);
    walk->pc =
        walk->is_sampled ? thread->instruction_pointer : v8_find_return_address(plan, thread);
    return WALK_NOTHING;
}

static inline WalkStep v8_start_at_isolate(const V8Plan *plan, const WalkThread *thread,
                                           V8Walk *walk)
{
    if (walk->entry_sp == 0)
        return WALK_DONE;
    uint64_t isolate = thread->hint;
    walk->is_in_v8 = true;
    walk->builtin = v8_read_word(thread, isolate + plan->isolate.builtin);
    walk->fp = v8_read_word(thread, isolate + plan->isolate.exit_fp);
    if (walk->fp == 0) {
        walk->fp = v8_read_word(thread, isolate + plan->isolate.fast_call_fp);
        walk->pc = v8_read_word(thread, isolate + plan->isolate.fast_call_pc);
    }
    if (walk->fp < thread->stack_pointer)
        return v8_start_at_registers(plan, thread, walk);
    walk->stage = V8_STAGE_FRAMES;
    return WALK_NOTHING;
}

static inline WalkStep v8_start(const V8Plan *plan, WalkThread *thread, V8Walk *walk)
{
    if (v8_try_isolate(plan, thread, walk, thread->hint))
        return v8_start_at_isolate(plan, thread, walk);
    if (thread->hint > 0 && thread->hint <= V8_SEARCH_PAUSE) {
        thread->hint--;
        return v8_start_at_registers(plan, thread, walk);
    }
    walk->stage = V8_STAGE_SEARCH;
    return WALK_NOTHING;
}

static inline WalkStep v8_search(const V8Plan *plan, WalkThread *thread, V8Walk *walk)
{
    uint32_t size = V8_SEARCH_WORDS * sizeof(uint64_t);
    if (walk->searched_bytes >= V8_SEARCH_BYTES ||
        !walk_read(thread, thread->stack_pointer + walk->searched_bytes, walk->words, size)) {
        thread->hint = V8_SEARCH_PAUSE;
        return v8_start_at_registers(plan, thread, walk);
    }
    walk->searched_bytes += size;
    for (int i = 0; i < V8_SEARCH_WORDS; i++)
        if (v8_try_isolate(plan, thread, walk, walk->words[i]))
            return v8_start_at_isolate(plan, thread, walk);
    return WALK_NOTHING;
}

/* Sets the key's function and tag. A builtin is WALK_NOTHING, as it shows as a native frame. */
static inline WalkStep v8_identify(const V8Plan *plan, const WalkThread *thread, V8Walk *walk,
                                   ScriptKey *key)
{
    V8SharedPart part;
    uint64_t shared = v8_read_word(thread, walk->frame.function - 1 + plan->function_shared);
    if (!v8_is_object(shared) ||
        !walk_read(thread, shared - 1 + plan->shared_script, &part, sizeof(part)) ||
        !v8_is_object(part.script))
        return WALK_FAILED;

    if (part.script != walk->script) {
        uint64_t script = part.script;
        uint16_t type = v8_read_type(thread, script);
        if (type == plan->oddball_type)
            return WALK_NOTHING;
        if (type == plan->debug_info_type)
            script = v8_read_word(thread, script - 1 + V8_DEBUG_INFO_SCRIPT);
        else if (type != plan->script_type)
            return WALK_FAILED;
        walk->script = part.script;
        walk->script_id = v8_read_word(thread, script - 1 + V8_SCRIPT_ID);
    }
    key->function = shared;
    key->tag = v8_function_tag(walk->script_id, part.literal_id);
    return WALK_FRAME;
}

/* Sets the key's code and position. */
static inline void v8_locate(const V8Plan *plan, const WalkThread *thread, V8Walk *walk,
                             ScriptKey *key)
{
    if (!v8_is_compiled(plan, walk, walk->pc)) {
        if (walk->pc != 0 && walk->fp - offsetof(V8Frame, caller_fp) >= thread->stack_pointer &&
            v8_is_object(walk->frame.bytecode) && v8_is_integer(walk->frame.bytecode_offset))
            key->position = (uint32_t)(walk->frame.bytecode_offset >> 32);
    } else if (!walk->is_sampled) {
        key->code = walk->pc;
        key->position = v8_call_digest(v8_read_word(thread, walk->pc - sizeof(uint64_t)));
    } else if (walk_read(thread, v8_sampled_words_address(walk->pc), walk->words,
                         sizeof(walk->words))) {
        key->code = walk->pc;
        key->position = v8_sampled_digest(walk->words);
    }
}

static inline WalkStep v8_describe(const V8Plan *plan, WalkThread *thread, V8Walk *walk,
                                   ScriptFrame *out)
{
    const V8Frame *frame = &walk->frame;
    if (!v8_is_object(frame->context) || !v8_is_object(frame->function) ||
        frame->argument_count >= V8_ARGUMENTS_MAX)
        return WALK_NOTHING;

    *out = (ScriptFrame){.stack_address = walk->fp - sizeof(uint64_t)};
    WalkStep step = v8_identify(plan, thread, walk, &out->key);
    if (step == WALK_FAILED) /* as while the collector moves it: a frame without a name */
        return walk->is_in_v8 ? WALK_FRAME : WALK_NOTHING;
    if (step == WALK_FRAME)
        v8_locate(plan, thread, walk, &out->key);
    if (!walk->is_in_v8)
        thread->hint = 0; /* so the thread has an isolate after all */
    walk->is_in_v8 = true;
    return step;
}

static inline WalkStep v8_next_frame(const V8Plan *plan, WalkThread *thread, V8Walk *walk,
                                     ScriptFrame *out)
{
    const V8Frame *frame = &walk->frame;
    uint64_t fp = walk->fp, sp = thread->stack_pointer;
    if (fp < sp || fp % sizeof(fp) != 0 ||
        !walk_read(thread, fp - offsetof(V8Frame, caller_fp), &walk->frame, sizeof(walk->frame)))
        return walk->is_in_v8 ? WALK_FAILED : WALK_DONE;

    /* Beneath the stack pointer lies what earlier frames have left. */
    bool is_set_up = fp - sp >= offsetof(V8Frame, caller_fp) - offsetof(V8Frame, argument_count);
    WalkStep step = is_set_up ? v8_describe(plan, thread, walk, out) : WALK_NOTHING;
    if (is_set_up && walk->is_in_v8 &&
        (frame->context == V8_ENTRY_MARKER || frame->context == V8_CONSTRUCT_ENTRY_MARKER)) {
        walk->fp = v8_read_word(thread, fp + plan->next_exit_fp);
        walk->pc = 0;
        if (walk->fp == 0)
            return WALK_DONE;
    } else {
        walk->fp = frame->caller_fp;
        if (is_set_up || !walk->is_sampled) {
            walk->pc = frame->return_address & V8_ADDRESS_MASK;
            walk->is_sampled = false;
        }
    }
    if (walk->fp <= fp)
        walk->fp = 0;
    return step;
}

static inline WalkStep v8_walk_step(const V8Plan *plan, WalkThread *thread, V8Walk *walk,
                                    ScriptFrame *out)
{
    switch (walk->stage) {
    case V8_STAGE_START:
        return v8_start(plan, thread, walk);
    case V8_STAGE_SEARCH:
        return v8_search(plan, thread, walk);
    default:
        return v8_next_frame(plan, thread, walk, out);
    }
}

/*
 * Walks CPython's frames, which are a linked list. Each points to its caller and its function's
 * code object, and has the position of its instruction.
 *
 * The thread's state is searched for among all of them, since CPython's own pointer to it is
 * cleared while the thread waits. The hint keeps the state for the next walk. For a thread that has
 * none, it counts down the walks until the next search.
 *
 * Allocators hand a freed function's place, and those of its name and file, to the next one. So a
 * tag covers the characters of those too, unless the runtime numbers its functions.
 */
#pragma once

#include "common/runtime/python-plan.h"
#include "common/runtime/walker.h"

/*
 * A thread without a state leaves out one search for each so many states that it went through. It
 * may get one at any time, so it never pauses in a small process, nor for long in a large one.
 */
enum { PYTHON_STATES_PER_PAUSE = 8, PYTHON_PAUSE_MAX = 32 };

typedef enum PythonStage {
    PYTHON_STAGE_START,
    PYTHON_STAGE_SEARCH,
    PYTHON_STAGE_FRAMES
} PythonStage;

typedef struct PythonWalk {
    uint32_t stage;
    bool found; /* a frame has been given */
    uint32_t states_seen;
    uint64_t link;       /* the address of the pointer to the next interpreter to search */
    uint64_t next_state; /* to look at, in the interpreter before that */
    uint64_t state;      /* whose frames are walked */
    uint64_t cframe;     /* of the call of the interpreter that runs `frame` */
    uint64_t frame;      /* whose words these are; 0 past the outermost */
    uint64_t frame_words[PYTHON_FRAME_WORDS];
    uint64_t function_words[PYTHON_FUNCTION_WORDS];
    TextTail tail;

    /* The last texts and their digests. A frame often shares its file with its caller. */
    uint64_t texts[PYTHON_TAG_TEXTS], digests[PYTHON_TAG_TEXTS];
} PythonWalk;

static inline uint64_t python_frame_field(const PythonWalk *walk, const PythonField *field)
{
    return walk->frame_words[field->word % PYTHON_FRAME_WORDS] & field->mask;
}

static inline uint64_t python_function_field(const PythonWalk *walk, const PythonField *field)
{
    return walk->function_words[field->word % PYTHON_FUNCTION_WORDS] & field->mask;
}

static inline bool python_frame_passes(const PythonWalk *walk, const PythonTest *test)
{
    return test->field.mask && python_frame_field(walk, &test->field) == test->value;
}

static inline bool python_function_passes(const PythonWalk *walk, const PythonTest *test)
{
    return test->field.mask && python_function_field(walk, &test->field) == test->value;
}

static inline bool python_read_word(const WalkThread *thread, uint64_t address, uint64_t *out)
{
    return walk_read(thread, address, out, sizeof(*out));
}

static inline uint64_t python_digest_text(const PythonText *text, const WalkThread *thread,
                                          PythonWalk *walk, uint64_t address)
{
    enum { ASCII = 0x40, WIDTH_SHIFT = 2, WIDTH_MASK = 7 };
    uint64_t *words = walk->tail.words;
    if (!walk_read(thread, address + text->length, words, text->wide_data ? 24 : 8))
        return 0;

    uint64_t size = words[0], end = address + text->data + size;
    if (text->wide_data && !(words[2] & ASCII)) {
        size *= (words[2] >> WIDTH_SHIFT) & WIDTH_MASK;
        end = address + text->wide_data + size;
    }
    return walk_digest_text(thread, end, size, &walk->tail);
}

/* Copies the function at `address` into `function_words`. */
static inline bool python_read_function(const PythonPlan *plan, const WalkThread *thread,
                                        PythonWalk *walk, uint64_t address)
{
    uint64_t size = plan->function_bytes;
    return size <= sizeof(walk->function_words) &&
           walk_read(thread, address, walk->function_words, (uint32_t)size);
}

/* The tag of the function just read. A reader compares it with the key's. */
static inline uint32_t python_function_tag(const PythonPlan *plan, const WalkThread *thread,
                                           PythonWalk *walk)
{
    uint64_t tag = 0;
    for (uint32_t i = 0; i < PYTHON_TAG_FIELDS; i++)
        tag = tag_mix(tag, python_function_field(walk, &plan->tag_fields[i]));

    for (uint32_t i = 0; i < PYTHON_TAG_TEXTS && plan->tag_texts[i].word; i++) {
        const PythonText *text = &plan->tag_texts[i];
        uint64_t address = walk->function_words[text->word % PYTHON_FUNCTION_WORDS];
        if (address != walk->texts[i]) {
            walk->texts[i] = address;
            walk->digests[i] = python_digest_text(text, thread, walk, address);
        }
        tag = tag_mix(tag, walk->digests[i]);
    }
    return (uint32_t)tag;
}

static inline bool python_move_to(const PythonPlan *plan, const WalkThread *thread,
                                  PythonWalk *walk, uint64_t frame)
{
    uint64_t size = plan->frame_bytes;
    walk->frame = frame;
    return !frame || (size <= sizeof(walk->frame_words) &&
                      walk_read(thread, frame, walk->frame_words, (uint32_t)size));
}

/* Begins with the frame that the pointer at `address` leads to. */
static inline WalkStep python_enter(const PythonPlan *plan, const WalkThread *thread,
                                    PythonWalk *walk, uint64_t address)
{
    uint64_t frame = 0;
    walk->stage = PYTHON_STAGE_FRAMES;
    return python_read_word(thread, address, &frame) && python_move_to(plan, thread, walk, frame)
               ? WALK_NOTHING
               : WALK_FAILED;
}

/* Begins with the frames of `state`, if that is the thread's. */
static inline WalkStep python_try_state(const PythonPlan *plan, const WalkThread *thread,
                                        PythonWalk *walk, uint64_t state)
{
    const PythonThreads *threads = &plan->threads;
    uint64_t pthread = 0;
    uint32_t tid = 0;
    if (!python_read_word(thread, state + threads->pthread, &pthread) ||
        !walk_read(thread, pthread + threads->tid, &tid, sizeof(tid)) || tid != thread->tid)
        return WALK_NOTHING;

    walk->state = state;
    if (threads->cframe && !python_read_word(thread, state + threads->cframe, &walk->cframe))
        return WALK_FAILED;
    return python_enter(plan, thread, walk,
                        threads->frame ? state + threads->frame
                                       : walk->cframe + threads->cframe_frame);
}

static inline WalkStep python_start(const PythonPlan *plan, WalkThread *thread, PythonWalk *walk)
{
    if (thread->hint > 0 && thread->hint <= PYTHON_PAUSE_MAX) {
        thread->hint--;
        return WALK_DONE;
    }
    walk->stage = PYTHON_STAGE_SEARCH;
    walk->link = plan->threads.interpreters;
    return thread->hint ? python_try_state(plan, thread, walk, thread->hint) : WALK_NOTHING;
}

/* No state of the thread has a frame, or it has no state. */
static inline WalkStep python_end_search(WalkThread *thread, const PythonWalk *walk)
{
    uint32_t pause = walk->states_seen / PYTHON_STATES_PER_PAUSE;
    thread->hint = walk->state ?: pause < PYTHON_PAUSE_MAX ? pause : PYTHON_PAUSE_MAX;
    return WALK_DONE;
}

static inline WalkStep python_search(const PythonPlan *plan, WalkThread *thread, PythonWalk *walk)
{
    const PythonThreads *threads = &plan->threads;
    uint64_t state = walk->next_state, interpreter = 0;
    if (state) {
        walk->states_seen++;
        return python_read_word(thread, state + threads->next_state, &walk->next_state)
                   ? python_try_state(plan, thread, walk, state)
                   : WALK_FAILED;
    }

    if (!python_read_word(thread, walk->link, &interpreter))
        return WALK_FAILED;
    if (!interpreter)
        return python_end_search(thread, walk);
    walk->link = interpreter + threads->next_interpreter;
    return python_read_word(thread, interpreter + threads->first_state, &walk->next_state)
               ? WALK_NOTHING
               : WALK_FAILED;
}

/* Moves on to the frame's caller, and sets the `stack_address` of the frame that it leaves. */
static inline bool python_leave_frame(const PythonPlan *plan, const WalkThread *thread,
                                      PythonWalk *walk, uint64_t *stack_address)
{
    bool entry = plan->entries == PYTHON_ENTRIES_ALL || (plan->entries == PYTHON_ENTRIES_MARKED &&
                                                         python_frame_passes(walk, &plan->entry));
    if (!python_move_to(plan, thread, walk, python_frame_field(walk, &plan->previous)))
        return false;

    *stack_address = 0;
    if (plan->entries == PYTHON_ENTRIES_SHIMS) {
        if (walk->frame && python_frame_passes(walk, &plan->entry))
            *stack_address = walk->frame;
    } else if (entry && walk->cframe) {
        *stack_address = walk->cframe;
        return python_read_word(thread, walk->cframe + plan->threads.previous_cframe,
                                &walk->cframe);
    } else if (entry) {
        *stack_address = SCRIPT_FRAME_ENTRY;
    }
    return true;
}

static inline WalkStep python_next_frame(const PythonPlan *plan, WalkThread *thread,
                                         PythonWalk *walk, ScriptFrame *out)
{
    if (!walk->frame) {
        /* A thread has a state in each interpreter that it has used. */
        walk->stage = PYTHON_STAGE_SEARCH;
        return walk->found ? WALK_DONE : WALK_NOTHING;
    }

    bool shim = plan->entries == PYTHON_ENTRIES_SHIMS && python_frame_passes(walk, &plan->entry);
    uint64_t function = shim ? 0 : python_frame_field(walk, &plan->function);
    uint64_t position = python_frame_field(walk, &plan->position);
    out->key = (ScriptKey){.function = function, .position = (uint32_t)position};
    out->key.code = python_frame_field(walk, &plan->globals);
    if (!python_leave_frame(plan, thread, walk, &out->stack_address))
        return WALK_FAILED;
    if (!function)
        return WALK_NOTHING;

    if (!python_read_function(plan, thread, walk, function))
        return WALK_FAILED;
    if (python_function_passes(walk, &plan->hidden))
        return WALK_NOTHING;
    out->key.tag = python_function_tag(plan, thread, walk);
    walk->found = true;
    thread->hint = walk->state;
    return WALK_FRAME;
}

static inline WalkStep python_walk_step(const PythonPlan *plan, WalkThread *thread,
                                        PythonWalk *walk, ScriptFrame *out)
{
    switch (walk->stage) {
    case PYTHON_STAGE_START:
        return python_start(plan, thread, walk);
    case PYTHON_STAGE_SEARCH:
        return python_search(plan, thread, walk);
    default:
        return python_next_frame(plan, thread, walk, out);
    }
}

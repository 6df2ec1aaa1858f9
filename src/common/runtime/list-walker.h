/*
 * Walks a stack whose frames are a linked list, as CPython's and PHP's are. Each frame points to
 * its caller and its function, and has the position of its instruction.
 *
 * Where each thread has a list, the thread's state is searched for among all of them, since a
 * runtime's own pointer to it is cleared while the thread waits. The hint saves the next search.
 *
 * Allocators hand a freed function's place, and those of its name and file, to the next one. So a
 * tag covers the characters of those too, unless the runtime numbers its functions.
 */
#pragma once

#include "common/runtime/list-plan.h"
#include "common/runtime/php-key.h"
#include "common/runtime/walker.h"

typedef enum ListStage { LIST_STAGE_START, LIST_STAGE_SEARCH, LIST_STAGE_FRAMES } ListStage;

typedef struct ListWalk {
    uint32_t stage;
    bool found;          /* a frame has been given */
    uint64_t link;       /* the address of the pointer to the next interpreter to search */
    uint64_t next_state; /* to look at, in the interpreter before that */
    uint64_t state;      /* whose frames are walked */
    uint64_t activation; /* of the call of the interpreter that runs `frame` */
    uint64_t frame;      /* whose words these are; 0 past the outermost */
    uint64_t frame_words[LIST_FRAME_WORDS];
    uint64_t function_words[LIST_FUNCTION_WORDS];
    uint64_t text_words[LIST_TEXT_BYTES / sizeof(uint64_t)];

    /* The last texts and their digests. A frame often shares its file with its caller. */
    uint64_t texts[LIST_TAG_TEXTS], digests[LIST_TAG_TEXTS];
} ListWalk;

static inline uint64_t list_frame_field(const ListWalk *walk, const ListField *field)
{
    return walk->frame_words[field->word % LIST_FRAME_WORDS] & field->mask;
}

static inline uint64_t list_function_field(const ListWalk *walk, const ListField *field)
{
    return walk->function_words[field->word % LIST_FUNCTION_WORDS] & field->mask;
}

static inline bool list_frame_passes(const ListWalk *walk, const ListTest *test)
{
    return test->field.mask && list_frame_field(walk, &test->field) == test->value;
}

static inline bool list_function_passes(const ListWalk *walk, const ListTest *test)
{
    return test->field.mask && list_function_field(walk, &test->field) == test->value;
}

static inline bool list_read_word(const WalkThread *thread, uint64_t address, uint64_t *out)
{
    return walk_read(thread, address, out, sizeof(*out));
}

/* It is 0 for a text that cannot be read. */
static inline uint64_t list_digest_text(const ListText *text, const WalkThread *thread,
                                        ListWalk *walk, uint64_t address)
{
    enum { ASCII = 0x40, WIDTH_SHIFT = 2, WIDTH_MASK = 7 };
    uint64_t *words = walk->text_words;
    if (!walk_read(thread, address + text->length, words, text->wide_data ? 24 : 8))
        return 0;

    uint64_t size = words[0], end = address + text->data + size;
    if (text->wide_data && !(words[2] & ASCII)) {
        size *= (words[2] >> WIDTH_SHIFT) & WIDTH_MASK;
        end = address + text->wide_data + size;
    }

    uint64_t digest = size;
    if (size > LIST_TEXT_BYTES)
        size = LIST_TEXT_BYTES;
    __builtin_memset(words, 0, LIST_TEXT_BYTES);
    if (size && !walk_read(thread, end - size, words, (uint32_t)size))
        return 0;
    for (uint32_t i = 0; i < LIST_TEXT_BYTES / sizeof(*words); i++)
        digest = walk_mix(digest, words[i]);
    return digest;
}

/* Copies the function at `address` into `function_words`. */
static inline bool list_read_function(const ListPlan *plan, const WalkThread *thread,
                                      ListWalk *walk, uint64_t address)
{
    uint64_t size = plan->function_bytes;
    return size <= sizeof(walk->function_words) &&
           walk_read(thread, address, walk->function_words, (uint32_t)size);
}

/* The tag of the function just read. A reader compares it with the key's. */
static inline uint32_t list_function_tag(const ListPlan *plan, const WalkThread *thread,
                                         ListWalk *walk)
{
    uint64_t tag = 0;
    for (uint32_t i = 0; i < LIST_TAG_FIELDS; i++)
        tag = walk_mix(tag, list_function_field(walk, &plan->tag_fields[i]));

    for (uint32_t i = 0; i < LIST_TAG_TEXTS && plan->tag_texts[i].word; i++) {
        const ListText *text = &plan->tag_texts[i];
        uint64_t address = walk->function_words[text->word % LIST_FUNCTION_WORDS];
        if (address != walk->texts[i]) {
            walk->texts[i] = address;
            walk->digests[i] = list_digest_text(text, thread, walk, address);
        }
        tag = walk_mix(tag, walk->digests[i]);
    }
    return (uint32_t)tag;
}

static inline bool list_move_to(const ListPlan *plan, const WalkThread *thread, ListWalk *walk,
                                uint64_t frame)
{
    uint64_t size = plan->frame_bytes;
    walk->frame = frame;
    return !frame || (size <= sizeof(walk->frame_words) &&
                      walk_read(thread, frame, walk->frame_words, (uint32_t)size));
}

/* Begins with the frame that the pointer at `address` leads to. */
static inline WalkStep list_enter(const ListPlan *plan, const WalkThread *thread, ListWalk *walk,
                                  uint64_t address)
{
    uint64_t frame = 0;
    walk->stage = LIST_STAGE_FRAMES;
    return list_read_word(thread, address, &frame) && list_move_to(plan, thread, walk, frame)
               ? WALK_NOTHING
               : WALK_FAILED;
}

/* Begins with the frames of `state`, if that is the thread's. */
static inline WalkStep list_try_state(const ListPlan *plan, const WalkThread *thread,
                                      ListWalk *walk, uint64_t state)
{
    const ListThreads *threads = &plan->threads;
    uint64_t pthread = 0;
    uint32_t tid = 0;
    if (!list_read_word(thread, state + threads->pthread, &pthread) ||
        !walk_read(thread, pthread + threads->tid, &tid, sizeof(tid)) || tid != thread->tid)
        return WALK_NOTHING;

    walk->state = state;
    if (threads->activation &&
        !list_read_word(thread, state + threads->activation, &walk->activation))
        return WALK_FAILED;
    return list_enter(plan, thread, walk,
                      threads->frame ? state + threads->frame
                                     : walk->activation + threads->activation_frame);
}

static inline WalkStep list_start(const ListPlan *plan, const WalkThread *thread, ListWalk *walk)
{
    if (plan->current_frame)
        return thread->is_main ? list_enter(plan, thread, walk, plan->current_frame) : WALK_DONE;

    walk->stage = LIST_STAGE_SEARCH;
    walk->link = plan->threads.interpreters;
    return thread->hint ? list_try_state(plan, thread, walk, thread->hint) : WALK_NOTHING;
}

static inline WalkStep list_search(const ListPlan *plan, const WalkThread *thread, ListWalk *walk)
{
    const ListThreads *threads = &plan->threads;
    uint64_t state = walk->next_state, interpreter = 0;
    if (state)
        return list_read_word(thread, state + threads->next_state, &walk->next_state)
                   ? list_try_state(plan, thread, walk, state)
                   : WALK_FAILED;

    if (!list_read_word(thread, walk->link, &interpreter))
        return WALK_FAILED;
    if (!interpreter)
        return WALK_DONE;
    walk->link = interpreter + threads->next_interpreter;
    return list_read_word(thread, interpreter + threads->first_state, &walk->next_state)
               ? WALK_NOTHING
               : WALK_FAILED;
}

/* Moves on to the frame's caller, and sets the `stack_address` of the frame that it leaves. */
static inline bool list_leave_frame(const ListPlan *plan, const WalkThread *thread, ListWalk *walk,
                                    uint64_t *stack_address)
{
    bool entry = plan->entries == LIST_ENTRIES_ALL ||
                 (plan->entries == LIST_ENTRIES_MARKED && list_frame_passes(walk, &plan->entry));
    if (!list_move_to(plan, thread, walk, list_frame_field(walk, &plan->previous)))
        return false;

    *stack_address = 0;
    if (plan->entries == LIST_ENTRIES_SHIMS) {
        if (walk->frame && list_frame_passes(walk, &plan->entry))
            *stack_address = walk->frame;
    } else if (entry && walk->activation) {
        *stack_address = walk->activation;
        return list_read_word(thread, walk->activation + plan->threads.previous_activation,
                              &walk->activation);
    } else if (entry) {
        *stack_address = SCRIPT_FRAME_ENTRY;
    }
    return true;
}

static inline WalkStep list_next_frame(const ListPlan *plan, WalkThread *thread, ListWalk *walk,
                                       ScriptFrame *out)
{
    if (!walk->frame) {
        /* A thread has a state in each interpreter that it has used. */
        walk->stage = LIST_STAGE_SEARCH;
        return walk->found || plan->current_frame ? WALK_DONE : WALK_NOTHING;
    }

    bool shim = plan->entries == LIST_ENTRIES_SHIMS && list_frame_passes(walk, &plan->entry);
    uint64_t function = shim ? 0 : list_frame_field(walk, &plan->function);
    uint64_t frame = walk->frame, position = list_frame_field(walk, &plan->position);
    out->key = (ScriptKey){.function = function, .position = (uint32_t)position};
    out->key.code = list_frame_field(walk, &plan->context);
    if (!list_leave_frame(plan, thread, walk, &out->stack_address))
        return WALK_FAILED;
    if (!function)
        return WALK_NOTHING;

    if (!list_read_function(plan, thread, walk, function))
        return WALK_FAILED;
    if (plan->php.file)
        return php_make_key(&plan->php, thread, walk->function_words, frame, position, out);
    if (list_function_passes(walk, &plan->hidden))
        return WALK_NOTHING;
    out->key.tag = list_function_tag(plan, thread, walk);
    walk->found = true;
    thread->hint = walk->state;
    return WALK_FRAME;
}

static inline WalkStep list_walk_step(const ListPlan *plan, WalkThread *thread, ListWalk *walk,
                                      ScriptFrame *out)
{
    switch (walk->stage) {
    case LIST_STAGE_START:
        return list_start(plan, thread, walk);
    case LIST_STAGE_SEARCH:
        return list_search(plan, thread, walk);
    default:
        return list_next_frame(plan, thread, walk, out);
    }
}

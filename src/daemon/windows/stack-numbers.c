#include "daemon/windows/stack-numbers.h"

/* The window's first offset with the same JIT code and name, or else the offset itself. */
static uint32_t first_with_name(Window *window, uint32_t id)
{
    const ModuleOffset *all = window->offsets->all.items;
    if (all[id].key.jit_stamp == 0 || all[id].location == NO_LOCATION)
        return id;
    uint64_t hash = hash_pair(all[id].key.file, all[id].location);
    INDEX_FOREACH (first, &window->jit_name_index, hash)
        if (all[first].key.file == all[id].key.file && all[first].location == all[id].location)
            return first;
    (void)index_add(&window->jit_name_index, hash, id);
    return id;
}

/*
 * Replaces each frame by first_with_name(). Returns the position of an earlier stack that then has
 * the same frames, or else its own.
 */
static size_t merge_stack(Window *window, size_t position)
{
    const Stack *stack = &window->stacks.items[position];
    uint32_t *frames = &window->frames.items[stack->first_frame];
    uint64_t hash = window_hash_frames(frames, stack->depth);
    bool has_changed = false;
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint32_t first = first_with_name(window, frames[i]);
        has_changed |= first != frames[i];
        frames[i] = first;
    }
    if (!has_changed)
        return position;

    index_remove(&window->stack_index, hash, position);
    hash = window_hash_frames(frames, stack->depth);
    int same = window_find_stack(window, hash, frames, stack->depth, stack->truncated);
    if (same >= 0 && (size_t)same < position)
        return (size_t)same;
    (void)index_add(&window->stack_index, hash, position);
    return position;
}

/* Moves a stack's frames down over those that were dropped. Returns where they end. */
static uint32_t move_frames(Window *window, Stack *stack, uint32_t first_frame)
{
    uint32_t *frames = window->frames.items;
    if (first_frame != stack->first_frame)
        memmove(&frames[first_frame], &frames[stack->first_frame], stack->depth * sizeof(*frames));
    stack->first_frame = first_frame;
    return first_frame + stack->depth;
}

int window_number_stacks(Window *window)
{
    U32Vec *numbers = &window->stack_numbers;
    Stack *stacks = window->stacks.items;
    size_t first = numbers->count;
    if (first == window->stacks.count)
        return 0;
    TRY(VEC_EXTEND(numbers, window->stacks.count));

    uint32_t frame_count = stacks[first].first_frame;
    for (size_t i = first; i < numbers->count; i++) {
        size_t original = window->has_jit_frames ? merge_stack(window, i) : i;
        if (original == i) {
            frame_count = move_frames(window, &stacks[i], frame_count);
            numbers->items[i] = window->distinct_stacks++;
        } else {
            stacks[i] = stacks[original];
            numbers->items[i] = numbers->items[original];
        }
    }
    window->frames.count = frame_count;
    return 0;
}

#include "daemon/stacks/script-frames.h"

#include "daemon/stacks/script-offset.h"

/* The native frames are taken from `native`, innermost first, and `stack` is built anew. */
typedef struct Merge {
    const UnwindContext *context;
    const Sample *sample;
    const FrameAddresses *addresses;
    const uint32_t *native;
    uint32_t native_depth;
    bool native_is_cut;
    bool is_python;      /* so JIT code is a trampoline or a library's, and never a script's */
    uint32_t first_user; /* the position of the innermost user frame, or `native_depth` */
    uint32_t next;       /* that of the first native frame that has not been taken */
    CallStack *stack;
} Merge;

static bool push(Merge *merge, int id)
{
    CallStack *stack = merge->stack;
    if (id >= 0 && stack->depth < STACK_MAX_FRAMES) {
        stack->frames[stack->depth++] = (uint32_t)id;
        return true;
    }
    stack->truncated = true;
    stack->end = id < 0 ? STACK_END_OTHER : STACK_END_DEPTH;
    return false;
}

/* The id of the module offset that stands for a key, or a negative errno. */
static int script_frame_id(const Merge *merge, const ScriptKey *key)
{
    const UnwindContext *context = merge->context;
    return script_offset(context->offsets, &context->processes->files, context->image, key);
}

static bool is_in_jit(const Merge *merge, uint32_t position)
{
    const File *jit = merge->context->image->jit;
    return jit && position < merge->native_depth &&
           merge->context->offsets->all.items[merge->native[position]].key.file == jit->id;
}

/* V8's first key also stands for a callee that was sampled without its frame: see v8-plan.h. */
static bool is_in_first_key(const Merge *merge, uint32_t position)
{
    return position == merge->first_user &&
           merge->addresses[position].pc == merge->sample->script->frames[0].key.code;
}

/* The end of the native frames up to the one that holds `stack_address`, as far as is known. */
static uint32_t end_by_address(const Merge *merge, uint64_t stack_address)
{
    uint32_t end = merge->next;
    for (uint32_t i = MAX(end, merge->first_user); i < merge->native_depth; i++) {
        if (merge->addresses[i].sp > stack_address)
            break;
        if (merge->addresses[i].sp != 0)
            end = i + 1;
    }
    return end;
}

/* The same, up to the next frame of the interpreter's function. */
static uint32_t end_by_function(const Merge *merge)
{
    const WalkPlan *plan = &merge->context->image->plan->walk;
    for (uint32_t i = MAX(merge->next, merge->first_user); i < merge->native_depth; i++) {
        uint64_t address = merge->addresses[i].pc;
        if ((address >= plan->interpreter_start && address < plan->interpreter_end) ||
            (address >= plan->cold_start && address < plan->cold_end))
            return i + 1;
    }
    return merge->native_is_cut ? merge->native_depth : merge->next;
}

/* Takes the native frames that a script frame with this `stack_address` is a caller of. */
static bool take_callees(Merge *merge, uint64_t stack_address)
{
    uint32_t end = stack_address > SCRIPT_FRAME_ENTRY ? end_by_address(merge, stack_address)
                                                      : end_by_function(merge);
    end = MAX(end, MIN(merge->first_user + 1, merge->native_depth));
    if (end == merge->next)
        return true;

    for (; merge->next < end; merge->next++) {
        bool is_replaced = !merge->is_python &&
                           (merge->next == end - 1 || is_in_first_key(merge, merge->next)) &&
                           is_in_jit(merge, merge->next);
        if (!is_replaced && !push(merge, (int)merge->native[merge->next]))
            return false;
    }
    /* With -X perf, CPython calls its interpreter through a trampoline for each function. */
    merge->next += merge->is_python && !is_in_jit(merge, end - 1) && is_in_jit(merge, end);
    return true;
}

/* Returns false if the stack can take no more. */
static bool take_script_frames(Merge *merge, const ScriptFrame *frames, size_t count)
{
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && frames[last].stack_address == 0)
            last++;
        if (!take_callees(merge, frames[last].stack_address))
            return false;
        for (size_t i = first; i <= last; i++)
            if (!push(merge, script_frame_id(merge, &frames[i].key)))
                return false;
    }
    return true;
}

static uint32_t find_first_user(const FrameAddresses *addresses, uint32_t depth)
{
    uint32_t position = 0;
    while (position < depth && (int64_t)addresses[position].pc < 0)
        position++;
    return position;
}

void script_frames_insert(const UnwindContext *context, const Sample *sample, CallStack *stack)
{
    const ScriptStack *script = sample->script;
    if (!script_frames_apply(context->image, script) || context->reduction != REDUCED_NOTHING ||
        stack->frames[0] < OFFSET_PLACEHOLDERS ||
        (context->call_graph == CALL_GRAPH_NONE && sample->mode != PERF_RECORD_MISC_USER))
        return;

    const File *scripts = context->image->scripts;
    uint32_t native[STACK_MAX_FRAMES];
    memcpy(native, stack->frames, stack->depth * sizeof(*native));
    Merge merge = {
        .context = context,
        .sample = sample,
        .addresses = context->out_addresses,
        .native = native,
        .native_depth = stack->depth,
        .native_is_cut = stack->truncated,
        .is_python = scripts && scripts->runtime.scripts.language == LANGUAGE_PYTHON,
        .first_user = find_first_user(context->out_addresses, stack->depth),
        .stack = stack,
    };
    stack->depth = 0;
    bool has_room = take_script_frames(&merge, script->frames, script->frame_count);
    if (has_room && script->is_cut) {
        stack->truncated = true;
        stack->end =
            script->frame_count == SCRIPT_STACK_MAX_FRAMES ? STACK_END_DEPTH : STACK_END_OTHER;
    }
    while (has_room && (!script->is_cut || script->frame_count == 0) &&
           merge.next < merge.native_depth)
        has_room = push(&merge, (int)native[merge.next++]);
    if (stack->depth == 0)
        push(&merge, (int)native[0]);
    stack->has_user_frames |= script->frame_count > 0;
}

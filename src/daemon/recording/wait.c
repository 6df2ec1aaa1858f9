#include "daemon/recording/wait.h"

#include "daemon/stacks/runtime-lookups.h"
#include "daemon/stacks/script-frames.h"

static void update_bytes(Wait *wait)
{
    size_t bytes = sizeof(*wait) + VEC_BYTES(&wait->chain) + wait->script.capacity +
                   wait->on.capacity + VEC_BYTES(&wait->backlog);
    *wait->total_bytes += bytes - wait->bytes;
    wait->bytes = bytes;
}

Wait *wait_new(size_t *total_bytes)
{
    Wait *wait = malloc(sizeof(*wait));
    if (!wait)
        return NULL;
    *wait = (Wait){.references = 1};
    wait->total_bytes = total_bytes;
    update_bytes(wait);
    return wait;
}

Wait *wait_ref(Wait *wait)
{
    if (wait)
        wait->references++;
    return wait;
}

void wait_unref(Wait *wait)
{
    if (!wait || --wait->references > 0)
        return;
    *wait->total_bytes -= wait->bytes;
    VEC_DEINIT(&wait->chain);
    buffer_deinit(&wait->script);
    buffer_deinit(&wait->on);
    VEC_DEINIT(&wait->backlog);
    free(wait);
}

void wait_reset(Wait *wait, const Sample *sample, WaitState state, const char *on)
{
    wait->state = state;
    wait->window_id = wait->plan_id = 0;
    wait->has_chain = wait->lacks_copy = wait->knows_runtime = false;
    wait->sample = (Sample){.pid = sample->pid, .tid = sample->tid, .cgroup_id = sample->cgroup_id};
    buffer_truncate(&wait->on, 0);
    if (on && on[0] != '\0')
        buffer_append_text(&wait->on, on);
    update_bytes(wait);
}

static uint64_t context_of(uint64_t address)
{
    return (uint64_t)((int64_t)address < 0 ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
}

/* A chain has a marker before the first address of each side, and return addresses after it. */
static int set_chain(Wait *wait, const CallStack *stack, const FrameAddresses *addresses)
{
    U64Vec *chain = &wait->chain;
    chain->count = 0;
    TRY(VEC_RESERVE(chain, stack->depth + 2));

    uint64_t context = 0;
    uint32_t depth = 0;
    for (; depth < stack->depth && stack->frames[depth] >= OFFSET_PLACEHOLDERS; depth++) {
        bool is_first = depth == 0 || (context == (uint64_t)PERF_CONTEXT_KERNEL &&
                                       context_of(addresses[depth].pc) != context);
        if (is_first)
            chain->items[chain->count++] = context = context_of(addresses[depth].pc);
        chain->items[chain->count++] = addresses[depth].pc + !is_first;
    }
    if (depth == 0)
        return 0;

    Sample *sample = &wait->sample;
    sample->address = addresses[0].pc;
    sample->mode = (int64_t)addresses[0].pc < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    sample->chain = chain->items;
    sample->chain_length = chain->count;
    sample->chain_is_kept = true;
    sample->chain_is_full = stack->truncated || depth < stack->depth;
    return 0;
}

/* The stack pointers are those that the unwinder found, so the frames get the same order again. */
static int set_script(Wait *wait, const ScriptStack *script, const FrameAddresses *addresses,
                      size_t depth)
{
    Buffer *bytes = &wait->script;
    buffer_truncate(bytes, 0);
    buffer_append(bytes, script, sizeof(*script) + script->frame_count * sizeof(ScriptFrame));
    uint16_t frame_sp_count = 0;
    for (size_t i = 0; i < depth; i++)
        if (context_of(addresses[i].pc) == (uint64_t)PERF_CONTEXT_USER) {
            buffer_append(bytes, &addresses[i].sp, sizeof(addresses[i].sp));
            frame_sp_count++;
        }
    TRY(buffer_status(bytes));
    ScriptStack *kept = (void *)bytes->data;
    kept->frame_sp_count = frame_sp_count;
    wait->sample.script = kept;
    return 0;
}

int wait_keep_stack(Wait *wait, const UnwindContext *context, const ScriptStack *script,
                    const CallStack *stack)
{
    bool has_script = script_frames_apply(context->image, script);
    int r = set_chain(wait, stack, context->out_addresses);
    if (r == 0 && has_script)
        r = set_script(wait, script, context->out_addresses, stack->depth);
    update_bytes(wait);
    TRY(r);
    wait->has_chain = true;
    wait->knows_runtime |=
        runtime_lookup_scripts(&context->processes->files, context->image->jit) != NULL;
    wait->plan_id = has_script ? script->plan_id : 0;
    wait->lacks_copy = stack->needs_rule || context->reduction != REDUCED_NOTHING;
    return 0;
}

int wait_set_key(Wait *wait, Window *window, WindowEntryKey key, bool with_target)
{
    key.event = RECORDING_EVENT_WAITING;
    key.cpu = CPU_ANY;
    key.state = wait->state;
    if (with_target)
        key.target = TRY(strings_add(&window->targets, buffer_text(&wait->on)));
    wait->key = key;
    wait->window_id = window->id;
    return 0;
}

void wait_count(const Wait *wait, Window *window, uint32_t second, Count count)
{
    if (wait->is_excluded || count.samples == 0)
        return;
    WindowEntryKey key = wait->key;
    key.second_plus_one = key.second_plus_one && second != SECOND_UNKNOWN ? second + 1 : 0;
    if (window_count_waits(window, &key, count) < 0)
        window_lose_waits(window, second, count);
}

void wait_defer(Wait *wait, Window *window, uint32_t second, Count count)
{
    VEC_FOREACH (known, &wait->backlog)
        if (known->window == window && known->second == second) {
            count_add(&known->count, count);
            return;
        }
    if (VEC_PUSH(&wait->backlog, (WaitBacklog){window, second, count}) == 0)
        window->pending_samples++;
    else
        window_lose_waits(window, second, count);
    update_bytes(wait);
}

void wait_settle(Wait *wait, const Window *window)
{
    size_t kept = 0;
    VEC_FOREACH (backlog, &wait->backlog) {
        if (backlog->window != window) {
            wait->backlog.items[kept++] = *backlog;
            continue;
        }
        if (wait->window_id == window->id)
            wait_count(wait, backlog->window, backlog->second, backlog->count);
        else
            window_lose_waits(backlog->window, backlog->second, backlog->count);
        backlog->window->pending_samples--;
    }
    wait->backlog.count = kept;
}

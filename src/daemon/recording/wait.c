#include "daemon/recording/wait.h"

static void update_bytes(Wait *wait)
{
    size_t bytes =
        sizeof(*wait) + VEC_BYTES(&wait->chain) + wait->on.capacity + VEC_BYTES(&wait->backlog);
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
    buffer_deinit(&wait->on);
    VEC_DEINIT(&wait->backlog);
    free(wait);
}

void wait_reset(Wait *wait, const Sample *sample, WaitState state, const char *on)
{
    wait->state = state;
    wait->window_id = 0;
    wait->has_chain = wait->lacks_copy = false;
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
int wait_set_chain(Wait *wait, const CallStack *stack, const uint64_t *addresses)
{
    U64Vec *chain = &wait->chain;
    chain->count = 0;
    TRY(VEC_RESERVE(chain, stack->depth + 2));
    update_bytes(wait);

    uint64_t context = 0;
    uint32_t depth = 0;
    for (; depth < stack->depth && stack->frames[depth] >= OFFSET_PLACEHOLDERS; depth++) {
        bool is_first = depth == 0 || (context == (uint64_t)PERF_CONTEXT_KERNEL &&
                                       context_of(addresses[depth]) != context);
        if (is_first)
            chain->items[chain->count++] = context = context_of(addresses[depth]);
        chain->items[chain->count++] = addresses[depth] + !is_first;
    }
    if (depth == 0)
        return 0;

    Sample *sample = &wait->sample;
    sample->address = addresses[0];
    sample->mode = (int64_t)addresses[0] < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    sample->chain = chain->items;
    sample->chain_length = chain->count;
    sample->chain_is_full = stack->truncated || depth < stack->depth;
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

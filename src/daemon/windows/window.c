#include "daemon/windows/window.h"

#include "daemon/stacks/script-offset.h"

#include "common/base/clock.h"

int window_new(Window **out, const WindowPlan *plan)
{
    CLEANUP(window_freep) Window *window = malloc(sizeof(*window));
    if (!window)
        return -ENOMEM;

    /* A snapshot gives its start in whole milliseconds. */
    uint64_t start_since_1970_ns = (plan->start_ns + plan->epoch_ns) / NS_PER_MS * NS_PER_MS;
    *window = (Window){
        .id = plan->id,
        .sequence = plan->sequence,
        .start_ns = start_since_1970_ns - plan->epoch_ns,
        .epoch_ns = plan->epoch_ns,
        .offsets = offset_table_ref(plan->offsets),
        .spooled.catalog.catalog = &plan->offsets->catalog,
    };
    TRY(spool_file_new(&window->file, plan->spool_dir_fd, plan->sequence));
    *out = TAKE(window);
    return 0;
}

void window_free(Window *window)
{
    offset_table_unref(window->offsets);
    VEC_DEINIT(&window->used_offsets);
    VEC_DEINIT(&window->ordinals);
    VEC_DEINIT(&window->symbols);
    VEC_DEINIT(&window->hot_offsets);
    VEC_DEINIT(&window->shown_samples);
    for (size_t event = 0; event < RECORDING_MAX_EVENTS; event++)
        VEC_DEINIT(&window->own_samples[event]);
    VEC_DEINIT(&window->stacks);
    VEC_DEINIT(&window->frames);
    index_deinit(&window->stack_index);
    VEC_DEINIT(&window->stack_numbers);
    index_deinit(&window->jit_name_index);
    strings_deinit(&window->cgroups);
    strings_deinit(&window->targets);
    VEC_DEINIT(&window->entries);
    index_deinit(&window->entry_index);
    VEC_DEINIT(&window->rings);
    VEC_DEINIT(&window->losses);
    window_lineage_deinit(&window->lineage);
    buffer_deinit(&window->usage);
    buffer_deinit(&window->definitions);
    catalog_encoder_deinit(&window->spooled.catalog);
    VEC_DEINIT(&window->spooled.unnamed);
    VEC_DEINIT(&window->spooled.has_code);
    spool_file_unref(window->file);
    free(window);
}

size_t window_bytes(const Window *window)
{
    size_t bytes = VEC_BYTES(&window->used_offsets) + VEC_BYTES(&window->ordinals) +
                   VEC_BYTES(&window->symbols) + VEC_BYTES(&window->stacks) +
                   VEC_BYTES(&window->frames) + index_bytes(&window->stack_index) +
                   VEC_BYTES(&window->entries) + index_bytes(&window->entry_index) +
                   window->definitions.capacity + catalog_encoder_bytes(&window->spooled.catalog) +
                   strings_bytes(&window->cgroups) + window->spooled.bytes;
    bytes += VEC_BYTES(&window->lineage) + strings_bytes(&window->targets) + window->usage.capacity;
    bytes += VEC_BYTES(&window->stack_numbers) + index_bytes(&window->jit_name_index);
    for (size_t event = 0; event < RECORDING_MAX_EVENTS; event++)
        bytes += VEC_BYTES(&window->own_samples[event]);
    return bytes + VEC_BYTES(&window->shown_samples);
}

static int use_offset(Window *window, uint32_t id)
{
    TRY(VEC_EXTEND(&window->ordinals, (size_t)id + 1));
    if (window->ordinals.items[id] != 0)
        return 0;
    TRY(VEC_PUSH(&window->used_offsets, id));
    window->ordinals.items[id] = (uint32_t)window->used_offsets.count;
    window->has_jit_frames |= window->offsets->all.items[id].key.jit_stamp != 0;
    offset_table_want_name(window->offsets, id);
    return 0;
}

int window_find_stack(const Window *window, uint64_t hash, const uint32_t *frames, uint32_t depth,
                      bool truncated)
{
    INDEX_FOREACH (i, &window->stack_index, hash) {
        const Stack *known = &window->stacks.items[i];
        if (known->depth == depth && known->truncated == truncated &&
            memcmp(&window->frames.items[known->first_frame], frames, depth * sizeof(*frames)) == 0)
            return (int)i;
    }
    return -ENOENT;
}

int window_add_stack(Window *window, const CallStack *stack)
{
    uint64_t hash = window_hash_frames(stack->frames, stack->depth);
    int known = window_find_stack(window, hash, stack->frames, stack->depth, stack->truncated);
    if (known >= 0)
        return known;

    for (uint32_t i = 0; i < stack->depth; i++)
        TRY(use_offset(window, stack->frames[i]));
    Stack added = {(uint32_t)window->frames.count, stack->depth & INT32_MAX, stack->truncated};
    TRY(VEC_APPEND(&window->frames, stack->frames, stack->depth));
    return INDEX_PUSH(&window->stack_index, hash, &window->stacks, added);
}

static int intern_entry(Window *window, const WindowEntryKey *key)
{
    uint64_t hash = hash_bytes(key, sizeof(*key));
    INDEX_FOREACH (i, &window->entry_index, hash)
        if (memcmp(&window->entries.items[i].key, key, sizeof(*key)) == 0)
            return (int)i;
    return INDEX_PUSH(&window->entry_index, hash, &window->entries, (WindowEntry){.key = *key});
}

int window_count(Window *window, size_t ring, const WindowEntryKey *key, uint64_t period)
{
    int position = TRY(intern_entry(window, key));
    count_add(&window->entries.items[position].count, (Count){.samples = 1, .weight = period});
    window->rings.items[ring].samples++;
    return 0;
}

int window_count_waits(Window *window, const WindowEntryKey *key, Count count)
{
    int position = TRY(intern_entry(window, key));
    count_add(&window->entries.items[position].count, count);
    window->wait_samples += count.samples;
    return 0;
}

void window_lose_waits(Window *window, uint32_t second, Count count)
{
    if (!window->has_waiting)
        return;
    LossKey key = {.event = RECORDING_EVENT_WAITING, .second = second};
    window_add_loss(window, &(Loss){key, .samples = count.samples, .weight = count.weight});
    window->wait_samples += count.samples;
}

uint32_t window_second(const Window *window, uint64_t ns)
{
    uint64_t start_ns = window->start_ns + window->epoch_ns;
    return (uint32_t)((MAX(ns, window->start_ns) + window->epoch_ns) / NS_PER_S -
                      start_ns / NS_PER_S);
}

void window_add_loss(Window *window, const Loss *loss)
{
    if (loss->samples == 0 && loss->throttled_ns == 0 && loss->weight == 0)
        return;
    VEC_FOREACH (known, &window->losses)
        if (memcmp(&known->key, &loss->key, sizeof(loss->key)) == 0) {
            loss_add(known, loss);
            return;
        }
    (void)VEC_PUSH(&window->losses, *loss);
}

/* A failure is harmless: these only decide which code is kept and what `status` advises. */
static void add_samples(const Window *window, U64Vec *samples, uint32_t id,
                        const WindowEntry *entry)
{
    if (VEC_EXTEND(samples, window->used_offsets.count) == 0)
        samples->items[window_ordinal(window, id)] += entry->count.samples;
}

void window_clear_entries(Window *window, const Files *files)
{
    VEC_FOREACH (entry, &window->entries) {
        if (entry->key.event == RECORDING_EVENT_WAITING)
            continue;
        const Stack *stack = &window->stacks.items[entry->key.stack];
        const uint32_t *frames = &window->frames.items[stack->first_frame];
        add_samples(window, &window->own_samples[entry->key.event], frames[0], entry);
        add_samples(window, &window->shown_samples,
                    script_first_shown(window->offsets, files, frames, stack->depth), entry);
    }
    window->entries.count = 0;
    index_clear(&window->entry_index);
}

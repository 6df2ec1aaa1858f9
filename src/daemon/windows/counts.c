#include "daemon/windows/counts.h"

void counts_deinit(Counts *counts)
{
    VEC_DEINIT(&counts->stacks);
    VEC_DEINIT(&counts->frames);
    index_deinit(&counts->stack_index);
    VEC_DEINIT(&counts->sites);
    VEC_DEINIT(&counts->ordinals);
    VEC_DEINIT(&counts->rows);
    index_deinit(&counts->row_index);
    for (size_t event = 0; event < RECORDING_MAX_EVENTS; event++)
        VEC_DEINIT(&counts->own_samples[event]);
}

size_t counts_bytes(const Counts *counts)
{
    size_t bytes = VEC_BYTES(&counts->stacks) + VEC_BYTES(&counts->frames) +
                   index_bytes(&counts->stack_index) + VEC_BYTES(&counts->sites) +
                   VEC_BYTES(&counts->ordinals) + VEC_BYTES(&counts->rows) +
                   index_bytes(&counts->row_index);
    for (size_t event = 0; event < RECORDING_MAX_EVENTS; event++)
        bytes += VEC_BYTES(&counts->own_samples[event]);
    return bytes;
}

static int use_site(Counts *counts, OffsetTable *sites, uint32_t site)
{
    TRY(VEC_EXTEND(&counts->ordinals, (size_t)site + 1));
    if (counts->ordinals.items[site] != 0)
        return 0;
    TRY(VEC_PUSH(&counts->sites, site));
    counts->ordinals.items[site] = (uint32_t)counts->sites.count;
    offset_table_want_name(sites, site);
    return 0;
}

int counts_add_stack(Counts *counts, OffsetTable *sites, const CallStack *stack)
{
    size_t size = stack->depth * sizeof(*stack->sites);
    uint64_t hash = hash_bytes(stack->sites, size);
    INDEX_FOREACH (i, &counts->stack_index, hash) {
        const Stack *known = &counts->stacks.items[i];
        if (known->depth == stack->depth && known->truncated == stack->truncated &&
            memcmp(&counts->frames.items[known->first_frame], stack->sites, size) == 0)
            return (int)i;
    }

    for (uint32_t i = 0; i < stack->depth; i++)
        TRY(use_site(counts, sites, stack->sites[i]));
    Stack added = {(uint32_t)counts->frames.count, stack->depth & INT32_MAX, stack->truncated};
    TRY(VEC_APPEND(&counts->frames, stack->sites, stack->depth));
    return INDEX_PUSH(&counts->stack_index, hash, &counts->stacks, added);
}

int counts_add_sample(Counts *counts, const RowKey *key, uint64_t period)
{
    Count count = {1, period};
    uint64_t hash =
        hash_pair(hash_pair(key->task, (uint64_t)key->stack << 32 | key->second_plus_one),
                  (uint64_t)key->event << 32 | (uint32_t)key->cpu);
    INDEX_FOREACH (i, &counts->row_index, hash) {
        Row *known = &counts->rows.items[i];
        if (memcmp(&known->key, key, sizeof(*key)) == 0) {
            count_add(&known->count, count);
            return 0;
        }
    }
    TRY(INDEX_PUSH(&counts->row_index, hash, &counts->rows, (Row){*key, count}));
    return 0;
}

void counts_clear_rows(Counts *counts)
{
    VEC_FOREACH (row, &counts->rows) {
        U64Vec *own_samples = &counts->own_samples[row->key.event];
        uint32_t site = counts->frames.items[counts->stacks.items[row->key.stack].first_frame];
        /* These only steer which code is kept, and what `status` advises. */
        if (VEC_EXTEND(own_samples, counts->sites.count) == 0)
            own_samples->items[counts_ordinal(counts, site)] += row->count.samples;
    }
    counts->rows.count = 0;
    index_clear(&counts->row_index);
}

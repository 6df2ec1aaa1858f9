/*
 * What a window has counted: its distinct stacks, and the samples that are not in the spool yet.
 * Memory follows the stacks, and the rows of a few seconds. All zeros is empty.
 */
#pragma once

#include "daemon/stacks/resolve.h"

typedef struct RowKey {
    uint64_t task; /* a Task's id */
    uint32_t stack;
    uint32_t second_plus_one; /* 0 where the time is dropped */
    uint32_t event;
    int32_t cpu; /* or CPU_ANY */
} RowKey;

typedef struct Row {
    RowKey key;
    Count count;
} Row;

typedef struct Counts {
    VEC(Stack) stacks; /* their frames are sites */
    U32Vec frames;
    Index stack_index;

    U32Vec sites;    /* those in the stacks, in the order of their first use */
    U32Vec ordinals; /* by site: its position in `sites`, plus one */

    VEC(Row) rows;
    Index row_index;

    U64Vec own_samples[RECORDING_MAX_EVENTS]; /* by ordinal, of the rows that were cleared */
} Counts;

void counts_deinit(Counts *counts);
size_t counts_bytes(const Counts *counts);

/* Returns the stack, or -ENOMEM. The sites of a new one come to want their names. */
int counts_add_stack(Counts *counts, OffsetTable *sites, const CallStack *stack);

int counts_add_sample(Counts *counts, const RowKey *key, uint64_t period);

/* Once the rows are spooled. */
void counts_clear_rows(Counts *counts);

static inline uint32_t counts_ordinal(const Counts *counts, uint32_t site)
{
    return counts->ordinals.items[site] - 1;
}

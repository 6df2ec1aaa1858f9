/*
 * How large a recording's rings are. The kernel locks their pages and charges them to no cgroup,
 * so only the budgets here bound them. Sizes are powers of two, without the kernel's header page.
 */
#pragma once

#include "common/base/macro.h"

/* A reader may be kept from its CPU for this long, and a ring should hold what comes meanwhile. */
enum { RING_READER_DELAY_MS = 250 };

typedef struct RingDemand {
    size_t record_bytes;
    uint64_t records_per_s;
    size_t ring_count;   /* that share the budget */
    size_t budget_bytes; /* only the least size may exceed it */
} RingDemand;

/* The budget for the always-on recording's samples. All clients together have twice as much. */
size_t ring_budget_bytes(int cpu_count);

size_t ring_size_for_samples(RingDemand demand);
size_t ring_size_for_sideband(size_t ring_count, size_t budget_bytes);

/* The least that works at all. */
size_t ring_size_least(size_t record_bytes);

/* The fill at which the reader is woken. If it can, it leaves room for the reader's delay. */
uint32_t ring_watermark_bytes(size_t ring_bytes, RingDemand demand);

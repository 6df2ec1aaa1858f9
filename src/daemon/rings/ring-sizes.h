/*
 * How large a recording's rings are. Their pages are locked and count as the daemon's own, so they
 * are as small as will do. Sizes are powers of two, and leave out the kernel's header page.
 */
#pragma once

#include "common/base/macro.h"

typedef struct RingDemand {
    size_t record_bytes;
    uint64_t records_per_s;
    size_t ring_count; /* that share the budget */
} RingDemand;

size_t ring_size_for_samples(RingDemand demand);
size_t ring_size_for_sideband(size_t ring_count);

/* The least that works at all. */
size_t ring_size_least(size_t record_bytes);

/* The fill at which the reader is woken: it leaves room for a reader that is a round behind. */
static inline uint32_t ring_size_watermark(size_t ring_bytes)
{
    return (uint32_t)(ring_bytes / 3);
}

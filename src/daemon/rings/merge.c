#include "daemon/rings/merge.h"

/* At the same instant a side-band record goes first, as the sample may need it. */
static bool is_before(const Ring *a, const Ring *b)
{
    return a->next_ns != b->next_ns ? a->next_ns < b->next_ns : a->label.event < b->label.event;
}

static void swap(Ring **a, Ring **b)
{
    Ring *was_a = *a;
    *a = *b;
    *b = was_a;
}

static void sift_down(Ring **heap, size_t count, size_t parent)
{
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        if (child + 1 < count && is_before(heap[child + 1], heap[child]))
            child++;
        if (!is_before(heap[child], heap[parent]))
            return;
        swap(&heap[child], &heap[parent]);
    }
}

static bool is_due(Ring *ring, uint64_t horizon_ns)
{
    return ring_peek(ring) && ring->next_ns <= horizon_ns;
}

void ring_merge_init(RingMerge *merge, Ring **rings, size_t count, uint64_t horizon_ns)
{
    size_t due = 0;
    for (size_t i = 0; i < count; i++) {
        ring_refresh(rings[i]);
        if (is_due(rings[i], horizon_ns))
            swap(&rings[i], &rings[due++]);
    }
    for (size_t i = due / 2; i-- > 0;)
        sift_down(rings, due, i);

    merge->heap = rings;
    merge->count = due;
    merge->horizon_ns = horizon_ns;
    merge->top_is_taken = false;
}

const struct perf_event_header *ring_merge_next(RingMerge *merge, Ring **out_ring)
{
    Ring **heap = merge->heap;
    if (merge->top_is_taken) {
        ring_release(heap[0]);
        if (!is_due(heap[0], merge->horizon_ns))
            swap(&heap[0], &heap[--merge->count]);
        sift_down(heap, merge->count, 0);
    }
    merge->top_is_taken = merge->count > 0;
    if (!merge->top_is_taken)
        return NULL;
    *out_ring = heap[0];
    return ring_record(heap[0], merge->scratch);
}

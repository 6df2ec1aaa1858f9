#include "daemon/rings/merge.h"

/* At the same instant a change goes first, as the sample may need it. */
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

void merge_rings(Ring **rings, size_t count, uint64_t horizon_ns, RecordHandler *handle,
                 void *context)
{
    /* The first `due` rings form a heap. */
    size_t due = 0;
    for (size_t i = 0; i < count; i++) {
        ring_refresh(rings[i]);
        if (is_due(rings[i], horizon_ns))
            swap(&rings[i], &rings[due++]);
    }
    for (size_t i = due / 2; i-- > 0;)
        sift_down(rings, due, i);

    uint64_t scratch[RECORD_MAX_BYTES / sizeof(uint64_t)];
    while (due > 0) {
        handle(context, rings[0], ring_record(rings[0], scratch));
        ring_release(rings[0]);
        if (!is_due(rings[0], horizon_ns))
            swap(&rings[0], &rings[--due]);
        sift_down(rings, due, 0);
    }
}

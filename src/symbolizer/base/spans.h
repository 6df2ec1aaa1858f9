/* Ranges of addresses, each with a number, sorted once and then searched. */
#pragma once

#include "common/base/vec.h"

typedef struct Span {
    uint64_t start;
    uint32_t size;
    uint32_t value;
} Span;

typedef VEC(Span) Spans;

/* Gives back the spare memory of an array that is complete. */
#define VEC_SHRINK(vec)                                                                            \
    ({                                                                                             \
        void *items_ =                                                                             \
            (vec)->count ? realloc((vec)->items, (vec)->count * sizeof(*(vec)->items)) : NULL;     \
        if (items_) {                                                                              \
            (vec)->items = items_;                                                                 \
            (vec)->capacity = (vec)->count;                                                        \
        }                                                                                          \
    })

static inline uint64_t span_end(const Span *span)
{
    return span->start + span->size;
}

static inline bool span_has(const Span *span, uint64_t address)
{
    return address - span->start < span->size;
}

/* Leaves out a range that is empty, wraps around, or is longer than any code. */
int spans_add(Spans *spans, uint64_t start, uint64_t end, uint32_t value);

/* Sorts by start, keeps the order of equals, and gives spare memory back. */
int spans_sort(Spans *spans);

/* Sorts, and cuts spans so that none overlaps another. The one that was added later wins. */
int spans_flatten(Spans *spans);

/* In sorted spans, how many start at or below `address`. */
size_t spans_rank(const Spans *spans, uint64_t address);

/* The last span that starts at or below `address`, if it contains the address; or NULL. */
const Span *spans_find(const Spans *spans, uint64_t address);

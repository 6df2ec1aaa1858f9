/* Spans of time. */
#pragma once

#include "common/base/vec.h"

typedef struct Span {
    uint64_t start_ns, end_ns; /* since 1970 */
} Span;

static inline bool spans_overlap(Span a, Span b)
{
    return a.start_ns < b.end_ns && b.start_ns < a.end_ns;
}

/* In order and apart. All zeros is no time. */
typedef VEC(Span) SpanList;

/* Adds a span, and joins it to those that it touches. Returns 0 or -ENOMEM. */
int span_list_add(SpanList *list, Span span);

uint64_t span_list_duration_ns(const SpanList *list);

/* Spans of time. */
#pragma once

#include "common/base/clock.h"
#include "common/base/vec.h"

typedef struct Span {
    uint64_t start_ns, end_ns; /* since 1970 */
} Span;

static inline bool spans_overlap(Span a, Span b)
{
    return a.start_ns < b.end_ns && b.start_ns < a.end_ns;
}

/* The time that two spans share. If there is none, its duration is 0. */
static inline Span span_overlap(Span a, Span b)
{
    uint64_t start_ns = MAX(a.start_ns, b.start_ns), end_ns = MIN(a.end_ns, b.end_ns);
    return (Span){start_ns, MAX(start_ns, end_ns)};
}

static inline bool span_holds(Span span, uint64_t ns)
{
    return ns >= span.start_ns && ns < span.end_ns;
}

/* The time that is at most `reach_ns` from an instant. */
static inline Span span_around(uint64_t ns, uint64_t reach_ns)
{
    return (Span){ns - MIN(ns, reach_ns), ns + reach_ns + 1};
}

static inline uint64_t span_duration_ns(Span span)
{
    return span.end_ns - span.start_ns;
}

static inline double span_seconds(Span span)
{
    return (double)span_duration_ns(span) / NS_PER_S;
}

/* In order and apart. All zeros is no time. */
typedef VEC(Span) SpanList;

/* Adds a span, and joins it to those that it touches. Returns 0 or -ENOMEM. */
int span_list_add(SpanList *list, Span span);

uint64_t span_list_duration_ns(const SpanList *list);

/* Spans of time, and their text in the local zone. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/vec.h"

typedef struct Span {
    uint64_t start_ns, end_ns; /* since 1970 */
} Span;

/* In order and apart. All zeros is no time. */
typedef VEC(Span) SpanList;

/* Adds a span, and joins it to those that it touches. Returns 0 or -ENOMEM. */
int span_list_add(SpanList *list, Span span);

uint64_t span_list_duration_ns(const SpanList *list);

typedef struct TimeText {
    char text[144];
} TimeText;

/* `2026-12-25 03:12:00`, as --since takes it. A time that the clocks repeat gets its offset. */
TimeText time_text(uint64_t ns);

/* `2026-12-25 03:12:00 to 03:13:00 CET`; the date and zone are repeated only if they change. */
TimeText span_text(Span span);

/* Appends a few spans from each end of a list, and says how many it leaves out. */
void span_list_describe(const SpanList *list, Buffer *out);

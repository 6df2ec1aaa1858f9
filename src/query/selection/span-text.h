/* Times and spans as text, in the local zone. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/span.h"

typedef struct TimeText {
    char text[144];
} TimeText;

/* `2026-12-25 03:12:00`, as --since takes it. A time that the clocks repeat gets its offset. */
TimeText time_text(uint64_t ns);

/* `2026-12-25 03:12:00 to 03:13:00 CET`; the date and zone are repeated only if they change. */
TimeText span_text(Span span);

/* Appends a few spans from each end of a list, and says how many it leaves out. */
void span_list_describe(const SpanList *list, Buffer *out);

#include "common/base/span.h"

#include <string.h>

int span_list_add(SpanList *list, Span span)
{
    TRY(VEC_RESERVE(list, 1));
    size_t end = list->count;
    while (end > 0 && list->items[end - 1].start_ns > span.end_ns)
        end--;
    size_t first = end;
    for (; first > 0 && list->items[first - 1].end_ns >= span.start_ns; first--) {
        span.start_ns = MIN(span.start_ns, list->items[first - 1].start_ns);
        span.end_ns = MAX(span.end_ns, list->items[first - 1].end_ns);
    }
    memmove(&list->items[first + 1], &list->items[end], (list->count - end) * sizeof(Span));
    list->items[first] = span;
    list->count = first + 1 + list->count - end;
    return 0;
}

uint64_t span_list_duration_ns(const SpanList *list)
{
    uint64_t total_ns = 0;
    VEC_FOREACH (span, list)
        total_ns += span->end_ns - span->start_ns;
    return total_ns;
}

#include "symbolizer/base/spans.h"

#include "common/base/sort.h"

_Static_assert(sizeof(Span) == sizeof(Keyed), "spans are sorted as keyed items");

int spans_add(Spans *spans, uint64_t start, uint64_t end, uint32_t value)
{
    if (end <= start || end - start > UINT32_MAX)
        return 0;
    return VEC_PUSH(spans, (Span){start, (uint32_t)(end - start), value});
}

int spans_sort(Spans *spans)
{
    VEC_SHRINK(spans);
    return sort_keyed_alone((Keyed *)spans->items, spans->count);
}

/*
 * Adds the parts of `under` between `from` and `to`, and moves `*next` past those that end there.
 */
static int add_visible(const Spans *under, size_t *next, uint64_t from, uint64_t to, Spans *out)
{
    for (; *next < under->count; ++*next) {
        const Span *span = &under->items[*next];
        TRY(spans_add(out, MAX(span->start, from), MIN(span_end(span), to), span->value));
        if (span_end(span) > to)
            break;
    }
    return 0;
}

static int overlay(const Spans *under, const Spans *over, Spans *out)
{
    size_t next = 0;
    uint64_t covered = 0;
    TRY(VEC_RESERVE(out, under->count + over->count));
    VEC_FOREACH (span, over) {
        TRY(add_visible(under, &next, covered, span->start, out));
        TRY(VEC_PUSH(out, *span));
        covered = span_end(span);
    }
    return add_visible(under, &next, covered, UINT64_MAX, out);
}

/* A merge sort in which the later half is laid over the earlier. */
static int flatten(const Span *spans, size_t count, Spans *out)
{
    size_t flat = MIN(count, 1U);
    while (flat < count && span_end(&spans[flat - 1]) <= spans[flat].start)
        flat++;
    if (flat == count)
        return VEC_APPEND(out, spans, count);

    size_t half = MAX(flat, count / 2);
    AUTO_VEC Spans under = {0};
    AUTO_VEC Spans over = {0};
    TRY(flatten(spans, half, &under));
    TRY(flatten(spans + half, count - half, &over));
    return overlay(&under, &over, out);
}

int spans_flatten(Spans *spans)
{
    AUTO_VEC Spans flat = {0};
    TRY(flatten(spans->items, spans->count, &flat));
    VEC_DEINIT(spans);
    *spans = TAKE(flat);
    VEC_SHRINK(spans);
    return 0;
}

size_t spans_rank(const Spans *spans, uint64_t address)
{
    return PARTITION_POINT(i, spans->count, spans->items[i].start <= address);
}

const Span *spans_find(const Spans *spans, uint64_t address)
{
    if (spans->count == 0 || address < spans->items[0].start)
        return NULL;
    size_t rank =
        address >= spans->items[spans->count - 1].start ? spans->count : spans_rank(spans, address);
    return span_has(&spans->items[rank - 1], address) ? &spans->items[rank - 1] : NULL;
}

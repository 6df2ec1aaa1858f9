#include "export/symbolizer/spans.h"

#include <string.h>

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

int spans_add(Spans *spans, uint64_t start, uint64_t end, uint32_t value)
{
    if (end <= start || end - start > UINT32_MAX)
        return 0;
    return VEC_PUSH(spans, (Span){start, (uint32_t)(end - start), value});
}

static void sort_by_digit(const Span *from, Span *to, size_t count, unsigned shift)
{
    size_t next[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next[(from[i].start >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[next[(from[i].start >> shift) % DIGITS]++] = from[i];
}

/* A radix sort, as a symbol table is large and its addresses differ in three bytes or so. */
int spans_sort(Spans *spans)
{
    uint64_t differing_bits = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < spans->count; i++) {
        differing_bits |= spans->items[i].start ^ spans->items[0].start;
        is_sorted = is_sorted && spans->items[i - 1].start <= spans->items[i].start;
    }
    VEC_SHRINK(spans);
    if (is_sorted)
        return 0;

    AUTO_FREE Span *spare = calloc(spans->count, sizeof(Span));
    if (!spare)
        return -ENOMEM;
    spans->capacity = spans->count;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS)
        if ((differing_bits >> shift) % DIGITS != 0) {
            Span *sorted = spare;
            sort_by_digit(spans->items, sorted, spans->count, shift);
            spare = spans->items;
            spans->items = sorted;
        }
    return 0;
}

/* Adds what `under` shows between `from` and `to`, and moves `*next` past what ends there. */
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
    size_t low = 0;
    for (size_t high = spans->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const Span *spans_find(const Spans *spans, uint64_t address)
{
    if (spans->count == 0 || address < spans->items[0].start)
        return NULL;
    size_t rank =
        address >= spans->items[spans->count - 1].start ? spans->count : spans_rank(spans, address);
    return span_has(&spans->items[rank - 1], address) ? &spans->items[rank - 1] : NULL;
}

#include "symbolizer/modules/jit-index.h"

#include <string.h>

/* One huge entry makes a look-up go far back, so it passes over spans this many at a time. */
enum { GROUP_SPANS = 256 };

static void drop_order(JitIndex *index)
{
    VEC_DEINIT(&index->by_start);
    free(TAKE(index->group_ends));
}

void jit_index_deinit(JitIndex *index)
{
    VEC_DEINIT(&index->entries);
    drop_order(index);
}

size_t jit_index_bytes(const JitIndex *index)
{
    return VEC_BYTES(&index->entries) + VEC_BYTES(&index->by_start) +
           index->by_start.count / GROUP_SPANS * sizeof(*index->group_ends);
}

void jit_index_clear(JitIndex *index, uint64_t forgotten_ns)
{
    jit_index_deinit(index);
    *index = (JitIndex){.forgotten_ns = forgotten_ns, .dropped_end = forgotten_ns ? UINT64_MAX : 0};
}

static int list_spans(const JitIndex *index, Spans *out)
{
    TRY(VEC_RESERVE(out, index->entries.count));
    for (size_t i = 0; i < index->entries.count; i++) {
        const JitEntry *entry = &index->entries.items[i];
        TRY(VEC_PUSH(out, (Span){entry->start, entry->size, (uint32_t)i}));
    }
    return 0;
}

static void note_dropped(JitIndex *index, const JitEntry *entry)
{
    bool is_first = index->dropped_end == 0;
    index->dropped_start = is_first ? entry->start : MIN(index->dropped_start, entry->start);
    index->dropped_end = MAX(index->dropped_end, entry->start + entry->size);
}

static int drop_old_entries(JitIndex *index)
{
    JitEntry *entries = index->entries.items;
    size_t count = index->entries.count, kept = 0;
    drop_order(index);
    AUTO_VEC Spans visible = {0};
    TRY(list_spans(index, &visible));
    TRY(spans_flatten(&visible));
    AUTO_FREE bool *is_visible = TRY_ALLOC(calloc(count, sizeof(*is_visible)));
    VEC_FOREACH (span, &visible)
        is_visible[span->value] = true;

    for (size_t i = 0; i < count; i++)
        if (is_visible[i])
            entries[kept++] = entries[i];
    if (kept < count)
        index->forgotten_ns = MAX(index->forgotten_ns, entries[kept - 1].latest_ns);
    size_t dropped = kept > JIT_RANGES_MAX / 4 * 3 ? kept / 2 : 0;
    for (size_t i = 0; i < dropped; i++)
        note_dropped(index, &entries[i]);
    index->entries.count = kept - dropped;
    memmove(entries, entries + dropped, index->entries.count * sizeof(*entries));
    return 0;
}

int jit_index_add(JitIndex *index, JitEntry entry, uint64_t size)
{
    if (size == 0 || size > UINT32_MAX || size > UINT64_MAX - entry.start)
        return 0;
    if (index->entries.count >= JIT_RANGES_MAX)
        TRY(drop_old_entries(index));
    entry.size = (uint32_t)size;
    index->longest = MAX(index->longest, entry.size);
    return VEC_PUSH(&index->entries, entry);
}

static int list_group_ends(const Spans *sorted, uint64_t **out)
{
    uint64_t *ends = TRY_ALLOC(calloc(sorted->count / GROUP_SPANS + 1, sizeof(*ends)));
    for (size_t i = 0; i < sorted->count; i++)
        ends[i / GROUP_SPANS] = MAX(ends[i / GROUP_SPANS], span_end(&sorted->items[i]));
    *out = ends;
    return 0;
}

int jit_index_sort(JitIndex *index)
{
    if (index->by_start.count == index->entries.count)
        return 0;
    drop_order(index);
    VEC_SHRINK(&index->entries);
    AUTO_VEC Spans spans = {0};
    TRY(list_spans(index, &spans));
    TRY(spans_sort(&spans));
    TRY(list_group_ends(&spans, &index->group_ends));
    index->by_start = TAKE(spans);
    return 0;
}

/* The next entry that has `address`, going down from the span at `*rank`; or NULL. */
static const JitEntry *next_at(const JitIndex *index, uint64_t address, size_t *rank)
{
    while (*rank > 0) {
        const Span *span = &index->by_start.items[--*rank];
        if (address - span->start >= index->longest)
            break;
        if (span_has(span, address))
            return &index->entries.items[span->value];
        if (index->group_ends[*rank / GROUP_SPANS] <= address)
            *rank -= *rank % GROUP_SPANS;
    }
    return NULL;
}

static void consider(JitMatch *match, const JitEntry *entry, JitCertainty certainty)
{
    if (match->certainty == JIT_ABSENT)
        *match = (JitMatch){certainty, entry};
    else if (match->entry && match->entry->identity != entry->identity)
        *match = (JitMatch){JIT_DOUBTFUL, NULL};
}

JitMatch jit_index_find(const JitIndex *index, uint64_t address, uint64_t from_ns, uint64_t to_ns)
{
    if (from_ns < index->forgotten_ns)
        return (JitMatch){JIT_DOUBTFUL, NULL};

    size_t top = spans_rank(&index->by_start, address), rank = top;
    const JitEntry *entry, *newest_before = NULL;
    while ((entry = next_at(index, address, &rank)))
        if (entry->latest_ns <= from_ns && (!newest_before || entry > newest_before))
            newest_before = entry;
    if (!newest_before && address >= index->dropped_start && address < index->dropped_end)
        return (JitMatch){JIT_DOUBTFUL, NULL};

    JitMatch by_then = {newest_before ? JIT_CERTAIN : JIT_ABSENT, newest_before}, later = {0};
    for (rank = top; (entry = next_at(index, address, &rank));) {
        if (newest_before && entry <= newest_before)
            continue;
        if (entry->earliest_ns <= to_ns)
            consider(&by_then, entry, JIT_POSSIBLE);
        else
            consider(&later, entry, JIT_LATER);
    }
    return by_then.certainty != JIT_ABSENT ? by_then : later;
}

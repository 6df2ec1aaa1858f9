#include "history/store/contents.h"

#include "common/base/clock.h"
#include "common/base/sort.h"

uint32_t level_seconds(uint64_t level)
{
    static const uint32_t seconds[LEVEL_COUNT] = {0, 600, 3600, 86400};
    return seconds[level];
}

Slot slot_at(unsigned level, uint64_t time_ns)
{
    uint64_t size_ns = level_seconds(level) * NS_PER_S;
    uint64_t start_ns = time_ns - time_ns % size_ns;
    return (Slot){level, {start_ns, start_ns + size_ns}};
}

Span span_hull(Span a, Span b)
{
    if (a.end_ns == 0 || b.end_ns == 0)
        return a.end_ns == 0 ? b : a;
    return (Span){MIN(a.start_ns, b.start_ns), MAX(a.end_ns, b.end_ns)};
}

void contents_deinit(Contents *contents)
{
    VEC_DEINIT(&contents->windows);
    VEC_DEINIT(&contents->parts);
}

static int compare_windows(const void *left, const void *right)
{
    const StoredWindow *a = left, *b = right;
    return COMPARE(a->span.start_ns, b->span.start_ns) ?: COMPARE(a->id, b->id);
}

static int compare_parts(const void *left, const void *right)
{
    const StoredPart *a = left, *b = right;
    return COMPARE(a->span.start_ns, b->span.start_ns) ?: COMPARE(a->id, b->id);
}

void contents_sort(Contents *contents)
{
    VEC_SORT(&contents->windows, compare_windows);
    VEC_SORT(&contents->parts, compare_parts);
}

const StoredPart *contents_find_part(const Contents *contents, uint64_t id)
{
    VEC_FOREACH (part, &contents->parts)
        if (part->id == id)
            return part;
    return NULL;
}

size_t contents_seek(const Contents *contents, uint64_t time_ns)
{
    const StoredWindowList *windows = &contents->windows;
    return PARTITION_POINT(i, windows->count, windows->items[i].span.start_ns < time_ns);
}

const StoredWindow *contents_last_entered(const Contents *contents)
{
    const StoredWindow *last = NULL;
    VEC_FOREACH (window, &contents->windows)
        if (!last || window->id > last->id)
            last = window;
    return last;
}

const StoredWindow *part_next_window(const Contents *contents, const StoredPart *part,
                                     const StoredWindow *previous)
{
    bool is_window = part->level == LEVEL_WINDOW;
    uint64_t start_ns = part->span.start_ns;
    uint64_t end_ns = is_window ? start_ns + 1 : slot_at(part->level, start_ns).span.end_ns;
    const StoredWindowList *windows = &contents->windows;
    size_t i =
        previous ? (size_t)(previous - windows->items) + 1 : contents_seek(contents, start_ns);
    for (; i < windows->count && windows->items[i].span.start_ns < end_ns; i++) {
        const StoredWindow *window = &windows->items[i];
        if (!window->is_erased &&
            (is_window ? window->id == part->last_window : window->id <= part->last_window))
            return window;
    }
    return NULL;
}

uint64_t part_recorded_ns(const Contents *contents, const StoredPart *part)
{
    uint64_t recorded_ns = 0;
    PART_FOREACH_WINDOW (window, contents, part)
        recorded_ns += window->span.end_ns - window->span.start_ns;
    return recorded_ns;
}

/* Appends a part unless one of its windows is taken, and then takes them all. */
static int take_part(const Contents *contents, const StoredPart *part, bool *taken,
                     StoredPartList *out)
{
    PART_FOREACH_WINDOW (window, contents, part)
        if (taken[window - contents->windows.items])
            return 0;
    PART_FOREACH_WINDOW (window, contents, part)
        taken[window - contents->windows.items] = true;
    return VEC_PUSH(out, *part);
}

/* The largest sums first, and then what they leave. */
static int cover(const Contents *contents, const StoredPartList *candidates, StoredPartList *out)
{
    AUTO_FREE bool *taken = TRY_ALLOC(calloc(contents->windows.count + 1, sizeof(*taken)));
    for (unsigned level = LEVEL_DAY; level > LEVEL_WINDOW; level--)
        VEC_FOREACH (part, candidates)
            if (part->is_sums && part->level == level)
                TRY(take_part(contents, part, taken, out));
    VEC_FOREACH (part, candidates)
        if (!part->is_sums)
            TRY(take_part(contents, part, taken, out));
    VEC_SORT(out, compare_parts);
    return 0;
}

/* Sums cannot be cut, so they serve only a span that holds them whole. */
static bool is_needed(const StoredPart *part, Span span)
{
    bool within = part->span.start_ns >= span.start_ns && part->span.end_ns <= span.end_ns;
    return within || (!part->is_sums && spans_overlap(part->span, span));
}

int contents_cover_span(const Contents *contents, Span span, bool use_sums, StoredPartList *out)
{
    AUTO_VEC StoredPartList candidates = {0};
    VEC_FOREACH (part, &contents->parts)
        if ((use_sums || !part->is_sums) && is_needed(part, span))
            TRY(VEC_PUSH(&candidates, *part));
    return cover(contents, &candidates, out);
}

int contents_cover_span_finely(const Contents *contents, Span span, StoredPartList *out)
{
    AUTO_FREE bool *taken = TRY_ALLOC(calloc(contents->windows.count + 1, sizeof(*taken)));
    VEC_FOREACH (part, &contents->parts)
        if (!part->is_sums && part->level > LEVEL_WINDOW && is_needed(part, span))
            TRY(take_part(contents, part, taken, out));
    for (unsigned level = LEVEL_WINDOW + 1; level <= LEVEL_DAY; level++) {
        VEC_FOREACH (part, &contents->parts)
            if (part->is_sums && part->level == level && is_needed(part, span))
                TRY(take_part(contents, part, taken, out));
        VEC_FOREACH (part, &contents->parts)
            if (!part->is_sums && is_needed(part, span))
                TRY(take_part(contents, part, taken, out));
    }
    VEC_SORT(out, compare_parts);
    return 0;
}

int contents_cover_slot(const Contents *contents, Slot slot, bool use_sums, StoredPartList *out)
{
    AUTO_VEC StoredPartList candidates = {0};
    VEC_FOREACH (part, &contents->parts)
        if (slot_has(slot, part->span.start_ns) &&
            (!part->is_sums || (use_sums && part->level <= slot.level)))
            TRY(VEC_PUSH(&candidates, *part));
    return cover(contents, &candidates, out);
}

/* The parts that start in a slot. The list is a view of the contents' own. */
static StoredPartList parts_in(const Contents *contents, Slot slot)
{
    const StoredPartList *all = &contents->parts;
    size_t first = PARTITION_POINT(i, all->count, all->items[i].span.start_ns < slot.span.start_ns);
    size_t end = PARTITION_POINT(i, all->count, all->items[i].span.start_ns < slot.span.end_ns);
    return (StoredPartList){.items = all->items + first, .count = end - first};
}

/* A step's own sums change only with the step, as they could not be made of it again. */
static bool lacks_sums(const Contents *contents, Slot slot)
{
    uint64_t last_window = 0, last_summed = 0;
    size_t count = 0;
    StoredPartList parts = parts_in(contents, slot);
    VEC_FOREACH (part, &parts) {
        if (!part->is_sums && part->level >= slot.level)
            return false;
        if (part->is_sums && part->level == slot.level)
            last_summed = part->last_window;
        if (!part->is_sums) {
            last_window = MAX(last_window, part->last_window);
            count++;
        }
    }
    return count > 1 && last_summed < last_window;
}

/* The slot of the step that a time lies in, if that is larger than `slot`. */
static Slot widen_to_step(const Contents *contents, Slot slot)
{
    VEC_FOREACH (part, &contents->parts) {
        if (part->is_sums || part->level <= slot.level)
            continue;
        Slot step = slot_at(part->level, part->span.start_ns);
        if (slot_has(step, slot.span.start_ns))
            return step;
    }
    return slot;
}

static bool is_filling(Slot slot, const StoredWindow *filling)
{
    return filling && slot_has(slot, filling->span.start_ns) &&
           filling->span.end_ns < slot.span.end_ns;
}

bool contents_find_unsummed(const Contents *contents, const StoredWindow *filling, Slot *out)
{
    for (unsigned level = LEVEL_TEN_MINUTES; level < LEVEL_COUNT; level++) {
        Slot slot = {0};
        VEC_FOREACH (part, &contents->parts) {
            if (slot_has(slot, part->span.start_ns))
                continue;
            slot = slot_at(level, part->span.start_ns);
            if (!is_filling(slot, filling) && lacks_sums(contents, slot) &&
                widen_to_step(contents, slot).level == level) {
                *out = slot;
                return true;
            }
        }
    }
    return false;
}

static const StoredPart *first_of_level(const StoredPartList *parts, unsigned level)
{
    VEC_FOREACH (part, parts)
        if (!part->is_sums && part->level == level)
            return part;
    return NULL;
}

bool contents_find_coarsenable(const Contents *contents, unsigned level, Slot *out)
{
    const StoredPart *oldest = first_of_level(&contents->parts, level);
    if (!oldest)
        return false;

    /* Finer parts in its slot go first, so that one piece of work is small. */
    Slot slot = slot_at(level + 1, oldest->span.start_ns);
    while (level-- > 0) {
        StoredPartList parts = parts_in(contents, slot);
        const StoredPart *finer = first_of_level(&parts, level);
        if (finer)
            slot = slot_at(level + 1, finer->span.start_ns);
    }
    *out = widen_to_step(contents, slot);
    return true;
}

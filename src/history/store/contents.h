/*
 * A stretch's table of contents: every window that has entered it, and the parts that it stores.
 *
 * A slot is an aligned span of 10 minutes, an hour or a day, and a window belongs to the slots in
 * which it starts. Windows are numbered as they enter. A step or sums holds exactly those of its
 * slot up to `last_window`, so one that comes late makes nothing stale: it is read beside them.
 *
 * Each window that is not erased is in one part that is not sums. Each step has sums of the very
 * same windows, and no smaller step or sums lies in its slot.
 */
#pragma once

#include "common/base/span.h"

enum { LEVEL_WINDOW, LEVEL_TEN_MINUTES, LEVEL_HOUR, LEVEL_DAY, LEVEL_COUNT };

/* These two are rows of the database, column for column. */
typedef struct StoredWindow {
    uint64_t id;
    Span span;
    uint64_t fingerprint;
    uint64_t sampled;     /* a Bloom filter of its pairs of boot and event */
    uint64_t is_recorded; /* see history_add_recorded() */
    uint64_t is_erased;
} StoredWindow;

typedef struct StoredPart {
    uint64_t id; /* its blob's too */
    Span span;   /* from the first start of its windows to their last end */
    uint64_t level, is_sums, last_window;
    uint64_t reference; /* the part that its blob was compressed against, or 0 */
    uint64_t bytes, checksum;
    uint64_t abridged_bytes, abridged_checksum; /* of the start of its blob, or 0; see packing.h */
} StoredPart;

typedef VEC(StoredWindow) StoredWindowList;
typedef VEC(StoredPart) StoredPartList;

/* Both lists are in order of their start. All zeros is empty. */
typedef struct Contents {
    StoredWindowList windows;
    StoredPartList parts;
} Contents;

typedef struct Slot {
    unsigned level; /* never LEVEL_WINDOW */
    Span span;
} Slot;

/* It is 0 for LEVEL_WINDOW. */
uint32_t level_seconds(uint64_t level);

Slot slot_at(unsigned level, uint64_t time_ns);

static inline bool slot_has(Slot slot, uint64_t time_ns)
{
    return time_ns >= slot.span.start_ns && time_ns < slot.span.end_ns;
}

/* All zeros counts as no span. */
Span span_hull(Span a, Span b);

void contents_deinit(Contents *contents);
void contents_sort(Contents *contents);

const StoredPart *contents_find_part(const Contents *contents, uint64_t id);

/* The first window that starts at `time_ns` or later, as a position. */
size_t contents_seek(const Contents *contents, uint64_t time_ns);

/* The window that entered last, or NULL. */
const StoredWindow *contents_last_entered(const Contents *contents);

/* The window that a part holds after `previous`, or its first after NULL. NULL at the end. */
const StoredWindow *part_next_window(const Contents *contents, const StoredPart *part,
                                     const StoredWindow *previous);

#define PART_FOREACH_WINDOW(window, contents, part)                                                \
    for (const StoredWindow *window = NULL; (window = part_next_window(contents, part, window));)

/* The time that its windows cover. */
uint64_t part_recorded_ns(const Contents *contents, const StoredPart *part);

/*
 * These append parts that hold no window twice, oldest first. The first takes all that overlap a
 * span, with the largest sums that lie wholly within it if `use_sums`. The second takes all of a
 * slot likewise.
 */
int contents_cover_span(const Contents *contents, Span span, bool use_sums, StoredPartList *out);
int contents_cover_slot(const Contents *contents, Slot slot, bool use_sums, StoredPartList *out);

/* The same for a span, with its steps, and otherwise the smallest sums that there are. */
int contents_cover_span_finely(const Contents *contents, Span span, StoredPartList *out);

/*
 * Finds a slot whose sums are missing or lack a late window, smallest first, if there is one. It
 * passes over the slots in which `filling`, unless NULL, is likely to be followed by more windows.
 */
bool contents_find_unsummed(const Contents *contents, const StoredWindow *filling, Slot *out);

/*
 * The slot to coarsen next, on the way to making the oldest part of a level coarser. Returns false
 * if there is no such part.
 */
bool contents_find_coarsenable(const Contents *contents, unsigned level, Slot *out);

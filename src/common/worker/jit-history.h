/*
 * What a symbolizer is told with the addresses of JIT code. A runtime puts new code where old code
 * lay, so an address has a name only together with a time. Times are monotonic.
 */
#pragma once

#include "common/base/clock.h"

/* A file's date lags by up to a timer tick. */
#define JIT_DATE_LAG_NS (12 * NS_PER_MS)

/* Samples share a stamp, and so a name, for no longer than this, in case a change goes unseen. */
enum { JIT_STAMP_MAX_MS = 2048 };

/* The files that may describe a process's JIT code. Its own come first, and win. */
typedef enum JitSource {
    JIT_OWN_DUMP,
    JIT_OWN_MAP,
    JIT_INHERITED_DUMP,
    JIT_PARENT_MAP,
    JIT_GRANDPARENT_MAP, /* a server may fork once to detach itself, and again for its workers */
    JIT_SOURCE_COUNT,
} JitSource;

static inline bool jit_source_is_dump(JitSource source)
{
    return source == JIT_OWN_DUMP || source == JIT_INHERITED_DUMP;
}

static inline bool jit_source_is_own(JitSource source)
{
    return source <= JIT_OWN_MAP;
}

/* Whose code the memory at an address can hold. */
typedef enum JitMemory {
    JIT_MEMORY_OWN,
    JIT_MEMORY_COPIED, /* by a fork, so it has what an ancestor had put there by then */
    JIT_MEMORY_SHARED, /* with an ancestor, so it has what that one puts there at any time */
} JitMemory;

/* The samples at an address were taken within this span. */
typedef struct JitTime {
    uint64_t from_ns, to_ns;
    uint64_t memory; /* a JitMemory */
} JitTime;

/* A file had this size from its date until it was last seen so. */
typedef struct JitLook {
    uint64_t size;
    uint64_t modified_ns, seen_ns;
} JitLook;

enum { JIT_LOOKS_MAX = 32 }; /* of lines before the oldest, only the latest time is known */

typedef struct JitLooks {
    uint64_t inode;
    uint64_t count;
    JitLook items[JIT_LOOKS_MAX]; /* oldest first */
} JitLooks;

typedef struct JitHistory {
    struct {
        uint64_t is_possible; /* or else the file is not asked for */
        uint64_t forked_ns;   /* when the process's memory parted from that of the file's writer */
        JitLooks looks;
    } sources[JIT_SOURCE_COUNT];
} JitHistory;

/* A date in the future counts as now, and one before the boot as 0. */
static inline uint64_t jit_date_to_monotonic(uint64_t date_ns)
{
    uint64_t epoch_ns = clock_epoch_ns(CLOCK_MONOTONIC);
    return MIN(date_ns - MIN(date_ns, epoch_ns), monotonic_ns());
}

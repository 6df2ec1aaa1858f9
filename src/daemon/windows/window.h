/*
 * A window is the span of a recording that becomes one snapshot.
 *
 * A sample is counted at once, under module offsets that may have no name yet. About every 2 s a
 * flush appends the new counts and names to the spool, as one chunk. So a window's memory
 * grows with its distinct stacks, and not with its samples.
 */
#pragma once

#include "common/profile/catalog-codec.h"
#include "common/spool/wait-state.h"
#include "daemon/rings/ring.h"
#include "daemon/stacks/resolve.h"
#include "daemon/windows/spool-file.h"
#include "daemon/windows/window-lineage.h"

typedef struct WindowEntryKey {
    uint64_t task; /* a Task's id */
    uint32_t stack;
    uint32_t second_plus_one; /* see window_second(); 0 at the memory cap */
    StringId cgroup;          /* in the window's `cgroups` */
    uint16_t event;           /* or RECORDING_EVENT_WAITING, which alone has the last two */
    int16_t cpu;              /* or CPU_ANY */
    WaitState state;
    StringId target; /* in the window's `targets` */
} WindowEntryKey;

typedef struct WindowEntry {
    WindowEntryKey key;
    Count count;
} WindowEntry;

/* The totals of one event on one CPU. */
typedef struct RingCounts {
    RingLabel label;
    uint64_t samples, lost, throttled;      /* since the last flush */
    uint64_t flushed_samples, flushed_lost; /* before that */
} RingCounts;

/* What the spool holds so far. */
typedef struct Spooled {
    CatalogEncoder catalog;
    size_t chunks, bytes;
    size_t offsets, stacks, distinct_stacks, rings, targets;
    int unsampled; /* how many CPUs */
    Languages runtimes;
    Reduction reduction;
    BudgetLevel budget_level;
    U32Vec unnamed;     /* offsets that went in without a name, and may yet get one */
    VEC(bool) has_code; /* by symbol */
} Spooled;

/* A window that has ended goes through the later phases in turn. */
typedef enum WindowPhase {
    WINDOW_OPEN,
    WINDOW_AWAITS_SAMPLES,
    WINDOW_AWAITS_NAMES,
    WINDOW_AWAITS_CODE,
    WINDOW_AWAITS_DISK,
} WindowPhase;

typedef struct Window {
    struct Window *newer;
    uint64_t id; /* from 1 up, within the recording */
    uint64_t sequence;
    uint64_t start_ns, end_ns; /* monotonic */
    uint64_t epoch_ns;         /* added to a monotonic time, it gives the time since 1970 */
    WindowPhase phase;
    unsigned pending_samples;
    uint64_t oldest_pending_ns; /* monotonic; set for each flush that leaves some */
    Reduction reduction;        /* the most detail that the memory cap has cost it */
    BudgetLevel budget_level;   /* the highest that may have cost it detail */

    /* In the spool an offset is known by its ordinal, which counts in the order of first use. */
    OffsetTable *offsets;
    U32Vec used_offsets; /* ids, by ordinal */
    U32Vec ordinals;     /* by id: the ordinal plus one, or 0 if unused */
    U32Vec symbols;      /* by ordinal: the position of its symbol, plus one */
    U32Vec hot_offsets;  /* one id for each symbol whose code belongs in the spool */
    U64Vec own_samples[RECORDING_MAX_EVENTS]; /* by ordinal: flushed samples with that leaf */
    U64Vec shown_samples; /* the same for all events, by the leaf that reports show */

    VEC(Stack) stacks;
    U32Vec frames; /* of the stacks, as ids */
    Index stack_index;

    /* See stack-numbers.h. */
    U32Vec stack_numbers; /* by position */
    uint32_t distinct_stacks;
    bool has_jit_frames;
    Index jit_name_index; /* of ids, by file and location */

    Strings cgroups;          /* paths; their ids are their numbers in the spool */
    Strings targets;          /* of waits, likewise */
    VEC(WindowEntry) entries; /* since the last flush */
    Index entry_index;
    VEC(RingCounts) rings;
    CpuSet unsampled;   /* the CPUs on which an event had no counter, at any time */
    Languages runtimes; /* those whose frames its samples on a CPU get */
    VEC(Loss) losses;   /* since the last flush */
    Buffer usage;       /* SPOOL_USAGE records, since the last flush */
    bool awaits_usage;  /* up to its end */
    bool has_waiting;
    uint64_t wait_samples; /* since its start, with the lost ones */

    WindowLineage lineage;

    Buffer definitions; /* for the next chunk */
    Spooled spooled;
    SpoolFile *file;
} Window;

typedef struct WindowPlan {
    uint64_t id, sequence, start_ns, epoch_ns;
    OffsetTable *offsets;
    int spool_dir_fd;
} WindowPlan;

int window_new(Window **out, const WindowPlan *plan);
void window_free(Window *window);

DEFINE_CLEANUP(Window, window_free)

/* The memory that it holds, and that its spool will take to export. */
size_t window_bytes(const Window *window);

static inline uint64_t window_hash_frames(const uint32_t *frames, uint32_t depth)
{
    return hash_bytes(frames, depth * sizeof(*frames));
}

/* Returns the position of the stack whose frames have this `hash`, or -ENOENT. */
int window_find_stack(const Window *window, uint64_t hash, const uint32_t *frames, uint32_t depth,
                      bool truncated);

/* Returns the position of a stack, or -ENOMEM. A new stack's offsets are queued for names. */
int window_add_stack(Window *window, const CallStack *stack);

/* Counts one sample from the ring at position `ring`. */
int window_count(Window *window, size_t ring, const WindowEntryKey *key, uint64_t period);

int window_count_waits(Window *window, const WindowEntryKey *key, Count count);

/* `second` may be SECOND_UNKNOWN. It does nothing unless the window `has_waiting`. */
void window_lose_waits(Window *window, uint32_t second, Count count);

/* The second of the wall clock that holds a monotonic time. The window starts within second 0. */
uint32_t window_second(const Window *window, uint64_t ns);

/* Adds to the loss of the same key. Without memory, it is not placed in time. */
void window_add_loss(Window *window, const Loss *loss);

/* Adds the flushed entries to `own_samples` and `shown_samples`, and clears them. */
void window_clear_entries(Window *window, const Files *files);

static inline uint32_t window_ordinal(const Window *window, uint32_t offset_id)
{
    return window->ordinals.items[offset_id] - 1;
}

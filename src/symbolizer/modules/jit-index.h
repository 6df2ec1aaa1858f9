/* The entries of a perf map or a jitdump file, found by address and time. Times are monotonic. */
#pragma once

#include "symbolizer/base/spans.h"

/*
 * Several times a large JVM's methods. Past it, the entries that later ones hide are dropped, and
 * then the older half.
 */
enum { JIT_RANGES_MAX = 1 << 17 };

typedef struct JitEntry {
    uint64_t start;
    uint32_t size;
    uint32_t identity;               /* equal for entries that give the same names */
    uint64_t offset;                 /* in the file */
    uint64_t earliest_ns, latest_ns; /* it was written at some time between them */
} JitEntry;

/* All zeros is an empty index. */
typedef struct JitIndex {
    VEC(JitEntry) entries; /* oldest first */
    Spans by_start;        /* their positions, as of jit_index_sort() */
    uint64_t *group_ends;  /* the highest end in each group of those spans */
    uint32_t longest;
    uint64_t forgotten_ns;               /* entries that held before this may have been dropped */
    uint64_t dropped_start, dropped_end; /* so may entries between these that still hold */
} JitIndex;

typedef enum JitCertainty {
    JIT_ABSENT,   /* no entry has the address */
    JIT_DOUBTFUL, /* different entries may have held */
    JIT_LATER,    /* the only entry was written afterwards */
    JIT_POSSIBLE, /* the only entry may have been written by then */
    JIT_CERTAIN,
} JitCertainty;

typedef struct JitMatch {
    JitCertainty certainty;
    const JitEntry *entry; /* from JIT_LATER on */
} JitMatch;

void jit_index_deinit(JitIndex *index);
size_t jit_index_bytes(const JitIndex *index);

/*
 * Drops all entries. `forgotten_ns` is 0 if none of them held, or else when the last was written.
 */
void jit_index_clear(JitIndex *index, uint64_t forgotten_ns);

/* Sets the entry's size. Leaves out one that is empty, wraps around or is longer than any code. */
int jit_index_add(JitIndex *index, JitEntry entry, uint64_t size);

/* Makes the entries that were added ready to be found. */
int jit_index_sort(JitIndex *index);

/* The entry that held at `address` for all of a span of time. */
JitMatch jit_index_find(const JitIndex *index, uint64_t address, uint64_t from_ns, uint64_t to_ns);

/*
 * One span of a recording, on its way into a spool. Samples are counted at once, under sites that
 * may have no name yet. Every few seconds a chunk takes the new counts and the names that have
 * come.
 */
#pragma once

#include "common/profile/catalog-codec.h"
#include "daemon/windows/counts.h"
#include "daemon/windows/heading.h"
#include "daemon/windows/spool-file.h"

/* One event on one CPU, as one window saw it. */
typedef struct Meter {
    RingLabel label;
    uint64_t samples, lost, throttled; /* since the last chunk */
    uint64_t spooled;                  /* samples and lost ones before that */
} Meter;

/* How far the spool has come. It moves only once a chunk is whole. */
typedef struct Spooled {
    CatalogEncoder catalog;
    size_t chunks, bytes;
    size_t sites, stacks, meters;
    Reduction reduction;
    U32Vec unnamed;     /* sites that went in without a name, and may yet get one */
    VEC(bool) has_code; /* by symbol */
} Spooled;

/* An ended window waits for each of these in turn. */
typedef enum WindowPhase {
    WINDOW_OPEN,
    WINDOW_AWAITS_SAMPLES,
    WINDOW_AWAITS_NAMES,
    WINDOW_AWAITS_CODE,
    WINDOW_AWAITS_DISK,
} WindowPhase;

typedef struct Window {
    struct Window *newer;
    uint64_t id; /* from 1 up */
    uint64_t sequence;
    uint64_t start_ns, end_ns; /* monotonic */
    uint64_t epoch_ns;         /* what turns those into times since 1970 */
    WindowPhase phase;
    unsigned waiting_samples;

    OffsetTable *sites;
    Counts counts;
    VEC(Meter) meters;
    Reduction reduction; /* the worst so far */
    Buffer definitions;  /* for the next chunk */
    U32Vec symbols;      /* by ordinal: the position of a site's, plus one; the reviews keep it */
    U32Vec hot_sites;    /* whose symbols' code belongs in the spool */

    Spooled spooled;
    SpoolFile *file;
} Window;

typedef struct WindowPlan {
    uint64_t id, sequence, start_ns, epoch_ns;
    const Heading *heading;
    OffsetTable *sites;
    int spool_dir_fd;
} WindowPlan;

int window_new(Window **out, const WindowPlan *plan);
void window_free(Window *window);

/* What it holds, and what its spool will take to export. */
size_t window_bytes(const Window *window);

/* Defines a task and its program in the spool, unless that is up to date. */
int window_tell_of(Window *window, Program *program, Task *task);

/* Counts a sample of a task that it was told of. `key->stack` is set here. */
int window_count(Window *window, size_t meter, RowKey *key, const CallStack *stack,
                 uint64_t period);

/* Sends all that is new to the spool, as of the monotonic `until_ns`, or else changes nothing. */
int window_spool(Window *window, const Files *files, Pool *pool, uint64_t until_ns, bool last);

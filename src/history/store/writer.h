/* Changes a history. Each call is done whole or not at all, and is on the disk when it returns. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/span.h"
#include "common/profile/profile.h"

typedef struct HistoryWriter HistoryWriter;

typedef struct HistoryLimits {
    uint64_t keep_ns, max_bytes, keep_free_bytes; /* they count as those of the snapshots do */
} HistoryLimits;

enum { HISTORY_STEP_SIZES = 4 }; /* a second, 10 minutes, an hour and a day */

typedef struct HistoryStats {
    uint64_t bytes;
    bool has_aged_out; /* this writer has erased samples to keep within the limits */
    struct {
        uint32_t step_seconds;
        uint64_t start_ns; /* how far back that step or a finer one reaches; 0 if none has it */
    } steps[HISTORY_STEP_SIZES];
} HistoryStats;

/* Makes the folder if need be, and keeps other writers out: they get -EBUSY. */
int history_writer_open(const char *folder, HistoryWriter **out, Error *error);
void history_writer_free(HistoryWriter *writer);
DEFINE_CLEANUP(HistoryWriter, history_writer_free)

/*
 * Adds a window of one host, given as the columns of blob_encode(), in any order of time. Returns
 * 1, or 0 if the history holds it already. It sets a damaged stretch aside, and starts it anew.
 * It gives -EEXIST for one that overlaps another of the same boot and event, as an export does,
 * and -EINVAL for a step. See history_is_refusal().
 */
int history_add(HistoryWriter *writer, const Buffer *columns, Error *error);

/*
 * The same for a window that is known to be as the daemon recorded it, such as a file with a
 * snapshot's name. Two of those share no sample, and overlap only where the clock jumped back.
 */
int history_add_recorded(HistoryWriter *writer, const Buffer *columns, Error *error);

/*
 * How many windows have entered with the host and the whole seconds of a snapshot's name. Those
 * that were erased or forgotten still count. A day that has aged out gives INT_MAX, until
 * history_maintain() is given larger limits.
 */
int history_holds(HistoryWriter *writer, const char *host, Span span, Error *error);

/*
 * Two machines may have one name. Returns 1 if a window has entered with the very span, boot and
 * events of a snapshot's header, or 0 if none has or the header names no boot.
 */
int history_holds_header(HistoryWriter *writer, const Profile *header, Error *error);

/* The `keep_ns` and `max_bytes` that history_maintain() was last given, or all zeros. */
HistoryLimits history_last_limits(const HistoryWriter *writer);

/*
 * Does one bounded piece of what is due: it makes sums, coarsens, or as a last resort erases.
 * Returns 1 if there is more to do, or 0.
 */
int history_maintain(HistoryWriter *writer, const HistoryLimits *limits, Error *error);

/*
 * Erases a span, and leaves none of its bytes. `erased` reaches from the first to the last of what
 * went, which is further where the span cuts a step. It is all zeros if nothing went.
 */
int history_forget(HistoryWriter *writer, Span span, Span *erased, Error *error);

int history_stats(HistoryWriter *writer, HistoryStats *stats, Error *error);

/* After history_stats(): tells of each stretch that was set aside, or is from a newer release. */
typedef void HistoryFaultVisitor(void *context, const char *path, uint64_t bytes, bool is_newer);
void history_visit_faults(const HistoryWriter *writer, HistoryFaultVisitor *visit, void *context);

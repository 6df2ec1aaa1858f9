/*
 * Finds what was unusual in a selection, and why. docs/explain.md gives the method. Its steps are:
 *
 * series/           figures over time (series.h), and the size from which a rise matters
 *   read-series.h   reads the selection into series, in no more detail than it needs
 * detection/        the times at which one series was unusually high (anomaly.h)
 *   search.h        finds the anomalies of each series, with rises.h and drift.h
 *   ordinary.h      takes out those that are part of any machine's life
 *   victims.h       adds the waits for a CPU that came with a new job
 * diagnosis/        from anomalies to findings (finding.h)
 *   causes.h        puts each anomaly under the one that explains it
 *   incidents.h     joins those that repeat, and ranks them
 *   attribution.h   reads the stacks of the most severe, for the function and the rest
 *   diagnosis.h     makes a finding of each
 *   summary.h       puts it into sentences
 *
 * Each folder uses only those before it.
 */
#pragma once

#include "query/findings/finding.h"
#include "query/selection/read.h"

/* All zeros is none. */
typedef struct Findings {
    VEC(Finding) list; /* the most severe first */
    size_t left_out;   /* lesser ones, beyond the limit */
    Coverage coverage;
    Span baseline; /* the part of the request's that was recorded, or zeros */

    /* Time that the history has to the second, but that was judged by its sums alone. */
    uint64_t summed_ns;
    Strings strings; /* holds the findings' texts */
} Findings;

void findings_deinit(Findings *findings);

typedef struct FindingsRequest {
    /*
     * Only its sources, span and filters count. It is read several times, so it may hold no pipe.
     * If its kind is SAMPLE_WAITING, only waits are judged.
     */
    const Selection *selection;
    Span baseline; /* the time to compare with; zeros for the time around each finding */
    size_t limit;  /* 0 for all */
} FindingsRequest;

/* Fills empty findings. It fails as selection_read() does. */
int findings_find(const FindingsRequest *request, ReadObserver *observer, Findings *findings,
                  Error *error);

/* Reads the runs of two sides, compares them, and judges the result against a limit. */
#pragma once

#include "export/formats/bounded-merge.h"
#include "query/analysis/comparison.h"
#include "query/analysis/gate.h"
#include "query/selection/read.h"

/* A file or folder or, if `path` is NULL, a span of the selection's snapshots. */
typedef struct Run {
    char *path;
    Span span;
    double work;
} Run;

typedef VEC(Run) RunList;

/* A run that was given twice would pass for two that agree perfectly. */
void run_list_drop_repeats(RunList *runs);

/* The denominator of the rates. */
typedef enum Exposure { PER_SECOND, PER_RUN, PER_WORK } Exposure;

static inline const char *exposure_name(Exposure per)
{
    return per == PER_SECOND ? "second" : per == PER_RUN ? "run" : "unit of work";
}

typedef struct DiffRequest {
    Selection selection;
    Grouping by; /* see Comparison */
    RunList runs[SIDES];
    Exposure per;
    bool has_gate;
    double gate_percent; /* the gate fails at a larger rise, as a share of the total before */
    bool keep_profiles;
    uint64_t page_max_bytes; /* of the page that they are kept for, or 0 */
} DiffRequest;

/* A run whose work is taken as done, though only a part of its time was counted. */
typedef struct PartialRun {
    Side side;
    const Run *run;
    double seconds;           /* that were counted */
    double left_out_seconds;  /* of its files, outside the span */
    double unsampled_seconds; /* of its span, which no file covers */
} PartialRun;

typedef struct Diff {
    const DiffRequest *request;
    TextList event; /* one name, which the first file chooses */
    bool of_time;
    Exposure per; /* the request's, or PER_RUN if the first file has no duration */
    Comparison comparison;
    Verdicts verdicts;
    Gate gate;
    const Verdict *gate_row; /* that rose by `gate.rise_percent`, or NULL for the total */
    VEC(PartialRun) partial_runs;
    Coverage coverages[SIDES];
    BoundedMerge merged[SIDES]; /* with `keep_profiles` */
    Languages recorded[SIDES];  /* their frames were looked for */
    Languages found[SIDES];     /* they have frames */
} Diff;

void diff_deinit(Diff *diff);

/* Whether any run is a span of time, and not a file or folder. */
static inline bool diff_has_span(const DiffRequest *request)
{
    for (Side side = BEFORE; side < SIDES; side++)
        VEC_FOREACH (run, &request->runs[side])
            if (!run->path)
                return true;
    return false;
}

static inline bool diff_compares_code(const DiffRequest *request)
{
    return grouping_is_of_code(request->by) || request->by == BY_STACK;
}

/*
 * Fills a Diff that is all zeros. The request must outlast it. Where one side was recorded without
 * a language's frames, the other is read without them too, and so shows the runtime's functions.
 */
int diff_run(const DiffRequest *request, ReadObserver *observer, Diff *diff, Error *error);

/* What the files of either side lack. */
static inline Lacks diff_lacks(const Diff *diff)
{
    return diff->coverages[BEFORE].lacks | diff->coverages[AFTER].lacks;
}

/* Those that have frames on the other side, and were not recorded on this. */
static inline Languages diff_unrecorded_languages(const Diff *diff, Side side)
{
    return diff->found[side == BEFORE ? AFTER : BEFORE] & ~diff->recorded[side];
}

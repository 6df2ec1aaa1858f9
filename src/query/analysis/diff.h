/* Reads the runs of two sides, compares them, and judges the result against a limit. */
#pragma once

#include "query/analysis/comparison.h"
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

typedef struct DiffRequest {
    Selection selection;
    RunList runs[SIDES];
    Exposure per;
    bool has_gate;
    double gate_percent; /* the gate fails at a larger rise, as a share of the total before */
    bool keep_profiles;
} DiffRequest;

typedef struct Gate {
    bool failed;
    double rise_percent;  /* the largest that is real, as a share of the total before */
    const char *function; /* that rose so, or NULL for the total */
} Gate;

typedef struct Diff {
    const DiffRequest *request;
    TextList event; /* one name, which the first file chooses */
    bool of_time;
    Comparison comparison;
    Verdicts verdicts;
    Gate gate;
    Coverage coverages[SIDES];
    Profile merged[SIDES]; /* with `keep_profiles` */
} Diff;

void diff_deinit(Diff *diff);

/* Fills a Diff that is all zeros. The request must outlast it. */
int diff_run(const DiffRequest *request, ReadObserver *observer, Diff *diff, Error *error);

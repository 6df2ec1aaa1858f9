/* Judges a comparison against a limit. Every rise is in percent of the total before. */
#pragma once

#include "query/analysis/rate.h"

typedef enum GateVerdict {
    GATE_PASSED,
    GATE_FAILED,       /* a real rise is above the limit */
    GATE_INCONCLUSIVE, /* the total's rise is above the limit, but within noise; or stalls decide */
} GateVerdict;

typedef struct Gate {
    GateVerdict verdict;
    double limit_percent;
    double total_before;
    double total_percent;    /* the total's rise, as measured */
    double rise_percent;     /* the largest that is real */
    double possible_percent; /* the largest that noise could hide */
    double stalled_percent;  /* how much stalls may have added to any rise, or hidden of it */
    bool stalls_decide;      /* the limit lies within that much of the rise */
    size_t runs_needed;      /* on each side, if inconclusive; 0 if no number would do */
} Gate;

/* Judges the total, which must be above 0 before. `runs` is how many each side has. */
Gate gate_judge(double limit_percent, const NoiseModel *model, const RateSums total[SIDES],
                const size_t runs[SIDES]);

/* Also holds a row's own time against the limit. */
void gate_add_row(Gate *gate, const Change *own);

const char *gate_verdict_name(GateVerdict verdict);

/* What `diff` found, for people or as JSON. */
#pragma once

#include "query/analysis/comparison.h"
#include "query/selection/coverage.h"

/* What a rate is for each of. */
typedef enum Exposure { PER_SECOND, PER_RUN, PER_WORK } Exposure;

typedef struct Gate {
    bool active, failed;
    double limit_percent;
    double rise_percent; /* the largest that is real, as a share of the total before */
    const char *culprit; /* a function, or NULL for the total */
} Gate;

typedef struct DiffView {
    const Comparison *comparison;
    const Verdicts *verdicts;
    const Coverage *coverages; /* by side */
    size_t runs[SIDES];
    const char *event;
    bool of_time;
    Exposure per;
    size_t limit; /* 0 for none */
    bool with_noise;
    Gate gate;
} DiffView;

const char *exposure_name(Exposure per);

/* Both return 0 or -ENOMEM. */
int diff_print_text(const DiffView *view);
int diff_print_json(const DiffView *view);

/*
 * A rate on each side of a comparison, and how large a difference between them could be noise.
 *
 * A side is made of batches: its runs or, with one run, its files. Each has an exposure (seconds,
 * or work done), and a rate is a weight for each unit of that. A change is real only if it passes
 * all of three tests:
 *
 * 1. Sampling. Samples fall like a Poisson process. The bound is set so that chance alone makes any
 * of the rows pass in only one comparison of a hundred.
 * 2. Scatter. Where there are batches enough, Student's t at 99% on how they differ.
 * 3. A floor, for the drift between runs that neither test sees. It is wider without scatter.
 *
 * The samples of a wait depend on each other, so waiting must also pass a bound at 99% on the
 * variance of wait-variance.h.
 *
 * The noise then grows by the error of what is estimated. Any function may have run in a stall, or
 * not have, so the stalls' share of the total rate adds to the noise of every row.
 */
#pragma once

#include "common/profile/profile.h"

typedef enum Side { BEFORE, AFTER, SIDES } Side;

static inline const char *side_name(Side side)
{
    return side == BEFORE ? "before" : "after";
}

typedef struct Batches {
    VEC(double) exposures; /* of those that are closed */
    double exposure, exposure_squares;
    bool comparable; /* they repeat one another, so their scatter is noise */
} Batches;

/* The samples of one function or path on one side. All zeros is none. */
typedef struct RateSums {
    double weight, missed; /* the first includes the second, which is an estimate */
    double period_squares, wait_variance;
    double batch_squares, batch_products; /* over earlier batches: weight², weight × exposure */
    double batch_weight;
    size_t batch;
} RateSums;

typedef struct Change {
    double rates[SIDES];
    double difference, noise;
    bool real;
} Change;

/* Adds to the batch that is open. */
void rate_add(RateSums *side_sums, const Batches *batches, Count count);

/* Returns 0 or -ENOMEM. */
int batches_close(Batches *batches, double exposure);

typedef struct NoiseModel {
    const Batches *sides;                 /* both, all closed, each with some exposure */
    double sampling_bound, scatter_bound; /* in standard errors; the second is 0 if unknown */
    double floor;
    double stalled_rate;
    double thinned_rates[SIDES];
    bool lacks_samples; /* noise is not known, and every change passes as real */
    bool lacks_stacks;
} NoiseModel;

NoiseModel noise_model(const Batches sides[SIDES], size_t comparisons);

/* Allows for the share of each side's time that was stalled. */
void noise_model_add_stalls(NoiseModel *model, const RateSums total[SIDES],
                            const double shares[SIDES]);

Change rate_compare(const NoiseModel *model, const RateSums sums[SIDES]);

/* The same for sums that lack what was thinned away, which may all belong to the lower side. */
Change rate_compare_thinned(const NoiseModel *model, const RateSums sums[SIDES]);

/*
 * How many runs a side would show a change of this size as real, 9 times of 10, if they vary as
 * those in `runs` do. Unknown scatter is taken to be that of sampling. 0 if no number would do.
 */
size_t rate_runs_needed(const NoiseModel *model, const RateSums sums[SIDES],
                        const size_t runs[SIDES]);

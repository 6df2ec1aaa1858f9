#include "query/analysis/rate.h"

#include <math.h>

#define MISSED_ERROR 0.25 /* how far off the estimate of what sampling missed is taken to be */
#define ROUNDING 1e-12
#define FALSE_ALARM_RATE 0.01
#define FLOOR_WITH_SCATTER 0.02
#define FLOOR_WITHOUT_SCATTER 0.10
#define WAIT_BOUND 2.576   /* a normal variable stays within this 99 times of 100 */
#define POWER_MARGIN 1.282 /* a normal variable stays below this 9 times of 10 */

enum { RUNS_MAX = 1000000 };

static void fold_closed_batch(RateSums *side_sums, const Batches *batches)
{
    if (side_sums->batch == batches->exposures.count)
        return;
    side_sums->batch_squares += side_sums->batch_weight * side_sums->batch_weight;
    side_sums->batch_products +=
        side_sums->batch_weight * batches->exposures.items[side_sums->batch];
    side_sums->batch_weight = 0;
    side_sums->batch = batches->exposures.count;
}

void rate_add(RateSums *side_sums, const Batches *batches, Count count)
{
    double weight = count_estimate(count);
    fold_closed_batch(side_sums, batches);
    side_sums->weight += weight;
    side_sums->missed += (double)count.missed;
    side_sums->batch_weight += weight;
    side_sums->period_squares += weight * weight / (double)count.samples;
}

int batches_close(Batches *batches, double exposure)
{
    batches->exposure += exposure;
    batches->exposure_squares += exposure * exposure;
    return VEC_PUSH(&batches->exposures, exposure);
}

/* The z that a normal variable exceeds, either way, with this probability. */
static double normal_bound(double probability)
{
    double z = 0;
    for (int halvings = 0; halvings < 30; halvings++) {
        double step = ldexp(8, -halvings);
        z += erfc((z + step) / M_SQRT2) > probability ? step : 0;
    }
    return z;
}

/* Student's t at 99%, both ways. Past the table, the first terms of its series in 1/n. */
static double student_bound(size_t degrees)
{
    static const double table[] = {0,     63.66, 9.925, 5.841, 4.604,
                                   4.032, 3.707, 3.499, 3.355, 3.250};
    double n = (double)degrees;
    return degrees < ARRAY_LEN(table) ? table[degrees] : 2.576 + 4.917 / n + 8.83 / (n * n);
}

NoiseModel noise_model(const Batches sides[SIDES], size_t comparisons)
{
    size_t degrees = 0;
    for (Side side = BEFORE; side < SIDES; side++)
        degrees += sides[side].comparable ? sides[side].exposures.count - 1 : 0;
    degrees = degrees > 1 ? degrees : 0; /* two batches in all would make anything noise */
    return (NoiseModel){
        .sides = sides,
        .sampling_bound = normal_bound(FALSE_ALARM_RATE / (double)MAX(comparisons, 1)),
        .scatter_bound = student_bound(degrees),
        .floor = degrees > 0 ? FLOOR_WITH_SCATTER : FLOOR_WITHOUT_SCATTER,
    };
}

void noise_model_add_stalls(NoiseModel *model, const RateSums total[SIDES],
                            const double shares[SIDES])
{
    double rate = fmax(total[BEFORE].weight / model->sides[BEFORE].exposure,
                       total[AFTER].weight / model->sides[AFTER].exposure);
    model->stalled_rate = rate * (shares[BEFORE] + shares[AFTER]);
}

/* The variance of the difference: the larger of the observed one and that of a pooled rate. */
static double sampling_variance(const Batches sides[SIDES], const RateSums sums[SIDES])
{
    double weight = sums[BEFORE].weight + sums[AFTER].weight;
    double squares = sums[BEFORE].period_squares + sums[AFTER].period_squares;
    double observed = 0;
    double pooled = 0;
    for (Side side = BEFORE; side < SIDES && weight > 0; side++) {
        const RateSums *side_sums = &sums[side];
        double exposure = sides[side].exposure;
        double period = side_sums->weight > 0 ? side_sums->period_squares / side_sums->weight
                                              : squares / weight;
        observed += side_sums->period_squares / (exposure * exposure);
        pooled += weight / (sides[BEFORE].exposure + sides[AFTER].exposure) * period / exposure;
    }
    return fmax(observed, pooled);
}

/* The variance of one side's rate between its batches, as a ratio estimate. */
static double scatter_variance(const Batches *batches, RateSums side_sums)
{
    fold_closed_batch(&side_sums, batches);
    double n = (double)batches->exposures.count;
    double rate = side_sums.weight / batches->exposure;
    double residuals = side_sums.batch_squares - 2 * rate * side_sums.batch_products +
                       rate * rate * batches->exposure_squares;
    return fmax(residuals, 0) * n / (n - 1) / (batches->exposure * batches->exposure);
}

/* A side of one batch is taken to scatter as each of the other's does. */
static double scatter_of_difference(const Batches sides[SIDES], const RateSums sums[SIDES])
{
    double variance = 0;
    for (Side side = BEFORE; side < SIDES; side++) {
        Side known = sides[side].comparable ? side : 1 - side;
        variance += scatter_variance(&sides[known], sums[known]) *
                    (double)sides[known].exposures.count / (double)sides[side].exposures.count;
    }
    return variance;
}

static double wait_variance(const Batches sides[SIDES], const RateSums sums[SIDES])
{
    return sums[BEFORE].wait_variance / pow(sides[BEFORE].exposure, 2) +
           sums[AFTER].wait_variance / pow(sides[AFTER].exposure, 2);
}

Change rate_compare(const NoiseModel *model, const RateSums sums[SIDES])
{
    Change change = {0};
    for (Side side = BEFORE; side < SIDES; side++)
        change.rates[side] = sums[side].weight / model->sides[side].exposure;
    change.difference = change.rates[AFTER] - change.rates[BEFORE];
    if (model->lacks_samples) {
        change.real = fabs(change.difference) > ROUNDING * change.rates[BEFORE];
        return change;
    }

    change.noise = fmax(model->floor * change.rates[BEFORE],
                        model->sampling_bound * sqrt(sampling_variance(model->sides, sums)));
    change.noise = fmax(change.noise, WAIT_BOUND * sqrt(wait_variance(model->sides, sums)));
    if (model->scatter_bound > 0)
        change.noise = fmax(change.noise,
                            model->scatter_bound * sqrt(scatter_of_difference(model->sides, sums)));
    for (Side side = BEFORE; side < SIDES; side++)
        change.noise += MISSED_ERROR * sums[side].missed / model->sides[side].exposure;
    change.noise += model->stalled_rate;
    change.real = fabs(change.difference) > change.noise;
    return change;
}

Change rate_compare_thinned(const NoiseModel *model, const RateSums sums[SIDES])
{
    Change change = rate_compare(model, sums);
    if (model->lacks_samples)
        return change;
    change.noise += model->thinned_rates[change.difference > 0 ? BEFORE : AFTER];
    change.real = fabs(change.difference) > change.noise;
    return change;
}

size_t rate_runs_needed(const NoiseModel *model, const RateSums sums[SIDES],
                        const size_t runs[SIDES])
{
    Change change = rate_compare(model, sums);
    double sampling = sampling_variance(model->sides, sums);
    double scatter =
        model->scatter_bound > 0 ? scatter_of_difference(model->sides, sums) : sampling;
    scatter = fmax(scatter, wait_variance(model->sides, sums));
    double runs_now = 2 / (1 / (double)runs[BEFORE] + 1 / (double)runs[AFTER]);

    for (size_t n = MIN(runs[BEFORE], runs[AFTER]) + 1; n <= RUNS_MAX; n++) {
        double sampling_error = sqrt(sampling * runs_now / (double)n);
        double scatter_error = sqrt(scatter * runs_now / (double)n);
        double noise = fmax(
            FLOOR_WITH_SCATTER * change.rates[BEFORE],
            fmax(model->sampling_bound * sampling_error, student_bound(2 * n - 2) * scatter_error));
        if (fabs(change.difference) > noise + POWER_MARGIN * fmax(sampling_error, scatter_error))
            return n;
    }
    return 0;
}

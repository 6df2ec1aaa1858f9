#include "query/analysis/rate.h"

#include <math.h>

#define FALSE_ALARM_RATE 0.01
#define FLOOR_WITH_SCATTER 0.02
#define FLOOR_WITHOUT_SCATTER 0.10

static void settle(Measure *measure, const Batches *batches)
{
    if (measure->batch == batches->exposures.count)
        return;
    measure->batch_squares += measure->batch_weight * measure->batch_weight;
    measure->batch_products += measure->batch_weight * batches->exposures.items[measure->batch];
    measure->batch_weight = 0;
    measure->batch = batches->exposures.count;
}

void measure_add(Measure *measure, const Batches *batches, Count count)
{
    double weight = (double)count.weight;
    settle(measure, batches);
    measure->weight += weight;
    measure->batch_weight += weight;
    measure->period_squares += weight * weight / (double)count.samples;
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
static double student_bound(size_t freedom)
{
    static const double table[] = {0,     63.66, 9.925, 5.841, 4.604,
                                   4.032, 3.707, 3.499, 3.355, 3.250};
    double n = (double)freedom;
    return freedom < ARRAY_LEN(table) ? table[freedom] : 2.576 + 4.917 / n + 8.83 / (n * n);
}

NoiseModel noise_model(const Batches sides[SIDES], size_t things_compared)
{
    size_t freedom = 0;
    for (Side side = BEFORE; side < SIDES; side++)
        freedom += sides[side].comparable ? sides[side].exposures.count - 1 : 0;
    freedom = freedom > 1 ? freedom : 0; /* two batches in all would make anything noise */
    return (NoiseModel){
        .sides = sides,
        .sampling_bound = normal_bound(FALSE_ALARM_RATE / (double)MAX(things_compared, 1)),
        .scatter_bound = student_bound(freedom),
        .floor = freedom > 0 ? FLOOR_WITH_SCATTER : FLOOR_WITHOUT_SCATTER,
    };
}

/* Of the difference: as observed or, if more, as it would be with one rate on both sides. */
static double sampling_variance(const Batches sides[SIDES], const Measure measures[SIDES])
{
    double weight = measures[BEFORE].weight + measures[AFTER].weight;
    double squares = measures[BEFORE].period_squares + measures[AFTER].period_squares;
    double observed = 0;
    double pooled = 0;
    for (Side side = BEFORE; side < SIDES && weight > 0; side++) {
        const Measure *measure = &measures[side];
        double exposure = sides[side].exposure;
        double period =
            measure->weight > 0 ? measure->period_squares / measure->weight : squares / weight;
        observed += measure->period_squares / (exposure * exposure);
        pooled += weight / (sides[BEFORE].exposure + sides[AFTER].exposure) * period / exposure;
    }
    return fmax(observed, pooled);
}

/* Of one side's rate, as a ratio estimate. */
static double scatter_variance(const Batches *batches, Measure measure)
{
    settle(&measure, batches);
    double n = (double)batches->exposures.count;
    double rate = measure.weight / batches->exposure;
    double residuals = measure.batch_squares - 2 * rate * measure.batch_products +
                       rate * rate * batches->exposure_squares;
    return fmax(residuals, 0) * n / (n - 1) / (batches->exposure * batches->exposure);
}

/* A side of one batch is taken to scatter as each of the other's does. */
static double scatter_of_difference(const Batches sides[SIDES], const Measure measures[SIDES])
{
    double variance = 0;
    for (Side side = BEFORE; side < SIDES; side++) {
        Side known = sides[side].comparable ? side : 1 - side;
        variance += scatter_variance(&sides[known], measures[known]) *
                    (double)sides[known].exposures.count / (double)sides[side].exposures.count;
    }
    return variance;
}

Change measure_compare(const NoiseModel *model, const Measure measures[SIDES])
{
    Change change = {0};
    for (Side side = BEFORE; side < SIDES; side++)
        change.rates[side] = measures[side].weight / model->sides[side].exposure;
    change.difference = change.rates[AFTER] - change.rates[BEFORE];

    change.noise = fmax(model->floor * change.rates[BEFORE],
                        model->sampling_bound * sqrt(sampling_variance(model->sides, measures)));
    if (model->scatter_bound > 0)
        change.noise = fmax(change.noise, model->scatter_bound *
                                              sqrt(scatter_of_difference(model->sides, measures)));
    change.real = fabs(change.difference) > change.noise;
    return change;
}

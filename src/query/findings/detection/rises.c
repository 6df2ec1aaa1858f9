#include "query/findings/detection/rises.h"

#include <math.h>

#include "common/base/sort.h"
#include "query/findings/detection/candidates.h"
#include "query/findings/detection/schedule.h"
#include "query/findings/series/scatter.h"

enum {
    REACH_MIN_CELLS = 120, /* to each side of a candidate, or so many times its length: */
    REACH_LENGTHS = 3,
    BLOCKS_MIN = 8,    /* the reference is cut into at least so many, to see how it wanders */
    REFERENCE_MIN = 8, /* cells of a second; coarser ones need half as many */
    OPENING_CELLS = 5, /* what starts so early has no time before it to speak of */
    ENDING_MIN_CELLS = 10,
};

#define WANDER_DEVIATIONS 4
#define SHARP_MIN_SHARE 0.4 /* of the rise, for its first cells to count as a jump */
#define USUAL_SHARE 0.7     /* of the rise: if the baseline got this high, it is nothing new */

typedef struct Detector {
    const BinnedSeries *binned;
    RangeList candidates;

    /*
     * By cell: the position of the innermost candidate that was accepted there, plus one, or 0. A
     * candidate is compared only with cells that have the same owner as those around it.
     */
    U32Vec owners;

    VEC(double) values; /* scratch */
} Detector;

/* The ordinary cells that a candidate is compared with. */
typedef struct Reference {
    size_t cells;
    double mean;
    double variance; /* from one cell to the next, which leaves out any wandering */
    double median;   /* of blocks as long as the candidate, as far as there is room */
    double wander;   /* those blocks' standard deviation, less what the variance explains */
} Reference;

static void detector_deinit(Detector *detector)
{
    VEC_DEINIT(&detector->candidates);
    VEC_DEINIT(&detector->owners);
    VEC_DEINIT(&detector->values);
}

static bool has_baseline(const BinnedSeries *binned, uint32_t owner)
{
    return binned->grid->baseline_count > 0 && owner == 0;
}

static void gather(Detector *detector, Range range, uint32_t owner)
{
    for (size_t i = range.first; i < range.end; i++)
        if (detector->owners.items[i] == owner)
            detector->values.items[detector->values.count++] = detector->binned->rates[i];
}

/* Sums up the gathered rates for a candidate of `length` cells, and empties them. */
static Reference take_reference(Detector *detector, size_t length)
{
    double *values = detector->values.items;
    Reference reference = {.cells = TAKE(detector->values.count)};
    if (reference.cells == 0)
        return reference;
    for (size_t i = 0; i < reference.cells; i++) {
        double change = i > 0 ? values[i] - values[i - 1] : 0;
        reference.mean += values[i] / (double)reference.cells;
        reference.variance += change * change / 2 / (double)reference.cells;
    }
    size_t block = MAX(MIN(length, reference.cells / BLOCKS_MIN), 1);
    size_t blocks = reference.cells / block;
    for (size_t i = 0; i < blocks; i++) {
        double sum = 0;
        for (size_t j = 0; j < block; j++)
            sum += values[i * block + j];
        values[i] = sum / (double)block;
    }
    Scatter scatter = scatter_of(values, blocks);
    /* Few blocks overstate their noise as often as not, so one standard error more is taken off. */
    double noise = reference.variance / (double)block * (1 + sqrt(2.0 / (double)blocks));
    reference.median = scatter.median;
    reference.wander = sqrt(MAX(scatter.deviation * scatter.deviation - noise, 0));
    return reference;
}

static Range reach_of(const BinnedSeries *binned, Range range)
{
    size_t reach = MAX(REACH_LENGTHS * range_length(range), (size_t)REACH_MIN_CELLS);
    return (Range){range.first - MIN(reach, range.first - binned->judged.first),
                   MIN(range.end + reach, binned->judged.end)};
}

static Reference reference_of(Detector *detector, Range range, uint32_t owner)
{
    Range reach = reach_of(detector->binned, range);
    if (has_baseline(detector->binned, owner)) {
        gather(detector, (Range){0, detector->binned->grid->baseline_count}, 0);
    } else {
        gather(detector, (Range){reach.first, range.first}, owner);
        gather(detector, (Range){range.end, reach.end}, owner);
    }
    return take_reference(detector, range_length(range));
}

static bool is_opening(const BinnedSeries *binned, Range range)
{
    size_t margin = binned->grid->step == STEP_SECOND ? OPENING_CELLS : 1;
    return range.first < binned->judged.first + margin;
}

static bool starts_sharply(const BinnedSeries *binned, Range range, double rise)
{
    size_t cells = MIN(MAX(range_length(range) / 6, 1), range.first - binned->judged.first);
    return binned_mean(binned, (Range){range.first, range.first + cells}) -
               binned_mean(binned, (Range){range.first - cells, range.first}) >=
           SHARP_MIN_SHARE * rise;
}

static bool baseline_reaches(const BinnedSeries *binned, size_t length, double rate)
{
    for (size_t first = 0; first + length <= binned->grid->baseline_count; first++)
        if (binned_mean(binned, (Range){first, first + length}) >= rate)
            return true;
    return false;
}

/*
 * It must also be above the time before it, or it is only the end of a dip. At the span's start
 * there is no such time, and there it may take half the span at most.
 */
static bool stands_out_in_time(Detector *detector, Range range, uint32_t owner,
                               const Reference *around)
{
    const BinnedSeries *binned = detector->binned;
    double during = binned_mean(binned, range);
    if (has_baseline(binned, owner))
        return !baseline_reaches(binned, range_length(range),
                                 around->mean + USUAL_SHARE * (during - around->mean));
    if (around->cells < (binned->grid->step == STEP_SECOND ? REFERENCE_MIN : REFERENCE_MIN / 2))
        return false;
    if (is_opening(binned, range))
        return range_length(range) >= ENDING_MIN_CELLS &&
               during >= GRADUAL_MIN_RATIO * around->mean &&
               2 * range_length(range) <= range_length(binned->judged);

    gather(detector, (Range){reach_of(binned, range).first, range.first}, owner);
    Reference earlier = take_reference(detector, range_length(range));
    return earlier.cells > 0 &&
           during - earlier.median >= threshold_least_rise(binned->threshold, earlier.median) &&
           (during >= GRADUAL_MIN_RATIO * around->mean ||
            starts_sharply(binned, range, during - around->mean));
}

/* A second's waits are those of one instant, however many threads it caught. */
static bool is_one_instant(const BinnedSeries *binned, Range range, double before)
{
    if (!binned->threshold.is_volatile || binned->grid->step != STEP_SECOND)
        return false;
    size_t high = 0;
    for (size_t i = range.first; i < range.end; i++)
        high += binned->rates[i] - before >= threshold_least_rise(binned->threshold, before);
    return high < 2;
}

static bool is_rise(Detector *detector, Range range, uint32_t owner)
{
    const BinnedSeries *binned = detector->binned;
    Reference around = reference_of(detector, range, owner);
    double during = binned_mean(binned, range), before = MAX(around.mean, around.median);
    size_t length = range_length(range);
    return around.cells > 0 && !is_one_instant(binned, range, before) &&
           threshold_is_met(binned->threshold, before, during,
                            (double)length * binned->grid->step) &&
           during - around.median >= WANDER_DEVIATIONS * around.wander &&
           binned_is_significant(binned, around.mean, around.cells, during, length,
                                 around.variance) &&
           stands_out_in_time(detector, range, owner, &around);
}

static void set_owner(Detector *detector, Range range, uint32_t owner)
{
    for (size_t i = range.first; i < range.end; i++)
        detector->owners.items[i] = owner;
}

/* Among the many candidates that noise makes, a few keep a schedule by chance. */
static bool exceeds_mean(const BinnedSeries *binned, Range range)
{
    return binned_is_significant(binned, binned_mean(binned, binned->judged),
                                 range_length(binned->judged), binned_mean(binned, range),
                                 range_length(range), 0);
}

/*
 * A job that runs on schedule may fill much of the time, and would make its own reference noisy. So
 * if the outermost candidates keep one, none of them is ordinary.
 */
static int set_scheduled_aside(Detector *detector)
{
    const BinnedSeries *binned = detector->binned;
    AUTO_VEC U64Vec times = {0};
    VEC_FOREACH (range, &detector->candidates) {
        if (detector->owners.items[range->first] != 0)
            continue;
        set_owner(detector, *range, (uint32_t)(range - detector->candidates.items) + 1);
        if (range->first > binned->judged.first && exceeds_mean(binned, *range))
            TRY(VEC_PUSH(&times, binned->grid->cells.items[range->first].start_ns));
    }
    VEC_SORT(&times, compare_u64);
    AUTO_FREE bool *on_time = TRY_ALLOC(calloc(times.count + 1, sizeof(*on_time)));
    if (schedule_find(times.items, times.count, binned->grid->step, on_time) == 0)
        set_owner(detector, binned->judged, 0);
    return 0;
}

/* The ordinary cells just before a range or, if those are few, just after it. */
static Range low_beside(const Detector *detector, Range range, uint32_t owner)
{
    const BinnedSeries *binned = detector->binned;
    if (has_baseline(binned, owner))
        return (Range){0, binned->grid->baseline_count};
    Range reach = reach_of(binned, range);
    Range before = {range.first, range.first}, after = {range.end, range.end};
    while (before.first > reach.first && detector->owners.items[before.first - 1] == owner)
        before.first--;
    while (after.end < reach.end && detector->owners.items[after.end] == owner)
        after.end++;
    return range_length(before) >= MIN(range_length(after), (size_t)REFERENCE_MIN) ? before : after;
}

static Shape shape_of(const BinnedSeries *binned, Range range, uint32_t owner)
{
    if (is_opening(binned, range) && !has_baseline(binned, owner))
        return SHAPE_ENDING;
    size_t margin = binned->grid->step == STEP_SECOND ? 2 : 0;
    return range.end + margin >= binned->judged.end ? SHAPE_STEP : SHAPE_SPIKE;
}

/* All rises are known by now, so `before` leaves out the cells of the others. */
static Rise describe(Detector *detector, Range range, uint32_t owner)
{
    return (Rise){.cells = range,
                  .high = range,
                  .low = low_beside(detector, range, owner),
                  .before = reference_of(detector, range, owner).mean,
                  .during = binned_mean(detector->binned, range),
                  .shape = shape_of(detector->binned, range, owner)};
}

typedef struct Accepted {
    Range range;
    uint32_t owner; /* of the cells around it */
} Accepted;

int rises_find(const BinnedSeries *binned, RiseList *out)
{
    CLEANUP(detector_deinit) Detector detector = {.binned = binned};
    TRY(candidates_find(binned, &detector.candidates));
    if (detector.candidates.count == 0)
        return 0;
    TRY(VEC_EXTEND(&detector.owners, binned->grid->cells.count));
    TRY(VEC_RESERVE(&detector.values, binned->grid->cells.count));
    TRY(set_scheduled_aside(&detector));

    AUTO_VEC VEC(Accepted) accepted = {0};
    for (uint32_t i = 0; i < detector.candidates.count; i++) {
        Range range = detector.candidates.items[i];
        uint32_t owner = detector.owners.items[range.first];
        owner = owner == i + 1 ? 0 : owner;
        if (!is_rise(&detector, range, owner))
            continue;
        TRY(VEC_PUSH(&accepted, (Accepted){range, owner}));
        if (shape_of(binned, range, owner) != SHAPE_ENDING)
            set_owner(&detector, range, i + 1);
    }
    VEC_FOREACH (one, &accepted)
        TRY(VEC_PUSH(out, describe(&detector, one->range, one->owner)));
    return 0;
}

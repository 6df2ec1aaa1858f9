#include "query/findings/detection/drift.h"

#include <math.h>

enum {
    BLOCKS = 24, /* that the span is cut into, to find where the climb tops out */
    ONSETS = 48, /* that are tried */
    STAGES = 6,  /* that the climb is cut into, to see that it is steady */
    MIN_SECONDS = 30,
};

#define TOP_SHARE 0.95       /* of the highest block: what is this high is still the top */
#define STAGE_MAX_SHARE 0.45 /* of the climb; more in one stage is a step */
#define STEP_MIN_SHARE 0.7   /* of a trend; if so much comes at once, it is a step */
#define STAGE_MIN_SHARE 0.04 /* all stages but one must add this much */

static Range part_of(Range whole, size_t part, size_t parts)
{
    return (Range){whole.first + range_length(whole) * part / parts,
                   whole.first + range_length(whole) * (part + 1) / parts};
}

static size_t block_count(const BinnedSeries *binned)
{
    return MIN(range_length(binned->judged), (size_t)BLOCKS);
}

static double block_mean(const BinnedSeries *binned, size_t block)
{
    return binned_mean(binned, part_of(binned->judged, block, block_count(binned)));
}

/* The first block at the top or, if the climb goes on from there to the span's end, the last. */
static size_t find_top(const BinnedSeries *binned)
{
    size_t blocks = block_count(binned), top = 0;
    double highest = 0, lowest = INFINITY;
    for (size_t i = 0; i < blocks; i++) {
        highest = MAX(highest, block_mean(binned, i));
        lowest = MIN(lowest, block_mean(binned, i));
    }
    while (top + 1 < blocks && block_mean(binned, top) - lowest < TOP_SHARE * (highest - lowest))
        top++;
    bool goes_on =
        top + BLOCKS / STAGES >= blocks && block_mean(binned, blocks - 1) >= (highest + lowest) / 2;
    return goes_on ? blocks - 1 : top;
}

/*
 * The onset for which a flat line and then a rising one fit best, by least squares. It is never
 * before the series has a value: the fit would date a new program's climb before its start.
 */
static size_t find_onset(const BinnedSeries *binned, Range range)
{
    size_t best = range.first, parts = MIN(range_length(range), (size_t)ONSETS);
    double best_fit = 0, mean = binned_mean(binned, range);
    for (size_t onset = 0; onset + 1 < parts; onset++) {
        double sum = 0, squares = 0, product = 0;
        for (size_t i = onset; i < parts; i++) {
            double climbed = (double)(i - onset);
            sum += climbed;
            squares += climbed * climbed;
            product += climbed * (binned_mean(binned, part_of(range, i, parts)) - mean);
        }
        double fit = product / sqrt(squares - sum * sum / (double)parts);
        if (fit > best_fit) {
            best_fit = fit;
            best = part_of(range, onset, parts).first;
        }
    }
    while (best + 1 < range.end && binned_mean(binned, (Range){best, best + 1}) <= 0)
        best++;
    return best;
}

static bool is_steady(const BinnedSeries *binned, Range climb)
{
    double stages[STAGES];
    for (size_t i = 0; i < STAGES; i++)
        stages[i] = binned_mean(binned, part_of(climb, i, STAGES));
    double whole = stages[STAGES - 1] - stages[0];
    size_t flat = 0;
    for (size_t i = 1; i < STAGES; i++) {
        double added = stages[i] - stages[i - 1];
        if (added > STAGE_MAX_SHARE * whole || added < -STAGE_MIN_SHARE * whole)
            return false;
        flat += added < STAGE_MIN_SHARE * whole;
    }
    return whole > 0 && flat <= 1;
}

/* One of several waves, or a wave that ebbs as slowly as it came, is the way of this series. */
static bool is_wave(const BinnedSeries *binned, const Rise *rise)
{
    double rise_by = rise->during - rise->before;
    size_t ebbing = 0;
    bool has_fallen = false;
    for (size_t i = 0; i < block_count(binned); i++) {
        Range block = part_of(binned->judged, i, block_count(binned));
        double share = (block_mean(binned, i) - rise->before) / rise_by;
        bool is_after = block.first >= rise->cells.end;
        if (share > 0.5 && (block.end <= rise->cells.first || has_fallen))
            return true;
        has_fallen |= is_after && share < 0.25;
        ebbing += is_after && share >= 0.25 && share < 0.7;
    }
    return ebbing > 2;
}

static bool exceeds_baseline(const BinnedSeries *binned, double during)
{
    Range baseline = {0, binned->grid->baseline_count};
    double level = baseline.end > 0 ? binned_mean(binned, baseline) : 0;
    return during - level >= threshold_least_rise(binned->threshold, level);
}

bool drift_find(const BinnedSeries *binned, double ratio, Rise *out)
{
    if (range_length(binned->judged) < STAGES)
        return false;
    Range climb = {binned->judged.first,
                   part_of(binned->judged, find_top(binned), block_count(binned)).end};
    climb.first = find_onset(binned, climb);
    double seconds = (double)range_length(climb) * binned->grid->step;
    if (range_length(climb) < STAGES || seconds < MIN_SECONDS || !is_steady(binned, climb))
        return false;

    Rise rise = {climb, part_of(climb, STAGES - 1, STAGES), part_of(climb, 0, STAGES),
                 .shape = SHAPE_DRIFT};
    if (climb.first - binned->judged.first >= range_length(rise.low))
        rise.low = (Range){binned->judged.first, climb.first};
    rise.before = binned_mean(binned, rise.low);
    rise.during = binned_mean(binned, rise.high);
    *out = rise;
    return rise.during >= ratio * rise.before && exceeds_baseline(binned, rise.during) &&
           rise.during - rise.before >= binned->threshold.floor &&
           (rise.during - rise.before - binned->threshold.floor) * seconds / 2 >=
               binned->threshold.excess &&
           binned_is_significant(binned, rise.before, range_length(rise.low), rise.during,
                                 range_length(rise.high), 0) &&
           !is_wave(binned, &rise);
}

/* The rise from the `width` cells before one to those from it on. */
static double jump_at(const BinnedSeries *binned, size_t cell, size_t width)
{
    return binned_mean(binned, (Range){cell, cell + width}) -
           binned_mean(binned, (Range){cell - width, cell});
}

bool drift_find_trend(const BinnedSeries *binned, Rise *out)
{
    Range all = binned->judged;
    if (range_length(all) < 2 * (size_t)MIN_SECONDS)
        return false;
    Rise rise = {{find_onset(binned, all), all.end},
                 part_of(all, 3, 4),
                 part_of(all, 0, 4),
                 .shape = SHAPE_DRIFT,
                 .needs_function = true};
    rise.before = binned_mean(binned, rise.low);
    rise.during = binned_mean(binned, rise.high);

    size_t width = range_length(rise.low), steepest = rise.low.end;
    for (size_t cell = steepest; cell + width <= all.end; cell++)
        if (jump_at(binned, cell, width) > jump_at(binned, steepest, width))
            steepest = cell;
    if (jump_at(binned, steepest, width / 4) >= STEP_MIN_SHARE * (rise.during - rise.before)) {
        rise.cells.first = steepest;
        rise.shape = SHAPE_STEP;
    }
    *out = rise;
    return rise.during - rise.before >= binned->threshold.floor / 2;
}

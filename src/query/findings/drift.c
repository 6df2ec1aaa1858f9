#include "query/findings/drift.h"

#include <math.h>

enum {
    BLOCKS = 24, /* that the span is cut into, to find where the climb tops out */
    ONSETS = 48, /* that are tried */
    STAGES = 6,  /* that the climb is cut into, to see that it is steady */
    MIN_SECONDS = 30,
};

#define TOP_SHARE 0.95       /* of the highest block: what is this high is still the top */
#define STAGE_MAX_SHARE 0.45 /* of the climb; more in one stage is a step */
#define STAGE_MIN_SHARE 0.04 /* all stages but one must add this much */

static Range part_of(Range whole, size_t part, size_t parts)
{
    return (Range){whole.first + range_length(whole) * part / parts,
                   whole.first + range_length(whole) * (part + 1) / parts};
}

static size_t block_count(const Trace *trace)
{
    return MIN(range_length(trace->judged), (size_t)BLOCKS);
}

static double block_mean(const Trace *trace, size_t block)
{
    return trace_mean(trace, part_of(trace->judged, block, block_count(trace)));
}

/* The first block at the top or, if the climb goes on from there to the span's end, the last. */
static size_t find_top(const Trace *trace)
{
    size_t blocks = block_count(trace), top = 0;
    double highest = 0, lowest = INFINITY;
    for (size_t i = 0; i < blocks; i++) {
        highest = MAX(highest, block_mean(trace, i));
        lowest = MIN(lowest, block_mean(trace, i));
    }
    while (top + 1 < blocks && block_mean(trace, top) - lowest < TOP_SHARE * (highest - lowest))
        top++;
    bool goes_on =
        top + BLOCKS / STAGES >= blocks && block_mean(trace, blocks - 1) >= (highest + lowest) / 2;
    return goes_on ? blocks - 1 : top;
}

/* The onset for which a flat line and then a rising one fit best, by least squares. */
static size_t find_onset(const Trace *trace, Range range)
{
    size_t best = range.first, parts = MIN(range_length(range), (size_t)ONSETS);
    double best_fit = 0, mean = trace_mean(trace, range);
    for (size_t onset = 0; onset + 1 < parts; onset++) {
        double sum = 0, squares = 0, product = 0;
        for (size_t i = onset; i < parts; i++) {
            double climbed = (double)(i - onset);
            sum += climbed;
            squares += climbed * climbed;
            product += climbed * (trace_mean(trace, part_of(range, i, parts)) - mean);
        }
        double fit = product / sqrt(squares - sum * sum / (double)parts);
        if (fit > best_fit) {
            best_fit = fit;
            best = part_of(range, onset, parts).first;
        }
    }
    return best;
}

static bool is_steady(const Trace *trace, Range climb)
{
    double stages[STAGES];
    for (size_t i = 0; i < STAGES; i++)
        stages[i] = trace_mean(trace, part_of(climb, i, STAGES));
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
static bool is_wave(const Trace *trace, const Rise *rise)
{
    double rise_by = rise->during - rise->before;
    size_t ebbing = 0;
    bool has_fallen = false;
    for (size_t i = 0; i < block_count(trace); i++) {
        Range block = part_of(trace->judged, i, block_count(trace));
        double share = (block_mean(trace, i) - rise->before) / rise_by;
        bool is_after = block.first >= rise->cells.end;
        if (share > 0.5 && (block.end <= rise->cells.first || has_fallen))
            return true;
        has_fallen |= is_after && share < 0.25;
        ebbing += is_after && share >= 0.25 && share < 0.7;
    }
    return ebbing > 2;
}

static bool exceeds_baseline(const Trace *trace, double during)
{
    Range baseline = {0, trace->grid->baseline_count};
    double level = baseline.end > 0 ? trace_mean(trace, baseline) : 0;
    return during - level >= threshold_least_rise(trace->threshold, level);
}

bool drift_find(const Trace *trace, double ratio, Rise *out)
{
    if (range_length(trace->judged) < STAGES)
        return false;
    Range climb = {trace->judged.first,
                   part_of(trace->judged, find_top(trace), block_count(trace)).end};
    climb.first = find_onset(trace, climb);
    double seconds = (double)range_length(climb) * trace->grid->step;
    if (range_length(climb) < STAGES || seconds < MIN_SECONDS || !is_steady(trace, climb))
        return false;

    Rise rise = {climb, part_of(climb, STAGES - 1, STAGES), part_of(climb, 0, STAGES),
                 .shape = SHAPE_DRIFT};
    if (climb.first - trace->judged.first >= range_length(rise.low))
        rise.low = (Range){trace->judged.first, climb.first};
    rise.before = trace_mean(trace, rise.low);
    rise.during = trace_mean(trace, rise.high);
    *out = rise;
    return rise.during >= ratio * rise.before && exceeds_baseline(trace, rise.during) &&
           rise.during - rise.before >= trace->threshold.floor &&
           (rise.during - rise.before - trace->threshold.floor) * seconds / 2 >=
               trace->threshold.excess &&
           trace_is_significant(trace, rise.before, range_length(rise.low), rise.during,
                                range_length(rise.high), 0) &&
           !is_wave(trace, &rise);
}

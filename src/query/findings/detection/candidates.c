#include "query/findings/detection/candidates.h"

#include <math.h>

enum {
    DEPTH_MAX = 64,        /* this and the next bound the work on a series that is all bursts */
    CANDIDATES_MAX = 4096, /* more than a day of a job that runs each half minute */
    LULL_PARTS = 5,        /* a lull is this part of a range, */
    LULL_MIN_CELLS = 4,    /* and at least this long */
};

/* The cells among which a candidate is looked for. */
typedef struct Segment {
    const BinnedSeries *binned;
    Range among;
    double level; /* of the baseline, or NAN to compare with the rest of those cells */
} Segment;

static double level_beside(const Segment *segment, Range range)
{
    const double *sums = segment->binned->sums;
    if (!isnan(segment->level))
        return segment->level;
    double rest =
        sums[segment->among.end] - sums[range.end] + sums[range.first] - sums[segment->among.first];
    return rest / (double)(range_length(segment->among) - range_length(range));
}

/* The fall in the squared error if the range gets a level of its own; 0 if it is too low. */
static double contrast_of(const Segment *segment, Range range)
{
    const BinnedSeries *binned = segment->binned;
    double cells = (double)range_length(range), all = (double)range_length(segment->among);
    double during = binned_mean(binned, range);
    if (during < binned->threshold.floor || (cells == all && isnan(segment->level)))
        return 0;
    double before = level_beside(segment, range);
    if (!threshold_is_met(binned->threshold, before, during, cells * binned->grid->step))
        return 0;
    return (during - before) * (during - before) * cells *
           (isnan(segment->level) ? 1 - cells / all : 1);
}

typedef struct Best {
    Range range;
    double contrast;
} Best;

static void try_range(const Segment *segment, Range range, Best *best)
{
    double contrast = contrast_of(segment, range);
    if (contrast > best->contrast)
        *best = (Best){range, contrast};
}

/* Tries lengths a quarter apart at places a quarter apart, and then moves the best one's ends. */
static Best find_best(const Segment *segment)
{
    Range among = segment->among;
    Best best = {0};
    for (size_t length = 1; length <= range_length(among); length += MAX(length / 4, 1)) {
        for (size_t first = among.first; first + length < among.end; first += MAX(length / 4, 1))
            try_range(segment, (Range){first, first + length}, &best);
        try_range(segment, (Range){among.end - length, among.end}, &best);
    }
    for (int round = 0; round < 2 && best.contrast > 0; round++) {
        for (size_t first = among.first; first < best.range.end; first++)
            try_range(segment, (Range){first, best.range.end}, &best);
        for (size_t end = among.end; end > best.range.first; end--)
            try_range(segment, (Range){best.range.first, end}, &best);
    }
    return best;
}

/* Whether a range falls back for a good while, as between two runs of a job. */
static bool has_lull(const Segment *segment, Range range)
{
    size_t length = MAX(range_length(range) / LULL_PARTS, (size_t)LULL_MIN_CELLS);
    double level = level_beside(segment, range);
    double low = level + (binned_mean(segment->binned, range) - level) / 4;
    for (size_t first = range.first; first + length <= range.end; first++)
        if (binned_mean(segment->binned, (Range){first, first + length}) < low)
            return true;
    return false;
}

static int search_among(Segment segment, int depth, RangeList *out)
{
    Best best = depth < DEPTH_MAX && out->count < CANDIDATES_MAX ? find_best(&segment) : (Best){0};
    if (best.contrast == 0)
        return 0;
    size_t position = out->count;
    TRY(VEC_PUSH(out, best.range));
    TRY(search_among((Segment){segment.binned, best.range, NAN}, depth + 1, out));
    if (out->count >= position + 3 && has_lull(&segment, best.range))
        out->items[position] = (Range){0};

    Segment left = segment, right = segment;
    left.among.end = best.range.first;
    right.among.first = best.range.end;
    TRY(search_among(left, depth + 1, out));
    return search_among(right, depth + 1, out);
}

int candidates_find(const BinnedSeries *binned, RangeList *out)
{
    Range baseline = {0, binned->grid->baseline_count};
    double level = baseline.end > 0 ? binned_mean(binned, baseline) : NAN;
    TRY(search_among((Segment){binned, binned->judged, level}, 0, out));
    size_t kept = 0;
    VEC_FOREACH (range, out)
        if (range_length(*range) > 0)
            out->items[kept++] = *range;
    out->count = kept;
    return 0;
}

#include "query/findings/rises.h"

#include <math.h>

#include "query/findings/candidates.h"
#include "query/findings/schedule.h"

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

typedef struct Judge {
    const Trace *trace;
    RangeList candidates;
    U32Vec owners;      /* by cell: the innermost candidate that was accepted there, plus one */
    VEC(double) values; /* scratch */
} Judge;

/* The ordinary cells that a candidate is compared with. */
typedef struct Reference {
    size_t cells;
    double mean;
    double variance; /* from one cell to the next, which leaves out any wandering */
    double median;   /* of blocks as long as the candidate, as far as there is room */
    double wander;   /* those blocks' standard deviation, less what the variance explains */
} Reference;

static void judge_deinit(Judge *judge)
{
    VEC_DEINIT(&judge->candidates);
    VEC_DEINIT(&judge->owners);
    VEC_DEINIT(&judge->values);
}

static bool has_baseline(const Trace *trace, uint32_t owner)
{
    return trace->grid->baseline_count > 0 && owner == 0;
}

static void gather(Judge *judge, Range range, uint32_t owner)
{
    for (size_t i = range.first; i < range.end; i++)
        if (judge->owners.items[i] == owner)
            judge->values.items[judge->values.count++] = judge->trace->rates[i];
}

/* Uses up what was gathered. */
static Reference take_reference(Judge *judge, size_t length)
{
    double *values = judge->values.items;
    Reference reference = {.cells = TAKE(judge->values.count)};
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

static Range reach_of(const Trace *trace, Range range)
{
    size_t reach = MAX(REACH_LENGTHS * range_length(range), (size_t)REACH_MIN_CELLS);
    return (Range){range.first - MIN(reach, range.first - trace->judged.first),
                   MIN(range.end + reach, trace->judged.end)};
}

static Reference reference_of(Judge *judge, Range range, uint32_t owner)
{
    Range reach = reach_of(judge->trace, range);
    if (has_baseline(judge->trace, owner)) {
        gather(judge, (Range){0, judge->trace->grid->baseline_count}, 0);
    } else {
        gather(judge, (Range){reach.first, range.first}, owner);
        gather(judge, (Range){range.end, reach.end}, owner);
    }
    return take_reference(judge, range_length(range));
}

static bool is_opening(const Trace *trace, Range range)
{
    size_t margin = trace->grid->step == STEP_SECOND ? OPENING_CELLS : 1;
    return range.first < trace->judged.first + margin;
}

static bool starts_sharply(const Trace *trace, Range range, double rise)
{
    size_t cells = MIN(MAX(range_length(range) / 6, 1), range.first - trace->judged.first);
    return trace_mean(trace, (Range){range.first, range.first + cells}) -
               trace_mean(trace, (Range){range.first - cells, range.first}) >=
           SHARP_MIN_SHARE * rise;
}

static bool baseline_reaches(const Trace *trace, size_t length, double rate)
{
    for (size_t first = 0; first + length <= trace->grid->baseline_count; first++)
        if (trace_mean(trace, (Range){first, first + length}) >= rate)
            return true;
    return false;
}

/* The end of a dip is no rise, and what is high for most of the span from its start is the rule. */
static bool stands_out_in_time(Judge *judge, Range range, uint32_t owner, const Reference *around)
{
    const Trace *trace = judge->trace;
    double during = trace_mean(trace, range);
    if (has_baseline(trace, owner))
        return !baseline_reaches(trace, range_length(range),
                                 around->mean + USUAL_SHARE * (during - around->mean));
    if (around->cells < (trace->grid->step == STEP_SECOND ? REFERENCE_MIN : REFERENCE_MIN / 2))
        return false;
    if (is_opening(trace, range))
        return range_length(range) >= ENDING_MIN_CELLS &&
               during >= GRADUAL_MIN_RATIO * around->mean &&
               2 * range_length(range) <= range_length(trace->judged);

    gather(judge, (Range){reach_of(trace, range).first, range.first}, owner);
    Reference earlier = take_reference(judge, range_length(range));
    return earlier.cells > 0 &&
           during - earlier.median >= threshold_least_rise(trace->threshold, earlier.median) &&
           (during >= GRADUAL_MIN_RATIO * around->mean ||
            starts_sharply(trace, range, during - around->mean));
}

static bool is_rise(Judge *judge, Range range, uint32_t owner)
{
    const Trace *trace = judge->trace;
    Reference around = reference_of(judge, range, owner);
    double during = trace_mean(trace, range), before = MAX(around.mean, around.median);
    size_t length = range_length(range);
    return around.cells > 0 &&
           threshold_is_met(trace->threshold, before, during, (double)length * trace->grid->step) &&
           during - around.median >= WANDER_DEVIATIONS * around.wander &&
           trace_is_significant(trace, around.mean, around.cells, during, length,
                                around.variance) &&
           stands_out_in_time(judge, range, owner, &around);
}

static void set_owner(Judge *judge, Range range, uint32_t owner)
{
    for (size_t i = range.first; i < range.end; i++)
        judge->owners.items[i] = owner;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Among the many candidates that noise makes, a few keep a schedule by chance. */
static bool exceeds_mean(const Trace *trace, Range range)
{
    return trace_is_significant(trace, trace_mean(trace, trace->judged),
                                range_length(trace->judged), trace_mean(trace, range),
                                range_length(range), 0);
}

/*
 * A job that runs on schedule may fill much of the time, and would make its own reference noisy. So
 * if the outermost candidates keep one, none of them is ordinary.
 */
static int set_scheduled_aside(Judge *judge)
{
    const Trace *trace = judge->trace;
    AUTO_VEC U64Vec times = {0};
    VEC_FOREACH (range, &judge->candidates) {
        if (judge->owners.items[range->first] != 0)
            continue;
        set_owner(judge, *range, (uint32_t)(range - judge->candidates.items) + 1);
        if (range->first > trace->judged.first && exceeds_mean(trace, *range))
            TRY(VEC_PUSH(&times, trace->grid->cells.items[range->first].start_ns));
    }
    VEC_SORT(&times, compare_times);
    AUTO_FREE bool *on_time = TRY_ALLOC(calloc(times.count + 1, sizeof(*on_time)));
    if (schedule_find(times.items, times.count, trace->grid->step, on_time) == 0)
        set_owner(judge, trace->judged, 0);
    return 0;
}

/* The ordinary cells just before a range or, if those are few, just after it. */
static Range low_beside(const Judge *judge, Range range, uint32_t owner)
{
    const Trace *trace = judge->trace;
    if (has_baseline(trace, owner))
        return (Range){0, trace->grid->baseline_count};
    Range reach = reach_of(trace, range);
    Range before = {range.first, range.first}, after = {range.end, range.end};
    while (before.first > reach.first && judge->owners.items[before.first - 1] == owner)
        before.first--;
    while (after.end < reach.end && judge->owners.items[after.end] == owner)
        after.end++;
    return range_length(before) >= MIN(range_length(after), (size_t)REFERENCE_MIN) ? before : after;
}

static Shape shape_of(const Trace *trace, Range range, uint32_t owner)
{
    if (is_opening(trace, range) && !has_baseline(trace, owner))
        return SHAPE_ENDING;
    size_t margin = trace->grid->step == STEP_SECOND ? 2 : 0;
    return range.end + margin >= trace->judged.end ? SHAPE_STEP : SHAPE_SPIKE;
}

/* Now that all are known, `before` is taken without the others. */
static Rise describe(Judge *judge, Range range, uint32_t owner)
{
    return (Rise){.cells = range,
                  .high = range,
                  .low = low_beside(judge, range, owner),
                  .before = reference_of(judge, range, owner).mean,
                  .during = trace_mean(judge->trace, range),
                  .shape = shape_of(judge->trace, range, owner)};
}

typedef struct Accepted {
    Range range;
    uint32_t owner; /* of the cells around it */
} Accepted;

int rises_find(const Trace *trace, RiseList *out)
{
    CLEANUP(judge_deinit) Judge judge = {.trace = trace};
    TRY(candidates_find(trace, &judge.candidates));
    if (judge.candidates.count == 0)
        return 0;
    TRY(VEC_EXTEND(&judge.owners, trace->grid->cells.count));
    TRY(VEC_RESERVE(&judge.values, trace->grid->cells.count));
    TRY(set_scheduled_aside(&judge));

    AUTO_VEC VEC(Accepted) accepted = {0};
    for (uint32_t i = 0; i < judge.candidates.count; i++) {
        Range range = judge.candidates.items[i];
        uint32_t owner = judge.owners.items[range.first];
        owner = owner == i + 1 ? 0 : owner;
        if (!is_rise(&judge, range, owner))
            continue;
        TRY(VEC_PUSH(&accepted, (Accepted){range, owner}));
        if (shape_of(trace, range, owner) != SHAPE_ENDING)
            set_owner(&judge, range, i + 1);
    }
    VEC_FOREACH (one, &accepted)
        TRY(VEC_PUSH(out, describe(&judge, one->range, one->owner)));
    return 0;
}

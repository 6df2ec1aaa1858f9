#include "query/findings/detection/search.h"

#include <math.h>

#include "common/base/clock.h"
#include "query/findings/detection/drift.h"
#include "query/findings/detection/rises.h"
#include "query/findings/series/scatter.h"
#include "query/findings/series/thresholds.h"

#define CONSTANT_THROTTLING 0.5 /* of the periods: this is a finding even if it is nothing new */
#define ONE_THREAD_MAX 1.001    /* with room for rounding */
#define PEAK_MIN_CORES 0.7
#define PEAK_MIN_EXCESS 1.5 /* CPU seconds, in the peak or in its step */
#define PEAK_DEVIATIONS 5

enum { CONSTANT_MIN_SECONDS = 20, PEAKS_MIN = 4 };

/* The search of the series that share an observed time, on one grid. */
typedef struct GridSearch {
    const SeriesSet *set;
    Scope scope;
    AnomalyList *out;
    bool is_partial; /* the grid has only parts of a time that a coarser one has whole */
    Grid grid;
    VEC(double) rates, sums;
    RiseList rises;
} GridSearch;

static void grid_search_deinit(GridSearch *search)
{
    grid_deinit(&search->grid);
    VEC_DEINIT(&search->rates);
    VEC_DEINIT(&search->sums);
    VEC_DEINIT(&search->rises);
}

static Span span_of(const Grid *grid, Range range)
{
    return range_length(range) > 0 ? grid_span(grid, range.first, range.end) : (Span){0};
}

/* Stacks are read for three minutes of each side at most, or for one coarser cell. */
static size_t evidence_cells(const Grid *grid, Range range)
{
    return MIN(range_length(range), grid->step == STEP_SECOND ? 180U : 1U);
}

static Range highest_part(const BinnedSeries *binned, Range range)
{
    size_t cells = evidence_cells(binned->grid, range);
    Range best = {range.first, range.first + cells};
    for (size_t first = range.first; first + cells <= range.end; first++)
        if (binned_mean(binned, (Range){first, first + cells}) > binned_mean(binned, best))
            best = (Range){first, first + cells};
    return best;
}

/* A coarse cell next to a rise may hold its start, so the one before that is taken. */
static Range nearest_part(const Grid *grid, const Rise *rise)
{
    Range low = rise->low;
    size_t cells = evidence_cells(grid, low);
    if (low.first >= rise->cells.end)
        return (Range){low.first, low.first + cells};
    low.end -= low.end == rise->cells.first && range_length(low) > 1;
    return (Range){low.end - MIN(cells, range_length(low)), low.end};
}

/*
 * The search takes every sample for one at the full rate. So a rise is tested again where the CPU
 * budget left fewer, in it or in the time that it is compared with.
 */
static bool holds_with_fewer_samples(const GridSearch *search, const Series *series,
                                     BinnedSeries binned, const Rise *rise)
{
    Range low = range_length(rise->low) > 0 ? rise->low : binned.judged;
    StringId host = series->key.host;
    BudgetLevel before = series_budget_level(search->set, host, span_of(&search->grid, low));
    BudgetLevel during = series_budget_level(search->set, host, span_of(&search->grid, rise->high));

    /* A short process is seen only if it is sampled, so a lower rate hid some. */
    if (series->key.measure == MEASURE_STARTS)
        return before < BUDGET_RATE_4TH ||
               threshold_is_met(binned.threshold, rise->before * budget_level_rate_divisor(before),
                                rise->during, (double)range_length(rise->high) * search->grid.step);
    if (!measure_is_of_samples(series->key.measure))
        return true;
    binned.quantum = series_quantum_at(search->set, series, MAX(before, during));
    binned.is_one_thread = false;
    return binned.quantum <= series->quantum ||
           binned_is_significant(&binned, rise->before, range_length(low), rise->during,
                                 range_length(rise->high), 0);
}

static int add_anomaly(GridSearch *search, const Series *series, const BinnedSeries *binned,
                       const Rise *rise)
{
    const Grid *grid = &search->grid;
    Anomaly anomaly = {
        .key = series->key,
        .span = span_overlap(span_of(grid, rise->cells), search->scope.judged),
        .high = span_of(grid, highest_part(binned, rise->high)),
        .low = span_of(grid, nearest_part(grid, rise)),
        .step = grid->step,
        .before = rise->before,
        .during = rise->during,
        .excess = (binned_mean(binned, rise->cells) - rise->before) *
                  (double)range_length(rise->cells) * grid->step,
        .shape = rise->shape,
        .of_kernel = series->of_kernel,
        .needs_function = rise->needs_function,
        .cause = NO_CAUSE,
        .dismissed = rise->needs_function,
    };
    if (rise->shape == SHAPE_STEP && binned->judged.end < grid->cells.count)
        anomaly.shape = SHAPE_SPIKE;
    return VEC_PUSH(search->out, anomaly);
}

/* Every kill is an anomaly, with those in the cells next to it. */
static int find_kills(const BinnedSeries *binned, RiseList *out)
{
    for (size_t first = binned->judged.first; first < binned->judged.end; first++) {
        Range run = {first, first};
        while (run.end < binned->judged.end && binned->rates[run.end] > 0)
            run.end++;
        if (run.end > first)
            TRY(VEC_PUSH(out, (Rise){run, run, .during = binned_mean(binned, run)}));
        first = run.end;
    }
    return 0;
}

static int find_constant_throttling(const BinnedSeries *binned, RiseList *out)
{
    double share = binned_mean(binned, binned->judged);
    if (out->count > 0 || binned->grid->baseline_count > 0 || share < CONSTANT_THROTTLING ||
        range_length(binned->judged) * binned->grid->step < CONSTANT_MIN_SECONDS)
        return 0;
    return VEC_PUSH(
        out, (Rise){binned->judged, binned->judged, .during = share, .shape = SHAPE_CONSTANT});
}

/* A drift takes the place of the rises that are parts of its climb or its top. */
static int add_drift(const SeriesSet *set, const Series *series, BinnedSeries binned,
                     RiseList *rises)
{
    double ratio;
    Rise drift;
    binned.threshold = threshold_of_drift(set, series, &ratio);
    if (!drift_find(&binned, ratio, &drift))
        return 0;
    size_t kept = 0;
    VEC_FOREACH (rise, rises) {
        if (rise->cells.first >= drift.cells.end || rise->cells.end <= drift.cells.first)
            rises->items[kept++] = *rise;
        else
            drift.cells.end = MAX(drift.cells.end, rise->cells.end);
    }
    rises->count = kept;
    return VEC_PUSH(rises, drift);
}

static int add_trend(const BinnedSeries *binned, RiseList *rises)
{
    Rise trend;
    if (rises->count > 0 || binned->grid->step != STEP_SECOND || binned->grid->baseline_count > 0 ||
        !drift_find_trend(binned, &trend))
        return 0;
    return VEC_PUSH(rises, trend);
}

static int search_binned(GridSearch *search, const Series *series, const BinnedSeries *binned)
{
    RiseList *rises = &search->rises;
    rises->count = 0;
    if (series->key.measure == MEASURE_OOM_KILLS) {
        TRY(find_kills(binned, rises));
    } else {
        TRY(rises_find(binned, rises));
        if (!search->is_partial)
            TRY(add_drift(search->set, series, *binned, rises));
        if (!search->is_partial && series->key.measure == MEASURE_THROTTLED)
            TRY(find_constant_throttling(binned, rises));
        if (!search->is_partial && series->key.measure == MEASURE_CPU)
            TRY(add_trend(binned, rises));
    }
    VEC_FOREACH (rise, rises)
        if ((!search->is_partial || rise->shape != SHAPE_ENDING) &&
            holds_with_fewer_samples(search, series, *binned, rise))
            TRY(add_anomaly(search, series, binned, rise));
    return 0;
}

/* Parts of a long span that lie far apart have their own levels, and are judged apart. */
static Range next_part(const GridSearch *search, size_t first)
{
    const Cell *cells = search->grid.cells.items;
    uint64_t gap_ns = 2 * NS_PER_S * MAX(search->grid.step, STEP_10_MINUTES / 4);
    Range part = {first, first + 1};
    while (
        part.end < search->grid.cells.count &&
        (!search->is_partial || cells[part.end].start_ns - cells[part.end - 1].start_ns <= gap_ns))
        part.end++;
    return part;
}

static bool is_one_thread(const Series *series, const Grid *grid, const double *rates)
{
    if (series->key.measure != MEASURE_WAITING || series->key.wait == WAIT_CPU ||
        grid->step != STEP_SECOND)
        return false;
    for (size_t i = 0; i < grid->cells.count; i++)
        if (rates[i] > ONE_THREAD_MAX)
            return false;
    return true;
}

static int search_series(GridSearch *search, const Series *series, size_t series_count)
{
    const Grid *grid = &search->grid;
    double *rates = search->rates.items, *sums = search->sums.items;
    grid_fill(grid, series, rates);
    for (size_t i = 0; i < grid->cells.count; i++)
        sums[i + 1] = sums[i] + rates[i];
    BinnedSeries binned = {grid,
                           rates,
                           sums,
                           .threshold = threshold_of(search->set, series),
                           .quantum = series->quantum,
                           .is_one_thread = is_one_thread(series, grid, rates),
                           .series_count = series_count};
    for (size_t first = grid->baseline_count; first < grid->cells.count;
         first = binned.judged.end) {
        binned.judged = next_part(search, first);
        TRY(search_binned(search, series, &binned));
    }
    return 0;
}

/* The busiest seconds */

static const Point *step_at(const Series *observed, Span second)
{
    VEC_FOREACH (point, &observed->points)
        if (point->step > STEP_SECOND && spans_overlap(point->span, second))
            return point;
    return NULL;
}

/* It must stand out from its own step too, or it is only part of a longer rise. */
static int judge_peak(GridSearch *search, const Series *peaks, size_t cell)
{
    const SeriesSet *set = search->set;
    Anomaly anomaly = {peaks->key, .step = STEP_SECOND, .during = search->rates.items[cell],
                       .of_kernel = peaks->of_kernel, .cause = NO_CAUSE};
    anomaly.key.measure = MEASURE_CPU;
    anomaly.span = anomaly.high = grid_span(&search->grid, cell, cell + 1);
    const Point *step = step_at(series_observed(set, anomaly.key), anomaly.span);
    if (!step)
        return 0;
    uint64_t length_ns = span_duration_ns(step->span);
    anomaly.low =
        (Span){step->span.start_ns - MIN(length_ns, step->span.start_ns), step->span.start_ns};
    double own = series_rate(set, anomaly.key, step->span, STEP_DAY);
    anomaly.before = MIN(own, series_rate(set, anomaly.key, anomaly.low, STEP_DAY));
    anomaly.excess = MAX(anomaly_rise(&anomaly), (own - anomaly.before) * span_seconds(step->span));
    if (anomaly.during - own < threshold_least_rise((Threshold){.floor = PEAK_MIN_CORES}, own) ||
        anomaly.excess < PEAK_MIN_EXCESS)
        return 0;
    return VEC_PUSH(search->out, anomaly);
}

/* A step's busiest second is always above the mean, so it is compared with other steps' busiest. */
static int search_peaks(GridSearch *search, const Series *peaks)
{
    const Grid *grid = &search->grid;
    size_t count = grid->baseline_count >= PEAKS_MIN ? grid->baseline_count : grid->cells.count;
    grid_fill(grid, peaks, search->sums.items);
    grid_fill(grid, peaks, search->rates.items);
    Scatter usual = count >= PEAKS_MIN ? scatter_of(search->sums.items, count) : (Scatter){0};
    for (size_t i = grid->baseline_count; i < grid->cells.count; i++) {
        double rise = search->rates.items[i] - usual.median;
        if (rise < PEAK_MIN_CORES)
            continue;
        BudgetLevel level =
            series_budget_level(search->set, peaks->key.host, grid_span(grid, i, i + 1));
        double quantum = series_quantum_at(search->set, peaks, level);
        if (rise >= PEAK_DEVIATIONS * MAX(usual.deviation, sqrt(quantum * usual.median)))
            TRY(judge_peak(search, peaks, i));
    }
    return 0;
}

/* The grids */

static bool is_worth_searching(const SeriesSet *set, const Series *series)
{
    Threshold threshold = threshold_of(set, series);
    return series->key.measure == MEASURE_OOM_KILLS || series->key.measure == MEASURE_PEAK_CPU ||
           (threshold.floor > 0 && series->total >= threshold.excess);
}

static int search_grid(GridSearch *search, const Series *observed, uint32_t step)
{
    const SeriesSet *set = search->set;
    Grid *grid = &search->grid;
    TRY(grid_make(observed, search->scope, step, grid));
    bool lacks_baseline = search->scope.baseline.end_ns > 0 && grid->baseline_count == 0;
    if (grid->cells.count == grid->baseline_count ||
        (lacks_baseline && observed->key.measure != MEASURE_PEAKS_OBSERVED))
        return 0;
    TRY(VEC_EXTEND(&search->rates, grid->cells.count));
    TRY(VEC_EXTEND(&search->sums, grid->cells.count + 1));

    AUTO_VEC VEC(const Series *) chosen = {0};
    VEC_FOREACH (series, &set->list)
        if (series->key.host == observed->key.host &&
            !measure_is_observed_time(series->key.measure) &&
            series_observed(set, series->key) == observed && is_worth_searching(set, series))
            TRY(VEC_PUSH(&chosen, series));
    VEC_FOREACH (series, &chosen)
        TRY((*series)->key.measure == MEASURE_PEAK_CPU
                ? search_peaks(search, *series)
                : search_series(search, *series, chosen.count));
    return 0;
}

/*
 * Sets how much of the judged time is known in steps of at most `step`. Returns 1 if some of it is
 * in steps of exactly that length, 0 if none is, or -ENOMEM.
 */
static int time_known_to(const Series *observed, Span judged, uint32_t step, uint64_t *known_ns)
{
    AUTO_VEC SpanList spans = {0};
    bool has_step = false;
    VEC_FOREACH (point, &observed->points) {
        if (point->step > step || !spans_overlap(point->span, judged))
            continue;
        TRY(span_list_add(&spans, span_overlap(point->span, judged)));
        has_step |= point->step == step;
    }
    *known_ns = span_list_duration_ns(&spans);
    return has_step;
}

static int search_grids(const SeriesSet *set, const Series *observed, Scope scope, AnomalyList *out)
{
    static const uint32_t steps[] = {STEP_SECOND, STEP_10_MINUTES, STEP_HOUR, STEP_DAY};
    uint64_t all_ns, known_ns;
    TRY(time_known_to(observed, scope.judged, STEP_DAY, &all_ns));
    for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
        if (!TRY(time_known_to(observed, scope.judged, steps[i], &known_ns)))
            continue;
        CLEANUP(grid_search_deinit)
        GridSearch search = {set, scope, out, .is_partial = known_ns < all_ns};
        TRY(search_grid(&search, observed, steps[i]));
        if (!search.is_partial && search.grid.cells.count < GRID_CELLS_MAX / 2)
            break;
    }
    return 0;
}

int search_anomalies(const SeriesSet *set, Scope scope, AnomalyList *out)
{
    VEC_FOREACH (series, &set->list)
        if (measure_is_observed_time(series->key.measure))
            TRY(search_grids(set, series, scope, out));
    return 0;
}

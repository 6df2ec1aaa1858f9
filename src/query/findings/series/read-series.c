#include "query/findings/series/read-series.h"

#include "common/base/sort.h"
#include "common/base/units.h"
#include "query/findings/series/sample-series.h"
#include "query/findings/series/scatter.h"
#include "query/findings/series/thresholds.h"
#include "query/findings/series/usage-series.h"

#define WHOLE_MAX_NS (2 * NS_PER_HOUR) /* a longer span is read by its sums first */

enum {
    /* Entries, time buckets, frames and locations. So many take about a second to read. */
    DETAIL_BUDGET = 8000000,
    WINDOW_COST = 2000, /* what it takes to read a window at all, in the same unit */
    NEIGHBOURS = 6,     /* the slots to each side that one is compared with */
};

/* A slot that is known by its sums. */
typedef struct SummedSlot {
    StringId host;
    Span span;
    double score;
} SummedSlot;

typedef struct SeriesReader {
    SeriesSet *set;
    VEC(SummedSlot) slots;
    size_t work;
} SeriesReader;

static void series_reader_deinit(SeriesReader *reader)
{
    VEC_DEINIT(&reader->slots);
}

static int add_profile(void *context, UNUSED const char *path, Profile *profile)
{
    SeriesReader *reader = context;
    if (profile_is_sums(profile) && profile->sources.count > 0) {
        const char *host = profile_text(profile, profile->sources.items[0].host);
        SummedSlot slot = {.host = TRY(strings_add(&reader->set->strings, host)),
                           .span = {profile->start_ns, profile->end_ns}};
        TRY(VEC_PUSH(&reader->slots, slot));
    }
    TRY(series_add_samples(reader->set, profile));
    return series_add_usage(reader->set, profile);
}

static int add_detail(void *context, const char *path, Profile *profile)
{
    SeriesReader *reader = context;
    reader->work += WINDOW_COST + profile->entries.count + profile->buckets.count +
                    profile->frames.count + profile->catalog.locations.count;
    return add_profile(context, path, profile);
}

int read_part_again(const Selection *selection, Span span, ProfileHandler *handler, void *context,
                    Error *error)
{
    Selection part = *selection;
    part.since_ns = span.start_ns;
    part.until_ns = span.end_ns;
    CLEANUP(coverage_deinit) Coverage coverage = {0};
    Error reason = {0};
    ReadObserver quiet = read_observer_quiet();
    int r = selection_read(&part, &quiet, handler, context, &coverage, &reason);
    return r >= 0 || r == -ENODATA ? 0 : ERROR(error, r, "%s", error_text(&reason, r));
}

/* How far a slot's amount is above those around it, in units of how much those vary. */
static double outlier_score(const double *amounts, size_t count, size_t slot, Threshold threshold)
{
    double around[2 * NEIGHBOURS + 1];
    size_t first = slot - MIN(slot, (size_t)NEIGHBOURS), taken = 0;
    for (size_t i = first; i < MIN(count, slot + NEIGHBOURS + 1); i++)
        around[taken++] = amounts[i];
    Scatter usual = scatter_of(around, taken);
    double least = MAX(threshold.excess, threshold.floor);
    return (amounts[slot] - usual.median) / (usual.deviation + least);
}

/* `slots` are one host's, oldest first. */
static void score_slots(const Series *series, Threshold threshold, SummedSlot *slots, size_t count,
                        double *amounts)
{
    memset(amounts, 0, count * sizeof(*amounts));
    VEC_FOREACH (point, &series->points) {
        size_t slot = PARTITION_POINT(i, count, slots[i].span.end_ns <= point->span.start_ns);
        if (slot < count && point->step > STEP_SECOND &&
            spans_overlap(slots[slot].span, point->span))
            amounts[slot] += point->amount;
    }
    /* Memory is a level, whose threshold is one for a single moment. */
    bool is_level = threshold.excess == 0;
    for (size_t i = 0; i < count && is_level; i++)
        amounts[i] /= MAX(span_seconds(slots[i].span), 1);
    for (size_t i = 0; i < count; i++)
        slots[i].score = MAX(slots[i].score, outlier_score(amounts, count, i, threshold));
}

static int compare_by_host(const void *left, const void *right)
{
    const SummedSlot *a = left, *b = right;
    return COMPARE(a->host, b->host) ?: COMPARE(a->span.start_ns, b->span.start_ns);
}

static int compare_by_score(const void *left, const void *right)
{
    const SummedSlot *a = left, *b = right;
    return COMPARE(b->score, a->score) ?: compare_by_host(b, a);
}

static int rank_slots(SeriesReader *reader)
{
    SummedSlot *slots = reader->slots.items;
    size_t count = reader->slots.count;
    AUTO_FREE double *amounts = TRY_ALLOC(calloc(count + 1, sizeof(*amounts)));
    VEC_SORT(&reader->slots, compare_by_host);
    VEC_FOREACH (series, &reader->set->list) {
        Threshold threshold = threshold_of(reader->set, series);
        if (threshold.floor == 0 || series->total < threshold.excess)
            continue;
        size_t first = PARTITION_POINT(i, count, slots[i].host < series->key.host);
        size_t end = PARTITION_POINT(i, count, slots[i].host <= series->key.host);
        score_slots(series, threshold, slots + first, end - first, amounts);
    }
    VEC_SORT(&reader->slots, compare_by_score);
    return 0;
}

static int read_details(SeriesReader *reader, const Selection *selection, uint64_t *summed_ns,
                        Error *error)
{
    TRY(rank_slots(reader));
    VEC_FOREACH (slot, &reader->slots) {
        if (reader->work >= DETAIL_BUDGET) {
            *summed_ns += span_duration_ns(slot->span);
            continue;
        }
        char *host = (char *)series_text(reader->set, slot->host);
        Selection of_host = *selection;
        of_host.hosts = (TextList){.items = &host, .count = 1};
        TRY(read_part_again(&of_host, slot->span, add_detail, reader, error));
    }
    return 0;
}

int read_series(const Selection *selection, ReadObserver *observer, SeriesSet *set,
                Coverage *coverage, uint64_t *summed_ns, Error *error)
{
    CLEANUP(series_reader_deinit) SeriesReader reader = {.set = set};
    Selection first = *selection;
    if ((selection->until_ns ?: realtime_ns()) > selection->since_ns + WHOLE_MAX_NS)
        first.needs = NEEDS_SLOT_SUMS;
    TRY(selection_read(&first, observer, add_profile, &reader, coverage, error));
    return reader.slots.count > 0 ? read_details(&reader, selection, summed_ns, error) : 0;
}

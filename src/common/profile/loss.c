#include "common/profile/loss.h"

#include "common/base/sort.h"
#include "common/base/text.h"

/* A loss is shared among ever more seconds, until it is at most this many times their weight. */
enum { SCALE_MAX = 4 };

/* Weight that was sampled, under the key that a loss beside it would have. */
typedef struct Sampled {
    LossKey key;
    uint32_t entry;
    uint64_t weight;
} Sampled;

typedef VEC(Sampled) SampledList;

static Sampled sampled_of(const Profile *profile, uint32_t position, uint32_t second,
                          uint64_t weight)
{
    const ProfileEntry *entry = &profile->entries.items[position];
    const Process *process =
        &profile->processes.items[profile->threads.items[entry->key.thread].process];
    const char *name = profile_text(profile, process->name);
    bool idle =
        process->pid == 0 && !text_equal(name, NAME_EXCLUDED) && !text_equal(name, NAME_OVERFLOW);
    return (Sampled){{entry->key.event, process->source, idle, second}, position, weight};
}

static int list_sampled(const Profile *profile, SampledList *list)
{
    AUTO_FREE uint64_t *timed = TRY_ALLOC(calloc(profile->entries.count + 1, sizeof(*timed)));
    VEC_FOREACH (bucket, &profile->buckets) {
        timed[bucket->entry] += bucket->count.weight;
        if (bucket->count.weight > 0)
            TRY(VEC_PUSH(list,
                         sampled_of(profile, bucket->entry, bucket->second, bucket->count.weight)));
    }
    for (uint32_t i = 0; i < profile->entries.count; i++) {
        uint64_t weight = profile->entries.items[i].count.weight;
        if (weight > timed[i])
            TRY(VEC_PUSH(list, sampled_of(profile, i, SECOND_UNKNOWN, weight - timed[i])));
    }
    return 0;
}

int loss_place_rest(Profile *profile)
{
    AUTO_VEC SampledList list = {0};
    AUTO_VEC VEC(SourceTotals) all = {0};
    TRY(VEC_EXTEND(&all, profile->sources.count * profile->events.count));
    profile_sum_sources(profile, all.items);

    bool has_rest = false;
    for (size_t i = 0; i < all.count; i++) {
        const SourceTotals *totals = &all.items[i];
        if (totals->lost <= totals->placed)
            continue;
        LossKey key = {.event = (uint32_t)(i % profile->events.count),
                       .source = (uint32_t)(i / profile->events.count),
                       .second = SECOND_UNKNOWN};
        TRY(profile_add_loss(profile, &(Loss){key, .samples = totals->lost - totals->placed}));
        has_rest = true;
    }
    if (has_rest)
        TRY(list_sampled(profile, &list));

    VEC_FOREACH (sampled, &list) {
        const SourceTotals *totals =
            &all.items[sampled->key.source * profile->events.count + sampled->key.event];
        if (totals->lost <= totals->placed)
            continue;
        uint64_t weight = share_of(sampled->weight, totals->lost - totals->placed, totals->samples);
        TRY(profile_add_loss(profile, &(Loss){sampled->key, .weight = weight}));
    }
    return 0;
}

static int compare_series(const LossKey *a, const LossKey *b)
{
    return COMPARE(a->event, b->event) ?: COMPARE(a->source, b->source) ?: COMPARE(a->idle, b->idle);
}

static int compare_keys(const LossKey *a, const LossKey *b)
{
    return compare_series(a, b) ?: COMPARE(a->second, b->second);
}

static int compare_sampled(const void *left, const void *right)
{
    const Sampled *a = left, *b = right;
    return compare_keys(&a->key, &b->key) ?: COMPARE(a->entry, b->entry);
}

/* In seconds, or UINT64_MAX if the position is outside the list or the loss's series. */
static uint64_t distance(const SampledList *list, size_t position, const LossKey *loss)
{
    if (position >= list->count || compare_series(&list->items[position].key, loss) != 0)
        return UINT64_MAX;
    uint32_t second = list->items[position].key.second;
    return MAX(second, loss->second) - MIN(second, loss->second);
}

static int share_one(const SampledList *list, const Loss *loss, LossVisitor *visit, void *context)
{
    size_t first =
        PARTITION_POINT(i, list->count, compare_keys(&list->items[i].key, &loss->key) < 0);
    size_t end = first;
    uint64_t total = 0;
    while (total <= loss->weight / SCALE_MAX) {
        uint64_t nearest =
            MIN(distance(list, first - 1, &loss->key), distance(list, end, &loss->key));
        if (nearest == UINT64_MAX)
            break;
        while (distance(list, first - 1, &loss->key) == nearest)
            total += list->items[--first].weight;
        while (distance(list, end, &loss->key) == nearest)
            total += list->items[end++].weight;
    }

    /* Each share is the difference of two running totals, so they add up exactly. */
    uint64_t passed = 0;
    for (size_t i = first; i < end; i++) {
        uint64_t before = share_of(loss->weight, passed, total);
        passed += list->items[i].weight;
        TRY(visit(context, loss, list->items[i].entry,
                  share_of(loss->weight, passed, total) - before));
    }
    return 0;
}

int loss_share_out(const Profile *profile, LossVisitor *visit, void *context)
{
    if (profile->losses.count == 0)
        return 0;
    AUTO_VEC SampledList list = {0};
    TRY(list_sampled(profile, &list));
    VEC_SORT(&list, compare_sampled);
    VEC_FOREACH (loss, &profile->losses)
        if (loss->weight > 0)
            TRY(share_one(&list, loss, visit, context));
    return 0;
}

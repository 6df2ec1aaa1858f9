#include "common/profile/loss.h"

#include "common/base/sort.h"
#include "common/base/text.h"
#include "common/profile/seconds.h"

/* A loss is shared among ever more seconds, until it is at most this many times their weight. */
enum { SCALE_MAX = 4 };

/*
 * A reader that is too slow throughout still empties the ring again and again, so what it gets is a
 * fair sample. Its seconds are stalls only if they lost more than this many times what they kept.
 */
enum { OVERLOAD_MAX = 9 };

/* Weight that was sampled, under the key that a loss beside it would have. */
typedef struct Sampled {
    LossKey key;
    uint32_t entry;
    Count count;
} Sampled;

typedef VEC(Sampled) SampledList;

static Sampled sampled_of(const Profile *profile, uint32_t position, uint32_t second, Count count)
{
    const ProfileEntry *entry = &profile->entries.items[position];
    const Process *process = profile_process_of(profile, entry);
    const char *name = profile_text(profile, process->name);
    bool idle =
        process->pid == 0 && !text_equal(name, NAME_EXCLUDED) && !text_equal(name, NAME_OVERFLOW);
    return (Sampled){{entry->key.event, process->source, idle, second}, position, count};
}

static int list_sampled(const Profile *profile, SampledList *list)
{
    AUTO_FREE uint64_t *timed = TRY_ALLOC(calloc(profile->entries.count + 1, sizeof(*timed)));
    VEC_FOREACH (bucket, &profile->buckets) {
        timed[bucket->entry] += bucket->count.weight;
        if (bucket->count.weight > 0)
            TRY(VEC_PUSH(list, sampled_of(profile, bucket->entry, bucket->second, bucket->count)));
    }
    for (uint32_t i = 0; i < profile->entries.count; i++) {
        uint64_t weight = profile->entries.items[i].count.weight;
        if (weight > timed[i])
            TRY(VEC_PUSH(list, sampled_of(profile, i, SECOND_UNKNOWN,
                                          (Count){.weight = weight - timed[i]})));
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
        uint64_t weight =
            share_of(sampled->count.weight, totals->lost - totals->placed, totals->samples);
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

enum { SORT_KEYS = 3 };

/* The least significant comes first. They give the order of compare_keys(), and then of entries. */
static uint64_t sort_key(const Sampled *sampled, size_t which)
{
    const LossKey *key = &sampled->key;
    uint64_t keys[SORT_KEYS] = {sampled->entry, (uint64_t)key->idle << 32 | key->second,
                                (uint64_t)key->event << 32 | key->source};
    return keys[which];
}

/* Lists in order what was sampled of the events that have a loss. */
static int list_beside_losses(const Profile *profile, SampledList *list)
{
    AUTO_FREE bool *has_loss = TRY_ALLOC(calloc(profile->events.count + 1, sizeof(*has_loss)));
    VEC_FOREACH (loss, &profile->losses)
        has_loss[loss->key.event] = true;
    AUTO_VEC SampledList all = {0};
    TRY(list_sampled(profile, &all));
    AUTO_VEC KeyedList order = {0};
    for (size_t i = 0; i < all.count; i++)
        if (has_loss[all.items[i].key.event])
            TRY(VEC_PUSH(&order, (Keyed){.value = i}));

    for (size_t which = 0; which < SORT_KEYS; which++) {
        VEC_FOREACH (item, &order)
            item->key = sort_key(&all.items[item->value], which);
        TRY(sort_keyed_alone(order.items, order.count));
    }
    TRY(VEC_RESERVE(list, order.count));
    VEC_FOREACH (item, &order)
        TRY(VEC_PUSH(list, all.items[item->value]));
    return 0;
}

/* The position of the first item of a second, or of the one that would follow it. */
static size_t find_second(const SampledList *list, const LossKey *key)
{
    return PARTITION_POINT(i, list->count, compare_keys(&list->items[i].key, key) < 0);
}

static bool is_of_second(const SampledList *list, size_t position, const LossKey *key)
{
    return position < list->count && compare_keys(&list->items[position].key, key) == 0;
}

/* Throttling adds to the weight but not to the samples, and it spares no kind of sample. */
static bool lost_more_than(const SampledList *list, const Loss *loss, uint64_t times_kept)
{
    Count kept = {0};
    for (size_t i = find_second(list, &loss->key); is_of_second(list, i, &loss->key); i++)
        count_add(&kept, list->items[i].count);
    return loss->key.second != SECOND_UNKNOWN && loss->samples / times_kept > kept.samples &&
           loss->weight / times_kept > kept.weight;
}

uint64_t loss_duration_ns(const Profile *profile, const Loss *loss)
{
    const Source *source = &profile->sources.items[loss->key.source];
    uint64_t second_ns = seconds_origin_ns(profile) + loss->key.second * NS_PER_S;
    uint64_t end_ns = MIN(second_ns + NS_PER_S, source->end_ns);
    return end_ns - MIN(MAX(second_ns, source->start_ns), end_ns);
}

static bool has_lost_samples(const Profile *profile)
{
    VEC_FOREACH (loss, &profile->losses)
        if (loss->samples > 0 && loss->key.second != SECOND_UNKNOWN)
            return true;
    return false;
}

int loss_mark_stalls(Profile *profile)
{
    if (!has_lost_samples(profile))
        return 0;
    AUTO_VEC SampledList list = {0};
    TRY(list_beside_losses(profile, &list));

    size_t events = profile->events.count;
    AUTO_FREE uint64_t *lossy_ns =
        TRY_ALLOC(calloc(profile->sources.count * events + 1, sizeof(*lossy_ns)));
    VEC_FOREACH (loss, &profile->losses)
        if (lost_more_than(&list, loss, 1))
            lossy_ns[loss->key.source * events + loss->key.event] +=
                loss_duration_ns(profile, loss);

    VEC_FOREACH (loss, &profile->losses) {
        const Source *source = &profile->sources.items[loss->key.source];
        bool throughout = lossy_ns[loss->key.source * events + loss->key.event] + NS_PER_S >
                          source->end_ns - source->start_ns;
        loss->stalled |= lost_more_than(&list, loss, throughout ? OVERLOAD_MAX : 1);
    }
    return 0;
}

static void drop_stalled(const Profile *profile, SampledList *list)
{
    VEC_FOREACH (loss, &profile->losses)
        if (loss->stalled)
            for (size_t i = find_second(list, &loss->key); is_of_second(list, i, &loss->key); i++)
                list->items[i].count.weight = 0;
    size_t kept = 0;
    VEC_FOREACH (sampled, list)
        if (sampled->count.weight > 0)
            list->items[kept++] = *sampled;
    list->count = kept;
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
    size_t first = find_second(list, &loss->key);
    size_t end = first;
    uint64_t total = 0;
    while (total <= loss->weight / SCALE_MAX) {
        uint64_t nearest =
            MIN(distance(list, first - 1, &loss->key), distance(list, end, &loss->key));
        if (nearest == UINT64_MAX)
            break;
        while (distance(list, first - 1, &loss->key) == nearest)
            total += list->items[--first].count.weight;
        while (distance(list, end, &loss->key) == nearest)
            total += list->items[end++].count.weight;
    }

    /* Each share is the difference of two running totals, so they add up exactly. */
    uint64_t passed = 0;
    for (size_t i = first; i < end; i++) {
        uint64_t before = share_of(loss->weight, passed, total);
        passed += list->items[i].count.weight;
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
    TRY(list_beside_losses(profile, &list));
    drop_stalled(profile, &list);
    VEC_FOREACH (loss, &profile->losses)
        if (loss->weight > 0 && profile->sources.items[loss->key.source].step_seconds == 0)
            TRY(share_one(&list, loss, visit, context));
    return 0;
}

typedef struct Settlement {
    Profile *profile;
    Index buckets; /* by entry and second */
} Settlement;

static void settlement_deinit(Settlement *settlement)
{
    index_deinit(&settlement->buckets);
}

static int settle_share(void *context, const Loss *loss, uint32_t entry, uint64_t weight)
{
    Settlement *settlement = context;
    settlement->profile->entries.items[entry].count.missed += weight;
    INDEX_FOREACH (i, &settlement->buckets, hash_pair(entry, loss->key.second)) {
        TimeBucket *bucket = &settlement->profile->buckets.items[i];
        if (bucket->entry == entry && bucket->second == loss->key.second) {
            bucket->count.missed += weight;
            break;
        }
    }
    return 0;
}

int loss_settle(Profile *profile)
{
    TRY(loss_mark_stalls(profile));
    TRY(loss_place_rest(profile));
    if (profile->losses.count == 0)
        return 0;

    CLEANUP(settlement_deinit) Settlement settlement = {.profile = profile};
    for (size_t i = 0; i < profile->buckets.count; i++) {
        const TimeBucket *bucket = &profile->buckets.items[i];
        TRY(index_add(&settlement.buckets, hash_pair(bucket->entry, bucket->second), i));
    }
    TRY(loss_share_out(profile, settle_share, &settlement));

    AUTO_VEC __typeof__(profile->losses) losses = TAKE(profile->losses);
    index_clear(&profile->loss_index);
    VEC_FOREACH (loss, &losses) {
        loss->weight = 0;
        loss->key.second = loss->stalled ? loss->key.second : SECOND_UNKNOWN;
        TRY(profile_add_loss(profile, loss));
    }
    return 0;
}

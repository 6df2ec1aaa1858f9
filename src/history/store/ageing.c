#include "history/store/ageing.h"

#define NS_PER_HOUR (3600 * NS_PER_S)

/*
 * How the size is shared, and how far back each level should reach. On 64 busy CPUs a day of
 * windows takes 55% of the default 2 GB.
 */
static const struct {
    unsigned percent, days;
} targets[LEVEL_COUNT] = {
    [LEVEL_WINDOW] = {58, 1},
    [LEVEL_TEN_MINUTES] = {14, 7},
    [LEVEL_HOUR] = {25, 91},
    [LEVEL_DAY] = {3, 365},
};

enum {
    /* Ageing overshoots by this part of a limit, so that it seldom gets in a reader's way. */
    SLACK_DIVISOR = 100,

    /* Recent detail keeps this part of the size, even at the cost of the oldest days. */
    DETAIL_DIVISOR = 8,

    /* What was set aside may take this part of the size. Beyond it, it goes before all else. */
    DAMAGED_DIVISOR = 8,
    DAMAGED_MAX_FILES = 16,

    /* What a whole stack adds to a step, with its share of the thinned ones and of the sums. */
    BYTES_PER_STACK = 48,
    STACKS_MIN = 200, /* fewer would save little beside the totals, which are never thinned */
    STACKS_MAX = 100000,
};

/* After the clock jumps back, the day being recorded is still the newest. */
static uint64_t rank(const Inventory *inventory, const InventoryEntry *entry)
{
    return entry->name.day + 1 == inventory->progress.live_day ? UINT64_MAX : entry->name.day;
}

static bool is_older(const Inventory *inventory, const InventoryEntry *a, const InventoryEntry *b)
{
    return !b || rank(inventory, a) < rank(inventory, b);
}

static bool is_sound(const InventoryEntry *entry)
{
    return entry->summary.kind == STRETCH_SOUND;
}

static bool starts_host(const Inventory *inventory, const InventoryEntry *entry)
{
    return entry == inventory->entries.items || !text_equal(entry[-1].name.host, entry->name.host);
}

static AgeingTask expire_host(const Inventory *inventory, InventoryEntry *first, uint64_t keep_ns)
{
    InventoryEntry *oldest = NULL, *end = inventory->entries.items + inventory->entries.count;
    uint64_t recorded_ns = 0;
    for (InventoryEntry *entry = first;
         entry < end && text_equal(entry->name.host, first->name.host); entry++) {
        recorded_ns += summary_recorded_ns(&entry->summary);
        if ((is_sound(entry) || entry->summary.kind == STRETCH_DAMAGED) &&
            is_older(inventory, entry, oldest))
            oldest = entry;
    }
    if (!oldest || recorded_ns < MAX(keep_ns, 1))
        return (AgeingTask){0};

    uint64_t expired_ns = recorded_ns - MAX(keep_ns, 1);
    if (expired_ns >= summary_recorded_ns(&oldest->summary))
        return (AgeingTask){.action = AGEING_DELETE, .entry = oldest};
    uint64_t slack_ns = MIN(keep_ns / SLACK_DIVISOR, NS_PER_HOUR);
    if (expired_ns < MAX(slack_ns, oldest->summary.oldest_recorded_ns))
        return (AgeingTask){0};
    return (AgeingTask){.action = AGEING_EXPIRE, .entry = oldest, .expired_ns = expired_ns};
}

AgeingTask ageing_for_time(const Inventory *inventory, uint64_t keep_ns)
{
    AgeingTask task = {0};
    VEC_FOREACH (entry, &inventory->entries)
        if (!task.action && starts_host(inventory, entry))
            task = expire_host(inventory, entry, keep_ns);
    return task;
}

/* The files of one kind, or the parts of one level, in the whole history. */
typedef struct Total {
    uint64_t bytes, count, recorded_ns;
    InventoryEntry *oldest;
} Total;

static Total total_of_kind(const Inventory *inventory, StretchKind kind)
{
    Total total = {0};
    VEC_FOREACH (entry, &inventory->entries) {
        if (entry->summary.kind != kind)
            continue;
        total.bytes += entry->summary.bytes;
        total.count++;
        if (is_older(inventory, entry, total.oldest))
            total.oldest = entry;
    }
    return total;
}

static Total total_of_level(const Inventory *inventory, unsigned level)
{
    Total total = {0};
    VEC_FOREACH (entry, &inventory->entries) {
        const LevelSummary *own = &entry->summary.levels[level];
        if (!is_sound(entry) || own->count == 0)
            continue;
        total.bytes += own->bytes;
        total.recorded_ns += own->recorded_ns;
        if (is_older(inventory, entry, total.oldest) ||
            (entry->name.day == total.oldest->name.day &&
             own->start_ns < total.oldest->summary.levels[level].start_ns))
            total.oldest = entry;
    }
    return total;
}

static uint64_t count_hosts(const Inventory *inventory)
{
    uint64_t count = 0;
    VEC_FOREACH (entry, &inventory->entries)
        count += starts_host(inventory, entry);
    return MAX(count, 1);
}

/* Whether coarsening a level's oldest part would take the newest of all with it. */
static bool reaches_newest(const Inventory *inventory, const InventoryEntry *entry, unsigned level)
{
    Slot slot = slot_at(level + 1, entry->summary.levels[level].start_ns);
    VEC_FOREACH (other, &inventory->entries)
        if (is_sound(other) && (rank(inventory, other) > rank(inventory, entry) ||
                                (other->name.day == entry->name.day &&
                                 other->summary.newest_start_ns >= slot.span.end_ns)))
            return false;
    return true;
}

/*
 * Of the levels that reach further than they should, or else of all, the one that is furthest over
 * its share. One that would take the newest part with it comes last.
 */
static AgeingTask choose_level(const Inventory *inventory)
{
    AgeingTask task = {0};
    uint64_t hosts = count_hosts(inventory), reach_ns = 0, best_load = 0;
    int best_urgency = -1;
    for (unsigned level = LEVEL_WINDOW; level < LEVEL_DAY; level++) {
        Total total = total_of_level(inventory, level);
        reach_ns += total.recorded_ns / hosts;
        if (!total.oldest)
            continue;
        uint64_t step_ns = level_seconds(level + 1) * NS_PER_S;
        int urgency = reaches_newest(inventory, total.oldest, level)
                          ? 0
                          : 1 + (reach_ns >= targets[level].days * NS_PER_DAY + step_ns);
        uint64_t load = urgency > 0 ? total.bytes / targets[level].percent : 0;
        if (urgency > best_urgency || (urgency == best_urgency && load > best_load)) {
            task = (AgeingTask){.action = AGEING_COARSEN, .entry = total.oldest, .level = level};
            best_urgency = urgency;
            best_load = load;
        }
    }
    return task;
}

AgeingTask ageing_for_size(const Inventory *inventory, uint64_t max_bytes, bool has_begun)
{
    uint64_t bytes = inventory_bytes(inventory);
    bool is_over = bytes > max_bytes;
    Total damaged = total_of_kind(inventory, STRETCH_DAMAGED);
    if (damaged.count > DAMAGED_MAX_FILES ||
        (is_over && damaged.bytes > max_bytes / DAMAGED_DIVISOR))
        return (AgeingTask){.action = AGEING_DELETE, .entry = damaged.oldest};
    if (!is_over && !(has_begun && bytes > max_bytes - max_bytes / SLACK_DIVISOR))
        return (AgeingTask){0};

    uint64_t detail_bytes = 0;
    for (unsigned level = LEVEL_WINDOW; level < LEVEL_DAY; level++)
        detail_bytes += total_of_level(inventory, level).bytes;
    Total sound = total_of_kind(inventory, STRETCH_SOUND);
    bool oldest_is_coarse = sound.oldest && summary_recorded_ns(&sound.oldest->summary) ==
                                                sound.oldest->summary.levels[LEVEL_DAY].recorded_ns;
    if (!oldest_is_coarse || detail_bytes > max_bytes / DETAIL_DIVISOR) {
        AgeingTask task = choose_level(inventory);
        if (task.action && (is_over || !reaches_newest(inventory, task.entry, task.level)))
            return task;
    }

    InventoryEntry *victim = damaged.oldest ?: sound.oldest;
    return is_over && victim ? (AgeingTask){.action = AGEING_DELETE, .entry = victim}
                             : (AgeingTask){0};
}

size_t ageing_stacks_max(const Inventory *inventory, uint64_t max_bytes, unsigned level)
{
    uint64_t days = targets[level].days - targets[level - 1].days;
    uint64_t steps = days * level_seconds(LEVEL_DAY) / level_seconds(level);
    uint64_t step_bytes = max_bytes / 100 * targets[level].percent / steps / count_hosts(inventory);
    return MIN(MAX(step_bytes / BYTES_PER_STACK, STACKS_MIN), STACKS_MAX);
}

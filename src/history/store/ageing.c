#include "history/store/ageing.h"

#include "common/base/sort.h"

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

    /* What a whole stack adds to a step, with its share of the thinned ones and of the sums. */
    BYTES_PER_STACK = 48,
    STACKS_MIN = 200, /* fewer would save little beside the totals, which are never thinned */
    STACKS_MAX = 100000,
};

static bool is_older(const InventoryEntry *a, const InventoryEntry *b)
{
    return !b || inventory_rank(a) < inventory_rank(b);
}

static bool is_sound(const InventoryEntry *entry)
{
    return entry->summary.kind == STRETCH_SOUND;
}

/* The time that one stretch covers on its day. */
typedef struct Cover {
    uint64_t day, recorded_ns;
} Cover;

static int compare_covers(const void *left, const void *right)
{
    const Cover *a = left, *b = right;
    return COMPARE(a->day, b->day) ?: COMPARE(b->recorded_ns, a->recorded_ns);
}

/* The days that have a sound stretch. Each covers as much time as its fullest one. */
typedef struct Days {
    uint64_t count, stretches, recorded_ns;
} Days;

/* Short of memory it counts none, which erases nothing. */
static Days count_days(const Inventory *inventory, const InventoryEntry *but_day_of)
{
    AUTO_VEC VEC(Cover) covers = {0};
    VEC_FOREACH (entry, &inventory->entries) {
        if (!is_sound(entry) || (but_day_of && entry->name.day == but_day_of->name.day))
            continue;
        Span span = entry->summary.span;
        Cover cover = {entry->name.day,
                       MIN(summary_recorded_ns(&entry->summary), span.end_ns - span.start_ns)};
        if (VEC_PUSH(&covers, cover) < 0)
            return (Days){0};
    }
    VEC_SORT(&covers, compare_covers);
    Days days = {.stretches = covers.count};
    VEC_FOREACH (cover, &covers) {
        if (cover == covers.items || cover[-1].day != cover->day) {
            days.count++;
            days.recorded_ns += cover->recorded_ns;
        }
    }
    return days;
}

/* On an average day, as hosts come and go. */
static uint64_t count_hosts(const Inventory *inventory)
{
    Days days = count_days(inventory, NULL);
    return days.count > 0 ? (days.stretches + days.count / 2) / days.count : 1;
}

static AgeingTask expire(InventoryEntry *entry, uint64_t later_ns, uint64_t keep_ns)
{
    if (later_ns >= keep_ns)
        return (AgeingTask){.action = AGEING_DELETE, .entry = entry};
    if (summary_is_stuck(&entry->summary))
        return (AgeingTask){0};
    uint64_t own_ns = summary_recorded_ns(&entry->summary);
    uint64_t expired_ns = own_ns - MIN(own_ns, keep_ns - later_ns);
    uint64_t slack_ns = MIN(keep_ns / SLACK_DIVISOR, NS_PER_HOUR);
    if (expired_ns == 0 || expired_ns < MAX(slack_ns, entry->summary.oldest_recorded_ns))
        return (AgeingTask){0};
    return (AgeingTask){.action = AGEING_EXPIRE, .entry = entry, .expired_ns = expired_ns};
}

static bool can_expire(const InventoryEntry *entry)
{
    return is_sound(entry) || entry->summary.kind == STRETCH_DAMAGED;
}

AgeingTask ageing_for_time(const Inventory *inventory, uint64_t keep_ns)
{
    const InventoryEntry *oldest = NULL;
    VEC_FOREACH (entry, &inventory->entries)
        if (can_expire(entry) && is_older(entry, oldest))
            oldest = entry;
    AgeingTask task = {0};
    if (!oldest)
        return task;
    uint64_t later_ns = count_days(inventory, oldest).recorded_ns;
    VEC_FOREACH (entry, &inventory->entries)
        if (!task.action && can_expire(entry) && !is_older(oldest, entry))
            task = expire(entry, later_ns, MAX(keep_ns, 1));
    return task;
}

/* The files of one kind, or the parts of one level that can be coarsened, in the whole history. */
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
        if (is_older(entry, total.oldest))
            total.oldest = entry;
    }
    return total;
}

static Total total_of_level(const Inventory *inventory, unsigned level)
{
    Total total = {0};
    VEC_FOREACH (entry, &inventory->entries) {
        const LevelSummary *own = &entry->summary.levels[level];
        if (!is_sound(entry) || summary_is_stuck(&entry->summary) || own->count == 0)
            continue;
        total.bytes += own->bytes;
        total.recorded_ns += own->recorded_ns;
        if (is_older(entry, total.oldest) ||
            (entry->name.day == total.oldest->name.day &&
             own->start_ns < total.oldest->summary.levels[level].start_ns))
            total.oldest = entry;
    }
    return total;
}

/* Whether coarsening a level's oldest part would take the newest of all with it. */
static bool reaches_newest(const Inventory *inventory, const InventoryEntry *entry, unsigned level)
{
    Slot slot = slot_at(level + 1, entry->summary.levels[level].start_ns);
    VEC_FOREACH (other, &inventory->entries)
        if (is_sound(other) &&
            (is_older(entry, other) || (other->name.day == entry->name.day &&
                                        other->summary.newest_start_ns >= slot.span.end_ns)))
            return false;
    return true;
}

/* How ready a level is to be coarsened. The greatest goes first. */
typedef enum Readiness {
    HOLDS_NOTHING,
    HOLDS_NEWEST, /* coarsening it would take the newest part of all */
    WITHIN_REACH,
    BEYOND_REACH, /* it reaches further back than it should */
} Readiness;

/* Among levels that are equally ready, the one that is furthest over its share goes first. */
static AgeingTask choose_level(const Inventory *inventory)
{
    AgeingTask task = {0};
    uint64_t hosts = count_hosts(inventory), reach_ns = 0, most_bytes_per_percent = 0;
    Readiness greatest = HOLDS_NOTHING;
    for (unsigned level = LEVEL_WINDOW; level < LEVEL_DAY; level++) {
        Total total = total_of_level(inventory, level);
        reach_ns += total.recorded_ns / hosts;
        if (!total.oldest)
            continue;
        uint64_t enough_ns = targets[level].days * NS_PER_DAY + level_seconds(level + 1) * NS_PER_S;
        Readiness readiness = reaches_newest(inventory, total.oldest, level) ? HOLDS_NEWEST
                              : reach_ns < enough_ns                         ? WITHIN_REACH
                                                                             : BEYOND_REACH;
        uint64_t bytes_per_percent =
            readiness == HOLDS_NEWEST ? 0 : total.bytes / targets[level].percent;
        if (readiness > greatest ||
            (readiness == greatest && bytes_per_percent > most_bytes_per_percent)) {
            task = (AgeingTask){.action = AGEING_COARSEN, .entry = total.oldest, .level = level};
            greatest = readiness;
            most_bytes_per_percent = bytes_per_percent;
        }
    }
    return task;
}

static bool can_be_coarser(const StretchSummary *summary)
{
    return !summary_is_stuck(summary) &&
           summary_recorded_ns(summary) > summary->levels[LEVEL_DAY].recorded_ns;
}

static uint64_t detail_bytes(const Inventory *inventory)
{
    uint64_t bytes = 0;
    for (unsigned level = LEVEL_WINDOW; level < LEVEL_DAY; level++)
        bytes += total_of_level(inventory, level).bytes;
    return bytes;
}

/*
 * The first of these that applies:
 * 1. Delete what was set aside, if that is over its own bounds.
 * 2. Do nothing, if the history fits. Once it is shrinking, it must fit with some slack.
 * 3. Coarsen, if the oldest stretch can be coarser or recent detail has more than its least share.
 *    The newest part is not coarsened for the slack alone.
 * 4. Delete what was set aside, or else the oldest stretch, but not for the slack alone. The last
 *    day stays, for all hosts.
 */
AgeingTask ageing_for_size(const Inventory *inventory, uint64_t max_bytes, bool is_shrinking)
{
    uint64_t bytes = inventory_bytes(inventory);
    bool is_over = bytes > max_bytes;
    Total damaged = total_of_kind(inventory, STRETCH_DAMAGED);
    if (damaged.count > DAMAGED_MAX_FILES ||
        (is_over && damaged.bytes > max_bytes / DAMAGED_DIVISOR))
        return (AgeingTask){.action = AGEING_DELETE, .entry = damaged.oldest};

    if (bytes <= max_bytes - (is_shrinking ? max_bytes / SLACK_DIVISOR : 0))
        return (AgeingTask){0};

    InventoryEntry *oldest = total_of_kind(inventory, STRETCH_SOUND).oldest;
    if (oldest && (can_be_coarser(&oldest->summary) ||
                   detail_bytes(inventory) > max_bytes / DETAIL_DIVISOR)) {
        AgeingTask task = choose_level(inventory);
        if (task.action && (is_over || !reaches_newest(inventory, task.entry, task.level)))
            return task;
    }

    InventoryEntry *victim = damaged.oldest
                                 ?: count_days(inventory, NULL).count > 1 ? oldest
                                                                          : NULL;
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

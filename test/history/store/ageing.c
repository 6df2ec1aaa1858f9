/* What a history keeps as it grows old and full. */
#include "history/store/ageing.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "common/base/disk.h"
#include "support.h"

static HistoryLimits keep(uint64_t keep_ns)
{
    return (HistoryLimits){.keep_ns = keep_ns, .max_bytes = UINT64_MAX};
}

static HistoryLimits at_most(uint64_t max_bytes)
{
    return (HistoryLimits){.keep_ns = UINT64_MAX, .max_bytes = max_bytes};
}

static HistoryStats stats_of(HistoryWriter *writer)
{
    HistoryStats stats;
    OK(history_stats(writer, &stats, NULL));
    return stats;
}

static uint64_t samples_in(const char *folder, uint64_t start_ns, uint64_t length_ns)
{
    return ask(folder, (Span){start_ns, start_ns + length_ns}, false).samples;
}

START_TEST(time_beyond_keep_is_erased_and_does_not_enter_again)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    add_windows(writer, WINDOW(MONDAY, 6 * HOUR), 6);
    uint64_t kept = add_windows(writer, WINDOW(MONDAY + 36 * HOUR, 6 * HOUR), 8);
    maintain(writer, keep(2 * DAY));
    assert_samples(folder, kept);
    ck_assert(!file_exists(stretch_path(folder, MONDAY, "").text));
    ck_assert(holds_window(writer, WINDOW(MONDAY, 6 * HOUR)));
    ck_assert_int_eq(add_window(writer, WINDOW(MONDAY + DAY, 6 * HOUR), NULL), 0);

    maintain(writer, keep(9 * DAY));
    ck_assert(!holds_window(writer, WINDOW(MONDAY, 6 * HOUR)));
}

START_TEST(a_host_that_is_gone_ages_with_the_others)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    add_windows(writer, WINDOW(MONDAY, DAY, .host = "renamed"), 1);
    uint64_t kept = add_windows(writer, WINDOW(MONDAY + DAY, DAY), 2);
    kept += add_windows(writer, WINDOW(MONDAY + DAY, DAY, .host = "web2"), 2);
    kept += add_windows(writer, WINDOW(MONDAY + 2 * DAY, DAY, .boot = "a namesake's"), 1);
    maintain(writer, keep(3 * DAY));
    ck_assert(file_exists(layout_host_path(folder, "renamed").text));
    maintain(writer, keep(2 * DAY));
    assert_samples(folder, kept);
    ck_assert(!file_exists(layout_host_path(folder, "renamed").text));
}

START_TEST(a_jump_of_the_clock_erases_nothing)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    uint64_t samples = add_windows(writer, WINDOW(MONDAY, HOUR), 6);
    samples += add_windows(writer, WINDOW(MONDAY + 20000 * DAY, HOUR), 6);
    maintain(writer, keep(DAY));
    samples += add_windows(writer, WINDOW(HOUR, HOUR), 6);
    maintain(writer, keep(DAY));
    assert_samples(folder, samples);
}

START_TEST(after_the_clock_jumps_back_what_was_recorded_first_ages_first)
{
    const char *folder = make_folder();
    HistoryWriter *writer = open_writer(folder);
    uint64_t now_ns = realtime_ns(), ahead_ns = now_ns - now_ns % DAY + 400 * DAY;
    add_windows(writer, WINDOW(now_ns - 9 * DAY, DAY), 1);
    add_windows(writer, WINDOW(ahead_ns, DAY), 1);
    uint64_t kept = add_windows(writer, WINDOW(ahead_ns + DAY, DAY), 1);
    kept += add_windows(writer, WINDOW(now_ns - DAY, DAY), 1);
    history_writer_free(writer);

    writer = open_writer(folder);
    maintain(writer, keep(2 * DAY));
    assert_samples(folder, kept);
    ck_assert(!holds_window(writer, WINDOW(now_ns))); /* though it lies between two that are gone */
    history_writer_free(writer);
}

START_TEST(for_size_it_coarsens_first_and_erases_last)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    uint64_t samples = 0;
    for (uint64_t day = 0; day < 3; day++)
        samples += add_windows(writer, WINDOW(MONDAY + day * DAY, 5 * MINUTE, .stacks = 400), 14);
    maintain(writer, NO_LIMITS);
    uint64_t full_bytes = folder_bytes(folder);
    maintain(writer, at_most(full_bytes + 32 * KIB));
    ck_assert_uint_eq(ask(folder, ALL_TIME, false).steps, 0);

    maintain(writer, at_most(full_bytes * 3 / 4));
    ck_assert_uint_le(folder_bytes(folder), full_bytes * 3 / 4);
    assert_samples(folder, samples);
    HistoryStats stats = stats_of(writer);
    ck_assert_uint_gt(stats.steps[0].start_ns, MONDAY);
    ck_assert_uint_eq(stats.steps[3].start_ns, MONDAY);

    for (uint64_t bytes = full_bytes * 3 / 4; samples_in(folder, MONDAY, DAY); bytes -= 16 * KIB) {
        assert_samples(folder, samples);
        maintain(writer, at_most(bytes));
        ck_assert_uint_le(folder_bytes(folder), bytes);
    }
    ck_assert_uint_eq(ask(folder, (Span){MONDAY + DAY, MONDAY + 2 * DAY}, false).parts, 1);

    uint64_t last = samples_in(folder, MONDAY + 2 * DAY, DAY);
    maintain(writer, at_most(1));
    assert_samples(folder, last);
}

START_TEST(many_hosts_stay_within_a_small_size_and_lose_their_oldest_day_first)
{
    enum { HOSTS = 20, DAYS = 4, MAX_BYTES = 1400 * KIB };
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    for (uint64_t day = 0; day < DAYS; day++) {
        uint64_t samples = 0;
        for (unsigned i = 0; i < HOSTS; i++) {
            char host[16];
            snprintf(host, sizeof(host), "web%u", i);
            samples += add_windows(writer, WINDOW(MONDAY + day * DAY, .host = host), 1);
        }
        maintain(writer, at_most(MAX_BYTES));
        ck_assert_uint_le(folder_bytes(folder), MAX_BYTES);
        ck_assert_uint_eq(samples_in(folder, MONDAY + day * DAY, DAY), samples);
    }
    ck_assert_uint_eq(samples_in(folder, MONDAY, DAY), 0);
    ck_assert_uint_eq(ask(folder, (Span){MONDAY + 2 * DAY, UINT64_MAX}, false).windows, 2 * HOSTS);
}

START_TEST(the_last_day_of_every_host_stays)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    add_windows(writer, WINDOW(MONDAY), 1);
    uint64_t kept = add_windows(writer, WINDOW(MONDAY + DAY), 1);
    kept += add_windows(writer, WINDOW(MONDAY + DAY, .host = "web2"), 1);
    maintain(writer, at_most(1));
    assert_samples(folder, kept);
}

START_TEST(a_stretch_that_cannot_be_coarsened_is_erased_in_its_turn)
{
    enum { TRIES = 40 };
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    add_windows(writer, WINDOW(MONDAY), 2);
    uint64_t kept = add_windows(writer, WINDOW(MONDAY + DAY), 2);
    maintain(writer, NO_LIMITS);

    /* No file can be written meanwhile, not even by an assertion. */
    struct rlimit usual;
    OK(getrlimit(RLIMIT_FSIZE, &usual));
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, usual.rlim_max});
    HistoryLimits limits = at_most(1);
    int first = history_maintain(writer, &limits, NULL), last = first;
    for (int tries = 0; last != 0 && tries < TRIES; tries++)
        last = history_maintain(writer, &limits, NULL);
    setrlimit(RLIMIT_FSIZE, &usual);

    ck_assert_int_lt(first, 0);
    ck_assert_int_eq(last, 0);
    assert_samples(folder, kept);
}

START_TEST(short_of_free_space_it_stops_growing_but_does_not_shrink)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    uint64_t samples = add_windows(writer, WINDOW(MONDAY, .stacks = 400), 40);
    maintain(writer, NO_LIMITS);
    uint64_t bytes = folder_bytes(folder);

    HistoryLimits limits = NO_LIMITS;
    limits.keep_free_bytes = KEEP_FREE_AUTOMATIC - 1; /* more than any disk has */
    maintain(writer, limits);
    ck_assert_uint_eq(ask(folder, ALL_TIME, false).steps, 0);
    samples += add_windows(writer, WINDOW(MONDAY + 40 * MINUTE, .stacks = 400), 15);
    maintain(writer, limits);
    ck_assert_uint_le(folder_bytes(folder), bytes + 8 * KIB);
    assert_samples(folder, samples);
}

static bool is_stored(const char *folder, uint64_t start_ns)
{
    AUTO_VEC SpanList spans = {0};
    OK(history_spans(folder, &spans, NULL));
    VEC_FOREACH (span, &spans)
        if (spans_overlap(*span, (Span){start_ns, start_ns + MINUTE}))
            return true;
    return false;
}

/* Late windows, ageing and forgetting in any order keep every total exact. */
START_TEST(windows_in_any_order_count_once_at_every_step)
{
    enum { WINDOWS = 64, LENGTH_MINUTES = 4 };
    Random random = random_seeded();
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    uint64_t samples[WINDOWS] = {0}, total = 0, steps = 0, first_ns = MONDAY + 3 * HOUR + MINUTE;
    bool has_entered[WINDOWS] = {0};
    for (unsigned round = 0; round < WINDOWS; round++) {
        uint64_t i = random_below(&random, WINDOWS);
        TestWindow window = {first_ns + i * LENGTH_MINUTES * MINUTE, MINUTE, .stacks = 20};
        ck_assert_int_eq(add_window(writer, window, NULL), !has_entered[i]);
        if (!has_entered[i])
            total += samples[i] = window_samples(window);
        has_entered[i] = true;

        HistoryLimits limits = at_most(round < WINDOWS - 8 ? 44 * KIB + round * 256 : 1);
        for (uint64_t pieces = random_below(&random, 4); pieces > 0; pieces--)
            OK(history_maintain(writer, &limits, NULL));
        if (random_below(&random, 20) == 0) {
            Span erased;
            OK(history_forget(writer, (Span){window.start_ns, window.start_ns + 1}, &erased, NULL));
            for (uint64_t j = 0; j < WINDOWS; j++) {
                uint64_t start_ns = first_ns + j * LENGTH_MINUTES * MINUTE;
                if (spans_overlap(erased, (Span){start_ns, start_ns + MINUTE}) && samples[j] &&
                    !is_stored(folder, start_ns))
                    total -= TAKE(samples[j]);
            }
            ck_assert_uint_eq(samples[i], 0);
        }
        assert_samples(folder, total);
        steps += round % 8 == 0 ? ask(folder, ALL_TIME, false).steps : 0;
    }
    ck_assert_uint_gt(steps, 0);
}

/* What an hour takes at each level, with its sums. */
typedef struct Machine {
    uint64_t hour_bytes[LEVEL_COUNT];
} Machine;

/* Coarsens the oldest hour of a level, or all its day if that becomes one step. */
static void coarsen_on_paper(StretchSummary *summary, unsigned level)
{
    LevelSummary *from = &summary->levels[level], *to = from + 1;
    uint64_t hours = level == LEVEL_HOUR ? from->count : 1;
    if (to->count == 0)
        to->start_ns = from->start_ns;
    from->start_ns += hours * HOUR;
    from->count -= hours;
    to->count += hours;
}

static void measure_on_paper(const Machine *machine, StretchSummary *summary)
{
    summary->bytes = 128 * KIB; /* the list of windows */
    for (unsigned level = 0; level < LEVEL_COUNT; level++) {
        LevelSummary *own = &summary->levels[level];
        own->recorded_ns = own->count * HOUR;
        own->bytes = own->count * machine->hour_bytes[level];
        summary->bytes += own->bytes;
    }
}

static void record_hour_on_paper(const Machine *machine, Inventory *inventory, uint64_t start_ns)
{
    StretchName name = {"web1", start_ns / DAY};
    StretchSummary *summary =
        &(inventory_find(inventory, &name) ?: inventory_add(inventory, &name, STRETCH_SOUND))
             ->summary;
    summary->span = span_hull(summary->span, (Span){start_ns, start_ns + HOUR});
    summary->newest_start_ns = start_ns + HOUR - MINUTE;
    if (summary->levels[LEVEL_WINDOW].count++ == 0)
        summary->levels[LEVEL_WINDOW].start_ns = start_ns;
    measure_on_paper(machine, summary);
}

/* Runs the choices of ageing on the inventory alone for 90 days, and sums up each level's reach. */
static void grow_on_paper(Machine machine, uint64_t reach_ns[static LEVEL_COUNT])
{
    CLEANUP(inventory_deinit) Inventory inventory = {0};
    for (uint64_t time_ns = MONDAY; time_ns < MONDAY + 90 * DAY; time_ns += HOUR) {
        record_hour_on_paper(&machine, &inventory, time_ns);
        AgeingTask task = {0};
        while ((task = ageing_for_size(&inventory, 2048 * MIB, task.action)).action) {
            ck_assert_int_eq(task.action, AGEING_COARSEN);
            coarsen_on_paper(&task.entry->summary, task.level);
            measure_on_paper(&machine, &task.entry->summary);
        }
    }
    ck_assert_uint_le(inventory_bytes(&inventory), 2048 * MIB);
    for (unsigned level = 0; level < LEVEL_COUNT; level++) {
        reach_ns[level] = level > 0 ? reach_ns[level - 1] : 0;
        VEC_FOREACH (entry, &inventory.entries)
            reach_ns[level] += entry->summary.levels[level].recorded_ns;
    }
}

START_TEST(the_default_size_is_shared_so_that_each_step_reaches_far_enough)
{
    uint64_t reach_ns[LEVEL_COUNT];
    grow_on_paper((Machine){{48 * MIB, 1800 * KIB, 250 * KIB, 10 * KIB}}, reach_ns);
    ck_assert_uint_ge(reach_ns[LEVEL_WINDOW], DAY);
    ck_assert_uint_ge(reach_ns[LEVEL_TEN_MINUTES], 7 * DAY);
    ck_assert_uint_eq(reach_ns[LEVEL_HOUR], 90 * DAY);

    /* A machine of a thirtieth the size spends the room on finer steps. */
    grow_on_paper((Machine){{1600 * KIB, 600 * KIB, 200 * KIB, 10 * KIB}}, reach_ns);
    ck_assert_uint_ge(reach_ns[LEVEL_WINDOW], 30 * DAY);
    ck_assert_uint_eq(reach_ns[LEVEL_HOUR], 90 * DAY);
}

UNIT_TESTS(time_beyond_keep_is_erased_and_does_not_enter_again,
           a_host_that_is_gone_ages_with_the_others, a_jump_of_the_clock_erases_nothing,
           after_the_clock_jumps_back_what_was_recorded_first_ages_first,
           for_size_it_coarsens_first_and_erases_last,
           many_hosts_stay_within_a_small_size_and_lose_their_oldest_day_first,
           the_last_day_of_every_host_stays,
           a_stretch_that_cannot_be_coarsened_is_erased_in_its_turn,
           short_of_free_space_it_stops_growing_but_does_not_shrink,
           windows_in_any_order_count_once_at_every_step,
           the_default_size_is_shared_so_that_each_step_reaches_far_enough)

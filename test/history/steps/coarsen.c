#include "history/steps/coarsen.h"

#include "common/profile/merge.h"
#include "common/profile/seconds.h"
#include "history/steps/machine.h"
#include "history/steps/peak.h"
#include "history/steps/thin.h"
#include "query/selection/filter.h"

enum { WINDOWS_IN_SMALL_STEP = 8, SPIKE_DEPTH = 40 };

/* From a limit that is never reached to one that makes it compact again and again. */
static const size_t limits[] = {100000, 2000, 50, 0};

typedef void WindowMaker(uint32_t number, Profile *window);

static void coarsen_windows(WindowMaker *make, uint32_t first, uint32_t end, size_t limit,
                            Profile *step)
{
    CLEANUP(coarsener_freep) Coarsener *coarsener = NULL;
    OK(coarsener_new(600, limit, &coarsener));
    for (uint32_t i = first; i < end; i++) {
        CLEANUP(profile_deinit) Profile window = {0};
        make(i, &window);
        if (i != MACHINE_MISSING)
            OK(coarsener_add(coarsener, &window));
    }
    OK(coarsener_finish(coarsener, step));
}

static void coarsen_twice(WindowMaker *make, size_t limit, Profile *step)
{
    CLEANUP(coarsener_freep) Coarsener *coarsener = NULL;
    OK(coarsener_new(3600, limit, &coarsener));
    for (uint32_t i = 0; i < MACHINE_WINDOWS; i += WINDOWS_IN_SMALL_STEP) {
        CLEANUP(profile_deinit) Profile small = {0};
        coarsen_windows(make, i, i + WINDOWS_IN_SMALL_STEP, limit, &small);
        OK(coarsener_add(coarsener, &small));
    }
    OK(coarsener_finish(coarsener, step));
}

/* This shares the losses out, as every question does. */
static void select_all(Profile *profile)
{
    OK(filter_apply(&(Selection){0}, profile, &(FilterCounts){0}));
}

START_TEST(totals_and_coverage_stay_exact_at_every_age)
{
    uint64_t totals = 0, coverage = 0;
    for (uint32_t i = 0; i < MACHINE_WINDOWS; i++) {
        CLEANUP(profile_deinit) Profile window = {0};
        machine_window(i, &window);
        select_all(&window);
        totals += i == MACHINE_MISSING ? 0 : digest_totals(&window);
        coverage += i == MACHINE_MISSING ? 0 : digest_coverage(&window);
    }
    for (size_t i = 0; i < 2 * ARRAY_LEN(limits); i++) {
        CLEANUP(profile_deinit) Profile step = {0};
        if (i % 2)
            coarsen_twice(machine_window, limits[i / 2], &step);
        else
            coarsen_windows(machine_window, 0, MACHINE_WINDOWS, limits[i / 2], &step);
        ck_assert_uint_eq(step.sources.count, 4); /* two around the pause, and one after the gap */
        ck_assert_uint_eq(step.catalog.code_bytes, 0);
        ck_assert_uint_eq(digest_totals(&step), totals);
        select_all(&step);
        ck_assert_uint_eq(digest_totals(&step), totals);
        ck_assert_uint_eq(digest_coverage(&step), coverage);
    }
}
END_TEST

START_TEST(only_short_lived_processes_are_merged)
{
    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        CLEANUP(profile_deinit) Profile step = {0};
        coarsen_twice(machine_window, limits[i], &step);
        uint32_t compilers = 0;
        VEC_FOREACH (process, &step.processes) {
            const char *name = profile_text(&step, process->name);
            ck_assert_uint_eq(process->pid, text_equal(name, "cc")       ? PID_MERGED
                                            : text_equal(name, "server") ? MACHINE_SERVER_PID
                                                                         : 0);
            compilers += process->merged;
        }
        ck_assert_uint_eq(compilers, (MACHINE_WINDOWS - 2) * MACHINE_COMPILERS);
        ck_assert_uint_eq(step.processes.count, 3 * 4); /* in each source that was sampled */
        ck_assert_uint_eq(step.threads.count, step.processes.count);
    }
}
END_TEST

/* The busiest second is shared by two windows. Either half is less than another second. */
static void window_with_spikes(uint32_t number, Profile *window)
{
    machine_window(number, window);
    for (uint32_t i = 0; i < PEAK_STACKS / 2 && (number == 1 || number == 2); i++)
        machine_add_spike(window, number == 1 ? 60 : 0, SPIKE_DEPTH + 2 * i + number, 20);
    if (number == 1 || number == 20)
        machine_add_spike(window, 40, 2, 300);
}

START_TEST(the_busiest_second_keeps_its_samples_and_its_top_stacks)
{
    uint64_t peak_ns = MACHINE_START_NS + 2 * MACHINE_WINDOW_NS - NS_PER_S / 2, samples = 0;
    for (uint32_t i = 1; i <= 2; i++) {
        CLEANUP(profile_deinit) Profile window = {0};
        window_with_spikes(i, &window);
        VEC_FOREACH (bucket, &window.buckets)
            samples += bucket->second == seconds_at(&window, peak_ns) ? bucket->count.samples : 0;
    }

    CLEANUP(profile_deinit) Profile step = {0};
    coarsen_twice(window_with_spikes, 0, &step);
    VEC_FOREACH (source, &step.sources)
        ck_assert_uint_eq(source->peak_ns, source == step.sources.items ? peak_ns : 0);
    size_t whole = 0;
    VEC_FOREACH (bucket, &step.buckets) {
        ck_assert_uint_eq(bucket->second, seconds_at(&step, peak_ns));
        samples -= bucket->count.samples;
        whole += step.stacks.items[step.entries.items[bucket->entry].key.stack].depth > SPIKE_DEPTH;
    }
    ck_assert_uint_eq(samples, 0);
    ck_assert_uint_eq(whole, PEAK_STACKS);
}
END_TEST

START_TEST(a_merge_keeps_steps_apart)
{
    CLEANUP(profile_deinit) Profile merged = {0};
    CLEANUP(merge_deinit) Merge merge = {.profile = &merged};
    for (uint32_t i = 1; i <= 2; i++) {
        CLEANUP(profile_deinit) Profile step = {0};
        coarsen_windows(machine_window, i, i + 1, 50, &step);
        OK(merge_add(&merge, &step));
    }
    ck_assert_uint_eq(merged.sources.count, 2);
}
END_TEST

static uint64_t digest_seconds(const Profile *profile)
{
    uint64_t digest = 0;
    VEC_FOREACH (bucket, &profile->buckets) {
        const ProfileEntry *entry = &profile->entries.items[bucket->entry];
        digest += bucket->count.weight * hash_pair(hash_pair(bucket->second, entry->key.thread),
                                                   profile_leaf(profile, entry));
    }
    return digest;
}

START_TEST(thinning_meets_its_limit_and_spares_common_stacks_and_seconds)
{
    enum { LIMIT = 3000 };
    CLEANUP(profile_deinit) Profile profile = {0};
    CLEANUP(merge_deinit) Merge merge = {.profile = &profile, .coarse = true};
    for (uint32_t i = 0; i < MACHINE_WINDOWS; i++) {
        CLEANUP(profile_deinit) Profile window = {0};
        machine_window(i, &window);
        machine_add_spike(&window, 0, SPIKE_DEPTH, 1);
        for (uint32_t j = 0; j < window.entries.count - 1; j++) {
            const Stack *stack = &window.stacks.items[window.entries.items[j].key.stack];
            window.frames.items[stack->first_frame] = window.frames.items[0];
        }
        OK(merge_add(&merge, &window));
    }
    ck_assert_uint_gt(profile.stacks.count, LIMIT);
    uint64_t totals = digest_totals(&profile), seconds = digest_seconds(&profile);

    OK(profile_thin(&profile, LIMIT, NULL));
    ck_assert_uint_le(profile.stacks.count, LIMIT);
    ck_assert_uint_ge(profile.stacks.count, LIMIT * 3 / 4);
    ck_assert_uint_eq(digest_totals(&profile), totals);
    ck_assert_uint_eq(digest_seconds(&profile), seconds);
    size_t common = 0, with_outer_frames = 0;
    VEC_FOREACH (stack, &profile.stacks) {
        common += stack->depth == SPIKE_DEPTH;
        with_outer_frames += profile_stack_is_thinned(&profile, stack) && stack->depth > 12;
    }
    ck_assert_uint_eq(common, 1);
    ck_assert_uint_gt(with_outer_frames, 0);
}
END_TEST

UNIT_TESTS(totals_and_coverage_stay_exact_at_every_age, only_short_lived_processes_are_merged,
           the_busiest_second_keeps_its_samples_and_its_top_stacks, a_merge_keeps_steps_apart,
           thinning_meets_its_limit_and_spares_common_stacks_and_seconds)

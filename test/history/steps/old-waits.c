/* What steps and sums keep of waits, lineage and usage. */
#include "common/profile/frames.h"
#include "common/profile/merge.h"
#include "common/profile/own-frame.h"
#include "history/steps/coarsen.h"
#include "history/steps/machine.h"
#include "history/steps/sums.h"
#include "query/analysis/ranking.h"
#include "query/selection/filter.h"
#include "query/selection/runtime-filter.h"

/* The windows follow each other, so that they become one source. */
enum { FIRST = MACHINE_PAUSED + 1, END = FIRST + 12, WINDOWS_IN_PART = 4, STACKS_MAX = 64 };

typedef enum Age { AS_WINDOWS, AS_STEP, AS_SUMS, AGES } Age;

static void age_profiles(Age age, Profile *profiles, size_t count, Profile *aged)
{
    CLEANUP(merge_deinit) Merge merge = {.profile = aged};
    CLEANUP(coarsener_freep) Coarsener *coarsener = NULL;
    CLEANUP(sums_freep) Sums *sums = NULL;
    OK(coarsener_new(600, STACKS_MAX, &coarsener));
    OK(sums_new(&sums));
    for (size_t i = 0; i < count; i++) {
        CLEANUP(profile_deinit) Profile profile = TAKE(profiles[i]);
        OK(age == AS_WINDOWS ? merge_add(&merge, &profile)
           : age == AS_STEP  ? coarsener_add(coarsener, &profile)
                             : sums_add(sums, &profile));
    }
    if (age != AS_WINDOWS)
        OK(age == AS_STEP ? coarsener_finish(coarsener, aged) : sums_finish(sums, aged));
}

static void age_twice(Age age, Profile *aged)
{
    Profile parts[(END - FIRST) / WINDOWS_IN_PART] = {0};
    for (uint32_t i = 0; i < ARRAY_LEN(parts); i++) {
        Profile windows[WINDOWS_IN_PART] = {0};
        for (uint32_t j = 0; j < WINDOWS_IN_PART; j++) {
            machine_window(FIRST + i * WINDOWS_IN_PART + j, &windows[j]);
            machine_add_waits(FIRST + i * WINDOWS_IN_PART + j, &windows[j]);
        }
        age_profiles(age, windows, WINDOWS_IN_PART, &parts[i]);
    }
    age_profiles(age, parts, ARRAY_LEN(parts), aged);
}

static uint64_t mix(uint64_t hash, const Profile *profile, StringId id)
{
    return hash_pair(hash, profile_hash_text(profile, id));
}

static uint64_t digest_waits(Profile *profile, bool without_runtime)
{
    OK(runtime_filter_apply(&(Selection){.without_runtime = without_runtime}, profile));
    uint64_t digest = 0;
    VEC_FOREACH (entry, &profile->entries) {
        const Process *process = profile_process_of(profile, entry);
        Frame own = location_frame(&profile->catalog, own_location(profile, entry),
                                   own_frame(profile, entry).level);
        const StringId texts[] = {own.name,
                                  entry->key.cgroup,
                                  process->name,
                                  process->lineage.user,
                                  process->lineage.parent,
                                  process->lineage.ancestor};
        uint64_t hash = hash_pair(entry->key.wait, process->lineage.uid_plus_one);
        for (size_t i = 0; i < ARRAY_LEN(texts); i++)
            hash = mix(hash, profile, texts[i]);
        digest += hash * entry->count.samples + hash_pair(hash, 1) * entry->count.weight;
    }
    return digest;
}

static void assert_exact_at_every_age(bool without_runtime)
{
    uint64_t digest = 0;
    for (uint32_t i = FIRST; i < END; i++) {
        CLEANUP(profile_deinit) Profile window = {0};
        machine_window(i, &window);
        machine_add_waits(i, &window);
        digest += digest_waits(&window, without_runtime);
    }
    for (Age age = 0; age < AGES; age++) {
        CLEANUP(profile_deinit) Profile aged = {0};
        age_twice(age, &aged);
        ck_assert_msg(digest_waits(&aged, without_runtime) == digest, "they differ at age %u", age);
    }
}

START_TEST(totals_by_kind_own_frame_and_lineage_stay_exact)
{
    assert_exact_at_every_age(false);
    assert_exact_at_every_age(true);
}
END_TEST

START_TEST(sums_keep_cumulative_totals_by_kind)
{
    uint64_t digests[AGES] = {0};
    for (Age age = AS_WINDOWS; age < AGES; age += AS_SUMS) {
        CLEANUP(profile_deinit) Profile aged = {0};
        CLEANUP(ranking_freep) Ranking *ranking = NULL;
        age_twice(age, &aged);
        Selection locks = {.kind = SAMPLE_WAITING, .waits = 1U << WAIT_LOCK};
        OK(filter_apply(&locks, &aged, &(FilterCounts){0}));
        OK(ranking_new(BY_SYMBOL, NULL, &ranking));
        OK(ranking_add(ranking, &aged));
        for (size_t i = 0; i < ranking->rows.count; i++) {
            const char *name = ranking_text(ranking, ranking->code.keys.items[i].name);
            digests[age] +=
                hash_bytes(name, strlen(name)) * ranking->rows.items[i].cumulative.weight;
        }
    }
    ck_assert_uint_ne(digests[AS_SUMS], 0);
    ck_assert_uint_eq(digests[AS_SUMS], digests[AS_WINDOWS]);
}
END_TEST

static bool is_of_same(const Profile *a, const Usage *of_a, const Profile *b, const Usage *of_b)
{
    return of_a->scope == of_b->scope &&
           (of_a->scope != USAGE_OF_PROCESS ||
            a->processes.items[of_a->process].pid == b->processes.items[of_b->process].pid);
}

START_TEST(usage_is_added_up)
{
    CLEANUP(profile_deinit) Profile windows = {0};
    age_twice(AS_WINDOWS, &windows);
    ck_assert_uint_eq(windows.usage.count, 4 * 2 * (END - FIRST));
    for (Age age = AS_STEP; age < AGES; age++) {
        CLEANUP(profile_deinit) Profile aged = {0};
        age_twice(age, &aged);
        ck_assert_uint_eq(aged.usage.count, 4);
        VEC_FOREACH (total, &aged.usage) {
            Usage expected = {0};
            VEC_FOREACH (usage, &windows.usage)
                if (is_of_same(&windows, usage, &aged, total))
                    usage_add(&expected, usage);
            ck_assert(total->start_ns == aged.start_ns && total->end_ns == aged.end_ns);
            ck_assert_uint_eq(total->known, expected.known);
            ck_assert_mem_eq(total->values, expected.values, sizeof(expected.values));
            ck_assert_str_eq(profile_text(&aged, total->cgroup),
                             total->scope == USAGE_OF_MACHINE ? "" : "/a.service");
        }
    }
}
END_TEST

static uint64_t count_runs(Age age, const char *program, SampleKind kind)
{
    CLEANUP(profile_deinit) Profile aged = {0};
    CLEANUP(selection_deinit) Selection selection = {.kind = kind, .one_event = true};
    CLEANUP(ranking_freep) Ranking *ranking = NULL;
    age_twice(age, &aged);
    OK(text_list_add(&selection.comms, program));
    OK(filter_apply(&selection, &aged, &(FilterCounts){0}));
    OK(ranking_new(BY_PROGRAM, NULL, &ranking));
    OK(ranking_add(ranking, &aged));
    return ranking->rows.count > 0 ? ranking->rows.items[0].processes : 0;
}

START_TEST(merged_processes_are_counted_for_each_kind_of_sample)
{
    for (Age age = 0; age < AGES; age++) {
        ck_assert_uint_eq(count_runs(age, "cc", SAMPLE_ON_CPU), (END - FIRST) * MACHINE_COMPILERS);
        ck_assert_uint_eq(count_runs(age, "cc", SAMPLE_WAITING), END - FIRST);
        ck_assert_uint_eq(count_runs(age, "sh", SAMPLE_ON_CPU), 0);
        ck_assert_uint_eq(count_runs(age, "sh", SAMPLE_WAITING), (END - FIRST) * MACHINE_COMPILERS);
    }
}
END_TEST

START_TEST(a_step_keeps_few_targets_and_the_longest_among_them)
{
    CLEANUP(profile_deinit) Profile step = {0};
    age_twice(AS_STEP, &step);
    AUTO_FREE bool *seen = calloc(strings_count(&step.catalog.strings), sizeof(*seen));
    size_t targets = 0;
    VEC_FOREACH (entry, &step.entries) {
        const char *on = profile_text(&step, entry->key.on);
        if (entry->key.wait == WAIT_DISK)
            ck_assert_str_eq(on, MACHINE_TARGET);
        if (entry->key.wait == WAIT_IDLE)
            ck_assert_str_eq(on, NAME_THINNED);
        targets += !seen[entry->key.on];
        seen[entry->key.on] = true;
    }
    ck_assert(targets > 100 && targets <= 202);
}
END_TEST

static uint64_t digest_cpu_stacks(const Profile *step)
{
    uint64_t digest = step->sources.items[0].peak_ns;
    VEC_FOREACH (entry, &step->entries) {
        const Stack *stack = &step->stacks.items[entry->key.stack];
        uint64_t hash = 0;
        for (uint32_t i = 0; i < stack->depth; i++)
            hash = mix(hash, step,
                       location_frame(&step->catalog, profile_frames(step, stack)[i], 0).name);
        digest += entry->key.wait == WAIT_NONE ? hash * entry->count.weight : 0;
    }
    return digest;
}

START_TEST(waits_change_neither_the_other_stacks_nor_the_busiest_second)
{
    Profile plain = {0}, with_waits = {0};
    CLEANUP(profile_deinit) Profile step = {0}, step_with_waits = {0};
    machine_window(1, &plain);
    machine_window(1, &with_waits);
    machine_add_waits(1, &with_waits);
    age_profiles(AS_STEP, &plain, 1, &step);
    age_profiles(AS_STEP, &with_waits, 1, &step_with_waits);
    ck_assert_uint_eq(digest_cpu_stacks(&step_with_waits), digest_cpu_stacks(&step));
}
END_TEST

UNIT_TESTS(totals_by_kind_own_frame_and_lineage_stay_exact, sums_keep_cumulative_totals_by_kind,
           usage_is_added_up, merged_processes_are_counted_for_each_kind_of_sample,
           a_step_keeps_few_targets_and_the_longest_among_them,
           waits_change_neither_the_other_stacks_nor_the_busiest_second)

#include "history/steps/sums.h"

#include "history/steps/machine.h"
#include "query/analysis/ranking.h"
#include "query/selection/filter.h"

enum { WINDOWS_IN_SMALL_SUMS = 8 };

static void sum_windows(uint32_t first, uint32_t end, Profile *profile)
{
    CLEANUP(sums_freep) Sums *sums = NULL;
    OK(sums_new(&sums));
    for (uint32_t i = first; i < end; i++) {
        CLEANUP(profile_deinit) Profile window = {0};
        machine_window(i, &window);
        OK(sums_add(sums, &window));
    }
    OK(sums_finish(sums, profile));
}

static void sum_twice(Profile *profile)
{
    CLEANUP(sums_freep) Sums *sums = NULL;
    OK(sums_new(&sums));
    for (uint32_t i = 0; i < MACHINE_WINDOWS; i += WINDOWS_IN_SMALL_SUMS) {
        CLEANUP(profile_deinit) Profile small = {0};
        sum_windows(i, i + WINDOWS_IN_SMALL_SUMS, &small);
        OK(sums_add(sums, &small));
    }
    OK(sums_finish(sums, profile));
}

static uint64_t mix_text(uint64_t hash, const Ranking *ranking, StringId id)
{
    const char *text = basename(ranking_text(ranking, id));
    return hash_pair(hash, hash_bytes(text, strlen(text)));
}

static uint64_t mix_count(uint64_t hash, Count count)
{
    return hash_pair(hash_pair(hash, count.samples), hash_pair(count.weight, count.missed));
}

static uint64_t hash_row_name(const Ranking *ranking, uint32_t row)
{
    if (!ranking_is_of_code(ranking)) {
        const Group *group = &ranking->groups.list.items[row];
        return mix_text(mix_text(mix_text(0, ranking, group->host), ranking, group->cgroup),
                        ranking, group->name);
    }
    const CodeKey *key = &ranking->code.keys.items[row];
    uint64_t hash = mix_text(key->inlined, ranking, ranking->code.modules.items[key->module].path);
    return mix_text(mix_text(hash, ranking, key->name), ranking, key->file);
}

static uint64_t digest_ranking(const Ranking *ranking)
{
    AUTO_VEC U32Vec rows = {0};
    OK(ranking_sort(ranking, false, 0, &rows));
    ck_assert_uint_gt(rows.count, 0);
    uint64_t digest = mix_count(0, ranking->total);
    VEC_FOREACH (position, &rows) {
        const RankRow *row = &ranking->rows.items[*position];
        digest +=
            mix_count(mix_count(hash_row_name(ranking, *position), row->own), row->cumulative);
    }
    VEC_FOREACH (unnamed, &ranking->unnamed)
        digest += unnamed->samples > 0 ? mix_count(1, *unnamed) : 0;
    return digest;
}

static const Grouping groupings[] = {BY_SYMBOL, BY_MODULE, BY_PROGRAM, BY_CGROUP, BY_HOST};

typedef struct Rankings {
    Ranking *by[ARRAY_LEN(groupings)];
    uint64_t idle;
} Rankings;

static void rankings_deinit(Rankings *rankings)
{
    for (size_t i = 0; i < ARRAY_LEN(groupings); i++)
        ranking_free(rankings->by[i]);
}

static void rank(Rankings *rankings, const Selection *selection, Profile *profile)
{
    FilterCounts counts = {0};
    OK(filter_apply(selection, profile, &counts));
    rankings->idle += counts.idle;
    for (size_t i = 0; i < ARRAY_LEN(groupings); i++) {
        if (!rankings->by[i])
            OK(ranking_new(groupings[i], NULL, &rankings->by[i]));
        OK(ranking_add(rankings->by[i], profile));
    }
}

static void assert_same_rankings(const Selection *selection)
{
    CLEANUP(rankings_deinit) Rankings of_windows = {0}, of_sums = {0};
    for (uint32_t i = 0; i < MACHINE_WINDOWS; i++) {
        CLEANUP(profile_deinit) Profile window = {0};
        machine_window(i, &window);
        rank(&of_windows, selection, &window);
    }
    CLEANUP(profile_deinit) Profile sums = {0};
    sum_twice(&sums);
    rank(&of_sums, selection, &sums);
    ck_assert_uint_eq(of_sums.idle, of_windows.idle);
    for (size_t i = 0; i < ARRAY_LEN(groupings); i++)
        ck_assert_msg(digest_ranking(of_sums.by[i]) == digest_ranking(of_windows.by[i]),
                      "the rankings by %s differ", grouping_name(groupings[i]));
}

START_TEST(sums_rank_as_their_windows_do)
{
    CLEANUP(selection_deinit) Selection selection = {0};
    assert_same_rankings(&selection);
    selection.without_runtime = true;
    assert_same_rankings(&selection);
    selection.without_idle = true;
    assert_same_rankings(&selection);
    OK(text_list_add(&selection.cgroups, "/a.service"));
    assert_same_rankings(&selection);
    OK(text_list_add(&selection.comms, "cc"));
    assert_same_rankings(&selection);
    OK(text_list_add(&selection.events, "faults"));
    assert_same_rankings(&selection);
}
END_TEST

START_TEST(sums_keep_the_coverage_in_few_sources)
{
    uint64_t coverage = 0;
    for (uint32_t i = 0; i < MACHINE_WINDOWS; i++) {
        CLEANUP(profile_deinit) Profile window = {0};
        machine_window(i, &window);
        OK(filter_apply(&(Selection){0}, &window, &(FilterCounts){0}));
        coverage += digest_coverage(&window);
    }
    CLEANUP(profile_deinit) Profile sums = {0};
    sum_twice(&sums);
    ck_assert_uint_eq(digest_coverage(&sums), coverage);
    ck_assert_uint_eq(sums.sources.count, 3); /* the pause, and one on either side */
    ck_assert_uint_lt(sums.frames.count, 2 * sums.stacks.count);
    ck_assert_uint_eq(sums.buckets.count, 0);
}
END_TEST

START_TEST(a_process_counts_once_however_many_sums_hold_it)
{
    CLEANUP(ranking_freep) Ranking *ranking = NULL;
    OK(ranking_new(BY_PROGRAM, NULL, &ranking));
    for (uint32_t i = 0; i < 3; i++) {
        CLEANUP(profile_deinit) Profile sums = {0};
        if (i == 0)
            sum_twice(&sums);
        else
            sum_windows(i * MACHINE_WINDOWS, (i + 1) * MACHINE_WINDOWS, &sums);
        ck_assert_uint_lt(sums.processes.count, 12 + MACHINE_COMPILERS);
        OK(ranking_add(ranking, &sums));
    }
    for (size_t i = 0; i < ranking->groups.list.count; i++) {
        bool is_compiler =
            text_equal(ranking_text(ranking, ranking->groups.list.items[i].name), "cc");
        ck_assert_uint_eq(ranking->rows.items[i].processes,
                          is_compiler ? (3 * MACHINE_WINDOWS - 1) * MACHINE_COMPILERS : 1);
    }
}
END_TEST

UNIT_TESTS(sums_rank_as_their_windows_do, sums_keep_the_coverage_in_few_sources,
           a_process_counts_once_however_many_sums_hold_it)

#include "query/selection/read.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "export/xml/random-profile.h"
#include "query/selection/filter.h"

enum { FILES = 20 };

typedef struct Files {
    int fds[FILES];
    Selection selection;
    uint64_t digest;
} Files;

static void files_deinit(Files *files)
{
    for (size_t i = 0; i < FILES; i++)
        closep(&files->fds[i]);
    selection_deinit(&files->selection);
}

/* Out of order, as files with other names than the daemon's may come. */
static Files make_files(Random *random)
{
    Files files = {0};
    for (size_t i = 0; i < FILES; i++) {
        CLEANUP(profile_deinit) Profile profile = {0};
        random_profile(random, (i + 7) % FILES, 30, &profile);
        files.digest += profile_digest(&profile);
        files.fds[i] = write_valid(&profile, i % 2);
        char path[32];
        snprintf(path, sizeof(path), "/proc/self/fd/%d", files.fds[i]);
        OK(text_list_add(&files.selection.paths, path));
    }
    return files;
}

typedef struct Log {
    ReadObserver observer;
    size_t updates, done, skipped;
} Log;

static void log_progress(ReadObserver *observer, size_t done, size_t total)
{
    Log *log = (Log *)observer;
    ck_assert_uint_le(done, total);
    log->updates++;
    log->done = done;
}

static void log_skipped(ReadObserver *observer, const char *path, int code,
                        UNUSED const Error *error)
{
    ck_assert_str_eq(path, "/dev/null");
    ck_assert_int_lt(code, 0);
    ((Log *)observer)->skipped++;
}

#define LOG_EMPTY ((Log){.observer = {log_progress, log_skipped}})

static uint64_t load_digest(const Selection *selection)
{
    CLEANUP(profile_deinit) Profile merged = {0};
    CLEANUP(coverage_deinit) Coverage coverage = {0};
    OK(selection_load(selection, &LOG_EMPTY.observer, &merged, &coverage, NULL));
    close(write_valid(&merged, false));
    return profile_digest(&merged);
}

START_TEST(neighbouring_spans_part_the_samples_exactly)
{
    Random random = random_seeded();
    CLEANUP(files_deinit) Files files = make_files(&random);
    ck_assert_uint_eq(load_digest(&files.selection), files.digest);
    for (int round = 0; round < 4; round++) {
        Selection early = files.selection;
        Selection late = files.selection;
        early.until_ns = late.since_ns =
            RANDOM_START_NS + (1 + random_below(&random, FILES * RANDOM_SECONDS - 1)) * NS_PER_S;
        ck_assert_uint_eq(load_digest(&early) + load_digest(&late), files.digest);
    }
}
END_TEST

START_TEST(processes_and_events_part_the_samples_exactly)
{
    Random random = random_seeded();
    CLEANUP(files_deinit) Files files = make_files(&random);
    uint64_t sum = 0;
    for (uint32_t i = 0; i < 3 * 2; i++) {
        Selection part = files.selection;
        uint32_t pid = 1 + i / 2;
        char *event = (char[]){(char)('a' + i % 2), '\0'};
        part.pids = (U32Vec){.items = &pid, .count = 1};
        part.events = (TextList){.items = &event, .count = 1};
        sum += load_digest(&part);
    }
    ck_assert_uint_eq(sum, files.digest);
}
END_TEST

START_TEST(a_cgroup_selects_samples_and_not_whole_processes)
{
    Random random = random_seeded();
    CLEANUP(profile_deinit) Profile profile = {0};
    random_profile(&random, 0, 100, &profile);
    StringId wanted = OK(profile_add_text(&profile, "/a.service"));
    uint64_t samples = 0;
    VEC_FOREACH (entry, &profile.entries)
        samples += entry->key.cgroup == wanted ? entry->count.samples : 0;
    ck_assert_uint_gt(samples, 0);

    Selection selection = {.cgroups = {.items = &(char *){(char[]){"/a.service"}}, .count = 1}};
    OK(filter_apply(&selection, &profile, &(FilterCounts){0}));
    VEC_FOREACH (entry, &profile.entries)
        samples -= entry->count.samples;
    ck_assert_uint_eq(samples, 0);
}
END_TEST

START_TEST(a_span_gets_the_weight_of_its_own_seconds)
{
    Random random = random_seeded();
    CLEANUP(profile_deinit) Profile profile = {0};
    random_profile(&random, 0, 1, &profile);
    profile.entries.items[0].count = (Count){2, 1000, 0};
    profile.buckets.count = 0;
    OK(VEC_PUSH(&profile.buckets, (TimeBucket){.second = 0, .count = {1, 900, 0}}));
    OK(VEC_PUSH(&profile.buckets, (TimeBucket){.second = 1, .count = {1, 100, 0}}));

    Selection selection = {.since_ns = profile.start_ns + NS_PER_S};
    OK(filter_apply(&selection, &profile, &(FilterCounts){0}));
    ck_assert_uint_eq(profile.entries.items[0].count.weight, 100);
}
END_TEST

/* The digest of what a selection keeps of a profile whose second event is of waiting threads. */
static uint64_t filtered_digest(const Selection *selection)
{
    Random random = random_seeded();
    CLEANUP(profile_deinit) Profile profile = {0};
    random_profile(&random, 0, 30, &profile);
    profile.events.items[1].kind = SAMPLE_WAITING;
    ck_assert_int_eq(filter_apply(selection, &profile, &(FilterCounts){0}), 1);
    ck_assert_uint_eq(profile.events.count, 1);
    ck_assert_int_eq(profile.events.items[0].kind, selection->kind);
    return profile_digest(&profile);
}

START_TEST(a_selection_takes_one_kind_of_sample)
{
    Random random = random_seeded();
    CLEANUP(profile_deinit) Profile whole = {0};
    random_profile(&random, 0, 30, &whole);
    ck_assert_uint_eq(filtered_digest(&(Selection){.kind = SAMPLE_ON_CPU}) +
                          filtered_digest(&(Selection){.kind = SAMPLE_WAITING}),
                      profile_digest(&whole));
}
END_TEST

START_TEST(the_observer_hears_of_each_file_and_of_one_that_is_skipped)
{
    Random random = random_seeded();
    CLEANUP(files_deinit) Files files = make_files(&random);
    OK(text_list_add(&files.selection.paths, "/dev/null"));
    CLEANUP(profile_deinit) Profile merged = {0};
    CLEANUP(coverage_deinit) Coverage coverage = {0};
    Log log = LOG_EMPTY;
    OK(selection_load(&files.selection, &log.observer, &merged, &coverage, NULL));

    ck_assert_uint_eq(profile_digest(&merged), files.digest);
    ck_assert_uint_eq(log.updates, FILES + 2);
    ck_assert_uint_eq(log.done, FILES + 1);
    ck_assert_uint_eq(log.skipped, 1);
    ck_assert_uint_eq(coverage.damaged.count, 1);
}
END_TEST

static void add_usage(Profile *profile, UsageScope scope, const char *cgroup)
{
    Usage usage = {.scope = scope,
                   .cgroup = OK(profile_add_text(profile, cgroup)),
                   .start_ns = profile->start_ns,
                   .end_ns = profile->start_ns + 4 * NS_PER_S};
    usage_set(&usage, RESOURCE_CPU_NS, 1001);
    usage_set(&usage, RESOURCE_MEMORY_START_BYTES, 800);
    usage_set(&usage, RESOURCE_MEMORY_BYTES, 400);
    usage_set(&usage, RESOURCE_MEMORY_LIMIT_BYTES, 900);
    OK(VEC_PUSH(&profile->usage, usage));
}

/* The first process is in /a/b alone. */
static Profile filtered_usage(const Selection *selection)
{
    Random random = random_seeded();
    Profile profile = {0};
    random_profile(&random, 0, 30, &profile);
    profile.usage.count = 0;
    profile.processes.items[0].pid = 99;
    StringId other = OK(profile_add_text(&profile, "/ab"));
    VEC_FOREACH (entry, &profile.entries)
        entry->key.cgroup = profile_process_of(&profile, entry)->pid == 99 ? 0 : other;
    add_usage(&profile, USAGE_OF_MACHINE, "");
    add_usage(&profile, USAGE_OF_CGROUP, "/a");
    add_usage(&profile, USAGE_OF_CGROUP, "/ab");
    add_usage(&profile, USAGE_OF_CGROUP, "/a/b");
    add_usage(&profile, USAGE_OF_PROCESS, "/a/b");
    OK(filter_apply(selection, &profile, &(FilterCounts){0}));
    return profile;
}

static void assert_usage_of(const Selection *selection, const char *expected)
{
    CLEANUP(profile_deinit) Profile profile = filtered_usage(selection);
    CLEANUP(buffer_deinit) Buffer names = {0};
    VEC_FOREACH (usage, &profile.usage)
        buffer_printf(&names, "%c%s ", "mcp"[usage->scope], profile_text(&profile, usage->cgroup));
    ck_assert_str_eq(buffer_text(&names), expected);
}

START_TEST(usage_is_that_of_the_selected_cgroups_and_processes)
{
    TextList cgroup = {.items = &(char *){(char[]){"/ab"}}, .count = 1};
    assert_usage_of(&(Selection){0}, "m c/a c/ab c/a/b p/a/b ");
    assert_usage_of(&(Selection){.cgroups = cgroup}, "m c/ab ");
    assert_usage_of(&(Selection){.pids = {.items = &(uint32_t){99}, .count = 1}},
                    "m c/a c/a/b p/a/b ");
    assert_usage_of(&(Selection){.pids = {.items = &(uint32_t){98}, .count = 1}}, "m ");
}
END_TEST

START_TEST(a_span_gets_its_share_of_an_interval_of_usage)
{
    uint64_t cut_ns = RANDOM_START_NS + NS_PER_S;
    CLEANUP(profile_deinit) Profile early = filtered_usage(&(Selection){.until_ns = cut_ns});
    CLEANUP(profile_deinit) Profile late = filtered_usage(&(Selection){.since_ns = cut_ns});
    ck_assert_uint_eq(early.usage.items->end_ns, cut_ns);
    ck_assert_uint_eq(early.usage.items->values[RESOURCE_CPU_NS], 250);
    ck_assert_uint_eq(late.usage.items->values[RESOURCE_CPU_NS], 751);
    ck_assert_uint_eq(early.usage.items->values[RESOURCE_MEMORY_BYTES], 700);
    ck_assert_uint_eq(late.usage.items->values[RESOURCE_MEMORY_START_BYTES], 700);
    ck_assert_uint_eq(late.usage.items->values[RESOURCE_MEMORY_LIMIT_BYTES], 900);

    CLEANUP(profile_deinit)
    Profile after = filtered_usage(&(Selection){.since_ns = cut_ns + 3 * NS_PER_S});
    ck_assert_uint_eq(after.usage.count, 0);
}
END_TEST

UNIT_TESTS(the_observer_hears_of_each_file_and_of_one_that_is_skipped,
           usage_is_that_of_the_selected_cgroups_and_processes,
           a_span_gets_its_share_of_an_interval_of_usage, a_selection_takes_one_kind_of_sample,
           a_cgroup_selects_samples_and_not_whole_processes,
           a_span_gets_the_weight_of_its_own_seconds, neighbouring_spans_part_the_samples_exactly,
           processes_and_events_part_the_samples_exactly)

#include "query/selection/selection.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "export/xml/random-profile.h"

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

static uint64_t load_digest(const Selection *selection)
{
    CLEANUP(profile_deinit) Profile merged = {0};
    CLEANUP(coverage_deinit) Coverage coverage = {0};
    OK(selection_load(selection, &merged, &coverage, NULL));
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

UNIT_TESTS(neighbouring_spans_part_the_samples_exactly,
           processes_and_events_part_the_samples_exactly)

#include <fcntl.h>
#include <sys/mman.h>

#include "common/profile/function-name.h"
#include "common/profile/merge.h"
#include "export/stream/input.h"
#include "export/xml/random-profile.h"
#include "export/xml/reader.h"
#include "export/xml/writer.h"
#include "history/steps/coarsen.h"

static void expect_round_trip(const Profile *profile, bool gzip)
{
    AUTO_CLOSE int fd = write_valid(profile, gzip);
    CLEANUP(profile_deinit) Profile read = {0};
    OK(xml_read(fd, &read, NULL));
    ck_assert_uint_eq(profile_digest(&read), profile_digest(profile));
}

START_TEST(any_profile_is_written_valid_and_read_back_the_same)
{
    const size_t sizes[] = {0, 1, 2, 3, 5, 8, 20, 50, 200, 3000};
    Random random = random_seeded();
    for (size_t i = 0; i < 2 * ARRAY_LEN(sizes); i++) {
        CLEANUP(profile_deinit) Profile profile = {0};
        random_profile(&random, 0, sizes[i / 2], &profile);
        expect_round_trip(&profile, i % 2);
    }
}
END_TEST

enum { STEPS = 5, WINDOWS_IN_STEP = 3, STEP_STACKS = 30 };

/* Each of its windows lost samples in every second. */
static void random_step(Random *random, uint64_t number, Profile *step)
{
    CLEANUP(coarsener_freep) Coarsener *coarsener = NULL;
    OK(coarsener_new(WINDOWS_IN_STEP * RANDOM_SECONDS, STEP_STACKS, &coarsener));
    for (uint64_t i = 0; i < WINDOWS_IN_STEP; i++) {
        CLEANUP(profile_deinit) Profile window = {0};
        random_profile(random, number * WINDOWS_IN_STEP + i, 100, &window);
        for (uint32_t second = 0; second < RANDOM_SECONDS; second++)
            OK(profile_add_loss(&window, &(Loss){.key.second = second, .weight = 500}));
        OK(coarsener_add(coarsener, &window));
    }
    OK(coarsener_finish(coarsener, step));
}

/* What profile_digest() leaves out, and only steps have. */
typedef struct StepTotals {
    uint64_t step_seconds, peaks_ns, merged, missed, missed_in_peaks, thinned;
} StepTotals;

static StepTotals step_totals(const Profile *profile)
{
    StepTotals totals = {0};
    VEC_FOREACH (source, &profile->sources) {
        totals.step_seconds += source->step_seconds;
        totals.peaks_ns += source->peak_ns;
    }
    VEC_FOREACH (process, &profile->processes)
        totals.merged += process->merged;
    VEC_FOREACH (entry, &profile->entries) {
        totals.missed += entry->count.missed * entry->count.samples;
        totals.thinned +=
            profile_stack_is_thinned(profile, &profile->stacks.items[entry->key.stack]);
    }
    VEC_FOREACH (bucket, &profile->buckets)
        totals.missed_in_peaks += bucket->count.missed * bucket->second;
    return totals;
}

START_TEST(steps_are_written_valid_and_read_back_the_same)
{
    Random random = random_seeded();
    CLEANUP(profile_deinit) Profile span = {0};
    CLEANUP(merge_deinit) Merge merge = {.profile = &span};
    for (uint64_t i = 0; i <= STEPS; i++) {
        CLEANUP(profile_deinit) Profile part = {0};
        if (i < STEPS)
            random_step(&random, i, &part);
        else
            random_profile(&random, i * WINDOWS_IN_STEP, 100, &part);
        OK(merge_add(&merge, &part));
    }
    AUTO_CLOSE int fd = write_valid(&span, false);
    CLEANUP(profile_deinit) Profile read = {0};
    OK(xml_read(fd, &read, NULL));

    StepTotals before = step_totals(&span), after = step_totals(&read);
    ck_assert_uint_eq(read.sources.count, STEPS + 1);
    ck_assert(before.peaks_ns && before.merged && before.missed_in_peaks && before.thinned);
    ck_assert_mem_eq(&before, &after, sizeof(before));
}
END_TEST

START_TEST(a_full_disk_is_reported)
{
    Random random = random_seeded();
    CLEANUP(profile_deinit) Profile profile = {0};
    random_profile(&random, 0, 200, &profile);
    AUTO_CLOSE int fd = OK(open("/dev/full", O_WRONLY | O_CLOEXEC));
    ck_assert_int_eq(xml_write(&profile, fd, COMPRESSION_NONE, NULL), -ENOSPC);
    ck_assert_int_eq(xml_write(&profile, fd, COMPRESSION_GZIP, NULL), -ENOSPC);
}
END_TEST

START_TEST(output_that_outgrows_memory_is_streamed)
{
    AUTO_CLOSE int fd = OK(memfd_create("packed", MFD_CLOEXEC));
    CLEANUP(output_stream_deinit) OutputStream output = {0};
    output_stream_open(&output, fd, COMPRESSION_GZIP);
    char block[64 * KIB];
    size_t blocks = GZIP_IN_MEMORY_MAX_BYTES / sizeof(block) + 9;
    for (size_t i = 0; i < blocks; i++) {
        buffer_append(&output.buffer, memset(block, (int)i, sizeof(block)), sizeof(block));
        OK(output_stream_drain(&output));
        ck_assert_uint_le(output.buffer.size, GZIP_IN_MEMORY_MAX_BYTES);
    }
    OK(output_stream_finish(&output));

    OK(lseek(fd, 0, SEEK_SET));
    CLEANUP(input_stream_deinit) InputStream input = {0};
    OK(input_stream_init(&input, fd, NULL));
    input_stream_unpack_whole(&input);
    size_t total = 0;
    for (size_t got; (got = OK(input_stream_read(&input, block, sizeof(block), NULL))) > 0;
         total += got)
        ck_assert_uint_eq((uint8_t)block[0], (uint8_t)(total / sizeof(block)));
    ck_assert_uint_eq(total, blocks * sizeof(block));
}
END_TEST

START_TEST(a_clone_has_the_stem_of_its_function)
{
    const char *const clones[] = {
        "f", "f.cold", "f.part.0", "f.isra.0.constprop.12.cold", "f.llvm.77", "f [clone .cold]"};
    for (size_t i = 0; i < ARRAY_LEN(clones); i++)
        ck_assert_uint_eq(function_stem_length(clones[i]), 1);
    const char *const others[] = {"main.part", "main.func1", "os.coldStart", ".cold", "a.isra.0.b"};
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        ck_assert_uint_eq(function_stem_length(others[i]), strlen(others[i]));
}
END_TEST

UNIT_TESTS(any_profile_is_written_valid_and_read_back_the_same,
           steps_are_written_valid_and_read_back_the_same, a_full_disk_is_reported,
           output_that_outgrows_memory_is_streamed, a_clone_has_the_stem_of_its_function)

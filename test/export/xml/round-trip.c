#include <fcntl.h>
#include <sys/mman.h>

#include "common/profile/function-name.h"
#include "export/xml/building/builder.h"
#include "export/xml/parsing/scanner.h"
#include "export/xml/random-profile.h"
#include "export/xml/sink.h"

/* By the scanner alone, so that the writer cannot drift out of its reach unnoticed. */
static void expect_round_trip(const Profile *profile, bool gzip)
{
    AUTO_CLOSE int fd = write_valid(profile, gzip);
    CLEANUP(input_deinit) Input input = {0};
    OK(input_init(&input, fd, NULL));
    input_unpack_whole(&input);
    CLEANUP(profile_deinit) Profile read = {0};
    CLEANUP(builder_deinit) Builder builder;
    builder_init(&builder, &read, READ_PROFILE);
    TagHandler handler = builder_handler(&builder);
    OK(scanner_parse(&input, &handler, NULL));
    OK(builder_finish(&builder, NULL));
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

START_TEST(a_full_disk_is_reported)
{
    Random random = random_seeded();
    CLEANUP(profile_deinit) Profile profile = {0};
    random_profile(&random, 0, 200, &profile);
    AUTO_CLOSE int fd = OK(open("/dev/full", O_WRONLY | O_CLOEXEC));
    ck_assert_int_eq(xml_write(&profile, fd, XML_PLAIN, NULL), -ENOSPC);
    ck_assert_int_eq(xml_write(&profile, fd, XML_GZIP, NULL), -ENOSPC);
}
END_TEST

START_TEST(output_that_outgrows_memory_is_streamed)
{
    AUTO_CLOSE int fd = OK(memfd_create("packed", MFD_CLOEXEC));
    CLEANUP(sink_deinit) Sink sink = {0};
    OK(sink_init(&sink, fd, XML_GZIP));
    char block[64 * KIB];
    size_t blocks = GZIP_WHOLE_MAX_BYTES / sizeof(block) + 9;
    for (size_t i = 0; i < blocks; i++)
        OK(sink_write(&sink, memset(block, (int)i, sizeof(block)), sizeof(block)));
    OK(sink_finish(&sink));

    OK(lseek(fd, 0, SEEK_SET));
    CLEANUP(input_deinit) Input input = {0};
    OK(input_init(&input, fd, NULL));
    input_unpack_whole(&input);
    size_t total = 0;
    for (size_t got; (got = OK(input_read(&input, block, sizeof(block), NULL))) > 0; total += got)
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

UNIT_TESTS(any_profile_is_written_valid_and_read_back_the_same, a_full_disk_is_reported,
           output_that_outgrows_memory_is_streamed, a_clone_has_the_stem_of_its_function)

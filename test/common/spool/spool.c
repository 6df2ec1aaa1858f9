/*
 * The fixture is the spool of a daemon that was killed while it sampled a program with a function
 * `hot`.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/spool/format.h"
#include "common/spool/spool.h"
#include "support/unit.h"

enum { FIXTURE_SAMPLES = 347 };

static Buffer fixture(void)
{
    Buffer bytes = {0};
    OK(io_read_file(AT_FDCWD, "fixtures/spool-1", MIB, &bytes));
    return bytes;
}

static int file_of(const void *data, size_t size)
{
    int fd = OK(memfd_create("spool", MFD_CLOEXEC));
    OK(io_write_all(fd, data, size));
    return fd;
}

/* Returns the number of samples, having checked that they add up. */
static int load(const void *data, size_t size, SpoolSummary *summary)
{
    AUTO_CLOSE int fd = file_of(data, size);
    CLEANUP(profile_deinit) Profile profile = {0};
    TRY(spool_summarize(fd, summary, NULL));
    OK(spool_load(fd, &profile, NULL));

    uint64_t in_entries = 0;
    uint64_t on_cpus = 0;
    VEC_FOREACH (entry, &profile.entries)
        in_entries += entry->count.samples;
    VEC_FOREACH (cpu, &profile.cpus)
        on_cpus += cpu->samples;
    ck_assert_uint_eq(in_entries, on_cpus);
    return (int)in_entries;
}

START_TEST(format_1_opens_whole)
{
    CLEANUP(buffer_deinit) Buffer bytes = fixture();
    SpoolSummary summary;
    ck_assert_int_eq(load(bytes.data, bytes.size, &summary), FIXTURE_SAMPLES);
    ck_assert_str_eq(summary.host, "web1");
    ck_assert_uint_eq(summary.sequence, 1);
    ck_assert_uint_eq(summary.end_ns - summary.start_ns, 12282000000);
    ck_assert(!summary.finished && !summary.damaged);

    AUTO_CLOSE int fd = file_of(bytes.data, bytes.size);
    CLEANUP(profile_deinit) Profile profile = {0};
    OK(spool_load(fd, &profile, NULL));
    ck_assert_str_eq(profile_text(&profile, profile.labels.items[0].value), "db");

    uint64_t hot_samples = 0;
    VEC_FOREACH (entry, &profile.entries) {
        const Symbol *symbol =
            &profile.catalog.symbols
                 .items[profile.catalog.locations.items[profile_leaf(&profile, entry)].symbol];
        if (!text_equal(profile_text(&profile, symbol->name), "hot"))
            continue;
        hot_samples += entry->count.samples;
        ck_assert_uint_eq(symbol->line, 7);
        ck_assert_uint_eq(symbol->code[symbol->size - 1], 0xc3);
        ck_assert_uint_eq(profile.stacks.items[entry->key.stack].depth, 5);
    }
    ck_assert_uint_eq(hot_samples, 29);
}

START_TEST(a_spool_torn_at_any_byte_keeps_its_whole_chunks)
{
    CLEANUP(buffer_deinit) Buffer bytes = fixture();
    int kept = -ENODATA;
    for (size_t size = 0; size <= bytes.size; size++) {
        SpoolSummary summary = {0};
        int samples = load(bytes.data, size, &summary);
        ck_assert(samples == -ENODATA || samples >= 0);
        ck_assert_int_ge(samples, kept);
        ck_assert(!summary.damaged);
        kept = samples;
    }
    ck_assert_int_eq(kept, FIXTURE_SAMPLES);
}

START_TEST(damage_to_any_byte_is_noticed)
{
    CLEANUP(buffer_deinit) Buffer bytes = fixture();
    for (size_t i = 0; i < bytes.size; i++) {
        SpoolSummary summary = {0};
        bytes.data[i] ^= 0x10;
        int r = load(bytes.data, bytes.size, &summary);
        ck_assert_msg(r == -EBADMSG || r == -EPROTONOSUPPORT || summary.damaged, "at byte %zu", i);
        bytes.data[i] ^= 0x10;
    }
}

START_TEST(a_newer_format_is_refused_by_name)
{
    SpoolPreamble preamble = {SPOOL_MAGIC, 2};
    AUTO_CLOSE int fd = file_of(&preamble, sizeof(preamble));
    SpoolSummary summary;
    Error error;
    ck_assert_int_eq(spool_summarize(fd, &summary, &error), -EPROTONOSUPPORT);
    ck_assert_ptr_nonnull(strstr(error.text, "format 2"));
}

UNIT_TESTS(format_1_opens_whole, a_spool_torn_at_any_byte_keeps_its_whole_chunks,
           damage_to_any_byte_is_noticed, a_newer_format_is_refused_by_name)

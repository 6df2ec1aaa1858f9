/* Each fixture is the spool of a daemon that was killed while it sampled a function `hot`. */
#include <fcntl.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/spool/format.h"
#include "common/spool/spool.h"
#include "support/unit.h"

typedef struct Fixture {
    const char *path;
    int samples;
} Fixture;

static const Fixture version_1 = {"fixtures/spool-1", 347}, version_2 = {"fixtures/spool-2", 612};

static Buffer read_fixture(const Fixture *fixture)
{
    Buffer bytes = {0};
    OK(io_read_file(AT_FDCWD, fixture->path, MIB, &bytes));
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
    CLEANUP(buffer_deinit) Buffer bytes = read_fixture(&version_1);
    SpoolSummary summary;
    ck_assert_int_eq(load(bytes.data, bytes.size, &summary), version_1.samples);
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

static void tear_at_every_byte(const Fixture *fixture)
{
    CLEANUP(buffer_deinit) Buffer bytes = read_fixture(fixture);
    int kept = -ENODATA;
    for (size_t size = 0; size <= bytes.size; size++) {
        SpoolSummary summary = {0};
        int samples = load(bytes.data, size, &summary);
        ck_assert(samples == -ENODATA || samples >= 0);
        ck_assert_int_ge(samples, kept);
        ck_assert(!summary.damaged);
        kept = samples;
    }
    ck_assert_int_eq(kept, fixture->samples);
}

static void damage_every_byte(const Fixture *fixture)
{
    CLEANUP(buffer_deinit) Buffer bytes = read_fixture(fixture);
    for (size_t i = 0; i < bytes.size; i++) {
        SpoolSummary summary = {0};
        bytes.data[i] ^= 0x10;
        int r = load(bytes.data, bytes.size, &summary);
        ck_assert_msg(r == -EBADMSG || r == -EPROTONOSUPPORT || summary.damaged, "at byte %zu", i);
        bytes.data[i] ^= 0x10;
    }
}

START_TEST(a_spool_torn_at_any_byte_keeps_its_whole_chunks)
{
    tear_at_every_byte(&version_1);
    tear_at_every_byte(&version_2);
}

START_TEST(damage_to_any_byte_is_noticed)
{
    damage_every_byte(&version_1);
    damage_every_byte(&version_2);
}

static uint64_t samples_in_cgroup(const Profile *profile, const char *cgroup)
{
    uint64_t samples = 0;
    VEC_FOREACH (entry, &profile->entries)
        if (text_equal(profile_text(profile, entry->key.cgroup), cgroup))
            samples += entry->count.samples;
    return samples;
}

/* The program in this fixture moved from one cgroup to another. */
static void assert_is_version_2_fixture(const Buffer *bytes)
{
    SpoolSummary summary;
    ck_assert_int_eq(load(bytes->data, bytes->size, &summary), version_2.samples);
    ck_assert_str_eq(summary.host, "web1");

    AUTO_CLOSE int fd = file_of(bytes->data, bytes->size);
    CLEANUP(profile_deinit) Profile profile = {0};
    OK(spool_load(fd, &profile, NULL));
    ck_assert_uint_eq(profile.processes.count, 2); /* the program, and all that was excluded */
    ck_assert_uint_eq(samples_in_cgroup(&profile, "/first.service"), 48);
    ck_assert_uint_eq(samples_in_cgroup(&profile, "/second.service"), 93);

    uint64_t weight = 0;
    VEC_FOREACH (bucket, &profile.buckets)
        weight += bucket->count.weight;
    ck_assert_uint_eq(weight, version_2.samples * (NS_PER_S / 49));
}

START_TEST(format_2_opens_whole)
{
    CLEANUP(buffer_deinit) Buffer bytes = read_fixture(&version_2);
    assert_is_version_2_fixture(&bytes);
}

/* Gives each record more fields, and puts records of unknown types after it. */
static Buffer widen(Cursor in)
{
    Buffer out = {0};
    while (in.left > 0) {
        Cursor fields;
        size_t start = tlv_begin(&out, OK(tlv_read(&in, &fields)));
        buffer_append(&out, fields.next, fields.left);
        buffer_printf(&out, "%200s", "a later field");
        tlv_end(&out, start);
        TLV_PUT_NUMBERS(&out, CATALOG_RECORD_LIMIT - 1, 7);
        TLV_PUT_NUMBERS(&out, 1000, 7, 8, 9);
    }
    return out;
}

START_TEST(unknown_records_and_fields_are_skipped)
{
    AUTO_CLOSE int fd = OK(open(version_2.path, O_RDONLY | O_CLOEXEC));
    CLEANUP(spool_reader_deinit) SpoolReader reader = {.fd = fd};
    CLEANUP(buffer_deinit) Buffer later = {0};
    spool_put_preamble(&later);
    for (SpoolChunk chunk; OK(spool_reader_next(&reader, &chunk, NULL));) {
        CLEANUP(buffer_deinit) Buffer definitions = widen(chunk.definitions);
        CLEANUP(buffer_deinit) Buffer counts = widen(chunk.counts);
        chunk.definitions = cursor_of(definitions.data, definitions.size);
        chunk.counts = cursor_of(counts.data, counts.size);
        spool_put_chunk(&later, &chunk);
    }
    assert_is_version_2_fixture(&later);
}

START_TEST(a_newer_format_is_refused_by_name)
{
    SpoolPreamble preamble = {SPOOL_MAGIC, 3};
    AUTO_CLOSE int fd = file_of(&preamble, sizeof(preamble));
    SpoolSummary summary;
    Error error;
    ck_assert_int_eq(spool_summarize(fd, &summary, &error), -EPROTONOSUPPORT);
    ck_assert_ptr_nonnull(strstr(error.text, "format 3"));
}

UNIT_TESTS(format_1_opens_whole, format_2_opens_whole, unknown_records_and_fields_are_skipped,
           a_spool_torn_at_any_byte_keeps_its_whole_chunks, damage_to_any_byte_is_noticed,
           a_newer_format_is_refused_by_name)

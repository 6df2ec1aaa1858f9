#include <fcntl.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/archive/retention.h"
#include "daemon/archive/state.h"
#include "support/unit.h"

#define NOON_S UINT64_C(1798200000) /* 2026-12-25 */
#define YEAR_S (UINT64_C(365) * 86400)

enum { COUNT = 10, BYTES = 1000 };

static const Retention unlimited = {UINT64_MAX, UINT64_MAX, 0};

START_TEST(a_name_holds_the_span_the_host_and_the_number)
{
    SpoolSummary summary = {
        .sequence = 4711,
        .start_ns = NOON_S * NS_PER_S + 999 * NS_PER_MS,
        .end_ns = (NOON_S + 60) * NS_PER_S,
        .host = "web-1.a/../ \n",
    };
    SnapshotName name = snapshot_name_of(&summary);
    FileName file = snapshot_name_format(&name);
    ck_assert_str_eq(file.text, "20261225T120000Z-20261225T120100Z-web-1.a_..___-4711.xml.gz");

    SnapshotName again;
    OK(snapshot_name_parse(file.text, &again));
    ck_assert_str_eq(again.host, name.host);
    ck_assert(again.start_s == NOON_S && again.end_s == NOON_S + 60 && again.sequence == 4711);
}

START_TEST(names_that_are_nearly_ours_are_not_ours)
{
    static const char *const names[] = {
        "20261225T120000Z-20261225T120100Z-web1-4711.xml",
        "20261225T120000Z-20261225T120100Z-web1-4711.xml.gz.keep",
        "20261225T120000Z-20261225T120100Z-web1-4711 (copy).xml.gz",
        "20261225T120000Z-20261225T120100Z-web1-04711.xml.gz",
        "20261225T120000Z-20261225T120100Z-4711.xml.gz",
        "20261225T120100Z-20261225T120000Z-web1-4711.xml.gz",
        "20260231T120000Z-20261225T120100Z-web1-4711.xml.gz",
        "",
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        ck_assert_msg(snapshot_name_parse(names[i], &(SnapshotName){0}) < 0, "%s", names[i]);
    ck_assert_int_lt(spool_name_parse("-1.spool", &(uint64_t){0}), 0);
    ck_assert_int_lt(spool_name_parse("1.spool~", &(uint64_t){0}), 0);
}

/* Of ten snapshots of a minute each, with the clock jumping before the last. */
static size_t count_expired(Retention retention, int64_t jump_s, DiskSpace disk)
{
    StoredSnapshot stored[COUNT];
    for (uint64_t i = 0; i < COUNT; i++) {
        uint64_t start_s = NOON_S + 60 * i + (i == COUNT - 1 ? (uint64_t)jump_s : 0);
        stored[i] =
            (StoredSnapshot){{.start_s = start_s, .end_s = start_s + 60, .sequence = i}, BYTES};
    }
    return retention_count_expired(&retention, stored, COUNT, disk);
}

START_TEST(the_history_kept_covers_the_span_whatever_the_clock_did)
{
    static const int64_t jumps_s[] = {0, 10 * YEAR_S, -10 * (int64_t)YEAR_S};
    for (size_t i = 0; i < ARRAY_LEN(jumps_s); i++) {
        Retention retention = unlimited;
        retention.keep_ns = 180 * NS_PER_S;
        ck_assert_uint_eq(count_expired(retention, jumps_s[i], (DiskSpace){0}), COUNT - 3);
        retention.keep_ns++;
        ck_assert_uint_eq(count_expired(retention, jumps_s[i], (DiskSpace){0}), COUNT - 4);
        retention.keep_ns = 3600 * NS_PER_S;
        ck_assert_uint_eq(count_expired(retention, jumps_s[i], (DiskSpace){0}), 0);
    }
}

START_TEST(the_size_is_kept_but_the_newest_always_stays)
{
    Retention retention = unlimited;
    retention.max_bytes = 4 * BYTES;
    ck_assert_uint_eq(count_expired(retention, 0, (DiskSpace){0}), COUNT - 4);
    retention.max_bytes = 1;
    ck_assert_uint_eq(count_expired(retention, 0, (DiskSpace){0}), COUNT - 1);
}

START_TEST(short_of_space_it_gives_back_what_it_took_and_no_more)
{
    Retention retention = unlimited;
    retention.keep_free_bytes = KEEP_FREE_AUTOMATIC;
    DiskSpace disk = {.total_bytes = 2000000, .free_bytes = 100000, .added_bytes = BYTES + 1};
    ck_assert_uint_eq(count_expired(retention, 0, disk), 0);
    disk.free_bytes--;
    ck_assert_uint_eq(count_expired(retention, 0, disk), 1);
    disk.free_bytes = 0;
    ck_assert_uint_eq(count_expired(retention, 0, disk), 2);
}

START_TEST(the_first_format_of_the_state_is_read_and_written)
{
    CLEANUP(buffer_deinit) Buffer stored = {0};
    OK(io_read_file(AT_FDCWD, "fixtures/archive-1", KIB, &stored));
    AUTO_FREE char *text = strdup(stored.data);
    CLEANUP(archive_state_deinit) ArchiveState state = {0};
    OK(archive_state_parse(text, &state));
    ck_assert_uint_eq(state.sequence, 4711);
    ck_assert(archive_state_has_host(&state, "web1") && !archive_state_has_host(&state, "web2"));

    CLEANUP(buffer_deinit) Buffer written = {0};
    archive_state_format(&state, &written);
    ck_assert_str_eq(written.data, stored.data);

    char torn[] = "perfsnap-archive version=1 sequence=47";
    ck_assert_int_eq(archive_state_parse(torn, &state), -EBADMSG);
}

UNIT_TESTS(a_name_holds_the_span_the_host_and_the_number, names_that_are_nearly_ours_are_not_ours,
           the_history_kept_covers_the_span_whatever_the_clock_did,
           the_size_is_kept_but_the_newest_always_stays,
           short_of_space_it_gives_back_what_it_took_and_no_more,
           the_first_format_of_the_state_is_read_and_written)

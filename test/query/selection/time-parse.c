#include "query/selection/time-parse.h"

#include "common/base/clock.h"
#include "export/xml/timestamp.h"
#include "support/unit.h"

#define NOW_NS (UINT64_C(1782901800) * NS_PER_S + 5) /* 2026-07-01T10:30:00Z */

static void expect(const char *text, const char *utc)
{
    uint64_t ns;
    ck_assert_msg(time_parse(text, NOW_NS, &ns, NULL) == 0, "%s is refused", text);
    Timestamp found = timestamp_format(ns);
    ck_assert_msg(strncmp(found.text, utc, strlen(utc)) == 0, "%s is %s", text, found.text);
}

START_TEST(times_are_read_as_journalctl_reads_them)
{
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    expect("now", "2026-07-01T10:30:00.000");
    expect("03:12", "2026-07-01T01:12:00");
    expect(" 3:12:05 ", "2026-07-01T01:12:05");
    expect("3:12 pm", "2026-07-01T13:12:00");
    expect("23:00 UTC", "2026-07-01T23:00:00");
    expect("Yesterday", "2026-06-29T22:00:00");
    expect("yesterday 03:12", "2026-06-30T01:12:00");
    expect("tomorrow", "2026-07-01T22:00:00");
    expect("-15min", "2026-07-01T10:15:00");
    expect("15 min ago", "2026-07-01T10:15:00");
    expect("+1h 30min", "2026-07-01T12:00:00");
    expect("@1782901801", "2026-07-01T10:30:01");
    expect("2026-12-25", "2026-12-24T23:00:00");
    expect("2026-12-25 03:12", "2026-12-25T02:12:00");
    expect("2026-12-25T03:12:00.750Z", "2026-12-25T03:12:00.000");
    expect("2026-12-25T03:12:00+05:30", "2026-12-24T21:42:00");
    expect("2026-12-25 03:12:00 -0800", "2026-12-25T11:12:00");
    expect("Fri 2026-12-25 03:12:00 CET", "2026-12-25T02:12:00");
    expect("2026-10-25 02:30 CEST", "2026-10-25T00:30:00");
    expect("2026-10-25 02:30 CET", "2026-10-25T01:30:00");
    expect("2026-12-25 03:12 Asia/Tokyo", "2026-12-24T18:12:00");
    expect("Jun 30 03:12:00", "2026-06-30T01:12:00");
    expect("20261225T031200Z", "2026-12-25T03:12:00");
}
END_TEST

START_TEST(what_is_no_time_or_could_be_two_is_refused)
{
    const char *const texts[] = {"",           "soon", "25:00",      "03:61", "2026-02-30",
                                 "01/02/2026", "15",   "03:12 Mars", "ago"};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        ck_assert_msg(time_parse(texts[i], NOW_NS, &(uint64_t){0}, NULL) == -EINVAL, "%s",
                      texts[i]);
}
END_TEST

UNIT_TESTS(times_are_read_as_journalctl_reads_them, what_is_no_time_or_could_be_two_is_refused)

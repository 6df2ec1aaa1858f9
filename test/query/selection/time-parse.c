#include "query/selection/time-parse.h"

#include "common/base/clock.h"
#include "export/xml/timestamp.h"
#include "query/selection/span-text.h"
#include "support/unit.h"

#define NOW_NS (UINT64_C(1782901800) * NS_PER_S + 5) /* 2026-07-01T10:30:00Z */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"

static void expect(const char *text, const char *utc)
{
    uint64_t ns;
    ck_assert_msg(time_parse(text, NOW_NS, &ns, NULL) == 0, "%s is refused", text);
    Timestamp found = timestamp_format(ns);
    ck_assert_msg(strncmp(found.text, utc, strlen(utc)) == 0, "%s is %s", text, found.text);
}

START_TEST(times_are_read_as_journalctl_reads_them)
{
    setenv("TZ", BERLIN, 1);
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

#define LORD_HOWE "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0" /* shifts by half an hour */
#define SANTIAGO "<-04>4<-03>,M9.1.6/24,M4.1.6/24"       /* skips midnight */
#define HAVANA "CST5CDT,M3.2.0/0,M11.1.0/1"              /* repeats midnight */
#define TROLL "<+00>0<+02>-2,M3.5.0/1,M10.5.0/3"         /* shifts by two hours */
#define DUBLIN "IST-1GMT0,M10.5.0,M3.5.0/1"              /* its winter is the exception */
#define CHATHAM "<+1245>-12:45<+1345>,M9.5.0/2:45,M4.1.0/3:45"

/* The two spellings that the refusal offers must lead to these instants. */
static void expect_choice(const char *text, uint64_t now_ns, const char *word, const char *first,
                          const char *second)
{
    Error error = {0};
    ck_assert_msg(time_parse(text, now_ns, &(uint64_t){0}, &error) == -EINVAL, "%s is taken", text);
    ck_assert_msg(strstr(error.text, word), "%s: %s", text, error.text);
    char *rest = error.text;
    strsep(&rest, "'");
    expect(strsep(&rest, "'"), first);
    strsep(&rest, "'");
    expect(strsep(&rest, "'"), second);
}

START_TEST(a_time_that_is_repeated_or_skipped_is_refused_with_its_spellings)
{
    const uint64_t day_after_ns = UINT64_C(1793016000) * NS_PER_S; /* 2026-10-26T12:00:00Z */
    const char *const repeated[] = {"2026-10-25 02:30", "yesterday 02:30", "Oct 25 2:30 am",
                                    "20261025T023000"};
    setenv("TZ", BERLIN, 1);
    for (size_t i = 0; i < ARRAY_LEN(repeated); i++)
        expect_choice(repeated[i], day_after_ns, "twice", "2026-10-25T00:30", "2026-10-25T01:30");
    expect_choice("2026-03-29 02:00", NOW_NS, "not exist", "2026-03-29T00:00", "2026-03-29T01:00");
    expect("2026-10-25 01:59:59", "2026-10-24T23:59:59");
    expect("2026-10-25 03:00", "2026-10-25T02:00:00");
    expect("2026-03-29 03:00", "2026-03-29T01:00:00");

    setenv("TZ", LORD_HOWE, 1);
    expect_choice("2026-04-05 01:45", NOW_NS, "30min", "2026-04-04T14:45", "2026-04-04T15:15");
    expect("2026-04-05 01:15", "2026-04-04T14:15");
}
END_TEST

START_TEST(a_named_zone_settles_no_more_than_the_local_one)
{
    setenv("TZ", "UTC", 1);
    expect_choice("2026-11-01 01:30 America/New_York", NOW_NS, "twice", "2026-11-01T05:30",
                  "2026-11-01T06:30");
    setenv("TZ", "Europe/Moscow", 1); /* MSK went from +04 to +03 */
    expect_choice("2014-10-26 01:30 MSK", NOW_NS, "twice", "2014-10-25T21:30", "2014-10-25T22:30");
    expect("2014-10-25 23:30 MSK", "2014-10-25T19:30");
}
END_TEST

START_TEST(a_day_starts_at_its_first_instant_whatever_happens_at_midnight)
{
    setenv("TZ", SANTIAGO, 1);
    expect("2026-09-06", "2026-09-06T04:00");
    expect("2026-04-05", "2026-04-05T04:00");
    expect_choice("2026-09-06 00:00", NOW_NS, "not exist", "2026-09-06T03:00", "2026-09-06T04:00");
    setenv("TZ", HAVANA, 1);
    expect("2026-11-01", "2026-11-01T04:00");
    expect_choice("2026-11-01 00:00", NOW_NS, "twice", "2026-11-01T04:00", "2026-11-01T05:00");
}
END_TEST

static void expect_way_back(const char *text, uint64_t ns)
{
    uint64_t found_ns = 0;
    if (time_parse(text, NOW_NS, &found_ns, NULL) < 0 || found_ns != ns)
        ck_abort_msg("in %s, %s is not %s", getenv("TZ"), text, timestamp_format(ns).text);
}

/* An instant in each half hour of a year, so several in each change. */
START_TEST(every_printed_time_leads_back_to_its_instant)
{
    const char *const zones[] = {BERLIN, LORD_HOWE, SANTIAGO, HAVANA,
                                 TROLL,  DUBLIN,    CHATHAM,  "Europe/Moscow"};
    const uint64_t start_s = 1388534400; /* 2014 */
    const uint64_t step_s = 1800;
    Random random = random_seeded();
    for (size_t i = 0; i < ARRAY_LEN(zones); i++) {
        setenv("TZ", zones[i], 1);
        tzset();
        int with_offset = 0;
        for (uint64_t s = start_s; s < start_s + 365 * 86400; s += step_s) {
            uint64_t ns = (s + random_below(&random, step_s)) * NS_PER_S;
            TimeText time = time_text(ns);
            expect_way_back(time.text, ns);
            with_offset += strlen(time.text) > strlen("2014-01-01 00:00:00");

            TimeText span = span_text((Span){ns, ns + step_s * NS_PER_S});
            *strstr(span.text, " to ") = '\0';
            expect_way_back(span.text, ns);
        }
        ck_assert_msg(with_offset >= 2 && with_offset <= 8, "%s: %d", zones[i], with_offset);
    }
}
END_TEST

UNIT_TESTS(times_are_read_as_journalctl_reads_them, what_is_no_time_or_could_be_two_is_refused,
           a_time_that_is_repeated_or_skipped_is_refused_with_its_spellings,
           a_named_zone_settles_no_more_than_the_local_one,
           a_day_starts_at_its_first_instant_whatever_happens_at_midnight,
           every_printed_time_leads_back_to_its_instant)

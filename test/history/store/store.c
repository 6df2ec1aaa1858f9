/* What enters a history, and what a reader is given. */
#include <sys/resource.h>

#include "support.h"

START_TEST(a_window_enters_once)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    ck_assert(!holds_window(writer, WINDOW(MONDAY)));
    uint64_t samples = add_windows(writer, WINDOW(MONDAY), 3);
    ck_assert_int_eq(add_window(writer, WINDOW(MONDAY + MINUTE), NULL), 0);
    ck_assert(holds_window(writer, WINDOW(MONDAY)));
    ck_assert(!holds_window(writer, WINDOW(MONDAY, 2 * MINUTE)));
    ck_assert(!holds_window(writer, WINDOW(MONDAY, .host = "web2")));
    assert_samples(folder, samples);

    HistoryWriter *second = NULL;
    ck_assert_int_eq(history_writer_open(folder, &second, NULL), -EBUSY);
}

START_TEST(a_reader_takes_the_largest_sums_within_its_span)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    add_windows(writer, WINDOW(MONDAY + 22 * HOUR, 5 * MINUTE), 12 * 28);
    maintain(writer, NO_LIMITS);

    /* A window, 10 minutes, an hour, a day, an hour, 10 minutes and a window. */
    Span span = {MONDAY + 22 * HOUR + 45 * MINUTE, MONDAY + 2 * DAY + HOUR + 15 * MINUTE};
    Answer summed = ask(folder, span, true), whole = ask(folder, span, false);
    ck_assert_uint_eq(summed.parts, 7);
    ck_assert_uint_eq(summed.sums, 5);
    ck_assert_uint_eq(whole.sums, 0);
    ck_assert_uint_eq(whole.parts, (span.end_ns - span.start_ns) / (5 * MINUTE));
    ck_assert_uint_eq(summed.windows, whole.parts);
    ck_assert_uint_eq(summed.samples, whole.samples);
}

START_TEST(a_late_window_counts_at_once_and_joins_the_sums_later)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    uint64_t samples = add_windows(writer, WINDOW(MONDAY + MINUTE), 30);
    samples += add_windows(writer, WINDOW(MONDAY + DAY), 1);
    maintain(writer, NO_LIMITS);
    ck_assert_uint_eq(ask(folder, ALL_TIME, true).parts, 2);

    samples += add_windows(writer, WINDOW(MONDAY), 1);
    assert_samples(folder, samples);
    samples += add_windows(writer, WINDOW(MONDAY + 2 * DAY), 1);
    maintain(writer, NO_LIMITS);
    assert_samples(folder, samples);
    ck_assert_uint_eq(ask(folder, ALL_TIME, true).parts, 3);
}

START_TEST(an_export_that_overlaps_is_refused)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    uint64_t samples = add_windows(writer, WINDOW(MONDAY), 3);
    Error error = {0};
    ck_assert_int_eq(add_window(writer, WINDOW(MONDAY, 3 * MINUTE), &error), -EEXIST);
    ck_assert_ptr_nonnull(
        strstr(error.text, "overlaps another profile of the same boot and event"));
    ck_assert_int_eq(add_window(writer, WINDOW(MONDAY, .stacks = 2), NULL), -EEXIST);
    ck_assert_int_eq(add_window(writer, WINDOW(MONDAY - 2 * DAY, 3 * DAY), NULL), -EEXIST);

    samples += add_windows(writer, WINDOW(MONDAY, .boot = "another"), 1);
    samples += add_windows(writer, WINDOW(MONDAY, .event = "page-faults"), 1);
    assert_samples(folder, samples);
}

static int add_recorded(HistoryWriter *writer, TestWindow window)
{
    CLEANUP(buffer_deinit) Buffer columns = {0};
    encode_window(window, &columns);
    return history_add_recorded(writer, &columns, NULL);
}

START_TEST(recorded_windows_may_overlap_after_the_clock_jumped_back)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    TestWindow before = {.start_ns = MONDAY}, after = {.start_ns = MONDAY, .stacks = 7};
    ck_assert_int_eq(add_recorded(writer, before), 1);
    ck_assert_int_eq(add_recorded(writer, after), 1);
    ck_assert_int_eq(add_recorded(writer, after), 0);

    uint64_t exported = add_windows(writer, WINDOW(MONDAY + HOUR, HOUR), 1);
    ck_assert_int_eq(add_recorded(writer, WINDOW(MONDAY + HOUR)), -EEXIST);
    assert_samples(folder, window_samples(before) + window_samples(after) + exported);
}

START_TEST(a_window_is_found_on_the_days_that_it_reaches_into)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    uint64_t samples = add_windows(writer, WINDOW(MONDAY + HOUR, 3 * DAY), 1);
    add_windows(writer, WINDOW(MONDAY + HOUR + 3 * DAY), 1);
    add_windows(writer, WINDOW(MONDAY + DAY, .event = "page-faults"), 1);
    Span span = {MONDAY + 3 * DAY, MONDAY + 3 * DAY + MINUTE};
    ck_assert_uint_eq(ask(folder, span, true).samples, samples);

    samples = add_windows(writer, WINDOW(MONDAY - HOUR, 2 * HOUR, .host = "web2"), 1);
    span = (Span){MONDAY + HOUR - MINUTE, MONDAY + HOUR};
    ck_assert_uint_eq(ask(folder, span, true).samples, samples);
}

static bool is_host(void *wanted, const char *host)
{
    return text_equal(wanted, host);
}

START_TEST(any_host_has_a_folder_of_its_own)
{
    static const char *const hosts[] = {
        "",    ".",   "..",    "../up", "a/b",    "a b",
        "a_b", "%41", ".lock", "A",     "服务器", "'); DROP TABLE parts; --",
    };
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    for (unsigned i = 0; i < ARRAY_LEN(hosts); i++)
        add_windows(writer, WINDOW(MONDAY, .host = hosts[i]), 1);
    for (unsigned i = 0; i < ARRAY_LEN(hosts); i++) {
        HistoryQuery query = {.span = ALL_TIME, .wants_host = is_host, .context = (char *)hosts[i]};
        AUTO_READER HistoryReader *reader = NULL;
        OK(history_reader_open(folder, &query, &reader, NULL));
        ck_assert_uint_eq(history_part_count(reader), 1);
        ck_assert_str_eq(history_part(reader, 0)->host, hosts[i]);
    }
    ck_assert(holds_window(writer, WINDOW(MONDAY, .host = ".._up")));

    char long_name[100] = "";
    memset(long_name, '/', sizeof(long_name) - 1);
    ck_assert_int_eq(add_window(writer, WINDOW(MONDAY, .host = long_name), NULL), -ENAMETOOLONG);
}

START_TEST(many_days_need_few_descriptors)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    uint64_t samples = add_windows(writer, WINDOW(MONDAY, DAY), 90);
    OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}));
    maintain(writer, NO_LIMITS);
    assert_samples(folder, samples);

    AUTO_VEC SpanList spans = {0};
    OK(history_spans(folder, &spans, NULL));
    ck_assert_uint_eq(span_list_duration_ns(&spans), 90 * DAY);
}

UNIT_TESTS(a_window_enters_once, a_reader_takes_the_largest_sums_within_its_span,
           a_late_window_counts_at_once_and_joins_the_sums_later,
           an_export_that_overlaps_is_refused,
           recorded_windows_may_overlap_after_the_clock_jumped_back,
           a_window_is_found_on_the_days_that_it_reaches_into, any_host_has_a_folder_of_its_own,
           many_days_need_few_descriptors)

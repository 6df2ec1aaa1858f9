/* A history's files: of the first version, of a newer one, damaged, and after forgetting. */
#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/disk.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "history/store/database.h"
#include "support.h"

#define AUTO_BUFFER CLEANUP(buffer_deinit)

enum { USER_VERSION_LAST_BYTE = 63, PAGE_BYTES = 4096 }; /* in SQLite's format */

static void read_file(const char *path, Buffer *content)
{
    OK(io_read_file(AT_FDCWD, path, 16 * MIB, content));
}

static void write_file(const char *path, const Buffer *content)
{
    OK(disk_replace(AT_FDCWD, path, content, 0640, false));
}

static bool file_holds(const char *path, const void *bytes, size_t size)
{
    AUTO_BUFFER Buffer content = {0};
    read_file(path, &content);
    return bytes && content.data && memmem(content.data, content.size, bytes, size);
}

static Buffer logged;

static void keep_message(UNUSED LogSite *site, UNUSED int level, UNUSED int code, const char *text)
{
    buffer_append_text(&logged, text);
}

static void list_fault(void *list, const char *path, UNUSED uint64_t bytes, bool is_newer)
{
    buffer_printf(list, "%s %s;", is_newer ? "newer" : "damaged", strrchr(path, '/') + 1);
}

static void assert_faults(HistoryWriter *writer, const char *expected)
{
    OK(history_stats(writer, &(HistoryStats){0}, NULL));
    AUTO_BUFFER Buffer list = {0};
    history_visit_faults(writer, list_fault, &list);
    ck_assert_str_eq(buffer_text(&list), expected);
}

/* It holds two sizes of step, windows with and without a reference, and sums in three forms. */
START_TEST(the_first_version_still_opens_and_takes_more)
{
    const char *folder = make_folder();
    AUTO_BUFFER Buffer fixture = {0};
    read_file("fixtures/history-1", &fixture);
    OK(mkdir(layout_host_path(folder, "web1").text, 0750));
    write_file(stretch_path(folder, MONDAY, "").text, &fixture);

    uint64_t samples = 0;
    for (uint64_t i = 0; i < 17; i++) /* the last one is forgotten */
        samples += window_samples(WINDOW(MONDAY + i * 5 * MINUTE));
    samples -= window_samples(WINDOW(MONDAY + 80 * MINUTE));
    assert_samples(folder, samples);
    Answer answer = ask(folder, ALL_TIME, false);
    ck_assert_uint_eq(answer.steps, 2);
    ck_assert_uint_eq(answer.parts, 4);

    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    ck_assert_int_eq(add_window(writer, WINDOW(MONDAY, 5 * MINUTE), NULL), 0);
    ck_assert_int_eq(add_window(writer, WINDOW(MONDAY + 80 * MINUTE, 5 * MINUTE), NULL), 0);
    ck_assert_int_eq(add_window(writer, WINDOW(MONDAY, HOUR), NULL), -EEXIST);
    samples += add_windows(writer, WINDOW(MONDAY + 2 * HOUR), 1);
    maintain(writer, (HistoryLimits){.keep_ns = UINT64_MAX, .max_bytes = 1});
    assert_samples(folder, samples);
}

START_TEST(a_newer_stretch_is_refused_and_untouched)
{
    const char *folder = make_folder();
    HistoryWriter *writer = open_writer(folder);
    add_windows(writer, WINDOW(MONDAY), 1);
    uint64_t samples = add_windows(writer, WINDOW(MONDAY + DAY), 1);
    history_writer_free(writer);
    Path path = stretch_path(folder, MONDAY, "");
    AUTO_BUFFER Buffer newer = {0}, after = {0};
    read_file(path.text, &newer);
    newer.data[USER_VERSION_LAST_BYTE]++;
    write_file(path.text, &newer);

    Answer answer = ask(folder, ALL_TIME, false);
    ck_assert_uint_eq(answer.samples, samples);
    ck_assert_ptr_nonnull(strstr(answer.last_skipped.text, "01-01.db is from a newer release"));

    writer = open_writer(folder);
    ck_assert_int_eq(add_window(writer, WINDOW(MONDAY + HOUR), NULL), -EPROTONOSUPPORT);
    add_windows(writer, WINDOW(MONDAY + 2 * DAY), 1);
    maintain(writer, (HistoryLimits){.keep_ns = 1, .max_bytes = 1});
    ck_assert_int_eq(history_forget(writer, ALL_TIME, &(Span){0}, NULL), -EPROTONOSUPPORT);
    assert_faults(writer, "newer 2024-01-01.db;");
    history_writer_free(writer);

    read_file(path.text, &after);
    ck_assert_uint_eq(after.size, newer.size);
    ck_assert_mem_eq(after.data, newer.data, newer.size);
    ck_assert(!database_has_log(path.text));
}

START_TEST(a_file_that_cannot_be_opened_does_not_stop_the_writer)
{
    log_configure(LOG_INFO, keep_message);
    const char *folder = make_folder();
    OK(mkdir(layout_host_path(folder, "web1").text, 0750));
    OK(mkdir(stretch_path(folder, MONDAY, "").text, 0));
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    add_windows(writer, WINDOW(MONDAY + DAY), 1);
    maintain(writer, NO_LIMITS);
    ck_assert_ptr_nonnull(strstr(buffer_text(&logged), "2024-01-01.db"));
}

START_TEST(what_cannot_be_read_is_named_and_the_rest_answers)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    uint64_t samples = add_windows(writer, WINDOW(MONDAY + DAY), 1);
    OK(mkdir(stretch_path(folder, MONDAY, "").text, 0));
    OK(symlink("loop", layout_host_path(folder, "loop").text));
    Answer answer = ask(folder, ALL_TIME, false);
    ck_assert_uint_eq(answer.samples, samples);
    ck_assert_uint_eq(answer.skipped, 2);
}

START_TEST(a_step_cannot_enter_as_a_window)
{
    AUTO_WRITER HistoryWriter *writer = open_writer(make_folder());
    ck_assert_int_eq(add_window(writer, WINDOW(MONDAY, DAY, .step_seconds = 86400), NULL), -EINVAL);
}

START_TEST(a_draft_that_is_in_the_way_costs_no_sound_stretch)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    add_windows(writer, WINDOW(MONDAY), 1);
    uint64_t kept = add_windows(writer, WINDOW(MONDAY + MINUTE), 1);
    OK(mkdir(stretch_path(folder, MONDAY, SUFFIX_DRAFT).text, 0700));
    ck_assert_int_lt(history_forget(writer, (Span){MONDAY, MONDAY + 1}, &(Span){0}, NULL), 0);
    assert_samples(folder, kept);
}

static void damage(Buffer *content, unsigned round, Random *random)
{
    size_t page = random_below(random, content->size / PAGE_BYTES) * PAGE_BYTES;
    if (round % 4 == 0)
        buffer_truncate(content, round == 0 ? 0 : random_below(random, content->size));
    else if (round % 4 == 1)
        memset(content->data + page, 0, PAGE_BYTES);
    else if (round % 4 == 2) /* SQLite fills a page from its end */
        content->data[page + PAGE_BYTES - 1 - random_below(random, 64)] ^= 1;
    else
        content->data[page + 100 + random_below(random, PAGE_BYTES - 100)] ^= 0x10;
}

/* Damage may hit bytes that are not in use, but it never changes an answer unnoticed. */
static void assert_true_or_named(const char *folder, uint64_t samples)
{
    Answer answer;
    Error error = {0};
    int r = try_ask(folder, (Span){MONDAY, MONDAY + DAY}, false, &answer, &error);
    if (r < 0)
        ck_assert_int_eq(r, -EBADMSG);
    if (r < 0 || answer.skipped > 0)
        ck_assert_ptr_nonnull(
            strstr(r < 0 ? error.text : answer.last_skipped.text, "2024-01-01.db is damaged"));
    else
        ck_assert_uint_eq(answer.samples, samples);
}

START_TEST(a_damaged_stretch_is_named_set_aside_and_refilled)
{
    enum { ROUNDS = 32, WINDOWS = 3 };
    log_configure(LOG_INFO, keep_message);
    Random random = random_seeded();
    const char *folder = make_folder();
    Path path = stretch_path(folder, MONDAY, ""),
         aside = path_with_suffix(path.text, SUFFIX_DAMAGED);
    HistoryWriter *writer = open_writer(folder);
    uint64_t samples = add_windows(writer, WINDOW(MONDAY, .stacks = 200), WINDOWS);
    uint64_t others = add_windows(writer, WINDOW(MONDAY + DAY), 1);
    maintain(writer, NO_LIMITS);
    history_writer_free(writer);

    unsigned noticed = 0;
    AUTO_BUFFER Buffer sound = {0};
    read_file(path.text, &sound);
    for (unsigned round = 0; round < ROUNDS; round++) {
        AUTO_BUFFER Buffer content = {0};
        buffer_append(&content, sound.data, sound.size);
        damage(&content, round, &random);
        write_file(path.text, &content);
        unlink(path_with_suffix(folder, "/.inventory").text);
        assert_true_or_named(folder, samples);
        ck_assert_uint_eq(ask(folder, (Span){MONDAY + DAY, UINT64_MAX}, true).samples, others);

        writer = open_writer(folder);
        buffer_truncate(&logged, 0);
        maintain(writer, NO_LIMITS);
        if (file_exists(aside.text)) {
            noticed++;
            ck_assert_ptr_nonnull(strstr(buffer_text(&logged), "2024-01-01.db is damaged"));
            assert_faults(writer, "damaged 2024-01-01.db.damaged;");
            ck_assert(!holds_window(writer, WINDOW(MONDAY)));
            add_windows(writer, WINDOW(MONDAY, .stacks = 200), WINDOWS);
            OK(unlink(aside.text));
        }
        history_writer_free(writer);
        assert_samples(folder, samples + others);
    }
    ck_assert_uint_ge(noticed, ROUNDS / 3);
}

START_TEST(a_window_enters_in_place_of_a_damaged_stretch)
{
    log_configure(LOG_INFO, keep_message);
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    add_windows(writer, WINDOW(MONDAY), 1);
    OK(truncate(stretch_path(folder, MONDAY, "").text, PAGE_BYTES));
    assert_samples(folder, add_windows(writer, WINDOW(MONDAY + MINUTE), 1));
    assert_faults(writer, "damaged 2024-01-01.db.damaged;");

    /* A second one replaces nothing, and keeps its log. */
    AUTO_BUFFER Buffer log = {0};
    buffer_append_text(&log, "a log");
    write_file(stretch_path(folder, MONDAY, SUFFIX_LOG).text, &log);
    OK(truncate(stretch_path(folder, MONDAY, "").text, PAGE_BYTES));
    add_windows(writer, WINDOW(MONDAY + 2 * MINUTE), 1);
    assert_faults(writer, "damaged 2024-01-01.db.damaged-1;damaged 2024-01-01.db.damaged;");
    Path kept_log = stretch_path(folder, MONDAY, ".damaged-1-wal");
    ck_assert(file_holds(kept_log.text, log.data, log.size));

    OK(history_forget(writer, (Span){MONDAY, MONDAY + MINUTE}, &(Span){0}, NULL));
    ck_assert(!file_exists(stretch_path(folder, MONDAY, SUFFIX_DAMAGED).text));
    ck_assert(!file_exists(stretch_path(folder, MONDAY, ".damaged-1").text));
    ck_assert(!file_exists(kept_log.text));
}

/* Appends the blobs that hold a sample of the span. */
static void read_blobs(const char *path, Span span, Buffer *blobs)
{
    CLEANUP(contents_deinit) Contents contents = {0};
    OK(database_read_contents(path, &contents, NULL));
    CLEANUP(database_closep) Database *database = NULL;
    OK(database_open_to_read(path, &database, NULL));
    VEC_FOREACH (part, &contents.parts)
        if (spans_overlap(part->span, span))
            OK(database_read_blob(database, part, blobs, NULL));
}

START_TEST(forgetting_leaves_none_of_the_bytes)
{
    enum { PIECE_BYTES = 48 };
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    add_windows(writer, WINDOW(MONDAY, .stacks = 900), 1);
    uint64_t kept = add_windows(writer, WINDOW(MONDAY + MINUTE), 12);
    Path path = stretch_path(folder, MONDAY, "");
    Span span = {MONDAY, MONDAY + MINUTE}, erased;
    AUTO_BUFFER Buffer blobs = {0};
    read_blobs(path.text, span, &blobs);
    maintain(writer, NO_LIMITS);
    ck_assert(file_holds(path.text, blobs.data, PIECE_BYTES));

    OK(history_forget(writer, (Span){MONDAY + 1, MONDAY + 2}, &erased, NULL));
    ck_assert_mem_eq(&erased, &span, sizeof(span));
    assert_samples(folder, kept);
    ck_assert_int_eq(add_window(writer, WINDOW(MONDAY, .stacks = 900), NULL), 0);
    ck_assert(!database_has_log(path.text));

    /* Its first and last bytes are names that the other windows have too. */
    for (size_t at = blobs.size / 4; at < blobs.size * 3 / 4; at += PIECE_BYTES)
        ck_assert(!file_holds(path.text, blobs.data + at, PIECE_BYTES));
}

START_TEST(forgetting_takes_the_whole_of_a_step_that_it_cuts)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    add_windows(writer, WINDOW(MONDAY), 12);
    maintain(writer, (HistoryLimits){.keep_ns = UINT64_MAX, .max_bytes = 1});
    uint64_t kept = add_windows(writer, WINDOW(MONDAY + HOUR), 1);
    Span erased, step = {MONDAY, MONDAY + 12 * MINUTE};
    OK(history_forget(writer, (Span){MONDAY + MINUTE, MONDAY + 2 * MINUTE}, &erased, NULL));
    ck_assert_mem_eq(&erased, &step, sizeof(step));
    assert_samples(folder, kept);
}

UNIT_TESTS(the_first_version_still_opens_and_takes_more, a_newer_stretch_is_refused_and_untouched,
           a_file_that_cannot_be_opened_does_not_stop_the_writer,
           what_cannot_be_read_is_named_and_the_rest_answers, a_step_cannot_enter_as_a_window,
           a_draft_that_is_in_the_way_costs_no_sound_stretch,
           a_damaged_stretch_is_named_set_aside_and_refilled,
           a_window_enters_in_place_of_a_damaged_stretch, forgetting_leaves_none_of_the_bytes,
           forgetting_takes_the_whole_of_a_step_that_it_cuts)

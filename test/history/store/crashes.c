/* A writer that is killed or runs out of space at any point, and readers beside a writer. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "history/store/database.h"
#include "support.h"

#define EXPORTED __attribute__((visibility("default")))

enum { NOBODY = 65534, STEPS = 4, FIRST_WINDOWS = 2 };

/* A fork is slow under the sanitizer, so there only some of the changes get a fault. */
#ifdef __SANITIZE_ADDRESS__
enum { STRIDE = 11 };
#else
enum { STRIDE = 1 };
#endif

typedef enum Fault { FAULT_KILL, FAULT_FULL } Fault;

/* The changes to files that may still succeed. SQLite makes its own through the functions below. */
static uint64_t changes_left = UINT64_MAX;
static Fault fault;

static bool may_change(void)
{
    if (changes_left > 0)
        return changes_left--;
    if (fault == FAULT_KILL)
        raise(SIGKILL);
    errno = ENOSPC;
    return false;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
EXPORTED ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
    return may_change() ? pwritev(fd, &(struct iovec){(void *)data, size}, 1, offset) : -1;
}

EXPORTED int rename(const char *from, const char *to)
{
    return may_change() ? renameat(AT_FDCWD, from, AT_FDCWD, to) : -1;
}

EXPORTED int unlink(const char *path)
{
    if (fault == FAULT_KILL)
        may_change();
    return unlinkat(AT_FDCWD, path, 0);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static TestWindow minute(unsigned i)
{
    return WINDOW(MONDAY + (uint64_t)i * MINUTE);
}

static int wait_for(pid_t child)
{
    int status;
    OK(SYS(waitpid(child, &status, 0)));
    return status;
}

/* Each kind of change once: two windows of which the first is forgotten, and a step of the other.
 */
static int do_step(HistoryWriter *writer, unsigned step)
{
    if (step < FIRST_WINDOWS)
        return add_window(writer, minute(step), NULL);
    if (step == FIRST_WINDOWS)
        return history_forget(writer, (Span){MONDAY, MONDAY + 1}, &(Span){0}, NULL);
    HistoryLimits limits = {.keep_ns = UINT64_MAX, .max_bytes = 1};
    while (TRY(history_maintain(writer, &limits, NULL)) > 0)
        continue;
    return 0;
}

static uint64_t samples_after(unsigned steps)
{
    return (steps == 1 || steps == 2 ? window_samples(minute(0)) : 0) +
           (steps >= 2 ? window_samples(minute(1)) : 0);
}

static int do_steps(const char *folder, volatile unsigned *done)
{
    AUTO_WRITER HistoryWriter *writer = NULL;
    TRY(history_writer_open(folder, &writer, NULL));
    for (; *done < STEPS; ++*done)
        TRY(do_step(writer, *done));
    return 0;
}

/* Returns whether the steps ended before the fault came. */
static bool survive_fault(const char *folder, uint64_t changes, volatile unsigned *done)
{
    pid_t child = OK(SYS(fork()));
    if (child == 0) {
        changes_left = changes;
        int r = do_steps(folder, done);
        _exit(r < 0 ? -r : changes_left == 0 ? ENOSPC : 0);
    }
    int status = wait_for(child);
    if (status != 0 && !WIFSIGNALED(status))
        ck_assert_int_eq(WEXITSTATUS(status), ENOSPC);
    else if (status != 0)
        ck_assert_int_eq(WTERMSIG(status), SIGKILL);

    Answer answer = ask(folder, ALL_TIME, false);
    ck_assert_uint_eq(answer.skipped, 0);
    if (answer.samples != samples_after(*done))
        ck_assert_uint_eq(answer.samples, samples_after(*done + 1));
    assert_samples(folder, answer.samples);

    /* The next writer is offered everything again. */
    *done = 0;
    OK(do_steps(folder, done));
    assert_samples(folder, samples_after(STEPS));
    ck_assert(!file_exists(stretch_path(folder, MONDAY, SUFFIX_DAMAGED).text));
    ck_assert(!file_exists(stretch_path(folder, MONDAY, SUFFIX_DRAFT).text));
    ck_assert(!file_exists(stretch_path(folder, MONDAY, SUFFIX_LOG).text));
    return status == 0;
}

static void survive_fault_at_each_change(Fault kind)
{
    fault = kind;
    const char *folder = make_folder();
    volatile unsigned *done =
        mmap(NULL, sizeof(*done), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t changes = 0;
    for (; !survive_fault(folder, changes, done); changes += STRIDE) {
        empty_folder(folder);
        *done = 0;
    }
    ck_assert_uint_gt(changes, 50); /* or SQLite writes by another call */
}

START_TEST(a_kill_at_any_point_loses_nothing_and_counts_nothing_twice)
{
    survive_fault_at_each_change(FAULT_KILL);
}

START_TEST(nor_does_a_full_disk)
{
    survive_fault_at_each_change(FAULT_FULL);
}

START_TEST(a_writer_goes_on_once_its_file_may_grow_again)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    struct rlimit usual;
    OK(getrlimit(RLIMIT_FSIZE, &usual));
    signal(SIGXFSZ, SIG_IGN);
    OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){64 * KIB, usual.rlim_max}));
    TestWindow window = {MONDAY, .stacks = 400};
    uint64_t samples = 0;
    Error error = {0};
    for (; add_window(writer, window, &error) > 0; window.start_ns += MINUTE)
        samples += window_samples(window);
    OK(setrlimit(RLIMIT_FSIZE, &usual));
    ck_assert_uint_gt(samples, 0);
    ck_assert_ptr_nonnull(strstr(error.text, "2024-01-01.db: File too large"));
    assert_samples(folder, samples);

    samples += add_windows(writer, window, 2);
    assert_samples(folder, samples);
}

/* Root passes every check of access, so it becomes a user who has only the group. */
static void assert_samples_without_write_access(const char *folder, uint64_t samples)
{
    Path host = layout_host_path(folder, "web1");
    OK(chmod(stretch_path(folder, MONDAY, "").text, 0440));
    chmod(stretch_path(folder, MONDAY, SUFFIX_LOG).text, 0440);
    OK(chmod(host.text, 0550) | chmod(folder, 0550));
    pid_t child = OK(SYS(fork()));
    if (child == 0) {
        Answer answer;
        _exit((geteuid() == 0 && setuid(NOBODY) < 0) ||
              try_ask(folder, ALL_TIME, false, &answer, NULL) < 0 || answer.samples != samples);
    }
    int status = wait_for(child);
    OK(chmod(folder, 0750) | chmod(host.text, 0750));
    chmod(stretch_path(folder, MONDAY, SUFFIX_LOG).text, 0640);
    OK(chmod(stretch_path(folder, MONDAY, "").text, 0640));
    ck_assert_int_eq(status, 0);
}

START_TEST(a_reader_needs_no_write_access_even_after_a_crash)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    uint64_t samples = add_windows(writer, minute(0), 1);
    assert_samples_without_write_access(folder, samples);

    /* The disk fills between a commit and its checkpoint, so the window is only in the log. */
    fault = FAULT_FULL;
    for (uint64_t changes = 0; changes_left = changes, add_window(writer, minute(1), NULL) < 0;)
        changes++;
    changes_left = UINT64_MAX;
    ck_assert(database_has_log(stretch_path(folder, MONDAY, "").text));
    assert_samples_without_write_access(folder, samples + window_samples(minute(1)));
}

START_TEST(a_reader_that_is_stopped_holds_up_nothing)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    uint64_t samples = add_windows(writer, minute(0), 2);
    Path path = stretch_path(folder, MONDAY, "");
    CLEANUP(database_closep) Database *open_file = NULL;
    OK(database_open_to_read(path.text, &open_file, NULL));
    AUTO_READER HistoryReader *reader = NULL;
    OK(history_reader_open(folder, &(HistoryQuery){.span = ALL_TIME}, &reader, NULL));

    /* Nor does a user who takes every lock that read access allows. */
    AUTO_CLOSE int fd = OK(open(path.text, O_RDONLY | O_CLOEXEC));
    OK(fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}));

    samples += add_windows(writer, minute(2), 2);
    CLEANUP(profile_deinit) Profile kept = {0}, replaced = {0};
    OK(history_load(reader, 1, &kept, NULL));
    maintain(writer, (HistoryLimits){.keep_ns = UINT64_MAX, .max_bytes = 1});
    ck_assert(!database_has_log(path.text));
    ck_assert_int_eq(history_load(reader, 1, &replaced, NULL), -ESTALE);
    assert_samples(folder, samples);
}

START_TEST(a_reader_beside_the_writer_sees_whole_windows_once)
{
    enum { WINDOWS = 50 };
    const char *folder = make_folder();
    pid_t child = OK(SYS(fork()));
    if (child == 0) {
        HistoryWriter *writer = open_writer(folder);
        for (unsigned i = 0; i < WINDOWS; i++) {
            add_windows(writer, minute(i), 1);
            maintain(writer, (HistoryLimits){.keep_ns = UINT64_MAX, .max_bytes = 44 * KIB});
            usleep(2000);
        }
        _exit(0);
    }
    int status = 0;
    size_t windows = 0;
    uint64_t samples = 0;
    for (bool is_last = false, use_sums = false; !is_last; use_sums = !use_sums) {
        is_last = waitpid(child, &status, WNOHANG) == child;
        Answer answer = ask(folder, ALL_TIME, use_sums);
        ck_assert_uint_eq(answer.skipped, 0);
        ck_assert_uint_ge(answer.windows, windows);
        while (windows < answer.windows)
            samples += window_samples(minute(windows++));
        ck_assert_uint_eq(answer.samples, samples);
    }
    ck_assert_int_eq(status, 0);
    ck_assert_uint_eq(windows, WINDOWS);
    ck_assert_uint_gt(ask(folder, ALL_TIME, false).steps, 0);
}

UNIT_TESTS(a_kill_at_any_point_loses_nothing_and_counts_nothing_twice, nor_does_a_full_disk,
           a_writer_goes_on_once_its_file_may_grow_again,
           a_reader_needs_no_write_access_even_after_a_crash,
           a_reader_that_is_stopped_holds_up_nothing,
           a_reader_beside_the_writer_sees_whole_windows_once)

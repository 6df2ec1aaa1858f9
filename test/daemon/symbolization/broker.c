/* What a symbolizer that has been taken over can make the daemon open. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>

#include "daemon/processes/pinned-file.h"
#include "daemon/symbolization/broker.h"
#include "support/unit.h"

/* Returns 0 if a descriptor came, or the errno that did. */
static int need(PinnedKind kind, uint64_t origin, const char *path)
{
    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = NULL;
    OK(pinned_file_new(&pinned, kind, "/app"));
    pinned->root = OK(SYS(open("/", O_PATH)));
    CLEANUP(broker_deinit) Broker broker = {.cancel_fd = -1};
    OK(text_list_add(&broker.debug_directories, "/etc"));

    int ends[2];
    OK(SYS(socketpair(AF_UNIX, SOCK_STREAM, 0, ends)));
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    CLEANUP(buffer_deinit) Buffer body = {0};
    buffer_put_number(&body, origin);
    message_put_text(&body, path);
    TRY(broker_serve(&broker, pinned, &body, &(MessageSocket){.fd = ours}));

    AUTO_CLOSE int fd = -1;
    ck_assert_int_eq(message_receive(&(MessageSocket){.fd = theirs}, &body, &fd), GIVE_FILE);
    ck_assert_int_eq(fd >= 0, body.data[0] == 0);
    return -body.data[0];
}

START_TEST(only_regular_files_outside_the_kernels_file_systems_are_opened)
{
    OK(need(PINNED_ELF, ORIGIN_PROCESS_ROOT, "/etc/passwd"));
    static const char *const refused[] = {"/proc/version", "/sys/kernel/notes", "/dev/null",
                                          "/etc"};
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        ck_assert_int_eq(need(PINNED_ELF, ORIGIN_PROCESS_ROOT, refused[i]), -EACCES);
    ck_assert_int_lt(need(PINNED_ELF, ORIGIN_PROCESS_ROOT, "/proc/self/exe"), 0);
}
END_TEST

START_TEST(no_path_leaves_its_origin)
{
    OK(need(PINNED_ELF, ORIGIN_DEBUG_DIRECTORY, "passwd"));
    ck_assert_int_eq(need(PINNED_ELF, ORIGIN_DEBUG_DIRECTORY, "../etc/passwd"), -EACCES);
    ck_assert_int_eq(need(PINNED_ELF, ORIGIN_DEBUG_DIRECTORY, "/etc/passwd"), -EACCES);
    ck_assert_int_eq(need(PINNED_ELF, ORIGIN_DEBUG_DIRECTORY + 1, "passwd"), -EBADMSG);
    ck_assert_int_eq(need(PINNED_ELF, ORIGIN_MODULE_LIST, ""), -EACCES);
    ck_assert_int_eq(need(PINNED_KERNEL, ORIGIN_MODULE_NOTES, "../kernel"), -EACCES);
}
END_TEST

static int hang(void *pipe_end)
{
    return SYS(poll(&(struct pollfd){.fd = (int)(intptr_t)pipe_end}, 1, -1)) < 0 ? -EIO : -EPIPE;
}

static int count_call(void *count)
{
    ++*(_Atomic int *)count;
    return -ENOENT;
}

static void keep(UNUSED void *context)
{
}

static int report(UNUSED void *context, int fd)
{
    return fd;
}

START_TEST(opens_that_hang_block_only_those_with_the_same_cause)
{
    int ends[2];
    OK(SYS(pipe(ends)));
    CLEANUP(timed_calls_deinit) TimedCalls calls = {0};
    TimedCallPlan stuck = {
        hang, keep, (void *)(intptr_t)ends[0], .cause = 1, .timeout_ms = 1, .cancel_fd = -1};
    for (int i = 0; i < TIMED_CALLS_STUCK_PER_CAUSE; i++)
        ck_assert_int_eq(timed_calls_run(&calls, &stuck, report, NULL), -ETIMEDOUT);

    _Atomic int count = 0;
    TimedCallPlan healthy = {
        count_call, keep, (void *)&count, .cause = 1, .timeout_ms = INT_MAX, .cancel_fd = -1};
    ck_assert_int_eq(timed_calls_run(&calls, &healthy, report, NULL), -ETIMEDOUT);
    ck_assert_int_eq(count, 0);
    healthy.cause = 2;
    ck_assert_int_eq(timed_calls_run(&calls, &healthy, report, NULL), -ENOENT);

    close(ends[1]);
    for (healthy.cause = 1; timed_calls_run(&calls, &healthy, report, NULL) == -ETIMEDOUT;)
        usleep(1000);
    ck_assert_int_eq(count, 2);
}
END_TEST

static int thread_id(UNUSED void *context)
{
    return gettid();
}

START_TEST(calls_share_a_thread_until_one_hangs)
{
    int ends[2];
    OK(SYS(pipe(ends)));
    CLEANUP(timed_calls_deinit) TimedCalls calls = {0};
    TimedCallPlan shared = {thread_id, keep, .timeout_ms = INT_MAX, .cancel_fd = -1};
    shared.caller_destroys = true;
    int first = OK(timed_calls_run(&calls, &shared, report, NULL));
    ck_assert_int_eq(timed_calls_run(&calls, &shared, report, NULL), first);

    TimedCallPlan stuck = shared;
    stuck.run = hang;
    stuck.context = (void *)(intptr_t)ends[0];
    stuck.timeout_ms = 1;
    ck_assert_int_eq(timed_calls_run(&calls, &stuck, report, NULL), -ETIMEDOUT);
    int second = OK(timed_calls_run(&calls, &shared, report, NULL));
    ck_assert_int_ne(second, first);
    close(ends[1]);
}
END_TEST

static int thread_id_as(void *user)
{
    return user && user_assume(user) < 0 ? -EPERM : gettid();
}

static int run_as(TimedCalls *calls, User *assumed, const User *announced)
{
    TimedCallPlan plan = {thread_id_as,
                          keep,
                          assumed,
                          .timeout_ms = INT_MAX,
                          .cancel_fd = -1,
                          .user = announced,
                          .caller_destroys = true};
    return OK(timed_calls_run(calls, &plan, report, NULL));
}

START_TEST(a_thread_with_a_users_rights_serves_no_other_user_and_not_the_daemon)
{
    CLEANUP(timed_calls_deinit) TimedCalls calls = {0};
    User user = {.uid = 1000, .gid = 1000}, in_group = user;
    in_group.groups[in_group.group_count++] = 4;

    int own = run_as(&calls, NULL, NULL), users = run_as(&calls, &user, &user);
    int groups = run_as(&calls, &in_group, &in_group);
    ck_assert(own != users && own != groups && users != groups);
    ck_assert_int_eq(run_as(&calls, &user, &user), users);
    ck_assert_int_eq(run_as(&calls, NULL, NULL), own);

    ck_assert_int_eq(run_as(&calls, &user, NULL), own); /* as after a link out of a debug folder */
    int next = run_as(&calls, NULL, NULL);
    ck_assert(next != own && next != users && next != groups);
}
END_TEST

UNIT_TESTS(a_thread_with_a_users_rights_serves_no_other_user_and_not_the_daemon,
           only_regular_files_outside_the_kernels_file_systems_are_opened,
           no_path_leaves_its_origin, opens_that_hang_block_only_those_with_the_same_cause,
           calls_share_a_thread_until_one_hangs)

#include "common/spool/wait-kind.h"

#include "common/base/text.h"
#include "support/unit.h"

#define ASLEEP(call, ...)                                                                          \
    {                                                                                              \
        TASK_STATE_SLEEPING, SYSCALL_##call, __VA_ARGS__                                           \
    }
#define STUCK(call, ...)                                                                           \
    {                                                                                              \
        TASK_STATE_UNINTERRUPTIBLE, SYSCALL_##call, __VA_ARGS__                                    \
    }

enum { DEPTH_MAX = 12 };

typedef struct Case {
    WaitKind kind;
    WaitState state;
    const char *frames; /* innermost first, each after the prefix of its module */
} Case;

static const struct {
    const char *prefix, *module, *file;
    Language runtime;
} modules[] = {
    {"k:", .module = MODULE_KERNEL},
    {"c:", .module = "/lib/libc.so.6"},
    {"musl", .module = "/lib/ld-musl-x86_64.so.1"},
    {"python3", "/bin/python3", .runtime = LANGUAGE_PYTHON},
    {"libjvm", .module = "/lib/libjvm.so", .runtime = LANGUAGE_JAVA},
    {"threading:", .module = "[python]", "/usr/lib/python3.11/threading.py"},
    {"queue:", .module = "[python]", "/usr/lib/python3.11/queue.py"},
    {"thread:", .module = "[python]", "/usr/lib/python3.11/concurrent/futures/thread.py"},
    {"app:", .module = "[python]", "/usr/lib/python3.11/site-packages/app/threading.py"},
    {"arbiter:", .module = "[python]", "/usr/lib/python3/dist-packages/gunicorn/arbiter.py"},
    {"j:", .module = "[java]", "A.java"},
    {"node:", .module = "[node]", "node:internal/child_process"},
    {"php:", .module = "[php]"},
    {"", .module = "/bin/app"},
};

static Symbol make_symbol(Profile *profile, const char *word)
{
    size_t i = 0;
    while (!text_after(word, modules[i].prefix))
        i++;
    Symbol symbol = {.resolved = !strpbrk(word, "+[")};
    symbol.name = OK(profile_add_text(profile, text_after(word, modules[i].prefix)));
    symbol.file = OK(profile_add_text(profile, modules[i].file));
    symbol.module = OK(catalog_add_module(&profile->catalog, modules[i].module, NULL));
    catalog_mark_runtime(&profile->catalog, symbol.module, modules[i].runtime);
    return symbol;
}

static WaitKind classify(WaitState state, const char *frames)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    uint32_t locations[DEPTH_MAX];
    size_t depth = 0;
    AUTO_FREE char *words = strdup(frames);
    for (char *rest = words, *word; (word = strsep(&rest, " "));) {
        Symbol symbol = make_symbol(&profile, word);
        Location location = {.symbol = OK(catalog_add_symbol(&profile.catalog, &symbol))};
        locations[depth++] = OK(catalog_add_location(&profile.catalog, &location, NULL));
    }
    int stack = OK(profile_add_stack(&profile, locations, depth, false));
    return wait_classify(&profile, &profile.stacks.items[stack], state);
}

static void expect_all(const Case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        WaitKind kind = classify(cases[i].state, cases[i].frames);
        ck_assert_msg(kind == cases[i].kind, "case %zu, %s: %s and not %s", i, cases[i].frames,
                      wait_kind_name(kind), wait_kind_name(cases[i].kind));
    }
}

#define EXPECT(...) expect_all((Case[]){__VA_ARGS__}, ARRAY_LEN(((Case[]){__VA_ARGS__})))

START_TEST(a_futex_is_a_lock_or_a_parked_thread_by_its_callers)
{
    EXPECT(
        {WAIT_LOCK, ASLEEP(FUTEX, 0, 0), "k:futex_wait __GI___lll_lock_wait main"},
        {WAIT_LOCK, ASLEEP(FUTEX, 0, 0), "libc.so.6+0x860a0 pthread_mutex_lock main"},
        {WAIT_LOCK, ASLEEP(FUTEX, 0, 0), "__pthread_mutex_cond_lock ___pthread_cond_wait"},
        {WAIT_LOCK, ASLEEP(FUTEX, 0, 0), "__timedwait __pthread_rwlock_timedwrlock"},
        {WAIT_LOCK, ASLEEP(FUTEX, 0, 0), "pthread_cond_timedwait take_gil"},
        {WAIT_LOCK, ASLEEP(FUTEX, 0, 0), "syscall std::sys::Mutex::lock_contended"},
        {WAIT_LOCK, ASLEEP(FUTEX, 0, 0), "runtime.futex runtime.lock2"},
        {WAIT_IDLE, ASLEEP(FUTEX, 0, 0), "runtime.futex runtime.notesleep runtime.stopm"},
        {WAIT_IDLE, ASLEEP(FUTEX, 0, 0), "libc.so.6+0x85d00 pthread_cond_wait worker"},
        {WAIT_IDLE, ASLEEP(FUTEX, 0, 0), "__timedwait_cp __pthread_cond_timedwait worker"},
        {WAIT_IDLE, ASLEEP(FUTEX, 0, 0), "__pthread_clockjoin_ex main"},
        {WAIT_IDLE, ASLEEP(FUTEX, 0, 0), "syscall <std::sys::futex::Condvar>::wait"},
        {WAIT_IDLE, ASLEEP(FUTEX, 0, 0), "sem_wait PosixSemaphore::wait() GangWorker::loop()"},
        {WAIT_IDLE, ASLEEP(FUTEX, 0, 0), "PyThread_acquire_lock_timed _queue.cpython-311.so+0x1"},
        {WAIT_IDLE, ASLEEP(FUTEX, 0, WAIT_WHILE_TWO), "pthread_mutex_lock IOThreadMain"},
        {WAIT_OTHER, ASLEEP(FUTEX, 0, 0), "syscall a_lock_of_its_own"});
}
END_TEST

#define PARKED ASLEEP(FUTEX, 0, WAIT_WHILE_ZERO)

START_TEST(pythons_frames_tell_a_lock_from_a_parked_pool)
{
    EXPECT(
        {WAIT_LOCK, PARKED, "c:sem_wait python3+0x1 app:wait thread:_WorkItem.run thread:_worker"},
        {WAIT_LOCK, PARKED, "c:sem_wait python3+0x1 thread:_WorkItem.run thread:_worker"},
        {WAIT_IDLE, PARKED, "c:sem_wait python3+0x1 thread:_worker threading:Thread.run"},
        {WAIT_IDLE, PARKED,
         "c:sem_wait python3+0x1 threading:Condition.wait queue:Queue.get app:f"},
        {WAIT_IDLE, PARKED, "c:sem_wait python3+0x1 threading:wait queue:get app:f"},
        {WAIT_OTHER, PARKED, "c:sem_wait python3+0x1 threading:wait queue:put app:f"},
        {WAIT_LOCK, PARKED, "c:sem_wait python3+0x1 threading:wait threading:Semaphore.acquire"},
        {WAIT_LOCK, PARKED, "c:pthread_cond_timedwait python3+0x1 threading:Condition.wait"},
        {WAIT_IDLE, PARKED, "c:pthread_cond_wait extension python3+0x1 app:f"},
        {WAIT_IDLE, ASLEEP(EPOLL, 0, 0), "c:epoll_wait python3+0x1 app:ProcSleep"});
}
END_TEST

START_TEST(javas_frames_tell_a_lock_from_a_parked_pool)
{
#define IN_VM "c:pthread_cond_wait libjvm+0x1 "
#define IN_PARK IN_VM "j:jdk.internal.misc.Unsafe.park "
    EXPECT({WAIT_LOCK, PARKED, IN_VM "j:Shop.order"},
           {WAIT_LOCK, PARKED, IN_VM "j:java.util.Hashtable.get j:Shop.order"},
           {WAIT_LOCK, PARKED, IN_PARK "j:java.util.concurrent.locks.ReentrantLock.lock"},
           {WAIT_IDLE, PARKED, IN_PARK "j:java.util.concurrent.ThreadPoolExecutor.getTask"},
           {WAIT_IDLE, PARKED, IN_VM "j:java.lang.Object.wait0 j:Shop.order"},
           {WAIT_SLEEP, PARKED, IN_VM "j:java.lang.Thread.sleepNanos0 j:Shop.order"},
           {WAIT_IDLE, PARKED, "c:sem_wait libjvm+0x1 libjvm+0x2"});
}
END_TEST

START_TEST(a_script_that_polls_for_one_thing_is_not_idle)
{
    EXPECT({WAIT_CHILD, ASLEEP(EPOLL, 0, 0), "c:epoll_pwait uv_run node:spawnSync"},
           {WAIT_IDLE, ASLEEP(EPOLL, 0, 0), "c:epoll_pwait uv_run"},
           {WAIT_IDLE, ASLEEP(POLL, FILE_TYPE_PIPE, 0), "c:select arbiter:Arbiter.sleep"},
           {WAIT_NETWORK, ASLEEP(POLL, 0, 0), "c:poll php:curl_multi_select"},
           {WAIT_IDLE, ASLEEP(READ, FILE_TYPE_OTHER_SOCKET, 0), "c:read fcgi_accept_request"});
}
END_TEST

START_TEST(without_names_a_futex_is_known_by_its_value)
{
    EXPECT({WAIT_LOCK, ASLEEP(FUTEX, 0, WAIT_WHILE_TWO), NAME_UNKNOWN},
           {WAIT_IDLE, ASLEEP(FUTEX, 0, WAIT_WHILE_TWO), "musl+0x5d000"},
           {WAIT_IDLE, ASLEEP(FUTEX, 0, WAIT_WHILE_TID), "libc+0x85d00 libc+0x8ac00 main"},
           {WAIT_OTHER, ASLEEP(FUTEX, 0, WAIT_WHILE_ZERO), "__futex_abstimed_wait_common"},
           {WAIT_OTHER, ASLEEP(FUTEX, 0, WAIT_WHILE_ZERO), "app+0x1000 app+0x2000"},
           {WAIT_OTHER, ASLEEP(FUTEX, 0, WAIT_WHILE_ZERO), "libc+0x85d00 take_connection"},
           {WAIT_OTHER, ASLEEP(FUTEX, 0, 0), NAME_UNKNOWN});
}
END_TEST

START_TEST(a_reply_is_awaited_and_the_next_request_is_not)
{
    EXPECT({WAIT_NETWORK, ASLEEP(READ, FILE_TYPE_CLIENT_SOCKET, 0), "recv"},
           {WAIT_NETWORK, ASLEEP(POLL, FILE_TYPE_CLIENT_SOCKET, 0), "poll"},
           {WAIT_IDLE, ASLEEP(READ, FILE_TYPE_ACCEPTED_SOCKET, 0), "recv"},
           {WAIT_NETWORK, ASLEEP(WRITE, FILE_TYPE_ACCEPTED_SOCKET, 0), "send"},
           {WAIT_NETWORK, ASLEEP(POLL, FILE_TYPE_ACCEPTED_SOCKET, WAIT_TO_WRITE), "poll"},
           {WAIT_IDLE, ASLEEP(POLL, 0, 0), "poll g_main_loop_run"},
           {WAIT_NETWORK, ASLEEP(POLL, 0, 0), "poll curl_easy_perform"},
           {WAIT_IDLE, ASLEEP(EPOLL, 0, 0), "epoll_wait WaitEventSetWait secure_read"},
           {WAIT_LOCK, ASLEEP(EPOLL, 0, 0), "epoll_wait WaitLatch ProcSleep"});
}
END_TEST

START_TEST(the_kernel_knows_its_own_waits)
{
    EXPECT({WAIT_LOCK, STUCK(WRITE, FILE_TYPE_REGULAR, 0), "k:rwsem_down_write_slowpath write"},
           {WAIT_DISK, STUCK(NONE, 0, WAIT_IN_IOWAIT), "k:filemap_fault main"},
           {WAIT_IDLE, ASLEEP(ASYNC_IO, 0, WAIT_IN_IOWAIT), "k:io_cqring_wait main"},
           {WAIT_DISK, STUCK(ASYNC_IO, 0, WAIT_IN_IOWAIT), "k:blk_mq_get_tag main"},
           {WAIT_DISK, ASLEEP(ASYNC_IO, 0, 0), "k:do_io_getevents main"},
           {WAIT_DISK, ASLEEP(OTHER, 0, 0), "k:request_wait_answer close"},
           {WAIT_PIPE, ASLEEP(PATH, 0, 0), "k:wait_for_partner k:fifo_open open"},
           {WAIT_SLEEP, ASLEEP(OTHER, 0, 0), "k:hrtimer_nanosleep_restart nanosleep"},
           {WAIT_OTHER, ASLEEP(OTHER, 0, 0), "mutex_lock_of_the_program"},
           {WAIT_IDLE, ASLEEP(NONE, 0, WAIT_OF_KERNEL_THREAD), "k:kswapd"},
           {WAIT_DISK, STUCK(NONE, 0, WAIT_OF_KERNEL_THREAD), "k:__wait_on_buffer k:kjournald2"});
}
END_TEST

START_TEST(the_state_alone_tells_most_kinds)
{
    EXPECT({WAIT_CPU, {TASK_STATE_RUNNABLE, SYSCALL_EPOLL, 0, 0}, NAME_UNKNOWN},
           {WAIT_OTHER, {TASK_STATE_STOPPED, SYSCALL_EPOLL, 0, 0}, NAME_UNKNOWN},
           {WAIT_DISK, STUCK(SYNC, FILE_TYPE_REGULAR, 0), NAME_UNKNOWN},
           {WAIT_PIPE, ASLEEP(READ, FILE_TYPE_PIPE, 0), NAME_UNKNOWN},
           {WAIT_LOCK, ASLEEP(FILE_LOCK, FILE_TYPE_REGULAR, 0), NAME_UNKNOWN},
           {WAIT_CHILD, ASLEEP(CHILD, 0, 0), NAME_UNKNOWN},
           {WAIT_SLEEP, ASLEEP(SLEEP, 0, 0), NAME_UNKNOWN},
           {WAIT_IDLE, ASLEEP(ACCEPT, 0, 0), NAME_UNKNOWN},
           {WAIT_IDLE, ASLEEP(READ, FILE_TYPE_DEVICE, 0), NAME_UNKNOWN},
           {WAIT_OTHER, ASLEEP(READ, 0, 0), NAME_UNKNOWN});
}
END_TEST

START_TEST(any_state_has_a_kind_and_an_uninterruptible_program_is_never_idle)
{
    Random random = random_seeded();
    for (size_t i = 0; i < 2000; i++) {
        WaitState state = {random_below(&random, 7), random_below(&random, 40),
                           random_below(&random, 12), random_below(&random, 256)};
        WaitKind kind = classify(state, "pthread_cond_wait");
        ck_assert(kind > WAIT_NONE && kind < WAIT_KINDS);
        if (state.task == TASK_STATE_UNINTERRUPTIBLE && !(state.flags & WAIT_OF_KERNEL_THREAD))
            ck_assert_int_ne(kind, WAIT_IDLE);
    }
}
END_TEST

UNIT_TESTS(a_futex_is_a_lock_or_a_parked_thread_by_its_callers,
           pythons_frames_tell_a_lock_from_a_parked_pool,
           javas_frames_tell_a_lock_from_a_parked_pool,
           a_script_that_polls_for_one_thing_is_not_idle,
           without_names_a_futex_is_known_by_its_value,
           a_reply_is_awaited_and_the_next_request_is_not, the_kernel_knows_its_own_waits,
           the_state_alone_tells_most_kinds,
           any_state_has_a_kind_and_an_uninterruptible_program_is_never_idle)

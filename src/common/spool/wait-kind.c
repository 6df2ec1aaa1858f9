/*
 * The system call and its file give a first answer. The frames then correct it, as one call serves
 * many ends: a futex is a mutex or a condition, and PostgreSQL waits for a row's lock in the same
 * epoll_wait() as for its client. The first rule that fits the call and any frame decides.
 */
#include "common/spool/wait-kind.h"

#include "common/base/text.h"
#include "common/profile/frames.h"

/* Frames further out say what the program is doing, and not how it waits. */
enum { NAMES_MAX = 24 };

/* The names of the innermost functions of the kernel, or of the program. */
typedef struct Names {
    const char *items[NAMES_MAX];
    size_t count;
    bool in_musl;
} Names;

/*
 * A pattern is the start of a name, less its leading underscores, in which libc's aliases differ.
 * One that starts with `*` may lie anywhere in the name.
 */
typedef const char *const *Patterns;
#define PATTERNS(...) ((const char *const[]){__VA_ARGS__, NULL})

#define IN(call) (UINT32_C(1) << SYSCALL_##call)
#define IN_ANY UINT32_MAX
#define IN_POLLS (IN(POLL) | IN(EPOLL))

typedef struct Rule {
    uint32_t calls; /* a bit for each Syscall */
    WaitKind kind;
    Patterns patterns;
} Rule;

/* The kernel leaves the scheduler's own functions out of a stack, and with them some locks. */
static const Rule kernel_rules[] = {
    {IN_ANY, WAIT_LOCK,
     PATTERNS("mutex_lock", "rwsem_down_", "down_read", "down_write", "down_common",
              "percpu_rwsem_wait", "rt_mutex_", "lock_sock", "rtnl_lock", "mmap_read_lock",
              "mmap_write_lock", "vma_start_write")},
    {IN_ANY, WAIT_DISK,
     PATTERNS("folio_wait_", "wait_on_page_", "wait_on_buffer", "submit_bio_wait",
              "balance_dirty_pages", "wb_wait_for_completion", "jbd2_log_wait_commit",
              "wait_transaction_locked", "jbd2_journal_commit_transaction", "xfs_log_force",
              "xlog_wait", "request_wait_answer", "fuse_simple_request", "fuse_get_req",
              "rpc_wait_bit_killable", "nfs_wait_", "do_io_getevents")},
    {IN(PATH), WAIT_PIPE, PATTERNS("fifo_open")},
    {IN(MESSAGE_QUEUE), WAIT_PIPE, PATTERNS("do_msgsnd", "do_mq_timedsend")},
    {IN(OTHER), WAIT_CHILD, PATTERNS("kernel_clone", "wait_for_vfork_done")},
    {IN(READ) | IN(OTHER), WAIT_IDLE,
     PATTERNS("do_syslog", "netlink_recvmsg", "packet_recvmsg", "kvm_vcpu_block")},
};

static const Rule program_rules[] = {
    /* PostgreSQL. Its executable exports these, so they have names even if it is stripped. */
    {IN_POLLS | IN(FUTEX), WAIT_LOCK,
     PATTERNS("ProcSleep", "LWLockAcquire", "LWLockWaitForVar", "LockBufferForCleanup",
              "PGSemaphoreLock")},
    {IN_POLLS, WAIT_NETWORK, PATTERNS("SyncRepWaitForLSN", "secure_write")},
    {IN_POLLS, WAIT_SLEEP, PATTERNS("pg_sleep", "vacuum_delay_point")},
    {IN_POLLS, WAIT_OTHER, PATTERNS("ConditionVariableSleep")},

    /* Clients that poll several files for a reply. */
    {IN(POLL), WAIT_NETWORK,
     PATTERNS("curl_easy_perform", "getaddrinfo", "res_context_send", "PQgetResult")},

    /* Redis parks its I/O threads on a mutex. */
    {IN(FUTEX), WAIT_IDLE, PATTERNS("IOThreadMain")},

    /* Locks, among them those that are made of a condition or a semaphore. */
    {IN(FUTEX), WAIT_LOCK,
     PATTERNS("lll_lock_wait", "pthread_mutex_", "pthread_rwlock_", "mtx_lock", "mtx_timedlock",
              "pthread_once", "cxa_guard_acquire", "*Mutex::lock", "*Mutex>::lock",
              "*RwLock::", "*RwLock>::", "absl::Mutex::Lock", "g_mutex_lock", "runtime.lock",
              "take_gil", "PyEval_RestoreThread", "PyEval_AcquireThread", "ObjectMonitor::enter",
              "ObjectMonitor::EnterI", "ObjectMonitor::ReenterI", "*ReentrantLock.lock",
              "*ReadLock.lock", "*WriteLock.lock")},
    {IN(FUTEX), WAIT_SLEEP, PATTERNS("JVM_Sleep")},
    {IN(FUTEX), WAIT_OTHER, PATTERNS("*FutureTask.get", "*CompletableFuture.waitingGet")},

    /* Threads that are parked. One that joins another adds nothing to what that one shows. */
    {IN(FUTEX), WAIT_IDLE,
     PATTERNS("pthread_cond_", "cnd_wait", "cnd_timedwait", "std::condition_variable::",
              "*Condvar::wait", "*Condvar>::wait", "*::park", "g_cond_wait", "gomp_",
              "runtime.futex", "runtime.note", "uv_sem_wait", "PosixSemaphore::wait",
              "qemu_event_wait", "queue_SimpleQueue_get", "queue.cpython-", "pthread_join",
              "pthread_clockjoin", "pthread_timedjoin", "thrd_join", "std::thread::join")},
    {IN(FUTEX), WAIT_LOCK, PATTERNS("PyThread_acquire_lock")},

    /* The clocks of runtimes. */
    {IN(SLEEP), WAIT_IDLE, PATTERNS("runtime.sysmon")},
};

/* For a call that the kernel has restarted, or whose number could not be read. */
static const struct {
    Syscall call;
    Patterns patterns;
} calls_by_frame[] = {
    {SYSCALL_FUTEX, PATTERNS("futex_")},
    {SYSCALL_EPOLL, PATTERNS("ep_poll", "do_epoll_wait")},
    {SYSCALL_POLL, PATTERNS("do_sys_poll", "do_select", "poll_schedule_timeout")},
    {SYSCALL_SLEEP, PATTERNS("hrtimer_nanosleep", "do_nanosleep")},
    {SYSCALL_SIGNAL, PATTERNS("sigsuspend", "do_sigtimedwait")},
    {SYSCALL_CHILD, PATTERNS("do_wait")},
    {SYSCALL_ACCEPT, PATTERNS("inet_csk_accept", "unix_accept")},
};

static const WaitKind kinds_by_call[] = {
    [SYSCALL_SYNC] = WAIT_DISK,          [SYSCALL_PATH] = WAIT_DISK,
    [SYSCALL_ACCEPT] = WAIT_IDLE,        [SYSCALL_CONNECT] = WAIT_NETWORK,
    [SYSCALL_POLL] = WAIT_IDLE,          [SYSCALL_EPOLL] = WAIT_IDLE,
    [SYSCALL_ASYNC_IO] = WAIT_IDLE,      [SYSCALL_FUTEX_LOCK] = WAIT_LOCK,
    [SYSCALL_FILE_LOCK] = WAIT_LOCK,     [SYSCALL_SEMAPHORE] = WAIT_LOCK,
    [SYSCALL_MESSAGE_QUEUE] = WAIT_IDLE, [SYSCALL_SLEEP] = WAIT_SLEEP,
    [SYSCALL_SIGNAL] = WAIT_IDLE,        [SYSCALL_CHILD] = WAIT_CHILD,
};

/* A server that reads from its client waits for the next request, and a client for a reply. */
static const struct {
    WaitKind reading, writing;
} kinds_by_file[] = {
    [FILE_TYPE_REGULAR] = {WAIT_DISK, WAIT_DISK},
    [FILE_TYPE_PIPE] = {WAIT_PIPE, WAIT_PIPE},
    [FILE_TYPE_DEVICE] = {WAIT_IDLE, WAIT_OTHER},
    [FILE_TYPE_EVENT] = {WAIT_IDLE, WAIT_OTHER},
    [FILE_TYPE_LISTENING_SOCKET] = {WAIT_IDLE, WAIT_IDLE},
    [FILE_TYPE_ACCEPTED_SOCKET] = {WAIT_IDLE, WAIT_NETWORK},
    [FILE_TYPE_CLIENT_SOCKET] = {WAIT_NETWORK, WAIT_NETWORK},
    [FILE_TYPE_OTHER_SOCKET] = {WAIT_NETWORK, WAIT_NETWORK},
};

/* glibc's debug information has `__GI___pthread_cond_wait` for `pthread_cond_wait`. */
static const char *plain_name(const char *name)
{
    name = text_after(name, "__GI_") ?: name;
    return name + strspn(name, "_");
}

static void add_name(const Catalog *catalog, const Frame *frame, Names *names)
{
    if (names->count == 0)
        names->in_musl =
            strstr(catalog_text(catalog, catalog->modules.items[frame->module].name), "/ld-musl-");
    if (names->count < NAMES_MAX)
        names->items[names->count++] = plain_name(catalog_text(catalog, frame->name));
}

static void collect_names(const Profile *profile, const Stack *stack, Names *kernel, Names *program)
{
    const uint32_t *locations = profile_frames(profile, stack);
    for (uint32_t i = 0; i < stack->depth && program->count < NAMES_MAX; i++) {
        uint32_t levels = location_frame_count(&profile->catalog.locations.items[locations[i]]);
        for (uint32_t level = 0; level < levels; level++) {
            Frame frame = location_frame(&profile->catalog, locations[i], level);
            add_name(&profile->catalog, &frame, frame.kind == FRAME_KERNEL ? kernel : program);
        }
    }
}

static bool matches(const char *name, const char *pattern)
{
    if (pattern[0] == '*')
        return strstr(name, pattern + 1);
    return name[0] == pattern[0] && text_after(name, pattern);
}

static bool holds_any(const Names *names, Patterns patterns)
{
    for (; *patterns; patterns++)
        for (size_t i = 0; i < names->count; i++)
            if (matches(names->items[i], *patterns))
                return true;
    return false;
}

/* This and the functions below give WAIT_NONE where they cannot tell. */
static WaitKind apply_rules(const Rule *rules, size_t count, Syscall call, const Names *names)
{
    for (size_t i = 0; i < count; i++)
        if (rules[i].calls >> call & 1 && holds_any(names, rules[i].patterns))
            return rules[i].kind;
    return WAIT_NONE;
}

static WaitKind kind_of_file(Syscall call, WaitState state)
{
    bool transfers = call == SYSCALL_READ || call == SYSCALL_WRITE;
    if ((!transfers && call != SYSCALL_POLL) || state.file_type >= ARRAY_LEN(kinds_by_file))
        return WAIT_NONE;
    if (!transfers && state.file_type == FILE_TYPE_REGULAR)
        return WAIT_IDLE; /* only files of /proc and /sys can be polled, for a change */
    bool writes = call == SYSCALL_WRITE || state.flags & WAIT_TO_WRITE;
    return writes ? kinds_by_file[state.file_type].writing : kinds_by_file[state.file_type].reading;
}

/*
 * Where no name tells. A contended mutex holds 2 in glibc and Rust, but in musl that is a condition
 * or a join. glibc's join waits for the kernel to clear a thread id. A value of 0 tells nothing, as
 * parked threads share it with semaphores, of which Python makes its locks.
 */
static WaitKind kind_of_futex(WaitState state, const Names *program)
{
    if (state.flags & WAIT_WHILE_TWO)
        return program->in_musl ? WAIT_IDLE : WAIT_LOCK;
    return state.flags & WAIT_WHILE_TID ? WAIT_IDLE : WAIT_NONE;
}

static Syscall find_call(WaitState state, const Names *kernel)
{
    if (state.syscall != SYSCALL_UNKNOWN && state.syscall != SYSCALL_OTHER &&
        state.syscall < ARRAY_LEN(kinds_by_call))
        return state.syscall;
    for (size_t i = 0; i < ARRAY_LEN(calls_by_frame); i++)
        if (holds_any(kernel, calls_by_frame[i].patterns))
            return calls_by_frame[i].call;
    return SYSCALL_OTHER;
}

static WaitKind kind_of_program(WaitState state, const Names *kernel, const Names *program)
{
    Syscall call = find_call(state, kernel);
    WaitKind kind = apply_rules(kernel_rules, ARRAY_LEN(kernel_rules), call, kernel)
                        ?: apply_rules(program_rules, ARRAY_LEN(program_rules), call, program)
                        ?: (call == SYSCALL_FUTEX ? kind_of_futex(state, program) : kind_of_file(call, state))
                        ?: kinds_by_call[call];
    /* No thread waits for work where a signal cannot wake it. */
    return kind == WAIT_IDLE && state.task == TASK_STATE_UNINTERRUPTIBLE ? WAIT_NONE : kind;
}

/* Some pause between two rounds of work with msleep(), which no signal interrupts. */
static WaitKind kind_of_kernel_thread(WaitState state, const Names *kernel)
{
    if (state.task != TASK_STATE_UNINTERRUPTIBLE ||
        holds_any(kernel, PATTERNS("msleep", "usleep_range")))
        return WAIT_IDLE;
    return apply_rules(kernel_rules, ARRAY_LEN(kernel_rules), SYSCALL_NONE, kernel);
}

WaitKind wait_classify(const Profile *profile, const Stack *stack, WaitState state)
{
    if (state.task == TASK_STATE_RUNNABLE)
        return WAIT_CPU;
    /* io_uring sets the flag while any request is pending, even an accept. */
    bool awaits_ring = state.syscall == SYSCALL_ASYNC_IO && state.task == TASK_STATE_SLEEPING;
    if (state.flags & WAIT_IN_IOWAIT && !awaits_ring)
        return WAIT_DISK;
    if (state.task == TASK_STATE_IDLE)
        return WAIT_IDLE;
    if (state.task >= TASK_STATE_STOPPED)
        return WAIT_OTHER;

    Names kernel = {0};
    Names program = {0};
    collect_names(profile, stack, &kernel, &program);
    WaitKind kind = state.flags & WAIT_OF_KERNEL_THREAD ? kind_of_kernel_thread(state, &kernel)
                                                        : kind_of_program(state, &kernel, &program);
    return kind ?: WAIT_OTHER;
}

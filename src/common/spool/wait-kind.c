/*
 * The system call and its file give a first answer. The frames then correct it, as one call serves
 * many ends: a futex is a mutex or a condition, and PostgreSQL waits for a row's lock in the same
 * epoll_wait() as for its client. The first rule that fits the call and any frame decides.
 */
#include "common/spool/wait-kind.h"

#include <stdio.h>

#include "common/base/text.h"
#include "common/profile/scripts.h"

/* Frames further out say what the program is doing, and not how it waits. */
enum { NAMES_MAX = 24 };

/* The names of the innermost functions of the kernel, or of the program. */
typedef struct Names {
    const char *items[NAMES_MAX];
    size_t count;
} Names;

enum { LIBRARY_NAME_MAX_BYTES = 128 };

typedef struct Program {
    Names names;
    bool in_musl;
    Language caller; /* the runtime that called the C library, if one did */
    Language script; /* of its innermost frame of a script */

    /*
     * The script's frames of its standard library, up to the first that is not. Python's are named
     * `FILE:FUNCTION`, without folders or a class, as versions differ in those.
     */
    Names library;
    char texts[NAMES_MAX][LIBRARY_NAME_MAX_BYTES];
    bool left_libc, left_library;
} Program;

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
    Language language; /* if it has one, the patterns are of `Program.library` */
} Rule;

#define FUNCTIONS(...) PATTERNS(__VA_ARGS__), LANGUAGE_NONE
#define LIBRARY(language, ...) PATTERNS(__VA_ARGS__), LANGUAGE_##language

/* The kernel leaves the scheduler's own functions out of a stack, and with them some locks. */
static const Rule kernel_rules[] = {
    {IN_ANY, WAIT_LOCK,
     FUNCTIONS("mutex_lock", "rwsem_down_", "down_read", "down_write", "down_common",
               "percpu_rwsem_wait", "rt_mutex_", "lock_sock", "rtnl_lock", "mmap_read_lock",
               "mmap_write_lock", "vma_start_write")},
    {IN_ANY, WAIT_DISK,
     FUNCTIONS("folio_wait_", "wait_on_page_", "wait_on_buffer", "submit_bio_wait",
               "balance_dirty_pages", "wb_wait_for_completion", "jbd2_log_wait_commit",
               "wait_transaction_locked", "jbd2_journal_commit_transaction", "xfs_log_force",
               "xlog_wait", "request_wait_answer", "fuse_simple_request", "fuse_get_req",
               "rpc_wait_bit_killable", "nfs_wait_", "do_io_getevents")},
    {IN(PATH), WAIT_PIPE, FUNCTIONS("fifo_open")},
    {IN(MESSAGE_QUEUE), WAIT_PIPE, FUNCTIONS("do_msgsnd", "do_mq_timedsend")},
    {IN(OTHER), WAIT_CHILD, FUNCTIONS("kernel_clone", "wait_for_vfork_done")},
    {IN(READ) | IN(OTHER), WAIT_IDLE,
     FUNCTIONS("do_syslog", "netlink_recvmsg", "packet_recvmsg", "kvm_vcpu_block")},
};

static const Rule program_rules[] = {
    /* PostgreSQL. Its executable exports these, so they have names even if it is stripped. */
    {IN_POLLS | IN(FUTEX), WAIT_LOCK,
     FUNCTIONS("ProcSleep", "LWLockAcquire", "LWLockWaitForVar", "LockBufferForCleanup",
               "PGSemaphoreLock")},
    {IN_POLLS, WAIT_NETWORK, FUNCTIONS("SyncRepWaitForLSN", "secure_write")},
    {IN_POLLS, WAIT_SLEEP, FUNCTIONS("pg_sleep", "vacuum_delay_point")},
    {IN_POLLS, WAIT_OTHER, FUNCTIONS("ConditionVariableSleep")},

    /* Clients that poll several files for a reply. */
    {IN(POLL), WAIT_NETWORK,
     FUNCTIONS("curl_easy_perform", "getaddrinfo", "res_context_send", "PQgetResult")},

    /* Redis parks its I/O threads on a mutex. */
    {IN(FUTEX), WAIT_IDLE, FUNCTIONS("IOThreadMain")},

    /* Locks, among them those that are made of a condition or a semaphore. */
    {IN(FUTEX), WAIT_LOCK,
     FUNCTIONS("lll_lock_wait", "pthread_mutex_", "pthread_rwlock_", "mtx_lock", "mtx_timedlock",
               "pthread_once", "cxa_guard_acquire", "*Mutex::lock", "*Mutex>::lock",
               "*RwLock::", "*RwLock>::", "absl::Mutex::Lock", "g_mutex_lock", "runtime.lock",
               "take_gil", "PyEval_RestoreThread", "PyEval_AcquireThread", "ObjectMonitor::enter",
               "ObjectMonitor::EnterI", "ObjectMonitor::ReenterI", "*ReentrantLock.lock",
               "*ReadLock.lock", "*WriteLock.lock")},
    {IN(FUTEX), WAIT_SLEEP, FUNCTIONS("JVM_Sleep", "java.lang.Thread.sleep")},
    {IN(FUTEX), WAIT_OTHER, FUNCTIONS("*FutureTask.get", "*CompletableFuture.waitingGet")},

    /* Python makes conditions, events and queues of its lock, so only its library tells. */
    {IN(FUTEX), WAIT_LOCK,
     LIBRARY(PYTHON, "threading.py:acquire", "threading.py:_acquire", "threading.py:__enter__")},
    {IN(FUTEX), WAIT_OTHER,
     LIBRARY(PYTHON, "queue.py:put", "_base.py:result", "_base.py:wait", "_base.py:as_completed",
             "pool.py:wait")},
    {IN(FUTEX), WAIT_IDLE,
     LIBRARY(PYTHON, "threading.py:wait", "threading.py:join", "threading.py:_shutdown")},
    {IN(FUTEX), WAIT_LOCK, LIBRARY(PYTHON, "thread.py:run")}, /* a worker in a task */
    {IN(FUTEX), WAIT_IDLE, LIBRARY(PYTHON, "thread.py:_worker", "pool.py:_handle_tasks")},
    {IN(FUTEX) | IN(READ) | IN(POLL), WAIT_IDLE,
     LIBRARY(PYTHON, "queues.py:get", "pool.py:_handle_results", "pool.py:_wait_for_updates",
             "process.py:wait_result_broken")},
    {IN(POLL) | IN(SLEEP), WAIT_CHILD,
     LIBRARY(PYTHON, "subprocess.py:_communicate", "subprocess.py:_wait", "popen_fork.py:wait")},
    {IN(POLL), WAIT_IDLE, LIBRARY(PYTHON, "arbiter.py:sleep")},
    {IN(POLL), WAIT_SLEEP, FUNCTIONS("pysleep", "time_sleep")}, /* select(), before 3.11 */

    /* Java parks a thread in the same way for all of these. */
    {IN(FUTEX), WAIT_LOCK,
     LIBRARY(JAVA, "*Lock.tryLock", "*StampedLock.", "*Semaphore.acquire",
             "*Semaphore.tryAcquire")},
    {IN(FUTEX), WAIT_OTHER,
     LIBRARY(JAVA, "*BlockingQueue.put", "*CompletableFuture.timedGet", "*ForkJoinTask.awaitDone")},
    {IN(FUTEX), WAIT_OTHER, FUNCTIONS("VMThread::execute")},

    /* These run an event loop of their own, and the program does nothing else meanwhile. */
    {IN_POLLS, WAIT_CHILD, LIBRARY(NODE, "spawnSync")},
    {IN(POLL), WAIT_NETWORK, LIBRARY(PHP, "curl_exec", "curl_multi_select")},
    {IN(READ) | IN(POLL), WAIT_IDLE, FUNCTIONS("fcgi_accept_request")},

    /* Threads that are parked. One that joins another adds nothing to what that one shows. */
    {IN(FUTEX), WAIT_IDLE,
     FUNCTIONS("pthread_cond_", "cnd_wait", "cnd_timedwait", "std::condition_variable::",
               "*Condvar::wait", "*Condvar>::wait", "*::park", "g_cond_wait", "gomp_",
               "runtime.futex", "runtime.note", "uv_sem_wait", "PosixSemaphore::wait",
               "qemu_event_wait", "queue_SimpleQueue_get", "queue.cpython-", "pthread_join",
               "pthread_clockjoin", "pthread_timedjoin", "thrd_join", "std::thread::join")},
    {IN(FUTEX), WAIT_LOCK, FUNCTIONS("PyThread_acquire_lock")},

    /* The clocks of runtimes. */
    {IN(SLEEP), WAIT_IDLE,
     FUNCTIONS("runtime.sysmon", "WatcherThread::", "ConcurrentGCThread::run")},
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

static void add_name(Names *names, const char *name)
{
    if (names->count < NAMES_MAX)
        names->items[names->count++] = name;
}

static void add_script_frame(const Catalog *catalog, const Frame *frame, Program *program)
{
    Language language = catalog->modules.items[frame->module].language;
    program->script = program->script ?: language;
    /* gunicorn's master rests on a pipe to itself, which only its frame tells. */
    bool is_known = script_frame_is_of_library(catalog, frame) ||
                    text_ends_with(catalog_text(catalog, frame->file), "/gunicorn/arbiter.py");
    program->left_library |= program->library.count == NAMES_MAX || !is_known;
    if (program->left_library)
        return;
    const char *name = catalog_text(catalog, frame->name);
    if (language == LANGUAGE_PYTHON) {
        const char *dot = strrchr(name, '.');
        char *text = program->texts[program->library.count];
        snprintf(text, LIBRARY_NAME_MAX_BYTES, "%s:%s",
                 basename(catalog_text(catalog, frame->file)), dot ? dot + 1 : name);
        name = text;
    }
    add_name(&program->library, name);
}

static void add_program_frame(const Catalog *catalog, const Frame *frame, Program *program)
{
    const Module *module = &catalog->modules.items[frame->module];
    const char *file = basename(catalog_text(catalog, module->name));
    bool in_musl = text_after(file, "ld-musl-");
    if (program->names.count == 0)
        program->in_musl = in_musl;
    if (!program->left_libc && !in_musl && !text_after(file, "libc.") &&
        !text_after(file, "libc-") && !text_after(file, "libpthread")) {
        program->left_libc = true;
        program->caller = module->runtime;
    }
    if (module->language != LANGUAGE_NONE)
        add_script_frame(catalog, frame, program);

    /* What a script calls its functions says nothing, but Java's library has names of its own. */
    if (module->language == LANGUAGE_NONE ||
        (module->language == LANGUAGE_JAVA && !program->left_library))
        add_name(&program->names, plain_name(catalog_text(catalog, frame->name)));
}

static void collect_names(const Profile *profile, const Stack *stack, Names *kernel,
                          Program *program)
{
    const Catalog *catalog = &profile->catalog;
    const uint32_t *locations = profile_frames(profile, stack);
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (program->names.count == NAMES_MAX && !location_is_of_script(catalog, locations[i]))
            continue;
        uint32_t levels = location_frame_count(&catalog->locations.items[locations[i]]);
        for (uint32_t level = 0; level < levels; level++) {
            Frame frame = location_frame(catalog, locations[i], level);
            if (frame.kind == FRAME_KERNEL)
                add_name(kernel, plain_name(catalog_text(catalog, frame.name)));
            else
                add_program_frame(catalog, &frame, program);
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
static WaitKind apply_kernel_rules(Syscall call, const Names *kernel)
{
    for (const Rule *rule = kernel_rules; rule < kernel_rules + ARRAY_LEN(kernel_rules); rule++)
        if (rule->calls >> call & 1 && holds_any(kernel, rule->patterns))
            return rule->kind;
    return WAIT_NONE;
}

static WaitKind apply_program_rules(Syscall call, const Program *program)
{
    for (const Rule *rule = program_rules; rule < program_rules + ARRAY_LEN(program_rules); rule++)
        if (rule->calls >> call & 1 && (!rule->language || rule->language == program->script) &&
            holds_any(rule->language ? &program->library : &program->names, rule->patterns))
            return rule->kind;
    return WAIT_NONE;
}

/*
 * A stripped runtime does not name its locks. Python's only condition is the GIL's, as its other
 * locks are semaphores. A Java thread that blocks in the VM without having asked to is at a
 * monitor.
 */
static bool is_runtimes_lock(Syscall call, const Program *program)
{
    if (call != SYSCALL_FUTEX)
        return false;
    if (program->caller == LANGUAGE_PYTHON)
        return holds_any(&program->names, PATTERNS("pthread_cond_")) &&
               !holds_any(&program->names, PATTERNS("PyThread_acquire_lock"));
    return program->caller == LANGUAGE_JAVA && program->script == LANGUAGE_JAVA &&
           !holds_any(&program->library,
                      PATTERNS("*Unsafe.park", "java.lang.Object.wait", "java.lang.Thread.sleep",
                               "*waitForReferencePendingList", "*takeVirtualThreadListToUnblock",
                               NAME_UNKNOWN)) &&
           !holds_any(&program->names, PATTERNS("VMThread::execute", "JVM_", "Unsafe_Park"));
}

/* The VM's collectors, compilers and timers run no script, and rest in ways of their own. */
static bool is_vms_own_thread(const Program *program)
{
    return (program->caller == LANGUAGE_JAVA || program->caller == LANGUAGE_NODE) &&
           !program->script;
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
static WaitKind kind_of_futex(WaitState state, const Program *program)
{
    if (state.flags & WAIT_WHILE_TWO)
        return program->in_musl ? WAIT_IDLE : WAIT_LOCK;
    if (state.flags & WAIT_WHILE_TID || is_vms_own_thread(program))
        return WAIT_IDLE;
    return program->caller == LANGUAGE_PYTHON ? WAIT_LOCK : WAIT_NONE;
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

static WaitKind kind_of_program(WaitState state, const Names *kernel, const Program *program)
{
    Syscall call = find_call(state, kernel);
    WaitKind kind = apply_kernel_rules(call, kernel) ?: (is_runtimes_lock(call, program) ? WAIT_LOCK : WAIT_NONE)
                        ?: apply_program_rules(call, program)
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
    return apply_kernel_rules(SYSCALL_NONE, kernel);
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
    Program program = {0};
    collect_names(profile, stack, &kernel, &program);
    WaitKind kind = state.flags & WAIT_OF_KERNEL_THREAD ? kind_of_kernel_thread(state, &kernel)
                                                        : kind_of_program(state, &kernel, &program);
    return kind ?: WAIT_OTHER;
}

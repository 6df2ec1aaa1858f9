#include "daemon/waiting/syscalls.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>

/* Newer than the headers of some supported systems. They are the same on every architecture. */
enum { NR_EPOLL_PWAIT2 = 441, NR_FUTEX_WAITV = 449, NR_FUTEX_WAIT = 455, OP_FUTEX_LOCK_PI2 = 13 };

typedef enum Timeout { TIMEOUT_NONE, TIMEOUT_POINTER, TIMEOUT_MILLISECONDS } Timeout;

typedef struct Call {
    uint8_t kind; /* a Syscall */
    uint8_t file; /* a FileSource */
    uint8_t timeout, timeout_argument;
} Call;

#define ON_FD(kind)                                                                                \
    {                                                                                              \
        SYSCALL_##kind, FILE_FROM_FD, TIMEOUT_NONE, 0                                              \
    }
#define ON_PATH                                                                                    \
    {                                                                                              \
        SYSCALL_PATH, FILE_FROM_LOOKUP, TIMEOUT_NONE, 0                                            \
    }
#define PLAIN(kind)                                                                                \
    {                                                                                              \
        SYSCALL_##kind, FILE_FROM_NOWHERE, TIMEOUT_NONE, 0                                         \
    }
#define TIMED(kind, timeout, argument)                                                             \
    {                                                                                              \
        SYSCALL_##kind, FILE_FROM_NOWHERE, TIMEOUT_##timeout, argument                             \
    }
#define POLLS(timeout, argument)                                                                   \
    {                                                                                              \
        SYSCALL_POLL, FILE_FROM_POLL, TIMEOUT_##timeout, argument                                  \
    }

/* A call with two files, such as sendfile(), may wait on either, and so is given none. */
static const Call calls[SYSCALL_NUMBERS] = {
    [SYS_read] = ON_FD(READ),
    [SYS_readv] = ON_FD(READ),
    [SYS_pread64] = ON_FD(READ),
    [SYS_preadv] = ON_FD(READ),
    [SYS_preadv2] = ON_FD(READ),
    [SYS_recvfrom] = ON_FD(READ),
    [SYS_recvmsg] = ON_FD(READ),
    [SYS_recvmmsg] = ON_FD(READ),
    [SYS_getdents64] = ON_FD(READ),
    [SYS_readahead] = ON_FD(READ),
    [SYS_write] = ON_FD(WRITE),
    [SYS_writev] = ON_FD(WRITE),
    [SYS_pwrite64] = ON_FD(WRITE),
    [SYS_pwritev] = ON_FD(WRITE),
    [SYS_pwritev2] = ON_FD(WRITE),
    [SYS_sendto] = ON_FD(WRITE),
    [SYS_sendmsg] = ON_FD(WRITE),
    [SYS_sendmmsg] = ON_FD(WRITE),
    [SYS_fallocate] = ON_FD(WRITE),
    [SYS_ftruncate] = ON_FD(WRITE),
    [SYS_fsync] = ON_FD(SYNC),
    [SYS_fdatasync] = ON_FD(SYNC),
    [SYS_sync_file_range] = ON_FD(SYNC),
    [SYS_syncfs] = ON_FD(SYNC),
    [SYS_sync] = PLAIN(SYNC),
    [SYS_msync] = PLAIN(SYNC),
    [SYS_openat] = ON_PATH,
    [SYS_openat2] = ON_PATH,
    [SYS_newfstatat] = ON_PATH,
    [SYS_statx] = ON_PATH,
    [SYS_statfs] = ON_PATH,
    [SYS_faccessat] = ON_PATH,
    [SYS_faccessat2] = ON_PATH,
    [SYS_readlinkat] = ON_PATH,
    [SYS_chdir] = ON_PATH,
    [SYS_mkdirat] = ON_PATH,
    [SYS_unlinkat] = ON_PATH,
    [SYS_renameat] = ON_PATH,
    [SYS_renameat2] = ON_PATH,
    [SYS_linkat] = ON_PATH,
    [SYS_symlinkat] = ON_PATH,
    [SYS_truncate] = ON_PATH,
    [SYS_execve] = ON_PATH,
    [SYS_fstat] = ON_FD(PATH),
    [SYS_fstatfs] = ON_FD(PATH),
    [SYS_accept] = ON_FD(ACCEPT),
    [SYS_accept4] = ON_FD(ACCEPT),
    [SYS_connect] = ON_FD(CONNECT),
    [SYS_flock] = ON_FD(FILE_LOCK),
    [SYS_fcntl] = ON_FD(FILE_LOCK),
    [SYS_ioctl] = ON_FD(OTHER),
    [SYS_ppoll] = POLLS(POINTER, 2),
    [SYS_pselect6] = POLLS(POINTER, 4),
    [SYS_epoll_pwait] = TIMED(EPOLL, MILLISECONDS, 3),
    [NR_EPOLL_PWAIT2] = TIMED(EPOLL, POINTER, 3),
    [SYS_io_getevents] = TIMED(ASYNC_IO, POINTER, 4),
    [SYS_io_pgetevents] = TIMED(ASYNC_IO, POINTER, 4),
    [SYS_io_uring_enter] = PLAIN(ASYNC_IO),
    [SYS_futex] = TIMED(FUTEX, POINTER, 3),
    [NR_FUTEX_WAITV] = TIMED(FUTEX, POINTER, 3),
    [NR_FUTEX_WAIT] = TIMED(FUTEX, POINTER, 4),
    [SYS_semop] = PLAIN(SEMAPHORE),
    [SYS_semtimedop] = TIMED(SEMAPHORE, POINTER, 3),
    [SYS_msgrcv] = PLAIN(MESSAGE_QUEUE),
    [SYS_msgsnd] = PLAIN(MESSAGE_QUEUE),
    [SYS_mq_timedreceive] = TIMED(MESSAGE_QUEUE, POINTER, 4),
    [SYS_mq_timedsend] = TIMED(MESSAGE_QUEUE, POINTER, 4),
    [SYS_nanosleep] = PLAIN(SLEEP),
    [SYS_clock_nanosleep] = PLAIN(SLEEP),
    [SYS_rt_sigsuspend] = PLAIN(SIGNAL),
    [SYS_rt_sigtimedwait] = TIMED(SIGNAL, POINTER, 2),
    [SYS_wait4] = PLAIN(CHILD),
    [SYS_waitid] = PLAIN(CHILD),
#ifdef __x86_64__
    [SYS_open] = ON_PATH,
    [SYS_creat] = ON_PATH,
    [SYS_stat] = ON_PATH,
    [SYS_lstat] = ON_PATH,
    [SYS_access] = ON_PATH,
    [SYS_readlink] = ON_PATH,
    [SYS_mkdir] = ON_PATH,
    [SYS_rmdir] = ON_PATH,
    [SYS_unlink] = ON_PATH,
    [SYS_rename] = ON_PATH,
    [SYS_link] = ON_PATH,
    [SYS_symlink] = ON_PATH,
    [SYS_poll] = POLLS(MILLISECONDS, 2),
    [SYS_select] = POLLS(POINTER, 4),
    [SYS_epoll_wait] = TIMED(EPOLL, MILLISECONDS, 3),
    [SYS_pause] = PLAIN(SIGNAL),
#endif
};

void syscalls_list_files(TaskQuery *query)
{
    for (size_t number = 0; number < SYSCALL_NUMBERS; number++)
        query->file_sources[number] = calls[number].file;
}

static bool has_timeout(const Call *call, const uint64_t *arguments)
{
    uint64_t timeout = arguments[call->timeout_argument];
    return call->timeout == TIMEOUT_POINTER ? timeout != 0
                                            : call->timeout != TIMEOUT_NONE && (int)timeout >= 0;
}

/* A poll of no file is a sleep or a pause(). poll() has the count second, and select() first. */
static Syscall kind_of_poll(const Call *call, const uint64_t *arguments)
{
    bool is_select = call->timeout_argument == 4;
    if ((uint32_t)arguments[is_select ? 0 : 1] > 0)
        return SYSCALL_POLL;
    return has_timeout(call, arguments) ? SYSCALL_SLEEP : SYSCALL_SIGNAL;
}

static Syscall kind_of(int32_t number, const uint64_t *arguments)
{
    int operation = (int)arguments[1];
    if (number == SYS_futex) {
        operation &= FUTEX_CMD_MASK;
        bool locks = operation == FUTEX_LOCK_PI || operation == OP_FUTEX_LOCK_PI2;
        return locks ? SYSCALL_FUTEX_LOCK : SYSCALL_FUTEX;
    }
    if (number == SYS_fcntl && operation != F_SETLKW && operation != F_OFD_SETLKW)
        return SYSCALL_OTHER;
    if (calls[number].kind == SYSCALL_POLL)
        return kind_of_poll(&calls[number], arguments);
    return calls[number].kind ?: SYSCALL_OTHER;
}

static uint8_t flag_of_futex(const uint64_t *arguments)
{
    uint32_t value = (uint32_t)arguments[2];
    if (value == 0)
        return WAIT_WHILE_ZERO;
    if (value == 2)
        return WAIT_WHILE_TWO;
    /* Locks that processes share wait as glibc's join does, but on small values or high bits. */
    bool as_join = (int)arguments[1] == (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME);
    return as_join && value > 3 && value <= FUTEX_TID_MASK ? WAIT_WHILE_TID : 0;
}

void syscall_classify(int32_t number, const uint64_t arguments[SYSCALL_ARGUMENTS], WaitState *state)
{
    if (number < 0 || number >= SYSCALL_NUMBERS || number == SYS_restart_syscall) {
        state->syscall = number == SYSCALL_NUMBER_NONE ? SYSCALL_NONE : SYSCALL_UNKNOWN;
        return;
    }
    state->syscall = kind_of(number, arguments);
    if (has_timeout(&calls[number], arguments))
        state->flags |= WAIT_HAS_TIMEOUT;
    if (number == SYS_futex)
        state->flags |= flag_of_futex(arguments);
}

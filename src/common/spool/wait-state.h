/*
 * What the kernel says of a thread that is off a CPU. The daemon stores it in the spool as it is,
 * and the kind of wait is worked out when the spool is loaded, as the frames have names by then.
 * The spool stores all these numbers: add to the end.
 */
#pragma once

#include "common/profile/profile.h"

typedef enum TaskState {
    TASK_STATE_RUNNABLE,
    TASK_STATE_SLEEPING,        /* S */
    TASK_STATE_UNINTERRUPTIBLE, /* D */
    TASK_STATE_IDLE,            /* I, or a parked kernel thread */
    TASK_STATE_STOPPED,         /* by a signal, a debugger or the freezer */
} TaskState;

/* System calls by what they wait for, the same on every architecture. */
typedef enum Syscall {
    SYSCALL_UNKNOWN,
    SYSCALL_NONE, /* a kernel thread, or a page fault */
    SYSCALL_OTHER,
    SYSCALL_READ, /* also recv and the like */
    SYSCALL_WRITE,
    SYSCALL_SYNC,
    SYSCALL_PATH, /* open, stat, rename and others that look a path up */
    SYSCALL_ACCEPT,
    SYSCALL_CONNECT,
    SYSCALL_POLL, /* also select */
    SYSCALL_EPOLL,
    SYSCALL_ASYNC_IO, /* io_getevents and io_uring_enter */
    SYSCALL_FUTEX,
    SYSCALL_FUTEX_LOCK, /* an operation that only locks use */
    SYSCALL_FILE_LOCK,
    SYSCALL_SEMAPHORE,
    SYSCALL_MESSAGE_QUEUE,
    SYSCALL_SLEEP,
    SYSCALL_SIGNAL, /* pause, sigsuspend and sigtimedwait */
    SYSCALL_CHILD,
} Syscall;

/* The file that the call waits on. */
typedef enum FileType {
    FILE_TYPE_NONE,    /* or not known, or one of several */
    FILE_TYPE_REGULAR, /* also a folder or a block device */
    FILE_TYPE_PIPE,
    FILE_TYPE_DEVICE, /* a terminal, or another character device */
    FILE_TYPE_EVENT,  /* an eventfd, a timerfd, inotify and the like */
    FILE_TYPE_LISTENING_SOCKET,
    FILE_TYPE_ACCEPTED_SOCKET, /* the peer is the client */
    FILE_TYPE_CLIENT_SOCKET,   /* the peer is the server */
    FILE_TYPE_OTHER_SOCKET,
} FileType;

enum {
    WAIT_OF_KERNEL_THREAD = 1 << 0,
    WAIT_IN_IOWAIT = 1 << 1,
    WAIT_HAS_TIMEOUT = 1 << 2,
    WAIT_TO_WRITE = 1 << 3, /* a poll of one file asks for room, and not for data */

    /* The value that a futex is expected to keep, which hints at what it is. */
    WAIT_WHILE_ZERO = 1 << 4,
    WAIT_WHILE_TWO = 1 << 5,
    WAIT_WHILE_TID = 1 << 6, /* a larger one, in a futex that is not private to the process */
};

typedef struct WaitState {
    uint8_t task;      /* a TaskState */
    uint8_t syscall;   /* a Syscall */
    uint8_t file_type; /* a FileType */
    uint8_t flags;
} WaitState;

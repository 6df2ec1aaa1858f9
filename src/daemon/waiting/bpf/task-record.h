/* What the BPF program and the daemon tell each other. The reader of /proc fills the same record.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/bpf/registers.h"

enum {
    SYSCALL_NUMBERS = 512,
    SYSCALL_ARGUMENTS = 6,
    TASK_FRAMES_MAX = 64, /* the kernel's; a deeper chain is cut */
    PATH_PART_BYTES = 512,
    TASK_MARKS_MAX = 65536, /* further threads are reported in every pass */
};

/* Where a system call has the file that it waits on. */
typedef enum FileSource {
    FILE_FROM_NOWHERE,
    FILE_FROM_FD,
    FILE_FROM_POLL,
    FILE_FROM_LOOKUP
} FileSource;

typedef struct TaskQuery {
    int32_t pid;     /* this process and its descendants, or 0 for all */
    int32_t own_pid; /* or 0; its sleep, and its workers', need not be described */
    bool wants_targets;
    uint8_t file_sources[SYSCALL_NUMBERS];
} TaskQuery;

/* As ps(1) shows a state. Beside these it is S, D, I or T. */
enum { STATE_ON_CPU = 'O', STATE_RUNNABLE = 'R', STATE_ZOMBIE = 'Z' };

/* While a sleeping thread's mark stays the same, it has not moved. */
typedef struct TaskMark {
    uint64_t start_time, switches, cgroups, state;
} TaskMark;

typedef enum SocketRole {
    SOCKET_OTHER,
    SOCKET_LISTENING,
    SOCKET_ACCEPTED,
    SOCKET_CLIENT
} SocketRole;

typedef struct TaskFile {
    uint32_t mode;        /* st_mode */
    uint32_t file_system; /* the f_type of statfs(2) */
    bool awaits_room;     /* it is polled for writing alone */

    uint8_t role;          /* a SocketRole */
    uint16_t family, port; /* the peer's, or a listener's own */
    uint8_t address[16];

    /* A Unix socket's sun_path, or the parts of a path from last to first, each with its NUL. */
    bool lacks_root; /* the path has further parts */
    uint32_t name_bytes;
    char name[2 * PATH_PART_BYTES]; /* a part may start anywhere in the first half */
} TaskFile;

/* All that is sent of a thread that has not moved. Ids are those of the daemon's pid namespace. */
typedef struct TaskHeader {
    int32_t tid;
    uint32_t has_record;
} TaskHeader;

/*
 * The arguments of the program that tells whether a thread has run since its record was made. The
 * reader of /proc sets only `switches`, to the thread's arrivals on a CPU.
 */
typedef struct RunCheck {
    uint64_t task_address, switches;
} RunCheck;

enum { SYSCALL_NUMBER_NONE = -1, SYSCALL_NUMBER_UNKNOWN = -2 };

typedef struct TaskRecord {
    TaskHeader header;
    int32_t pid;
    char state;
    uint64_t start_time; /* tells two threads with one id apart */
    uint64_t run_delay_ns;
    uint64_t cgroup_id;
    uint64_t cgroup_set; /* the address of its css_set, or 0 if not known */

    /* The rest is set only for a thread that is off a CPU. */
    bool is_kernel_thread, in_iowait;
    bool has_registers;    /* else only the program counter may be known */
    bool memory_is_locked; /* a copy of its stack would have to wait */
    RunCheck run_check;
    int32_t syscall;
    uint64_t arguments[SYSCALL_ARGUMENTS];
    uint64_t registers[PT_WORDS];
    uint64_t thread_pointer, own_tid; /* as in a WalkThread; 0 if not known */
    uint64_t frame_count;
    uint64_t frames[TASK_FRAMES_MAX];
    TaskFile file;
} TaskRecord;

/*
 * The state of the machine that `perfsnap doctor` checks. Reading it changes nothing and needs no
 * privilege.
 */
#pragma once

#include <sys/utsname.h>

#include "cli/daemon/paths.h"
#include "common/base/error.h"
#include "common/protocol/protocol.h"

#define VALUE_UNKNOWN INT64_MIN

typedef struct KernelInfo {
    struct utsname names;
    int64_t paranoid, kptr_restrict, max_sample_rate; /* sysctls */
    int64_t cpus;
    int software_code, hardware_code; /* of opening a counter on this process: 0 or an errno */
} KernelInfo;

typedef struct ProcessInfo {
    int64_t capabilities;   /* the permitted set, a bit for each */
    int64_t max_open_files; /* the hard limit */
    bool filtered;          /* by seccomp */
} ProcessInfo;

/* CAP_SYS_ADMIN also counts for those that were split from it. */
bool process_has_capability(const ProcessInfo *process, int number);

/* All false and 0 without a running systemd. */
typedef struct UnitInfo {
    bool loaded, enabled, failed;
    pid_t pid;
} UnitInfo;

typedef struct DaemonInfo {
    int code; /* of asking for its status; -ECONNREFUSED if none runs */
    Error error;
    Reply status;
    pid_t pid;
    ProcessInfo process;
    bool lacks_processes, lacks_cgroups; /* its namespaces are known to hide some of them */
} DaemonInfo;

typedef struct SystemInfo {
    bool is_debian; /* and no derivative, whose kernels have other names */
    KernelInfo kernel;
    ProcessInfo caller;
    UnitInfo unit;
    DaemonInfo daemon;
    DaemonPaths settings;
} SystemInfo;

void system_info_deinit(SystemInfo *info);

/* Whether the text of an os-release file is that of Debian itself. */
bool os_release_is_debian(const char *text);

/* It cannot fail: a number that cannot be read is VALUE_UNKNOWN. */
void system_info_read(SystemInfo *out);

/* What `perfsnap doctor` looks at. Gathering it changes nothing and needs no privilege. */
#pragma once

#include <sys/utsname.h>

#include "cli/daemon/paths.h"
#include "common/base/error.h"
#include "common/protocol/protocol.h"

#define FACT_UNKNOWN INT64_MIN

typedef struct KernelFacts {
    struct utsname names;
    int64_t paranoid, kptr_restrict, max_sample_rate; /* sysctls */
    int64_t cpus;
    int software_code, hardware_code; /* of opening a counter on this process: 0 or an errno */
} KernelFacts;

typedef struct ProcessFacts {
    int64_t capabilities;   /* the permitted set, a bit for each */
    int64_t max_open_files; /* the hard limit */
    bool filtered;          /* by seccomp */
} ProcessFacts;

/* CAP_SYS_ADMIN also counts for those that were split from it. */
bool process_has_capability(const ProcessFacts *process, int number);

/* All false and 0 without a running systemd. */
typedef struct UnitFacts {
    bool loaded, enabled, failed;
    pid_t pid;
} UnitFacts;

typedef struct DaemonFacts {
    int code; /* of asking for its status; -ECONNREFUSED if none runs */
    Error error;
    Reply status;
    pid_t pid;
    ProcessFacts process;
} DaemonFacts;

typedef struct Facts {
    KernelFacts kernel;
    ProcessFacts caller;
    UnitFacts unit;
    DaemonFacts daemon;
    DaemonPaths settings;
} Facts;

void facts_deinit(Facts *facts);

/* It cannot fail: a number that is not to be had is FACT_UNKNOWN. */
void facts_gather(Facts *out);

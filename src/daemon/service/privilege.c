#include "daemon/service/privilege.h"

#include <fcntl.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "common/base/io.h"

#define CAPABILITY(name) (UINT64_C(1) << (name))

static bool holds(cap_t held, cap_value_t capability)
{
    cap_flag_value_t value = CAP_CLEAR;
    return cap_get_flag(held, capability, CAP_PERMITTED, &value) == 0 && value == CAP_SET;
}

/* Debian's kernels have a level 3, at which CAP_PERFMON is not enough. */
static bool counters_need_admin(void)
{
    char level[16];
    return io_read_line(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", level, sizeof(level)) <
               0 ||
           strtol(level, NULL, 10) > 2;
}

static uint64_t needed_capabilities(cap_t held)
{
    uint64_t needed = CAPABILITY(CAP_PERFMON)              /* counters on every CPU */
                      | CAPABILITY(CAP_BPF)                /* the waiting threads */
                      | CAPABILITY(CAP_IPC_LOCK)           /* large rings */
                      | CAPABILITY(CAP_SYSLOG)             /* the addresses in kallsyms */
                      | CAPABILITY(CAP_SYS_PTRACE)         /* others' maps and root folders */
                      | CAPABILITY(CAP_DAC_READ_SEARCH)    /* others' programs */
                      | CAPABILITY(CAP_CHECKPOINT_RESTORE) /* /proc/PID/map_files */
                      | CAPABILITY(CAP_SETUID) |
                      CAPABILITY(CAP_SETGID); /* to act as a lesser user */
    if (counters_need_admin() || !holds(held, CAP_PERFMON) || !holds(held, CAP_CHECKPOINT_RESTORE))
        needed |= CAPABILITY(CAP_SYS_ADMIN);

    /* Root's workers become another user, and its folders may be the service user's. */
    if (geteuid() == 0)
        needed |= CAPABILITY(CAP_KILL) | CAPABILITY(CAP_DAC_OVERRIDE);
    return needed;
}

typedef struct _cap_struct Capabilities;
DEFINE_CLEANUP(Capabilities, cap_free)

static int drop_capabilities(void)
{
    CLEANUP(cap_freep) cap_t held = cap_get_proc();
    if (!held)
        return negative_errno();
    uint64_t needed = needed_capabilities(held);
    bool may_bound = holds(held, CAP_SETPCAP);

    for (cap_value_t capability = 0; capability < MIN(cap_max_bits(), 64); capability++) {
        if (needed & CAPABILITY(capability))
            continue;
        if (may_bound)
            TRY(SYS(cap_drop_bound(capability)));
        for (cap_flag_t set = CAP_EFFECTIVE; set <= CAP_INHERITABLE; set++)
            TRY(SYS(cap_set_flag(held, set, 1, &capability, CAP_CLEAR)));
    }
    TRY(SYS(cap_set_proc(held)));
    return SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
}

int privilege_reduce(Error *error)
{
    int r = drop_capabilities();
    return r < 0 ? ERROR(error, r, "cannot give up capabilities: %m") : 0;
}

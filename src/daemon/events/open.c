#include "daemon/events/open.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "common/base/io.h"

static int open_attr(struct perf_event_attr *attr, EventTarget target, int group_fd)
{
    attr->size = sizeof(*attr);
    return (int)SYS(
        syscall(SYS_perf_event_open, attr, target.tid, target.cpu, group_fd, PERF_FLAG_FD_CLOEXEC));
}

static bool is_unsupported(int code)
{
    return code == -ENOENT || code == -EINVAL || code == -EOPNOTSUPP || code == -ENODEV ||
           code == -ENXIO;
}

static bool is_forbidden(int code)
{
    return code == -EACCES || code == -EPERM;
}

/* Drops one attribute that does not change what is counted. Returns false if none is left. */
static bool ask_for_less(struct perf_event_attr *attr, bool most_precise, EventTarget target)
{
    bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    if (most_precise && attr->precise_ip > 0)
        attr->precise_ip--;
    else if (generic && attr->config > PERF_HW_EVENT_MASK && target.cpu != ANY_CPU)
        attr->config &= PERF_HW_EVENT_MASK; /* before Linux 6.6, arm64 picks the PMU by the CPU */
    else if (attr->exclude_guest && !attr->exclude_host)
        attr->exclude_guest = false; /* libpfm4 sets it for PMUs that know nothing of guests */
    else
        return false;
    return true;
}

static int open_leniently(struct perf_event_attr *attr, bool most_precise, EventTarget target,
                          int group_fd)
{
    struct perf_event_attr tried = *attr;
    int fd = open_attr(&tried, target, group_fd);
    while (is_unsupported(fd) && ask_for_less(&tried, most_precise, target))
        fd = open_attr(&tried, target, group_fd);
    if (fd >= 0)
        *attr = tried;
    return fd;
}

static void exclude_kernel(struct perf_event_attr *attr)
{
    attr->exclude_kernel = true;
    attr->exclude_hv = true;
    attr->exclude_callchain_kernel = (attr->sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
}

/* After the refusal in `*fd`, tries again for user space alone, and puts that result there. */
static void open_narrowed(Event *event, struct perf_event_attr *attr, EventTarget target, int *fd)
{
    struct perf_event_attr narrow = *attr;
    exclude_kernel(&narrow);
    int narrow_fd = open_leniently(&narrow, event->most_precise, target, -1);
    if (narrow_fd == -EINVAL)
        return; /* the PMU cannot tell the modes apart, so it is permission that is missing */
    *fd = narrow_fd;
    if (narrow_fd < 0)
        return;

    *attr = narrow;
    for (size_t i = 0; i < event->code_count; i++)
        exclude_kernel(&event->codes[i].attr);
    strcat(event->name, text_ends_with(event->name, "/") ? "u" : ":u");
    event->modes_given = event->narrowed = true;
}

long event_sysctl(const char *name, long fallback)
{
    char path[PATH_MAX];
    char line[32];
    snprintf(path, sizeof(path), "/proc/sys/kernel/perf_event_%s", name);
    return io_read_line(AT_FDCWD, path, line, sizeof(line)) < 0 ? fallback : strtol(line, NULL, 10);
}

static struct perf_event_attr harmless_attr(uint32_t type, uint64_t config)
{
    struct perf_event_attr attr = {.type = type, .config = config, .disabled = true};
    exclude_kernel(&attr);
    return attr;
}

static bool opens(struct perf_event_attr attr, EventTarget target)
{
    AUTO_CLOSE int fd = open_attr(&attr, target, -1);
    return fd >= 0;
}

static bool opens_here(struct perf_event_attr attr)
{
    return opens(attr, (EventTarget){0, ANY_CPU});
}

static int explain_forbidden(const struct perf_event_attr *attr, EventTarget target, Error *error)
{
    long level = event_sysctl("paranoid", 2);
    long needed = target.tid == ANY_TASK ? 0 : attr->exclude_kernel ? 2 : 1;
    struct perf_event_attr dummy = harmless_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    bool own_task_opens = opens_here(dummy);
    if (own_task_opens && target.tid > 0 && !opens(dummy, target))
        return ERROR(error, -EACCES,
                     "task %d belongs to another user, or has more privileges; run as root, or "
                     "join the group perfsnap and go through the daemon",
                     target.tid);
    if (!own_task_opens && level <= 2)
        return ERROR(error, -EACCES,
                     "a seccomp filter or a security module forbids perf_event_open here; a "
                     "container needs CAP_PERFMON, and that system call allowed");

    dummy.exclude_kernel = attr->exclude_kernel;
    if (opens(dummy, target))
        return ERROR(error, -EACCES, "the kernel keeps this event for root; run as root");
    if (level > 2 && needed == 1)
        needed = 2; /* enough for user space, to which the event is then narrowed */
    return ERROR(error, -EACCES,
                 "kernel.perf_event_paranoid is %ld, which forbids %s without %s; run as root, or "
                 "have root run \"sysctl kernel.perf_event_paranoid=%ld\"",
                 level,
                 level > 2     ? "every event"
                 : needed == 0 ? "watching a whole CPU"
                               : "watching the kernel",
                 level > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON", needed);
}

static int explain_unsupported(const Event *event, const struct perf_event_attr *attr,
                               EventTarget target, Error *error)
{
    struct perf_event_attr plain = {.type = attr->type,
                                    .config = attr->config,
                                    .config1 = attr->config1,
                                    .config2 = attr->config2,
                                    .disabled = true};
    struct perf_event_attr counting = plain;
    counting.exclude_user = attr->exclude_user;
    counting.exclude_kernel = attr->exclude_kernel;
    counting.exclude_hv = attr->exclude_hv;

    const char *cause = "this processor or kernel does not have it; \"perfsnap events\" shows "
                        "which events open";
    if (event->hardware && !opens_here(harmless_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)))
        cause = "this machine has no hardware counters, as in many virtual machines; try -e "
                "cpu-clock";
    else if (event->per_socket && target.tid != ANY_TASK)
        cause = "it counts for a whole socket, not for a process; try \"perfsnap stat -a\"";
    else if (attr->precise_ip > 0 && !event->most_precise && opens(counting, target))
        cause = "the PMU cannot be that precise about it; try fewer p, or :P";
    else if (attr->sample_period != 0 && opens(counting, target))
        cause = "it can be counted, but not sampled at this rate or at all; try \"perfsnap stat\"";
    else if (opens(plain, target))
        cause = "its PMU does not take these modifiers; leave them out";
    return ERROR(error, -EOPNOTSUPP, "%s", cause);
}

int event_explain_descriptors(int code, Error *error)
{
    struct rlimit limit = {0};
    if (code != -EMFILE || getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return ERROR(error, code, "%m");
    return ERROR(error, code,
                 "the limit of %ju open files (RLIMIT_NOFILE) is reached; raise it with \"ulimit "
                 "-n\" or LimitNOFILE=, or ask for fewer events or CPUs",
                 (uintmax_t)limit.rlim_cur);
}

static int explain(const Event *event, const struct perf_event_attr *attr, EventTarget target,
                   int code, Error *error)
{
    if (is_forbidden(code))
        return explain_forbidden(attr, target, error);
    if (code == -ENODEV && target.tid == ANY_TASK &&
        !opens(harmless_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY), target))
        return ERROR(error, -ENXIO, "the CPU is offline");
    if (is_unsupported(code))
        return explain_unsupported(event, attr, target, error);
    if (code == -ESRCH)
        return ERROR(error, code, "there is no process %d", target.tid);
    if (code == -EBUSY)
        return ERROR(error, code, "another program has the PMU to itself; end that first");
    if (code == -ENOSYS)
        return ERROR(error, code, "perf_event_open is missing from this kernel or sandbox");
    return event_explain_descriptors(code, error);
}

int event_open(Event *event, struct perf_event_attr *attr, EventTarget target, Error *error)
{
    int fd = open_leniently(attr, event->most_precise, target, -1);
    if (is_forbidden(fd) && !event->modes_given && target.tid != ANY_TASK)
        open_narrowed(event, attr, target, &fd);
    if (fd >= 0)
        return fd;
    if (!error)
        return is_unsupported(fd) ? -EOPNOTSUPP : fd;

    int r = explain(event, attr, target, fd, error);
    if (target.tid == ANY_TASK)
        return ERROR(error, r, "cannot open %s on CPU %d: %s", event->name, target.cpu,
                     error->text);
    return ERROR(error, r, "cannot open %s: %s", event->name, error->text);
}

int event_try(Event *event, const EventCode *code, EventTarget target, Error *error)
{
    struct perf_event_attr attr = code->attr;
    attr.disabled = true;
    attr.freq = false;
    attr.sample_period = 0;
    close(TRY(event_open(event, &attr, target, error)));
    return 0;
}

int event_try_anywhere(const Pmus *pmus, Event *event, pid_t tid, Error *error)
{
    CpuSet online;
    TRY(pmus_read_machine_cpus(pmus, "online", &online));
    CPUSET_FOREACH (cpu, &online) {
        const EventCode *code = event_code_on(event, cpu);
        if (code)
            return event_try(event, code, (EventTarget){tid, cpu}, error);
    }
    return ERROR(error, -ENXIO, "no CPU that has %s is online", event->name);
}

int event_hold_pmu(void)
{
    struct perf_event_attr attr = harmless_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    return open_attr(&attr, (EventTarget){0, ANY_CPU}, -1);
}

static bool kernel_rejects(struct perf_event_attr attr)
{
    AUTO_CLOSE int fd = open_attr(&attr, (EventTarget){0, ANY_CPU}, -1);
    return fd == -EINVAL;
}

void event_drop_unsupported(struct perf_event_attr *attr)
{
    const struct perf_event_attr dummy = harmless_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

    struct perf_event_attr lost = dummy;
    lost.read_format = PERF_FORMAT_LOST;
    if (kernel_rejects(lost))
        attr->read_format &= ~(uint64_t)PERF_FORMAT_LOST;

    struct perf_event_attr cgroups = dummy;
    cgroups.sample_type = PERF_SAMPLE_CGROUP;
    cgroups.cgroup = true;
    if (kernel_rejects(cgroups)) {
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_CGROUP;
        attr->cgroup = false;
    }

    struct perf_event_attr symbols = dummy;
    symbols.ksymbol = true;
    if (kernel_rejects(symbols))
        attr->ksymbol = false;
}

/*
 * The kernel refuses a group that could never be on the PMU at once. Each of the three events also
 * reaches a fixed counter, where there is one. The leader never runs, yet arm64 counts it only if
 * it might.
 */
int event_count_hardware_counters(const Pmus *pmus, int cpu, int limit)
{
    static const uint64_t configs[] = {PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS,
                                       PERF_COUNT_HW_REF_CPU_CYCLES};
    const CorePmu *core = pmus_are_hybrid(pmus) ? pmus_core_of_cpu(pmus, cpu) : NULL;
    uint64_t pmu_bits = core ? (uint64_t)core->type << PERF_PMU_TYPE_SHIFT : 0;
    int fds[EVENT_LIST_MAX];
    int count = 0;
    for (size_t i = 0; i < ARRAY_LEN(configs) && count < MIN(limit, EVENT_LIST_MAX);) {
        struct perf_event_attr attr = harmless_attr(PERF_TYPE_HARDWARE, configs[i] | pmu_bits);
        attr.disabled = attr.enable_on_exec = count == 0;
        int fd = open_leniently(&attr, false, (EventTarget){0, cpu}, count == 0 ? -1 : fds[0]);
        if (fd >= 0)
            fds[count++] = fd;
        else
            i++;
    }
    for (int i = count - 1; i >= 0; i--)
        close(fds[i]);
    return count;
}

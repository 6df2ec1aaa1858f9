#include <inttypes.h>
#include <linux/capability.h>

#include "cli/verbs/doctor/checks.h"
#include "common/base/text.h"

enum {
    OLDEST_KERNEL_MAJOR = 5,
    OLDEST_KERNEL_MINOR = 10,
    RECORD_RATE_HZ = 999, /* the highest rate that perfsnap picks by itself */
};

static bool is_old_kernel(const char *release)
{
    char *end;
    long major = strtol(release, &end, 10);
    long minor = *end == '.' ? strtol(end + 1, NULL, 10) : 0;
    return major != OLDEST_KERNEL_MAJOR ? major < OLDEST_KERNEL_MAJOR : minor < OLDEST_KERNEL_MINOR;
}

static void mend_kernel(Exam *exam)
{
    bool arm = text_equal(exam->facts->kernel.names.machine, "aarch64");
    exam_mend(exam, "apt-get install linux-image-%s", arm ? "arm64" : "amd64");
}

/* Whether something other than the sysctl refuses this process a counter on itself. */
static bool is_forbidden(const Facts *facts)
{
    return facts->kernel.software_code < 0 &&
           (facts->kernel.paranoid < PARANOID_ADMIN_ONLY ||
            process_has_capability(&facts->caller, CAP_SYS_ADMIN));
}

static void report_forbidden(Exam *exam)
{
    if (exam->facts->caller.filtered) {
        exam_say(
            exam, LEVEL_PROBLEM,
            "a seccomp filter forbids perf_event_open, and nothing inside can lift it; start the "
            "container with docker's --cap-add PERFMON, or with systemd-nspawn's "
            "--system-call-filter=perf_event_open --capability=CAP_PERFMON, or run perfsnap on the host");
        exam_suggest(exam, "systemd-detect-virt --container");
    } else {
        exam_say(
            exam, LEVEL_PROBLEM,
            "a security module or a sandbox forbids perf_event_open; its policy must allow that, "
            "and the log may name it");
        exam_suggest(exam, "journalctl --boot --grep 'denied|DENIED'");
    }
}

void check_kernel(Exam *exam)
{
    const KernelFacts *kernel = &exam->facts->kernel;
    const char *release = kernel->names.release;
    if (is_old_kernel(release)) {
        exam_say(exam, LEVEL_PROBLEM, "Linux %s is older than %d.%d; boot a newer one", release,
                 OLDEST_KERNEL_MAJOR, OLDEST_KERNEL_MINOR);
        mend_kernel(exam);
    } else if (kernel->paranoid == FACT_UNKNOWN && kernel->software_code == -ENOSYS) {
        exam_say(exam, LEVEL_PROBLEM, "Linux %s lacks CONFIG_PERF_EVENTS; boot one that has it",
                 release);
        mend_kernel(exam);
    } else if (is_forbidden(exam->facts)) {
        report_forbidden(exam);
    } else {
        exam_say(exam, LEVEL_OK, "Linux %s on %s", release, kernel->names.machine);
    }
}

void check_paranoid(Exam *exam)
{
    int64_t level = exam->facts->kernel.paranoid;
    if (level == FACT_UNKNOWN) {
        exam_say(
            exam, LEVEL_NOTE,
            "the sysctl cannot be read; /proc is hidden here, or the kernel lacks perf events");
        exam_suggest(exam, "findmnt --submounts /proc");
    } else if (level >= PARANOID_ADMIN_ONLY) {
        exam_say(exam, LEVEL_NOTE,
                 "%" PRId64
                 ": the daemon must keep CAP_SYS_ADMIN, and users outside the group perfsnap "
                 "cannot record their own commands",
                 level);
        exam_mend(exam, "sysctl kernel.perf_event_paranoid=2");
    } else {
        exam_say(exam, LEVEL_OK, "%" PRId64 ": any user can record their own commands", level);
    }
}

void check_kernel_names(Exam *exam)
{
    if (exam->facts->kernel.kptr_restrict >= 2) {
        exam_say(exam, LEVEL_PROBLEM,
                 "the kernel hides its addresses, so its functions get no names");
        exam_mend(exam, "sysctl kernel.kptr_restrict=1");
    } else {
        exam_say(exam, LEVEL_OK, "the kernel's functions can be named");
    }
}

void check_pmu(Exam *exam)
{
    if (is_forbidden(exam->facts))
        return; /* nothing is known of the PMU, and check_kernel() has said why */

    int code = exam->facts->kernel.hardware_code;
    if (code == 0) {
        exam_say(exam, LEVEL_OK, "hardware counters open");
    } else if (code == -EACCES || code == -EPERM) {
        exam_say(exam, LEVEL_NOTE, "this user may not try the hardware counters; ask as root");
        exam_suggest(exam, "perfsnap doctor");
    } else if (code == -EBUSY) {
        exam_say(
            exam, LEVEL_NOTE,
            "another program has the hardware counters to itself; end it. These hold counters");
        exam_suggest(
            exam,
            "find /proc/[0-9]*/fd -lname 'anon_inode:?perf_event?' 2>/dev/null | cut -d/ -f3 | uniq | xargs -r ps");
    } else {
        exam_say(
            exam, LEVEL_NOTE,
            "no hardware counters, and only a virtual machine's host can give it some: with "
            "QEMU's -cpu host, libvirt's host-passthrough, or a type of instance that has a PMU. "
            "The software events work without");
        exam_suggest(exam, "perfsnap events --usable");
    }
}

void check_sample_rate(Exam *exam)
{
    int64_t rate = exam->facts->kernel.max_sample_rate;
    if (rate == FACT_UNKNOWN)
        return;
    exam_say(exam, rate < RECORD_RATE_HZ ? LEVEL_NOTE : LEVEL_OK,
             "the kernel allows %" PRId64 " samples a second on each CPU", rate);
    if (rate < RECORD_RATE_HZ)
        exam_mend(exam, "sysctl kernel.perf_event_max_sample_rate=10000");
}

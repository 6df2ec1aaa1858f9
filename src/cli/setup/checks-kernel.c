#include <inttypes.h>

#include "cli/setup/checks.h"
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
    } else if (kernel->software_code < 0 && kernel->paranoid < PARANOID_ADMIN_ONLY) {
        exam_say(
            exam, LEVEL_PROBLEM,
            "a seccomp filter or a security module forbids perf_event_open here; in a container, "
            "allow that call and CAP_PERFMON from outside, or run perfsnap on the host");
    } else {
        exam_say(exam, LEVEL_OK, "Linux %s on %s", release, kernel->names.machine);
    }
}

void check_paranoid(Exam *exam)
{
    int64_t level = exam->facts->kernel.paranoid;
    if (level == FACT_UNKNOWN) {
        exam_say(exam, LEVEL_NOTE, "the sysctl cannot be read");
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
    int code = exam->facts->kernel.hardware_code;
    if (code == 0) {
        exam_say(exam, LEVEL_OK, "hardware counters open");
    } else if (code == -EACCES || code == -EPERM) {
        exam_say(exam, LEVEL_NOTE, "this user may not try the hardware counters");
        exam_mend(exam, "perfsnap doctor");
    } else if (code == -EBUSY) {
        exam_say(exam, LEVEL_NOTE, "another program has the hardware counters to itself");
    } else {
        exam_say(
            exam, LEVEL_NOTE,
            "no hardware counters; a virtual machine gets them from its hypervisor's settings, and "
            "cpu-clock works without");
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

#include "cli/verbs/doctor/kernel-checks.h"

#include <inttypes.h>
#include <linux/capability.h>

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

static void fix_kernel(Doctor *doctor)
{
    bool arm = text_equal(doctor->info->kernel.names.machine, "aarch64");
    if (doctor->info->is_debian)
        doctor_fix(doctor, "apt-get install linux-image-%s", arm ? "arm64" : "amd64");
    else
        doctor_suggest(doctor, "ls /lib/modules"); /* the kernels that are installed */
}

/* Whether something other than the sysctl refuses this process a counter on itself. */
static bool is_forbidden(const SystemInfo *info)
{
    return info->kernel.software_code < 0 && (info->kernel.paranoid < PARANOID_ADMIN_ONLY ||
                                              process_has_capability(&info->caller, CAP_SYS_ADMIN));
}

static void report_forbidden(Doctor *doctor)
{
    if (doctor->info->caller.filtered) {
        doctor_report(
            doctor, SEVERITY_PROBLEM,
            "a seccomp filter forbids perf_event_open, and nothing inside can lift it; start the "
            "container with docker's --cap-add PERFMON, or with systemd-nspawn's "
            "--system-call-filter=perf_event_open --capability=CAP_PERFMON, or run perfsnap on the host");
        doctor_suggest(doctor, "systemd-detect-virt --container");
    } else {
        doctor_report(
            doctor, SEVERITY_PROBLEM,
            "a security module or a sandbox forbids perf_event_open; its policy must allow that, "
            "and the log may name it");
        doctor_suggest(doctor, "journalctl --boot --grep 'denied|DENIED'");
    }
}

void check_kernel(Doctor *doctor)
{
    const KernelInfo *kernel = &doctor->info->kernel;
    const char *release = kernel->names.release;
    if (is_old_kernel(release)) {
        doctor_report(doctor, SEVERITY_PROBLEM, "Linux %s is older than %d.%d; boot a newer one",
                      release, OLDEST_KERNEL_MAJOR, OLDEST_KERNEL_MINOR);
        fix_kernel(doctor);
    } else if (kernel->paranoid == VALUE_UNKNOWN && kernel->software_code == -ENOSYS) {
        doctor_report(doctor, SEVERITY_PROBLEM,
                      "Linux %s lacks CONFIG_PERF_EVENTS; boot one that has it", release);
        fix_kernel(doctor);
    } else if (is_forbidden(doctor->info)) {
        report_forbidden(doctor);
    } else {
        doctor_report(doctor, SEVERITY_OK, "Linux %s on %s", release, kernel->names.machine);
    }
}

void check_paranoid(Doctor *doctor)
{
    int64_t level = doctor->info->kernel.paranoid;
    if (level == VALUE_UNKNOWN) {
        doctor_report(
            doctor, SEVERITY_NOTE,
            "the sysctl cannot be read; /proc is hidden here, or the kernel lacks perf events");
        doctor_suggest(doctor, "findmnt --submounts /proc");
    } else if (level >= PARANOID_ADMIN_ONLY) {
        doctor_report(doctor, SEVERITY_NOTE,
                      "%" PRId64
                      ": the daemon must keep CAP_SYS_ADMIN, and users outside the group perfsnap "
                      "cannot record their own commands",
                      level);
        doctor_fix(doctor, "sysctl kernel.perf_event_paranoid=2");
    } else {
        doctor_report(doctor, SEVERITY_OK, "%" PRId64 ": any user can record their own commands",
                      level);
    }
}

void check_kernel_names(Doctor *doctor)
{
    if (doctor->info->kernel.kptr_restrict >= 2) {
        doctor_report(doctor, SEVERITY_PROBLEM,
                      "the kernel hides its addresses, so its functions get no names");
        doctor_fix(doctor, "sysctl kernel.kptr_restrict=1");
    } else {
        doctor_report(doctor, SEVERITY_OK, "the kernel's functions can be named");
    }
}

void check_pmu(Doctor *doctor)
{
    if (is_forbidden(doctor->info))
        return; /* nothing is known of the PMU, and check_kernel() has said why */

    int code = doctor->info->kernel.hardware_code;
    if (code == 0) {
        doctor_report(doctor, SEVERITY_OK, "hardware counters open");
    } else if (code == -EACCES || code == -EPERM) {
        doctor_report(doctor, SEVERITY_NOTE,
                      "this user may not try the hardware counters; ask as root");
        doctor_suggest(doctor, "perfsnap doctor");
    } else if (code == -EBUSY) {
        doctor_report(
            doctor, SEVERITY_NOTE,
            "another program has the hardware counters to itself; end it. These hold counters");
        doctor_suggest(
            doctor,
            "find /proc/[0-9]*/fd -lname 'anon_inode:?perf_event?' 2>/dev/null | cut -d/ -f3 | uniq | xargs -r ps");
    } else {
        doctor_report(
            doctor, SEVERITY_NOTE,
            "no hardware counters, and only a virtual machine's host can give it some: with "
            "QEMU's -cpu host, libvirt's host-passthrough, or a type of instance that has a PMU. "
            "The software events work without");
        doctor_suggest(doctor, "perfsnap events --usable");
    }
}

void check_sample_rate(Doctor *doctor)
{
    int64_t rate = doctor->info->kernel.max_sample_rate;
    if (rate == VALUE_UNKNOWN)
        return;
    doctor_report(doctor, rate < RECORD_RATE_HZ ? SEVERITY_NOTE : SEVERITY_OK,
                  "the kernel allows %" PRId64 " samples a second on each CPU", rate);
    if (rate < RECORD_RATE_HZ)
        doctor_fix(doctor, "sysctl kernel.perf_event_max_sample_rate=10000");
}

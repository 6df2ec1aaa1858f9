#include "cli/verbs/doctor/service-checks.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>

#include "cli/verbs/doctor/kernel-checks.h"
#include "common/base/text.h"

#define DROP_INS "/etc/systemd/system/perfsnapd.service.d"

enum {
    OPEN_FILES_PER_CPU = 16,  /* one for each software counter */
    OPEN_FILES_BESIDES = 900, /* clients, spools and sampled programs */
};

static const struct {
    int number;
    const char *name;
    const char *purpose;
} capabilities[] = {
    {CAP_PERFMON, "CAP_PERFMON", "sample every CPU"},
    {CAP_IPC_LOCK, "CAP_IPC_LOCK", "map large rings"},
    {CAP_SYSLOG, "CAP_SYSLOG", "name the kernel's functions"},
    {CAP_SYS_PTRACE, "CAP_SYS_PTRACE", "read the maps of other users' processes"},
    {CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH", "read other users' programs"},
    {CAP_CHECKPOINT_RESTORE, "CAP_CHECKPOINT_RESTORE", "read deleted programs"},
    {CAP_SETUID, "CAP_SETUID", "read other users' debug files and JIT maps"},
    {CAP_SETGID, "CAP_SETGID", "read other users' debug files and JIT maps"},
};

bool daemon_is_the_service(const SystemInfo *info)
{
    return info->daemon.pid > 0 && info->daemon.pid == info->unit.pid;
}

void fix_unit(Doctor *doctor, const char *name, const char *lines)
{
    doctor_fix(doctor,
               "mkdir -p " DROP_INS " && printf '[Service]\\n%s\\n' >" DROP_INS "/zz-%s.conf"
               " && systemctl daemon-reload && systemctl restart perfsnapd",
               lines, name);
}

static void report_other_socket(Doctor *doctor)
{
    const char *ours = protocol_socket_path(), *set = doctor->info->settings.socket;
    bool quotable = set[text_clean_length(set, strlen(set))] == '\0';
    if (!text_equal(set, ours) && quotable) {
        doctor_report(doctor, SEVERITY_PROBLEM,
                      "the service runs, but its settings name another socket than %s", ours);
        CLEANUP(buffer_deinit) Buffer quoted = {0};
        text_append_quoted(&quoted, set);
        doctor_fix(doctor, "export PERFSNAP_SOCKET=%s", buffer_text(&quoted));
        doctor->failed |= quoted.failed;
    } else {
        doctor_report(doctor, SEVERITY_PROBLEM,
                      "the service runs, but not at %s; give the socket that it listens on with "
                      "--socket or, if that file is gone, restart it",
                      ours);
        doctor_suggest(doctor, "ss -xlp | grep -F pid=%d,", doctor->info->unit.pid);
    }
}

static void report_silent_daemon(Doctor *doctor)
{
    const DaemonInfo *daemon = &doctor->info->daemon;
    const char *cause = error_text(&daemon->error, daemon->code);
    if (daemon_is_the_service(doctor->info)) {
        doctor_report(doctor, SEVERITY_PROBLEM, "the daemon does not answer: %s", cause);
        doctor_fix(doctor, "systemctl restart perfsnapd");
    } else if (daemon->pid > 0) {
        doctor_report(doctor, SEVERITY_PROBLEM,
                      "the daemon does not answer: %s; end it, and start it as it was started",
                      cause);
        doctor_suggest(doctor, "ps -o pid,stat,args -p %d", daemon->pid);
    } else {
        doctor_report(doctor, SEVERITY_PROBLEM,
                      "the daemon cannot be asked: %s; check the path and its rights", cause);
        doctor_suggest(doctor, "ss -xlp | grep -F perfsnapd");
    }
}

static void report_stopped_service(Doctor *doctor)
{
    const UnitInfo *unit = &doctor->info->unit;
    if (unit->failed) {
        doctor_report(doctor, SEVERITY_PROBLEM,
                      "the service has failed; journalctl -u perfsnapd says why");
        doctor_fix(doctor, "perfsnapd --check-config && systemctl restart perfsnapd");
    } else if (unit->pid > 0) {
        report_other_socket(doctor);
    } else if (unit->loaded) {
        doctor_report(doctor, SEVERITY_PROBLEM, "the service is stopped, so no history is kept");
        doctor_fix(doctor, "systemctl enable --now perfsnapd");
    } else {
        doctor_report(doctor, SEVERITY_PROBLEM,
                      "no daemon listens at %s, and systemd runs no unit for one",
                      protocol_socket_path());
        doctor_fix(doctor, "perfsnapd");
    }
}

void check_service(Doctor *doctor)
{
    const SystemInfo *info = doctor->info;
    if (info->daemon.code == -ECONNREFUSED) {
        report_stopped_service(doctor);
    } else if (info->daemon.code < 0) {
        report_silent_daemon(doctor);
    } else if (daemon_is_the_service(info) && !info->unit.enabled) {
        doctor_report(doctor, SEVERITY_NOTE, "the service runs, but will not start at boot");
        doctor_fix(doctor, "systemctl enable perfsnapd");
    } else {
        doctor_report(doctor, SEVERITY_OK, "perfsnapd %s runs",
                      words_text(&info->daemon.status.values, "version"));
    }
}

static void report_missing_capability(Doctor *doctor, const char *name, const char *purpose)
{
    if (!daemon_is_the_service(doctor->info)) {
        doctor_report(doctor, SEVERITY_PROBLEM,
                      "without %s the daemon cannot %s; start it again as root", name, purpose);
        doctor_fix(doctor, "perfsnapd");
        return;
    }
    char lines[128];
    snprintf(lines, sizeof(lines), "CapabilityBoundingSet=%s\\nAmbientCapabilities=%s", name, name);
    doctor_report(doctor, SEVERITY_PROBLEM, "without %s the daemon cannot %s", name, purpose);
    fix_unit(doctor, name, lines);
}

static void report_own_capabilities(Doctor *doctor, int needed)
{
    if (process_has_capability(&doctor->info->caller, needed)) {
        doctor_report(doctor, SEVERITY_OK, "this user can record the whole machine by itself");
        return;
    }
    doctor_report(doctor, SEVERITY_NOTE,
                  "without %s this user cannot record the whole machine by itself; root has it, "
                  "unless a container was started without",
                  needed == CAP_PERFMON ? "CAP_PERFMON" : "CAP_SYS_ADMIN");
    doctor_suggest(doctor, "perfsnap doctor");
}

void check_capabilities(Doctor *doctor)
{
    const DaemonInfo *daemon = &doctor->info->daemon;
    bool admin_only = doctor->info->kernel.paranoid >= PARANOID_ADMIN_ONLY;
    if (daemon->code < 0) {
        report_own_capabilities(doctor, admin_only ? CAP_SYS_ADMIN : CAP_PERFMON);
        return;
    }
    if (daemon->process.capabilities == VALUE_UNKNOWN) {
        doctor_report(
            doctor, SEVERITY_NOTE,
            "the daemon's process cannot be seen from here; ask as root, outside any container");
        doctor_suggest(doctor, "perfsnap doctor");
        return;
    }

    size_t before = doctor->diagnoses->count;
    if (admin_only && !process_has_capability(&daemon->process, CAP_SYS_ADMIN))
        report_missing_capability(doctor, "CAP_SYS_ADMIN",
                                  "open counters at this perf_event_paranoid");
    for (size_t i = 0; i < ARRAY_LEN(capabilities); i++)
        if (!process_has_capability(&daemon->process, capabilities[i].number))
            report_missing_capability(doctor, capabilities[i].name, capabilities[i].purpose);
    if (doctor->diagnoses->count == before)
        doctor_report(doctor, SEVERITY_OK, "the daemon has all that it needs");
}

/* These are notes, as a daemon may be meant to profile only the container that it is in. */
void check_namespaces(Doctor *doctor)
{
    const DaemonInfo *daemon = &doctor->info->daemon;
    if (daemon->lacks_processes) {
        doctor_report(doctor, SEVERITY_NOTE,
                      "the daemon has a pid namespace of its own, so processes outside it count as "
                      "swapper; to profile the host, start it with hostPID: true, or --pid host");
        doctor_suggest(doctor, "ls -l /proc/%d/ns", daemon->pid);
    }
    if (daemon->lacks_cgroups) {
        doctor_report(doctor, SEVERITY_NOTE,
                      "the daemon has a cgroup namespace of its own, which hides the paths and "
                      "resources of other cgroups; start it with --cgroupns host or, on cgroup v2, "
                      "with the host's /sys/fs/cgroup mounted at that path");
        doctor_suggest(doctor, "grep cgroup /proc/%d/mountinfo", daemon->pid);
    }
}

void check_open_files(Doctor *doctor)
{
    const SystemInfo *info = doctor->info;
    bool running = info->daemon.code == 0;
    int64_t limit = (running ? &info->daemon.process : &info->caller)->max_open_files;
    int64_t wanted = OPEN_FILES_BESIDES + OPEN_FILES_PER_CPU * info->kernel.cpus;
    if (limit == VALUE_UNKNOWN)
        return;
    if (limit >= wanted) {
        doctor_report(doctor, SEVERITY_OK, "up to %" PRId64 " descriptors", limit);
        return;
    }

    doctor_report(doctor, SEVERITY_NOTE,
                  "up to %" PRId64 " descriptors, where %" PRId64 " may be needed", limit, wanted);
    if (daemon_is_the_service(info))
        fix_unit(doctor, "open-files", "LimitNOFILE=524288");
    else
        doctor_fix(doctor, "prlimit --nofile=524288 --pid %d",
                   running ? info->daemon.pid : getppid());
}

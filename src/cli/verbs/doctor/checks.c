#include "cli/verbs/doctor/checks.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>

#include "cli/output/warnings.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/profile/catalog.h"

enum { PARANOID_ADMIN_ONLY = 3 }; /* a level that Debian adds, and its default */

/* The kernel. */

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
    doctor_fix(doctor, "apt-get install linux-image-%s", arm ? "arm64" : "amd64");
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

static void check_kernel(Doctor *doctor)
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

static void check_paranoid(Doctor *doctor)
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

static void check_kernel_names(Doctor *doctor)
{
    if (doctor->info->kernel.kptr_restrict >= 2) {
        doctor_report(doctor, SEVERITY_PROBLEM,
                      "the kernel hides its addresses, so its functions get no names");
        doctor_fix(doctor, "sysctl kernel.kptr_restrict=1");
    } else {
        doctor_report(doctor, SEVERITY_OK, "the kernel's functions can be named");
    }
}

static void check_pmu(Doctor *doctor)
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

static void check_sample_rate(Doctor *doctor)
{
    int64_t rate = doctor->info->kernel.max_sample_rate;
    if (rate == VALUE_UNKNOWN)
        return;
    doctor_report(doctor, rate < RECORD_RATE_HZ ? SEVERITY_NOTE : SEVERITY_OK,
                  "the kernel allows %" PRId64 " samples a second on each CPU", rate);
    if (rate < RECORD_RATE_HZ)
        doctor_fix(doctor, "sysctl kernel.perf_event_max_sample_rate=10000");
}

/* The service and its process. */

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

static bool daemon_is_the_service(const SystemInfo *info)
{
    return info->daemon.pid > 0 && info->daemon.pid == info->unit.pid;
}

/* `lines` holds no quote and no percent sign. Drop-ins apply in the order of their names. */
static void fix_unit(Doctor *doctor, const char *name, const char *lines)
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

static void check_service(Doctor *doctor)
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

static void check_capabilities(Doctor *doctor)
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

    size_t before = doctor->findings->count;
    if (admin_only && !process_has_capability(&daemon->process, CAP_SYS_ADMIN))
        report_missing_capability(doctor, "CAP_SYS_ADMIN",
                                  "open counters at this perf_event_paranoid");
    for (size_t i = 0; i < ARRAY_LEN(capabilities); i++)
        if (!process_has_capability(&daemon->process, capabilities[i].number))
            report_missing_capability(doctor, capabilities[i].name, capabilities[i].purpose);
    if (doctor->findings->count == before)
        doctor_report(doctor, SEVERITY_OK, "the daemon has all that it needs");
}

static void check_open_files(Doctor *doctor)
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

/* The daemon's status. */

#define SHOW_DAEMON "ps -o args -C perfsnapd"
#define REPORT_PROGRAMS "perfsnap report --since -10min --by process"
#define REPORT_UNNAMED "perfsnap report --since -10min --cumulative" /* shows what leads there */

enum { NOTABLE_PERCENT = 1 }; /* a smaller share of the samples is not worth a finding */

static uint64_t figure(const Doctor *doctor, const char *key)
{
    return words_number_or_zero(&doctor->info->daemon.status.values, key);
}

static const Words *status_values(const Doctor *doctor)
{
    return &doctor->info->daemon.status.values;
}

/* Completes the last finding. `nearest` is the step to take where the advice has no command. */
static void give_advice(Doctor *doctor, const Advice *advice, const char *nearest)
{
    doctor->failed |= advice->text.failed || advice->command.failed;
    if (doctor->failed)
        return;
    Finding *finding = &doctor->findings->items[doctor->findings->count - 1];
    buffer_append_text(&finding->message, buffer_text(&advice->text));
    if (advice->mends)
        doctor_fix(doctor, "%s", buffer_text(&advice->command));
    else
        doctor_suggest(doctor, "%s", advice->command.size > 0 ? advice->command.data : nearest);
}

static void fix_setting(Doctor *doctor, const char *key, const char *value)
{
    CLEANUP(advice_deinit) Advice advice = {0};
    advice_change_setting(status_values(doctor), key, value, &advice);
    give_advice(doctor, &advice, SHOW_DAEMON);
}

/*
 * Counts since the settings last changed, so that a finding ends once its remedy is in force. An
 * older daemon has only the counts since its start.
 */
static uint64_t current_figure(const Doctor *doctor, const char *key)
{
    char word[64];
    snprintf(word, sizeof(word), "current_%s", key);
    return figure(doctor, words_value(status_values(doctor), word) ? word : key);
}

static void report_loss(Doctor *doctor, double percent)
{
    const char *call_graph = words_text(status_values(doctor), "call_graph");
    bool unwinds = !text_equal(call_graph, "fp") && !text_equal(call_graph, "none");
    doctor_report(doctor, SEVERITY_PROBLEM,
                  "%.1f%% of the samples were lost, as the daemon fell behind; %s", percent,
                  unwinds ? "frame pointers cost it far less, but give whole stacks only in "
                            "programs that keep them"
                          : "lower Frequency=, or give it more CPU time");
    if (unwinds)
        fix_setting(doctor, "CallGraph", "fp");
    else
        doctor_suggest(doctor, "perfsnap status");
}

static void check_completeness(Doctor *doctor)
{
    if (figure(doctor, "unsampled_cpus") > 0) {
        doctor_report(doctor, SEVERITY_PROBLEM,
                      "%" PRIu64 " of the CPUs cannot be sampled; perfsnap counters "
                      "shows which counters are disabled or taken",
                      figure(doctor, "unsampled_cpus"));
        doctor_fix(doctor, "perfsnap enable all all");
    }
    uint64_t lost_samples = current_figure(doctor, "lost");
    double lost = percent_of(lost_samples, lost_samples + current_figure(doctor, "samples"));
    if (lost >= NOTABLE_PERCENT)
        report_loss(doctor, lost);
    if (current_figure(doctor, "reduced_samples") > 0) {
        doctor_report(doctor, SEVERITY_NOTE, "%" PRIu64 " samples lost detail at the memory cap",
                      current_figure(doctor, "reduced_samples"));
        CLEANUP(advice_deinit) Advice advice = {0};
        advice_raise_memory_cap(status_values(doctor), &advice);
        give_advice(doctor, &advice, SHOW_DAEMON);
    }
}

static void check_recording(Doctor *doctor)
{
    const char *state = words_text(&doctor->info->daemon.status.values, "state");
    size_t earlier = doctor->findings->count;
    if (text_equal(state, "paused")) {
        doctor_report(doctor, SEVERITY_PROBLEM, "the always-on recording is paused");
        doctor_fix(doctor, "perfsnap resume");
    } else if (text_equal(state, "idle")) {
        doctor_report(doctor, SEVERITY_NOTE, "the settings name no event to sample");
        fix_setting(doctor, "Event", "cpu-clock");
    }
    check_completeness(doctor);
    if (doctor->findings->count == earlier)
        doctor_report(doctor, SEVERITY_OK, "%" PRIu64 " samples taken, %" PRIu64 " lost",
                      figure(doctor, "samples"), figure(doctor, "lost"));
}

/* The daemon works without BPF, so its lack is only a note. */
static void check_waiting(Doctor *doctor)
{
    const DaemonInfo *daemon = &doctor->info->daemon;
    const char *problem = words_value(status_values(doctor), "waiting_bpf_problem");
    if (!words_value(status_values(doctor), "waiting_method"))
        return; /* it is off, or the daemon is older */
    if (!problem) {
        doctor_report(doctor, SEVERITY_OK, "BPF samples the waiting threads, with their stacks");
        return;
    }
    doctor_report(doctor, SEVERITY_NOTE,
                  "waits come from /proc, without stacks or peers, as BPF cannot be used: %s",
                  problem);
    if (daemon_is_the_service(doctor->info) && daemon->process.capabilities != VALUE_UNKNOWN &&
        !process_has_capability(&daemon->process, CAP_BPF))
        fix_unit(
            doctor, "CAP_BPF",
            "CapabilityBoundingSet=CAP_BPF\\nAmbientCapabilities=CAP_BPF\\nSystemCallFilter=bpf");
    else
        doctor_suggest(
            doctor,
            "grep -s . /sys/kernel/security/lockdown; uname -r; ls /sys/kernel/btf/vmlinux");
}

static void check_workers(Doctor *doctor)
{
    if (figure(doctor, "workers_killed") == 0) {
        doctor_report(doctor, SEVERITY_OK, "none was killed");
        return;
    }
    doctor_report(doctor, SEVERITY_NOTE,
                  "%" PRIu64
                  " of the daemon's workers were killed or crashed, which can cost names and "
                  "delay snapshots; if the OOM killer did it, raise the unit's MemoryMax=",
                  figure(doctor, "workers_killed"));
    doctor_suggest(doctor, "journalctl --boot --grep 'was killed by signal|Killed process'");
}

static void check_snapshots(Doctor *doctor)
{
    const char *cause = words_value(&doctor->info->daemon.status.values, "failure");
    if (figure(doctor, "snapshots_failed") == 0) {
        doctor_report(doctor, SEVERITY_OK, "%" PRIu64 " kept", figure(doctor, "history_snapshots"));
    } else if (figure(doctor, "snapshots_waiting") == 0) {
        doctor_report(doctor, SEVERITY_NOTE,
                      "writing works again; %" PRIu64 " had to be given up, and the log says why",
                      figure(doctor, "snapshots_abandoned"));
        doctor_suggest(doctor, "journalctl -u perfsnapd -p warning");
    } else {
        doctor_report(doctor, SEVERITY_PROBLEM, "%s; mend that, then try again",
                      cause ? cause : "writing fails, and root is told why");
        doctor_suggest(doctor, "perfsnap snapshot");
    }
}

static void report_stretch(Doctor *doctor, const Words *row)
{
    if (words_value(row, "damaged")) {
        doctor_report(
            doctor, SEVERITY_NOTE,
            "%s is a damaged stretch, set aside; the snapshots that remain of its day enter "
            "again. See whether the disk is failing, then delete it",
            words_text(row, "damaged"));
        doctor_suggest(doctor, "journalctl --dmesg --priority err");
    } else if (words_value(row, "newer")) {
        doctor_report(doctor, SEVERITY_NOTE,
                      "%s is from a newer release, so its day can be neither read nor added to; "
                      "upgrade, or move it away",
                      words_text(row, "newer"));
        doctor_suggest(doctor, "perfsnapd --version");
    }
}

static void check_history(Doctor *doctor)
{
    if (!words_value(status_values(doctor), "history_store_bytes"))
        return; /* it is off, or the daemon is older */
    size_t earlier = doctor->findings->count;
    if (figure(doctor, "history_store_failing")) {
        doctor_report(doctor, SEVERITY_PROBLEM,
                      "%s; once that is mended, the history catches up from the snapshots",
                      words_value(status_values(doctor), "history_store_failure")
                          ?: "writing fails, and root is told why");
        doctor_suggest(doctor, "journalctl -u perfsnapd -p warning");
    }
    VEC_FOREACH (row, &doctor->info->daemon.status.rows)
        report_stretch(doctor, row);
    if (doctor->findings->count == earlier)
        doctor_report(doctor, SEVERITY_OK, "%s kept",
                      units_format_size(figure(doctor, "history_store_bytes")).text);
}

static void report_module(Doctor *doctor, const Words *row, double share)
{
    UnnamedModule module = {
        .name = words_text(row, "unnamed"), .build_id = words_text(row, "build_id"), .program = ""};
    CLEANUP(advice_deinit) Advice advice = {0};
    advice_for_module(&module, &advice);
    if (text_equal(module.name, NAME_OVERFLOW))
        advice_raise_memory_cap(status_values(doctor), &advice);
    doctor_report(doctor, SEVERITY_NOTE, "%.1f%% of the samples have no name in %s: ", share,
                  module.name);
    give_advice(doctor, &advice, REPORT_UNNAMED);
}

static void check_debug_files(Doctor *doctor)
{
    const Reply *status = &doctor->info->daemon.status;
    uint64_t named = figure(doctor, "named_samples");
    uint64_t unnamed = figure(doctor, "unnamed_samples");
    double share = percent_of(unnamed, named + unnamed);
    doctor_report(doctor, share < NOTABLE_PERCENT ? SEVERITY_OK : SEVERITY_NOTE,
                  "%.1f%% of the latest samples have no name", share);

    /* The daemon tells the modules only to those who may read its snapshots. */
    if (share >= NOTABLE_PERCENT)
        doctor_suggest(doctor, "%s",
                       words_value(&status->values, "snapshots") ? REPORT_UNNAMED
                                                                 : "perfsnap doctor");

    VEC_FOREACH (row, &status->rows) {
        uint64_t samples = words_number_or_zero(row, "samples");
        double module_share = percent_of(samples, named + unnamed);
        if (words_value(row, "unnamed") && module_share >= NOTABLE_PERCENT)
            report_module(doctor, row, module_share);
    }
}

/* Each is a check of its own, with a finding only where there is a warning. */
static void check_warnings(Doctor *doctor)
{
    CLEANUP(warnings_deinit) Warnings warnings = {0};
    doctor->failed |= warnings_find(&doctor->info->daemon.status, &warnings) < 0;
    bool sees_all = words_value(status_values(doctor), "snapshots");
    VEC_FOREACH (warning, &warnings) {
        doctor->check = warning->kind;
        doctor_report(doctor, SEVERITY_NOTE, "%s: ", buffer_text(&warning->message));
        const char *nearest =
            text_equal(warning->kind, "retention") ? SHOW_DAEMON : REPORT_PROGRAMS;
        give_advice(doctor, &warning->advice, sees_all ? nearest : "perfsnap doctor");
    }
}

static const struct {
    const char *name;
    void (*run)(Doctor *doctor);
    bool needs_daemon;
} checks[] = {
    {"kernel", check_kernel, false},
    {"perf_event_paranoid", check_paranoid, false},
    {"kptr_restrict", check_kernel_names, false},
    {"pmu", check_pmu, false},
    {"service", check_service, false},
    {"capabilities", check_capabilities, false},
    {"sample_rate", check_sample_rate, false},
    {"open_files", check_open_files, false},
    {"recording", check_recording, true},
    {"waiting", check_waiting, true},
    {"snapshots", check_snapshots, true},
    {"history", check_history, true},
    {"workers", check_workers, true},
    {"debug_files", check_debug_files, true},
    {"warnings", check_warnings, true},
};

int checks_run(const SystemInfo *info, Findings *out)
{
    Doctor doctor = {.info = info, .findings = out};
    for (size_t i = 0; i < ARRAY_LEN(checks); i++) {
        doctor.check = checks[i].name;
        if (!checks[i].needs_daemon || info->daemon.code == 0)
            checks[i].run(&doctor);
    }
    VEC_FOREACH (finding, out)
        doctor.failed |= finding->message.failed || finding->command.failed;
    return doctor.failed ? -ENOMEM : 0;
}

#include "cli/verbs/doctor/system.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "cli/daemon/client.h"
#include "cli/output/command.h"
#include "common/base/cgroup-mount.h"
#include "common/base/io.h"
#include "common/base/text.h"

#define TEXT_MAX_BYTES (64 * KIB) /* of a file in /proc or systemctl's answer; more is unknown */

#define FIRST_PID_NAMESPACE_INODE 0xEFFFFFFCU /* PROC_PID_INIT_INO */

enum { DAEMON_TIMEOUT_S = 10 }; /* a healthy daemon answers within one; this one counts as hung */

static int64_t leading_number(const char *text, int base)
{
    char *end;
    int64_t number = strtoll(text, &end, base);
    return end > text ? number : VALUE_UNKNOWN;
}

static int64_t read_sysctl(const char *path)
{
    char line[32];
    return io_read_line(AT_FDCWD, path, line, sizeof(line)) < 0 ? VALUE_UNKNOWN
                                                                : leading_number(line, 10);
}

bool os_release_is_debian(const char *text)
{
    return strstr(text, "\nID=debian\n");
}

static bool is_debian(void)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    return io_read_file(AT_FDCWD, "/etc/os-release", TEXT_MAX_BYTES, &text) == 0 &&
           os_release_is_debian(buffer_text(&text));
}

static int try_counter(uint32_t type, uint64_t config)
{
    struct perf_event_attr attr = {
        .type = type,
        .size = PERF_ATTR_SIZE_VER0,
        .config = config,
        .disabled = 1,
        .exclude_kernel = 1,
    };
    AUTO_CLOSE int fd = SYS(syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC));
    return MIN(fd, 0);
}

static void read_kernel(KernelInfo *kernel)
{
    uname(&kernel->names);
    kernel->paranoid = read_sysctl("/proc/sys/kernel/perf_event_paranoid");
    kernel->kptr_restrict = read_sysctl("/proc/sys/kernel/kptr_restrict");
    kernel->max_sample_rate = read_sysctl("/proc/sys/kernel/perf_event_max_sample_rate");
    kernel->cpus = sysconf(_SC_NPROCESSORS_ONLN);
    kernel->software_code = try_counter(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    kernel->hardware_code = try_counter(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
}

/* The number in a column, counted from 0, after `label` in a process's file. */
static int64_t read_process_number(pid_t pid, const char *file, const char *label, int column,
                                   int base)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
    CLEANUP(buffer_deinit) Buffer text = {0};
    if (io_read_file(AT_FDCWD, path, TEXT_MAX_BYTES, &text) < 0)
        return VALUE_UNKNOWN;

    const char *at = strstr(buffer_text(&text), label);
    if (!at)
        return VALUE_UNKNOWN;
    for (at += strlen(label); column > 0; column--) {
        at += strspn(at, " ");
        at += strcspn(at, " ");
    }
    return leading_number(at, base);
}

static ProcessInfo read_process(pid_t pid)
{
    return (ProcessInfo){
        .capabilities = read_process_number(pid, "status", "\nCapPrm:", 0, 16),
        .max_open_files = read_process_number(pid, "limits", "\nMax open files", 1, 10),
        .filtered = read_process_number(pid, "status", "\nSeccomp:", 0, 10) > 0,
    };
}

bool process_has_capability(const ProcessInfo *process, int number)
{
    uint64_t enough = UINT64_C(1) << number;
    if (number == CAP_PERFMON || number == CAP_CHECKPOINT_RESTORE)
        enough |= UINT64_C(1) << CAP_SYS_ADMIN;
    return (uint64_t)process->capabilities & enough;
}

static UnitInfo read_unit(void)
{
    static const char *const command[] = {
        "systemctl", "show", "--property=LoadState,UnitFileState,ActiveState,SubState,MainPID",
        "perfsnapd.service", NULL};
    CLEANUP(buffer_deinit) Buffer answer = {0};
    if (access("/run/systemd/system", F_OK) < 0 ||
        command_read_output(command, TEXT_MAX_BYTES, &answer) < 0)
        return (UnitInfo){0};

    const char *text = buffer_text(&answer);
    const char *pid = strstr(text, "MainPID=");
    return (UnitInfo){
        .loaded = strstr(text, "LoadState=loaded"),
        .enabled = strstr(text, "UnitFileState=enabled"),
        .failed = strstr(text, "ActiveState=failed") || strstr(text, "SubState=auto-restart"),
        .pid = pid ? (pid_t)strtol(pid + strlen("MainPID="), NULL, 10) : 0,
    };
}

static int ask_daemon(DaemonInfo *daemon)
{
    CLEANUP(client_deinit) Client client = CLIENT_CLOSED;
    TRY(client_connect(&client, &daemon->error));

    struct ucred peer;
    TRY(SYS(getsockopt(client.fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)})));
    daemon->pid = peer.pid;

    client.timeout_s = DAEMON_TIMEOUT_S;
    return client_ask(&client, "status", &daemon->status, &daemon->error);
}

static bool is_in_other_namespace(pid_t pid, const char *kind, ino_t first)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino != first;
}

static void read_namespaces(DaemonInfo *daemon)
{
    char mount_point[64];
    snprintf(mount_point, sizeof(mount_point), "/proc/%d/root/sys/fs/cgroup", daemon->pid);
    daemon->lacks_processes = is_in_other_namespace(daemon->pid, "pid", FIRST_PID_NAMESPACE_INODE);
    daemon->lacks_cgroups =
        is_in_other_namespace(daemon->pid, "cgroup", FIRST_CGROUP_NAMESPACE_INODE) &&
        !cgroup_mount_is_whole_v2(mount_point);
}

void system_info_deinit(SystemInfo *info)
{
    reply_deinit(&info->daemon.status);
}

void system_info_read(SystemInfo *out)
{
    *out = (SystemInfo){.daemon.status = REPLY_EMPTY};
    out->is_debian = is_debian();
    read_kernel(&out->kernel);
    out->caller = read_process(getpid());
    out->unit = read_unit();
    daemon_paths_read(NULL, &out->settings);
    out->daemon.code = ask_daemon(&out->daemon);
    out->daemon.process = read_process(out->daemon.pid);
    read_namespaces(&out->daemon);
}

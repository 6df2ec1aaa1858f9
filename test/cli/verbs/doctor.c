#include "cli/verbs/doctor/checks.h"

#include <linux/capability.h>

#include "support/unit.h"

#define ALL_CAPABILITIES INT64_MAX

static SystemInfo healthy_machine(const char *status)
{
    SystemInfo info = {
        .is_debian = true,
        .kernel = {.names = {.release = "6.1.0-28-arm64", .machine = "aarch64"},
                   .paranoid = 2,
                   .max_sample_rate = 100000,
                   .cpus = 4},
        .caller = {ALL_CAPABILITIES, 524288, false},
        .unit = {.loaded = true, .enabled = true, .pid = 700},
        .daemon = {.status = REPLY_EMPTY, .pid = 700, .process = {ALL_CAPABILITIES, 524288, false}},
        .settings = {.socket = PROTOCOL_DEFAULT_SOCKET},
    };
    buffer_printf(&info.daemon.status.text, "%s\n", status);
    OK(reply_parse(&info.daemon.status));
    return info;
}

#define HEALTHY(name)                                                                              \
    CLEANUP(system_info_deinit) SystemInfo name = healthy_machine("OK state=sampling")

/* Exactly one diagnosis is not OK, and its command holds `command`. Returns whether that mends it.
 */
static bool expect_only(const SystemInfo *info, const char *check, Severity severity,
                        const char *command)
{
    CLEANUP(diagnoses_deinit) Diagnoses diagnoses = {0};
    OK(checks_run(info, &diagnoses));
    int count = 0;
    bool fixes = false;
    VEC_FOREACH (diagnosis, &diagnoses) {
        if (diagnosis->severity == SEVERITY_OK)
            continue;
        count++;
        fixes = diagnosis->fixes;
        ck_assert_str_eq(diagnosis->check, check);
        ck_assert_int_eq(diagnosis->severity, severity);
        const char *given = buffer_text(&diagnosis->command);
        ck_assert_msg(strstr(given, command) != NULL, "%s", given);
    }
    ck_assert_int_eq(count, check ? 1 : 0);
    return fixes;
}

static void expect_nothing(const SystemInfo *info)
{
    expect_only(info, NULL, SEVERITY_OK, NULL);
}

START_TEST(kernels_are_compared_by_number)
{
    HEALTHY(info);
    strcpy(info.kernel.names.release, "5.10.0");
    expect_nothing(&info);
    strcpy(info.kernel.names.release, "10.0");
    expect_nothing(&info);
    strcpy(info.kernel.names.release, "5.9.16");
    expect_only(&info, "kernel", SEVERITY_PROBLEM, "apt-get install linux-image-arm64");
    strcpy(info.kernel.names.release, "4.19.0");
    expect_only(&info, "kernel", SEVERITY_PROBLEM, "linux-image");
}

START_TEST(only_debian_is_told_to_install_debians_kernel)
{
    ck_assert(os_release_is_debian("NAME=\"Debian GNU/Linux\"\nID=debian\nVERSION_ID=\"12\"\n"));
    ck_assert(!os_release_is_debian("NAME=\"Ubuntu\"\nID=ubuntu\nID_LIKE=debian\n"));
    ck_assert(!os_release_is_debian("NAME=\"Fedora Linux\"\nID=fedora\n"));

    HEALTHY(info);
    info.is_debian = false;
    strcpy(info.kernel.names.release, "4.18.0");
    ck_assert(!expect_only(&info, "kernel", SEVERITY_PROBLEM, "ls /lib/modules"));
}

START_TEST(a_refusal_is_blamed_on_the_sysctl_only_where_that_explains_it)
{
    HEALTHY(info);
    info.kernel.software_code = info.kernel.hardware_code = -EPERM;
    ck_assert(!expect_only(&info, "kernel", SEVERITY_PROBLEM, "journalctl"));
    info.caller.filtered = true;
    ck_assert(!expect_only(&info, "kernel", SEVERITY_PROBLEM, "systemd-detect-virt"));

    info.kernel.paranoid = 3;
    CLEANUP(diagnoses_deinit) Diagnoses as_root = {0};
    OK(checks_run(&info, &as_root));
    ck_assert_ptr_nonnull(strstr(as_root.items[0].message.data, "seccomp"));

    info.caller.capabilities = 0;
    info.kernel.hardware_code = 0;
    ck_assert(
        expect_only(&info, "perf_event_paranoid", SEVERITY_NOTE, "kernel.perf_event_paranoid=2"));
}

START_TEST(hidden_kernel_addresses_are_a_problem)
{
    HEALTHY(info);
    info.kernel.kptr_restrict = 1;
    expect_nothing(&info);
    info.kernel.kptr_restrict = 2;
    expect_only(&info, "kptr_restrict", SEVERITY_PROBLEM, "kernel.kptr_restrict=1");
}

START_TEST(no_pmu_is_only_a_note)
{
    HEALTHY(info);
    info.kernel.hardware_code = -ENOENT;
    ck_assert(!expect_only(&info, "pmu", SEVERITY_NOTE, "perfsnap events --usable"));
}

START_TEST(each_state_of_the_service_has_its_command)
{
    HEALTHY(info);
    info.unit.enabled = false;
    expect_only(&info, "service", SEVERITY_NOTE, "systemctl enable perfsnapd");
    info.daemon.code = -ETIMEDOUT;
    expect_only(&info, "service", SEVERITY_PROBLEM, "systemctl restart perfsnapd");
    info.daemon.code = -ECONNREFUSED;
    info.unit.pid = 0;
    expect_only(&info, "service", SEVERITY_PROBLEM, "systemctl enable --now perfsnapd");
    info.unit.failed = true;
    expect_only(&info, "service", SEVERITY_PROBLEM, "--check-config");
}

START_TEST(a_service_on_another_socket_is_found)
{
    HEALTHY(info);
    unsetenv("PERFSNAP_SOCKET");
    info.daemon.code = -ECONNREFUSED;
    ck_assert(!expect_only(&info, "service", SEVERITY_PROBLEM, "ss -xlp | grep -F pid=700,"));
    strcpy(info.settings.socket, "/run/my ps/control");
    ck_assert(expect_only(&info, "service", SEVERITY_PROBLEM,
                          "export PERFSNAP_SOCKET='/run/my ps/control'"));
    strcpy(info.settings.socket, "/run/it's");
    ck_assert(expect_only(&info, "service", SEVERITY_PROBLEM, "='/run/it'\\''s'"));
    strcpy(info.settings.socket, "/run/\033");
    ck_assert(!expect_only(&info, "service", SEVERITY_PROBLEM, "ss -xlp"));
}

START_TEST(a_missing_capability_is_given_back_by_a_drop_in)
{
    HEALTHY(info);
    info.daemon.process.capabilities &= ~(INT64_C(1) << CAP_PERFMON);
    expect_nothing(&info);
    info.daemon.process.capabilities &= ~(INT64_C(1) << CAP_SYSLOG);
    expect_only(&info, "capabilities", SEVERITY_PROBLEM, "AmbientCapabilities=CAP_SYSLOG");
}

START_TEST(waits_without_bpf_are_a_note)
{
    CLEANUP(system_info_deinit) SystemInfo with = healthy_machine("OK waiting_method=bpf");
    expect_nothing(&with);
    CLEANUP(system_info_deinit)
    SystemInfo info = healthy_machine("OK waiting_method=proc waiting_bpf_problem=why");
    ck_assert(!expect_only(&info, "waiting", SEVERITY_NOTE, "/sys/kernel/btf/vmlinux"));
    info.daemon.process.capabilities &= ~(INT64_C(1) << CAP_BPF | INT64_C(1) << CAP_SYS_ADMIN);
    ck_assert(expect_only(&info, "waiting", SEVERITY_NOTE, "AmbientCapabilities=CAP_BPF"));
}

START_TEST(the_descriptors_needed_grow_with_the_cpus)
{
    HEALTHY(info);
    info.daemon.process.max_open_files = 1024;
    expect_nothing(&info);
    info.kernel.cpus = 224;
    expect_only(&info, "open_files", SEVERITY_NOTE, "LimitNOFILE=");
    info.unit = (UnitInfo){0};
    expect_only(&info, "open_files", SEVERITY_NOTE, "--pid 700");
}

START_TEST(a_namespace_that_hides_the_host_is_a_note)
{
    HEALTHY(info);
    info.daemon.lacks_processes = true;
    expect_only(&info, "namespaces", SEVERITY_NOTE, "/proc/700/ns");
    info.daemon.lacks_processes = false;
    info.daemon.lacks_cgroups = true;
    expect_only(&info, "namespaces", SEVERITY_NOTE, "/proc/700/mountinfo");
}

START_TEST(the_daemons_status_is_judged)
{
    static const struct {
        const char *status, *check;
        Severity severity;
        const char *command;
    } cases[] = {
        {"OK samples=1000 lost=1 named_samples=999 unnamed_samples=1", NULL, SEVERITY_OK, NULL},
        {"OK state=paused", "recording", SEVERITY_PROBLEM, "perfsnap resume"},
        {"OK samples=90 lost=10", "recording", SEVERITY_PROBLEM, "CallGraph=fp"},
        {"OK unsampled_cpus=1", "recording", SEVERITY_PROBLEM, "perfsnap enable all all"},
        {"OK reduced_samples=5", "recording", SEVERITY_NOTE, "MemoryMax="},
        {"OK cpu_budget_level=1 cpu_budget_ppb=10000000", "recording", SEVERITY_NOTE,
         "CpuBudget=2"},
        {"OK snapshots_failed=2 snapshots_waiting=1", "snapshots", SEVERITY_PROBLEM, "snapshot"},
        {"OK snapshots_failed=2", "snapshots", SEVERITY_NOTE, "journalctl"},
        {"OK named_samples=1 unnamed_samples=1", "debug_files", SEVERITY_NOTE, "perfsnap doctor"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        CLEANUP(system_info_deinit) SystemInfo info = healthy_machine(cases[i].status);
        expect_only(&info, cases[i].check, cases[i].severity, cases[i].command);
    }
}

START_TEST(shares_and_reach_are_judged_at_their_limits)
{
    static const struct {
        const char *status, *check, *command;
    } cases[] = {
        {"OK recent_stacks=1000 recent_truncated_stacks=100", NULL, NULL},
        {"OK recent_stacks=1000 recent_truncated_stacks=101", "stacks", "perfsnap doctor"},
        {"OK recent_stacks=20 recent_truncated_stacks=20", NULL, NULL},
        {"OK user_stacks=1000 truncated_stacks=1000", NULL, NULL},
        {"OK recent_samples=1000 recent_unnamed_samples=101", "names", "perfsnap doctor"},
        {"OK max_size_bytes=1048576 max_size_reach_ns=8 keep_ns=8", NULL, NULL},
        {"OK max_size_bytes=1048576 max_size_reach_ns=8", NULL, NULL},
        {"OK max_size_bytes=1048576 max_size_reach_ns=1 keep_ns=8", "retention", "MaxSize=10M"},
        {"OK lost=9 reduced_samples=9 current_samples=1 current_lost=0 current_reduced_samples=0",
         NULL, NULL},
        {"OK reduced_samples=1 memory_max_bytes=1073741824", "recording", "MemoryMax=2048M"},
        {"OK reduced_samples=1 flags=Event,MemoryMax,", "recording", "ps -o args"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        CLEANUP(system_info_deinit) SystemInfo info = healthy_machine(cases[i].status);
        expect_only(&info, cases[i].check, SEVERITY_NOTE, cases[i].command);
    }
}

static void expect_module_command(const char *row, const char *command)
{
    CLEANUP(buffer_deinit) Buffer status = {0};
    buffer_printf(&status, "* %s samples=1\nOK named_samples=1 unnamed_samples=1 snapshots=/s",
                  row);
    CLEANUP(system_info_deinit) SystemInfo info = healthy_machine(status.data);
    CLEANUP(diagnoses_deinit) Diagnoses diagnoses = {0};
    OK(checks_run(&info, &diagnoses));
    const char *given = buffer_text(&diagnoses.items[diagnoses.count - 1].command);
    ck_assert_msg(strstr(given, command) != NULL, "%s", given);
}

START_TEST(a_debug_file_that_no_package_holds_is_installed_under_its_build_id)
{
    expect_module_command("unnamed=/opt/app build_id=9f3c01",
                          " /usr/lib/debug/.build-id/9f/3c01.debug");
    expect_module_command("unnamed=/opt/app build_id=9f3c;x", "perfsnap report");
    expect_module_command("unnamed=/opt/app", "perfsnap report");
    expect_module_command("unnamed=[jit]", "perfsnap report");
    expect_module_command("unnamed=[overflow]", "MemoryMax=");
}

#define ONE_OF(random, ...)                                                                        \
    ((int64_t[]){__VA_ARGS__})[random_below(random, ARRAY_LEN(((int64_t[]){__VA_ARGS__})))]

static SystemInfo any_machine(Random *random)
{
    static const char *const statuses[] = {
        "OK state=idle snapshots_failed=1 unsampled_cpus=1 lost=1 reduced_samples=1",
        "OK state=paused snapshots_failed=1 snapshots_waiting=1 unnamed_samples=1",
        "* unnamed=[vdso] samples=1\nOK unnamed_samples=1 snapshots=/s",
    };
    SystemInfo info = healthy_machine(statuses[random_below(random, ARRAY_LEN(statuses))]);
    info.kernel.paranoid = ONE_OF(random, 2, 3, VALUE_UNKNOWN);
    info.kernel.max_sample_rate = ONE_OF(random, 1, 100000, VALUE_UNKNOWN);
    info.kernel.software_code = (int)ONE_OF(random, 0, -EPERM, -ENOSYS);
    info.kernel.hardware_code = (int)ONE_OF(random, 0, -EACCES, -EBUSY, -ENOENT);
    info.caller = (ProcessInfo){ONE_OF(random, 0, ALL_CAPABILITIES), 64, ONE_OF(random, 0, 1)};
    info.unit = (UnitInfo){ONE_OF(random, 0, 1), ONE_OF(random, 0, 1), ONE_OF(random, 0, 1),
                           (pid_t)ONE_OF(random, 0, 700)};
    info.daemon.code = (int)ONE_OF(random, 0, -ECONNREFUSED, -ETIMEDOUT);
    info.daemon.pid = (pid_t)ONE_OF(random, 0, 700, 701);
    info.daemon.process.capabilities = ONE_OF(random, 0, ALL_CAPABILITIES, VALUE_UNKNOWN);
    return info;
}

START_TEST(whatever_is_not_ok_has_a_command)
{
    Random random = random_seeded();
    for (int i = 0; i < 2000; i++) {
        CLEANUP(system_info_deinit) SystemInfo info = any_machine(&random);
        CLEANUP(diagnoses_deinit) Diagnoses diagnoses = {0};
        OK(checks_run(&info, &diagnoses));
        VEC_FOREACH (diagnosis, &diagnoses)
            if ((diagnosis->command.size > 0) != (diagnosis->severity != SEVERITY_OK))
                ck_abort_msg("%s: %s", diagnosis->check, diagnosis->message.data);
    }
}

UNIT_TESTS(kernels_are_compared_by_number, only_debian_is_told_to_install_debians_kernel,
           a_refusal_is_blamed_on_the_sysctl_only_where_that_explains_it,
           hidden_kernel_addresses_are_a_problem, no_pmu_is_only_a_note,
           each_state_of_the_service_has_its_command,
           a_missing_capability_is_given_back_by_a_drop_in, waits_without_bpf_are_a_note,
           the_descriptors_needed_grow_with_the_cpus, a_namespace_that_hides_the_host_is_a_note,
           the_daemons_status_is_judged, shares_and_reach_are_judged_at_their_limits,
           a_service_on_another_socket_is_found,
           a_debug_file_that_no_package_holds_is_installed_under_its_build_id,
           whatever_is_not_ok_has_a_command)

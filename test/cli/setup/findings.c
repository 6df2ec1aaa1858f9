#include "cli/setup/findings.h"

#include <linux/capability.h>

#include "support/unit.h"

#define ALL_CAPABILITIES INT64_MAX

static Facts healthy_machine(const char *status)
{
    Facts facts = {
        .kernel = {.names = {.release = "6.1.0-28-arm64", .machine = "aarch64"},
                   .paranoid = 2,
                   .max_sample_rate = 100000,
                   .cpus = 4},
        .caller = {ALL_CAPABILITIES, 524288},
        .unit = {.loaded = true, .enabled = true, .pid = 700},
        .daemon = {.status = REPLY_EMPTY, .pid = 700, .process = {ALL_CAPABILITIES, 524288}},
    };
    buffer_printf(&facts.daemon.status.text, "%s\n", status);
    OK(reply_parse(&facts.daemon.status));
    return facts;
}

#define HEALTHY(name) CLEANUP(facts_deinit) Facts name = healthy_machine("OK state=sampling")

/* Exactly one finding is not OK. Its command holds `command`, or is empty for NULL. */
static void expect_only(const Facts *facts, const char *check, Level level, const char *command)
{
    CLEANUP(findings_deinit) Findings findings = {0};
    OK(findings_from_facts(facts, &findings));
    int count = 0;
    VEC_FOREACH (finding, &findings) {
        if (finding->level == LEVEL_OK)
            continue;
        count++;
        ck_assert_str_eq(finding->check, check);
        ck_assert_int_eq(finding->level, level);
        const char *given = buffer_text(&finding->command);
        ck_assert_msg(command ? strstr(given, command) != NULL : given[0] == '\0', "%s", given);
    }
    ck_assert_int_eq(count, check ? 1 : 0);
}

static void expect_nothing(const Facts *facts)
{
    expect_only(facts, NULL, LEVEL_OK, NULL);
}

START_TEST(kernels_are_compared_by_number)
{
    HEALTHY(facts);
    strcpy(facts.kernel.names.release, "5.10.0");
    expect_nothing(&facts);
    strcpy(facts.kernel.names.release, "10.0");
    expect_nothing(&facts);
    strcpy(facts.kernel.names.release, "5.9.16");
    expect_only(&facts, "kernel", LEVEL_PROBLEM, "apt-get install linux-image-arm64");
    strcpy(facts.kernel.names.release, "4.19.0");
    expect_only(&facts, "kernel", LEVEL_PROBLEM, "linux-image");
}

START_TEST(a_refusal_is_blamed_on_the_sysctl_only_at_level_3)
{
    HEALTHY(facts);
    facts.kernel.software_code = -EPERM;
    expect_only(&facts, "kernel", LEVEL_PROBLEM, NULL);
    facts.kernel.paranoid = 3;
    expect_only(&facts, "perf_event_paranoid", LEVEL_NOTE, "kernel.perf_event_paranoid=2");
}

START_TEST(hidden_kernel_addresses_are_a_problem)
{
    HEALTHY(facts);
    facts.kernel.kptr_restrict = 1;
    expect_nothing(&facts);
    facts.kernel.kptr_restrict = 2;
    expect_only(&facts, "kptr_restrict", LEVEL_PROBLEM, "kernel.kptr_restrict=1");
}

START_TEST(no_pmu_is_only_a_note)
{
    HEALTHY(facts);
    facts.kernel.hardware_code = -ENOENT;
    expect_only(&facts, "pmu", LEVEL_NOTE, NULL);
}

START_TEST(each_state_of_the_service_has_its_command)
{
    HEALTHY(facts);
    facts.unit.enabled = false;
    expect_only(&facts, "service", LEVEL_NOTE, "systemctl enable perfsnapd");
    facts.daemon.code = -EAGAIN;
    expect_only(&facts, "service", LEVEL_PROBLEM, "systemctl restart perfsnapd");
    facts.daemon.code = -ECONNREFUSED;
    facts.unit.pid = 0;
    expect_only(&facts, "service", LEVEL_PROBLEM, "systemctl enable --now perfsnapd");
    facts.unit.failed = true;
    expect_only(&facts, "service", LEVEL_PROBLEM, "--check-config");
}

START_TEST(a_missing_capability_is_given_back_by_a_drop_in)
{
    HEALTHY(facts);
    facts.daemon.process.capabilities &= ~(INT64_C(1) << CAP_PERFMON);
    expect_nothing(&facts);
    facts.daemon.process.capabilities &= ~(INT64_C(1) << CAP_SYSLOG);
    expect_only(&facts, "capabilities", LEVEL_PROBLEM, "AmbientCapabilities=CAP_SYSLOG");
}

START_TEST(the_descriptors_needed_grow_with_the_cpus)
{
    HEALTHY(facts);
    facts.daemon.process.max_open_files = 1024;
    expect_nothing(&facts);
    facts.kernel.cpus = 224;
    expect_only(&facts, "open_files", LEVEL_NOTE, "LimitNOFILE=");
    facts.unit = (UnitFacts){0};
    expect_only(&facts, "open_files", LEVEL_NOTE, "--pid 700");
}

START_TEST(the_daemons_status_is_judged)
{
    static const struct {
        const char *status, *check;
        Level level;
        const char *command;
    } cases[] = {
        {"OK samples=1000 lost=1 named_samples=999 unnamed_samples=1", NULL, LEVEL_OK, NULL},
        {"OK state=paused", "recording", LEVEL_PROBLEM, "perfsnap resume"},
        {"OK samples=90 lost=10", "recording", LEVEL_PROBLEM, "CallGraph=fp"},
        {"OK unsampled_cpus=1", "recording", LEVEL_PROBLEM, "perfsnap enable all all"},
        {"OK reduced_samples=5", "recording", LEVEL_NOTE, "MemoryMax="},
        {"OK snapshots_failed=2 snapshots_waiting=1", "snapshots", LEVEL_PROBLEM, "snapshot"},
        {"OK snapshots_failed=2", "snapshots", LEVEL_NOTE, NULL},
        {"OK named_samples=1 unnamed_samples=1", "debug_files", LEVEL_NOTE, "perfsnap doctor"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        CLEANUP(facts_deinit) Facts facts = healthy_machine(cases[i].status);
        expect_only(&facts, cases[i].check, cases[i].level, cases[i].command);
    }
}

UNIT_TESTS(kernels_are_compared_by_number, a_refusal_is_blamed_on_the_sysctl_only_at_level_3,
           hidden_kernel_addresses_are_a_problem, no_pmu_is_only_a_note,
           each_state_of_the_service_has_its_command,
           a_missing_capability_is_given_back_by_a_drop_in,
           the_descriptors_needed_grow_with_the_cpus, the_daemons_status_is_judged)

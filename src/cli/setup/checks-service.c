#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>

#include "cli/setup/checks.h"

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

static bool daemon_is_the_service(const Facts *facts)
{
    return facts->daemon.pid > 0 && facts->daemon.pid == facts->unit.pid;
}

/* `lines` holds no quote and no percent sign. Drop-ins apply in the order of their names. */
static void mend_unit(Exam *exam, const char *name, const char *lines)
{
    exam_mend(exam,
              "mkdir -p " DROP_INS " && printf '[Service]\\n%s\\n' >" DROP_INS "/zz-%s.conf"
              " && systemctl daemon-reload && systemctl restart perfsnapd",
              lines, name);
}

static void report_stopped_service(Exam *exam)
{
    const UnitFacts *unit = &exam->facts->unit;
    if (unit->failed) {
        exam_say(exam, LEVEL_PROBLEM, "the service has failed; journalctl -u perfsnapd says why");
        exam_mend(exam, "perfsnapd --check-config && systemctl restart perfsnapd");
    } else if (unit->pid > 0) {
        exam_say(exam, LEVEL_PROBLEM,
                 "the service runs, but not at %s; give its Socket= with --socket",
                 protocol_socket_path());
    } else if (unit->loaded) {
        exam_say(exam, LEVEL_PROBLEM, "the service is stopped, so no history is kept");
        exam_mend(exam, "systemctl enable --now perfsnapd");
    } else {
        exam_say(exam, LEVEL_PROBLEM, "no daemon listens at %s, and systemd runs no unit for one",
                 protocol_socket_path());
        exam_mend(exam, "perfsnapd");
    }
}

void check_service(Exam *exam)
{
    const Facts *facts = exam->facts;
    if (facts->daemon.code == -ECONNREFUSED) {
        report_stopped_service(exam);
    } else if (facts->daemon.code < 0) {
        exam_say(exam, LEVEL_PROBLEM, "the daemon does not answer: %s",
                 error_text(&facts->daemon.error, facts->daemon.code));
        if (daemon_is_the_service(facts))
            exam_mend(exam, "systemctl restart perfsnapd");
    } else if (daemon_is_the_service(facts) && !facts->unit.enabled) {
        exam_say(exam, LEVEL_NOTE, "the service runs, but will not start at boot");
        exam_mend(exam, "systemctl enable perfsnapd");
    } else {
        exam_say(exam, LEVEL_OK, "perfsnapd %s runs",
                 words_text(&facts->daemon.status.values, "version"));
    }
}

static bool has_capability(const ProcessFacts *process, int number)
{
    uint64_t enough = UINT64_C(1) << number;
    if (number == CAP_PERFMON || number == CAP_CHECKPOINT_RESTORE)
        enough |= UINT64_C(1) << CAP_SYS_ADMIN; /* which they were split from */
    return (uint64_t)process->capabilities & enough;
}

static void report_missing_capability(Exam *exam, const char *name, const char *purpose)
{
    if (!daemon_is_the_service(exam->facts)) {
        exam_say(exam, LEVEL_PROBLEM, "without %s the daemon cannot %s; start it again as root",
                 name, purpose);
        exam_mend(exam, "perfsnapd");
        return;
    }
    char lines[128];
    snprintf(lines, sizeof(lines), "CapabilityBoundingSet=%s\\nAmbientCapabilities=%s", name, name);
    exam_say(exam, LEVEL_PROBLEM, "without %s the daemon cannot %s", name, purpose);
    mend_unit(exam, name, lines);
}

void check_capabilities(Exam *exam)
{
    const DaemonFacts *daemon = &exam->facts->daemon;
    bool admin_only = exam->facts->kernel.paranoid >= PARANOID_ADMIN_ONLY;
    if (daemon->code < 0) {
        bool may = has_capability(&exam->facts->caller, admin_only ? CAP_SYS_ADMIN : CAP_PERFMON);
        exam_say(exam, may ? LEVEL_OK : LEVEL_NOTE,
                 "this user %s record the whole machine by itself",
                 may ? "can" : "lacks the capabilities to");
        return;
    }
    if (daemon->process.capabilities == FACT_UNKNOWN) {
        exam_say(exam, LEVEL_NOTE, "the daemon's process cannot be seen from here");
        return;
    }

    size_t before = exam->findings->count;
    if (admin_only && !has_capability(&daemon->process, CAP_SYS_ADMIN))
        report_missing_capability(exam, "CAP_SYS_ADMIN",
                                  "open counters at this perf_event_paranoid");
    for (size_t i = 0; i < ARRAY_LEN(capabilities); i++)
        if (!has_capability(&daemon->process, capabilities[i].number))
            report_missing_capability(exam, capabilities[i].name, capabilities[i].purpose);
    if (exam->findings->count == before)
        exam_say(exam, LEVEL_OK, "the daemon has all that it needs");
}

void check_open_files(Exam *exam)
{
    const Facts *facts = exam->facts;
    bool running = facts->daemon.code == 0;
    int64_t limit = (running ? &facts->daemon.process : &facts->caller)->max_open_files;
    int64_t wanted = OPEN_FILES_BESIDES + OPEN_FILES_PER_CPU * facts->kernel.cpus;
    if (limit == FACT_UNKNOWN)
        return;
    if (limit >= wanted) {
        exam_say(exam, LEVEL_OK, "up to %" PRId64 " descriptors", limit);
        return;
    }

    exam_say(exam, LEVEL_NOTE, "up to %" PRId64 " descriptors, where %" PRId64 " may be needed",
             limit, wanted);
    if (daemon_is_the_service(facts))
        mend_unit(exam, "open-files", "LimitNOFILE=524288");
    else
        exam_mend(exam, "prlimit --nofile=524288 --pid %d",
                  running ? facts->daemon.pid : getppid());
}

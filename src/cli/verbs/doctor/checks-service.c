#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>

#include "cli/verbs/doctor/checks.h"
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

static void report_other_socket(Exam *exam)
{
    const char *ours = protocol_socket_path(), *set = exam->facts->settings.socket;
    bool quotable = !strchr(set, '\'') && set[text_clean_length(set, strlen(set))] == '\0';
    if (!text_equal(set, ours) && quotable) {
        exam_say(exam, LEVEL_PROBLEM,
                 "the service runs, but its settings name another socket than %s", ours);
        exam_mend(exam, "export PERFSNAP_SOCKET='%s'", set);
    } else {
        exam_say(exam, LEVEL_PROBLEM,
                 "the service runs, but not at %s; give the socket that it listens on with "
                 "--socket or, if that file is gone, restart it",
                 ours);
        exam_suggest(exam, "ss -xlp | grep -F pid=%d,", exam->facts->unit.pid);
    }
}

static void report_silent_daemon(Exam *exam)
{
    const DaemonFacts *daemon = &exam->facts->daemon;
    const char *cause = error_text(&daemon->error, daemon->code);
    if (daemon_is_the_service(exam->facts)) {
        exam_say(exam, LEVEL_PROBLEM, "the daemon does not answer: %s", cause);
        exam_mend(exam, "systemctl restart perfsnapd");
    } else if (daemon->pid > 0) {
        exam_say(exam, LEVEL_PROBLEM,
                 "the daemon does not answer: %s; end it, and start it as it was started", cause);
        exam_suggest(exam, "ps -o pid,stat,args -p %d", daemon->pid);
    } else {
        exam_say(exam, LEVEL_PROBLEM,
                 "the daemon cannot be asked: %s; check the path and its rights", cause);
        exam_suggest(exam, "ss -xlp | grep -F perfsnapd");
    }
}

static void report_stopped_service(Exam *exam)
{
    const UnitFacts *unit = &exam->facts->unit;
    if (unit->failed) {
        exam_say(exam, LEVEL_PROBLEM, "the service has failed; journalctl -u perfsnapd says why");
        exam_mend(exam, "perfsnapd --check-config && systemctl restart perfsnapd");
    } else if (unit->pid > 0) {
        report_other_socket(exam);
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
        report_silent_daemon(exam);
    } else if (daemon_is_the_service(facts) && !facts->unit.enabled) {
        exam_say(exam, LEVEL_NOTE, "the service runs, but will not start at boot");
        exam_mend(exam, "systemctl enable perfsnapd");
    } else {
        exam_say(exam, LEVEL_OK, "perfsnapd %s runs",
                 words_text(&facts->daemon.status.values, "version"));
    }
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

static void report_own_capabilities(Exam *exam, int needed)
{
    if (process_has_capability(&exam->facts->caller, needed)) {
        exam_say(exam, LEVEL_OK, "this user can record the whole machine by itself");
        return;
    }
    exam_say(exam, LEVEL_NOTE,
             "without %s this user cannot record the whole machine by itself; root has it, "
             "unless a container was started without",
             needed == CAP_PERFMON ? "CAP_PERFMON" : "CAP_SYS_ADMIN");
    exam_suggest(exam, "perfsnap doctor");
}

void check_capabilities(Exam *exam)
{
    const DaemonFacts *daemon = &exam->facts->daemon;
    bool admin_only = exam->facts->kernel.paranoid >= PARANOID_ADMIN_ONLY;
    if (daemon->code < 0) {
        report_own_capabilities(exam, admin_only ? CAP_SYS_ADMIN : CAP_PERFMON);
        return;
    }
    if (daemon->process.capabilities == FACT_UNKNOWN) {
        exam_say(
            exam, LEVEL_NOTE,
            "the daemon's process cannot be seen from here; ask as root, outside any container");
        exam_suggest(exam, "perfsnap doctor");
        return;
    }

    size_t before = exam->findings->count;
    if (admin_only && !process_has_capability(&daemon->process, CAP_SYS_ADMIN))
        report_missing_capability(exam, "CAP_SYS_ADMIN",
                                  "open counters at this perf_event_paranoid");
    for (size_t i = 0; i < ARRAY_LEN(capabilities); i++)
        if (!process_has_capability(&daemon->process, capabilities[i].number))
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

#include "cli/verbs/doctor/findings.h"

#include "cli/verbs/doctor/checks.h"

void exam_say(Exam *exam, Level level, const char *format, ...)
{
    if (VEC_PUSH(exam->findings, (Finding){.check = exam->check, .level = level}) < 0) {
        exam->failed = true;
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&exam->findings->items[exam->findings->count - 1].message, format, arguments);
    va_end(arguments);
}

PRINTF(3, 0)
static void give_command(Exam *exam, bool mends, const char *format, va_list arguments)
{
    if (exam->failed)
        return;
    Finding *finding = &exam->findings->items[exam->findings->count - 1];
    finding->mends = mends;
    buffer_vprintf(&finding->command, format, arguments);
}

void exam_mend(Exam *exam, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    give_command(exam, true, format, arguments);
    va_end(arguments);
}

void exam_suggest(Exam *exam, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    give_command(exam, false, format, arguments);
    va_end(arguments);
}

static const struct {
    const char *name;
    Check *run;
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
    {"snapshots", check_snapshots, true},
    {"debug_files", check_debug_files, true},
};

void findings_deinit(Findings *findings)
{
    VEC_FOREACH (finding, findings) {
        buffer_deinit(&finding->message);
        buffer_deinit(&finding->command);
    }
    VEC_DEINIT(findings);
}

int findings_from_facts(const Facts *facts, Findings *out)
{
    Exam exam = {.facts = facts, .findings = out};
    for (size_t i = 0; i < ARRAY_LEN(checks); i++) {
        exam.check = checks[i].name;
        if (!checks[i].needs_daemon || facts->daemon.code == 0)
            checks[i].run(&exam);
    }
    VEC_FOREACH (finding, out)
        exam.failed |= finding->message.failed || finding->command.failed;
    return exam.failed ? -ENOMEM : 0;
}

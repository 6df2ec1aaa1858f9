#include "cli/verbs/doctor/checks.h"

#include "cli/verbs/doctor/kernel-checks.h"
#include "cli/verbs/doctor/service-checks.h"
#include "cli/verbs/doctor/status-checks.h"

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
    {"namespaces", check_namespaces, true},
    {"sample_rate", check_sample_rate, false},
    {"open_files", check_open_files, false},
    {"recording", check_recording, true},
    {"waiting", check_waiting, true},
    {"runtimes", check_runtimes, true},
    {"snapshots", check_snapshots, true},
    {"history", check_history, true},
    {"workers", check_workers, true},
    {"debug_files", check_debug_files, true},
    {"warnings", check_warnings, true},
};

int checks_run(const SystemInfo *info, Diagnoses *out)
{
    Doctor doctor = {.info = info, .diagnoses = out};
    for (size_t i = 0; i < ARRAY_LEN(checks); i++) {
        doctor.check = checks[i].name;
        if (!checks[i].needs_daemon || info->daemon.code == 0)
            checks[i].run(&doctor);
    }
    VEC_FOREACH (diagnosis, out)
        doctor.failed |= diagnosis->message.failed || diagnosis->command.failed;
    return doctor.failed ? -ENOMEM : 0;
}

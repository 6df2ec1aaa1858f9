#include <inttypes.h>

#include "cli/output/advice.h"
#include "cli/verbs/doctor/checks.h"
#include "common/base/text.h"
#include "common/profile/catalog.h"
#include "common/settings/syntax.h"

#define SETTINGS DEFAULT_CONFIG ".d"
#define REPORT_UNNAMED "perfsnap report --since -10min --cumulative" /* shows what leads there */

enum { NOTABLE_PERCENT = 1 }; /* a smaller share of the samples is not worth a finding */

static uint64_t figure(const Doctor *doctor, const char *key)
{
    return words_number_or_zero(&doctor->info->daemon.status.values, key);
}

static double percent(uint64_t part, uint64_t rest)
{
    return part > 0 ? 100 * (double)part / ((double)part + (double)rest) : 0;
}

/* `line` holds no quote and no percent sign. */
static void fix_setting(Doctor *doctor, const char *name, const char *line)
{
    doctor_fix(doctor,
               "mkdir -p " SETTINGS " && printf '[Daemon]\\n%s\\n' >" SETTINGS "/zz-%s.conf"
               " && perfsnap reload",
               line, name);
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
    double lost = percent(figure(doctor, "lost"), figure(doctor, "samples"));
    if (lost >= NOTABLE_PERCENT) {
        doctor_report(doctor, SEVERITY_PROBLEM,
                      "%.1f%% of the samples were lost, as the daemon fell behind; "
                      "frame pointers cost it far less",
                      lost);
        fix_setting(doctor, "call-graph", "CallGraph=fp");
    }
    if (figure(doctor, "reduced_samples") > 0) {
        doctor_report(doctor, SEVERITY_NOTE, "%" PRIu64 " samples lost detail at the memory cap",
                      figure(doctor, "reduced_samples"));
        fix_setting(doctor, "memory", "MemoryMax=512M");
    }
}

void check_recording(Doctor *doctor)
{
    const char *state = words_text(&doctor->info->daemon.status.values, "state");
    if (text_equal(state, "paused")) {
        doctor_report(doctor, SEVERITY_PROBLEM, "the always-on recording is paused");
        doctor_fix(doctor, "perfsnap resume");
    } else if (text_equal(state, "idle")) {
        doctor_report(doctor, SEVERITY_NOTE, "the settings name no event to sample");
        fix_setting(doctor, "event", "Event=\\nEvent=cpu-clock");
    } else {
        doctor_report(doctor, SEVERITY_OK, "%" PRIu64 " samples taken, %" PRIu64 " lost",
                      figure(doctor, "samples"), figure(doctor, "lost"));
    }
    check_completeness(doctor);
}

void check_snapshots(Doctor *doctor)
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

/* A module's path is any user's to choose, so it goes into no command. */
static void fix_module(Doctor *doctor, const char *module, const char *build_id)
{
    CLEANUP(buffer_deinit) Buffer package = {0};
    size_t digits = strspn(build_id, "0123456789abcdef");
    if (advice_debug_package(module, build_id, &package))
        doctor_fix(doctor, "apt-get install %s", buffer_text(&package));
    else if (module[0] == '/' && digits > 2 && build_id[digits] == '\0')
        doctor_fix(
            doctor,
            "install -D -m 644 \"${DEBUG_FILE:?set it to the debug file, or the unstripped build}\" "
            "/usr/lib/debug/.build-id/%.2s/%s.debug",
            build_id, build_id + 2);
    else if (text_equal(module, NAME_OVERFLOW))
        fix_setting(doctor, "memory", "MemoryMax=512M");
    else
        doctor_suggest(doctor, REPORT_UNNAMED);
    doctor->failed |= package.failed;
}

static void report_module(Doctor *doctor, const Words *row, double share)
{
    const char *module = words_text(row, "unnamed");
    const char *build_id = words_text(row, "build_id");
    CLEANUP(buffer_deinit) Buffer advice = {0};
    advice_for_module(module, build_id, &advice);
    doctor_report(doctor, SEVERITY_NOTE, "%.1f%% of the samples have no name in %s: %s", share,
                  module, buffer_text(&advice));

    doctor->failed |= advice.failed;
    fix_module(doctor, module, build_id);
}

void check_debug_files(Doctor *doctor)
{
    const Reply *status = &doctor->info->daemon.status;
    uint64_t named = figure(doctor, "named_samples");
    uint64_t unnamed = figure(doctor, "unnamed_samples");
    double share = percent(unnamed, named);
    doctor_report(doctor, share < NOTABLE_PERCENT ? SEVERITY_OK : SEVERITY_NOTE,
                  "%.1f%% of the latest samples have no name", share);

    /* The daemon tells the modules only to those who may read its snapshots. */
    if (share >= NOTABLE_PERCENT)
        doctor_suggest(doctor, "%s",
                       words_value(&status->values, "snapshots") ? REPORT_UNNAMED
                                                                 : "perfsnap doctor");

    VEC_FOREACH (row, &status->rows) {
        uint64_t samples = words_number_or_zero(row, "samples");
        double module_share = percent(samples, named + unnamed - samples);
        if (words_value(row, "unnamed") && module_share >= NOTABLE_PERCENT)
            report_module(doctor, row, module_share);
    }
}

#include "cli/verbs/doctor/status-checks.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>

#include "cli/output/runtime-notes.h"
#include "cli/output/warnings.h"
#include "cli/verbs/doctor/service-checks.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/profile/budget-level.h"
#include "common/profile/catalog.h"

#define SHOW_DAEMON "ps -o args -C perfsnapd"
#define REPORT_PROGRAMS "perfsnap report --since -10min --by process"
#define REPORT_UNNAMED "perfsnap report --since -10min --cumulative" /* shows what leads there */

enum { NOTABLE_PERCENT = 1 }; /* a smaller share of the samples is not worth a diagnosis */

static uint64_t figure(const Doctor *doctor, const char *key)
{
    return words_number_or_zero(&doctor->info->daemon.status.values, key);
}

static const Words *status_values(const Doctor *doctor)
{
    return &doctor->info->daemon.status.values;
}

/* Completes the last diagnosis. `nearest` is the step to take where the advice has no command. */
static void give_advice(Doctor *doctor, const Advice *advice, const char *nearest)
{
    doctor->failed |= advice->text.failed || advice->command.failed;
    if (doctor->failed)
        return;
    Diagnosis *diagnosis = &doctor->diagnoses->items[doctor->diagnoses->count - 1];
    buffer_append_text(&diagnosis->message, buffer_text(&advice->text));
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
 * Counts since the settings last changed, so that a diagnosis ends once its remedy is in force. An
 * older daemon has only the counts since its start.
 */
static uint64_t current_figure(const Doctor *doctor, const char *key)
{
    char word[64];
    snprintf(word, sizeof(word), "current_%s", key);
    return figure(doctor, words_value(status_values(doctor), word) ? word : key);
}

static void report_budget(Doctor *doctor)
{
    uint64_t level = MIN(figure(doctor, "cpu_budget_level"), (uint64_t)BUDGET_LEVEL_MAX);
    doctor_report(doctor, SEVERITY_NOTE, "to stay within its CPU budget it gives up %s",
                  budget_level_describe((BudgetLevel)level));
    uint64_t percent = 2 * figure(doctor, "cpu_budget_ppb") / PPB_PER_PERCENT;
    char doubled[32];
    snprintf(doubled, sizeof(doubled), "%" PRIu64, MIN(MAX(percent, 1), 100));
    CLEANUP(advice_deinit) Advice advice = {0};
    advice_change_setting(status_values(doctor), "CpuBudget", doubled, &advice);
    give_advice(doctor, &advice, SHOW_DAEMON);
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
    if (figure(doctor, "cpu_budget_level") > BUDGET_FULL_DETAIL)
        report_budget(doctor);
    if (current_figure(doctor, "reduced_samples") > 0) {
        doctor_report(doctor, SEVERITY_NOTE, "%" PRIu64 " samples lost detail at the memory cap",
                      current_figure(doctor, "reduced_samples"));
        CLEANUP(advice_deinit) Advice advice = {0};
        advice_raise_memory_cap(status_values(doctor), &advice);
        give_advice(doctor, &advice, SHOW_DAEMON);
    }
}

void check_recording(Doctor *doctor)
{
    const char *state = words_text(&doctor->info->daemon.status.values, "state");
    size_t earlier = doctor->diagnoses->count;
    if (text_equal(state, "paused")) {
        doctor_report(doctor, SEVERITY_PROBLEM, "the always-on recording is paused");
        doctor_fix(doctor, "perfsnap resume");
    } else if (text_equal(state, "idle")) {
        doctor_report(doctor, SEVERITY_NOTE, "the settings name no event to sample");
        fix_setting(doctor, "Event", "cpu-clock");
    }
    check_completeness(doctor);
    if (doctor->diagnoses->count == earlier)
        doctor_report(doctor, SEVERITY_OK, "%" PRIu64 " samples taken, %" PRIu64 " lost",
                      figure(doctor, "samples"), figure(doctor, "lost"));
}

/* The daemon works without BPF, so its lack is only a note. */
void check_waiting(Doctor *doctor)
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

void check_runtimes(Doctor *doctor)
{
    const Reply *status = &doctor->info->daemon.status;
    CLEANUP(text_list_deinit) TextList notes = {0};
    (void)runtime_notes_find(status, &notes);
    VEC_FOREACH (note, &notes) {
        doctor_report(doctor, SEVERITY_NOTE, "%s", *note);
        doctor_suggest(doctor, REPORT_PROGRAMS);
    }
    uint64_t processes = 0;
    VEC_FOREACH (row, &status->rows)
        processes += words_value(row, "runtime") ? words_number_or_zero(row, "processes") : 0;
    if (notes.count == 0 && processes > 0)
        doctor_report(doctor, SEVERITY_OK, "the scripts of %" PRIu64 " process%s get names",
                      processes, processes == 1 ? "" : "es");
}

void check_workers(Doctor *doctor)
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

void check_history(Doctor *doctor)
{
    if (!words_value(status_values(doctor), "history_store_bytes"))
        return; /* it is off, or the daemon is older */
    size_t earlier = doctor->diagnoses->count;
    if (figure(doctor, "history_store_failing")) {
        doctor_report(doctor, SEVERITY_PROBLEM,
                      "%s; once that is mended, the history catches up from the snapshots",
                      words_value(status_values(doctor), "history_store_failure")
                          ?: "writing fails, and root is told why");
        doctor_suggest(doctor, "journalctl -u perfsnapd -p warning");
    }
    VEC_FOREACH (row, &doctor->info->daemon.status.rows)
        report_stretch(doctor, row);
    if (doctor->diagnoses->count == earlier)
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

void check_debug_files(Doctor *doctor)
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

/* Each is a check of its own, with a diagnosis only where there is a warning. */
void check_warnings(Doctor *doctor)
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

#include <inttypes.h>

#include "cli/output/advice.h"
#include "cli/verbs/doctor/checks.h"
#include "common/base/text.h"
#include "common/profile/catalog.h"
#include "common/settings/syntax.h"

#define SETTINGS DEFAULT_CONFIG ".d"
#define REPORT_UNNAMED "perfsnap report --since -10min --cumulative" /* shows what leads there */

enum { NOTABLE_PERCENT = 1 }; /* a smaller share of the samples is not worth a finding */

static uint64_t figure(const Exam *exam, const char *key)
{
    return words_number_or_zero(&exam->facts->daemon.status.values, key);
}

static double percent(uint64_t part, uint64_t rest)
{
    return part > 0 ? 100 * (double)part / ((double)part + (double)rest) : 0;
}

/* `line` holds no quote and no percent sign. */
static void mend_setting(Exam *exam, const char *name, const char *line)
{
    exam_mend(exam,
              "mkdir -p " SETTINGS " && printf '[Daemon]\\n%s\\n' >" SETTINGS "/zz-%s.conf"
              " && perfsnap reload",
              line, name);
}

static void check_completeness(Exam *exam)
{
    if (figure(exam, "unsampled_cpus") > 0) {
        exam_say(exam, LEVEL_PROBLEM,
                 "%" PRIu64 " of the CPUs cannot be sampled; perfsnap counters "
                 "shows which counters are disabled or taken",
                 figure(exam, "unsampled_cpus"));
        exam_mend(exam, "perfsnap enable all all");
    }
    double lost = percent(figure(exam, "lost"), figure(exam, "samples"));
    if (lost >= NOTABLE_PERCENT) {
        exam_say(exam, LEVEL_PROBLEM,
                 "%.1f%% of the samples were lost, as the daemon fell behind; "
                 "frame pointers cost it far less",
                 lost);
        mend_setting(exam, "call-graph", "CallGraph=fp");
    }
    if (figure(exam, "reduced_samples") > 0) {
        exam_say(exam, LEVEL_NOTE, "%" PRIu64 " samples lost detail at the memory cap",
                 figure(exam, "reduced_samples"));
        mend_setting(exam, "memory", "MemoryMax=512M");
    }
}

void check_recording(Exam *exam)
{
    const char *state = words_text(&exam->facts->daemon.status.values, "state");
    if (text_equal(state, "paused")) {
        exam_say(exam, LEVEL_PROBLEM, "the always-on recording is paused");
        exam_mend(exam, "perfsnap resume");
    } else if (text_equal(state, "idle")) {
        exam_say(exam, LEVEL_NOTE, "the settings name no event to sample");
        mend_setting(exam, "event", "Event=\\nEvent=cpu-clock");
    } else {
        exam_say(exam, LEVEL_OK, "%" PRIu64 " samples taken, %" PRIu64 " lost",
                 figure(exam, "samples"), figure(exam, "lost"));
    }
    check_completeness(exam);
}

void check_snapshots(Exam *exam)
{
    const char *cause = words_value(&exam->facts->daemon.status.values, "failure");
    if (figure(exam, "snapshots_failed") == 0) {
        exam_say(exam, LEVEL_OK, "%" PRIu64 " kept", figure(exam, "history_snapshots"));
    } else if (figure(exam, "snapshots_waiting") == 0) {
        exam_say(exam, LEVEL_NOTE,
                 "writing works again; %" PRIu64 " had to be given up, and the log says why",
                 figure(exam, "snapshots_abandoned"));
        exam_suggest(exam, "journalctl -u perfsnapd -p warning");
    } else {
        exam_say(exam, LEVEL_PROBLEM, "%s; mend that, then try again",
                 cause ? cause : "writing fails, and root is told why");
        exam_suggest(exam, "perfsnap snapshot");
    }
}

/* A module's path is any user's to choose, so it goes into no command. */
static void mend_module(Exam *exam, const char *module, const char *build_id)
{
    CLEANUP(buffer_deinit) Buffer package = {0};
    size_t digits = strspn(build_id, "0123456789abcdef");
    if (advice_debug_package(module, build_id, &package))
        exam_mend(exam, "apt-get install %s", buffer_text(&package));
    else if (module[0] == '/' && digits > 2 && build_id[digits] == '\0')
        exam_mend(
            exam,
            "install -D -m 644 \"${DEBUG_FILE:?set it to the debug file, or the unstripped build}\" "
            "/usr/lib/debug/.build-id/%.2s/%s.debug",
            build_id, build_id + 2);
    else if (text_equal(module, NAME_OVERFLOW))
        mend_setting(exam, "memory", "MemoryMax=512M");
    else
        exam_suggest(exam, REPORT_UNNAMED);
    exam->failed |= package.failed;
}

static void report_module(Exam *exam, const Words *row, double share)
{
    const char *module = words_text(row, "unnamed");
    const char *build_id = words_text(row, "build_id");
    CLEANUP(buffer_deinit) Buffer advice = {0};
    advice_for_module(module, build_id, &advice);
    exam_say(exam, LEVEL_NOTE, "%.1f%% of the samples have no name in %s: %s", share, module,
             buffer_text(&advice));

    exam->failed |= advice.failed;
    mend_module(exam, module, build_id);
}

void check_debug_files(Exam *exam)
{
    const Reply *status = &exam->facts->daemon.status;
    uint64_t named = figure(exam, "named_samples");
    uint64_t unnamed = figure(exam, "unnamed_samples");
    double share = percent(unnamed, named);
    exam_say(exam, share < NOTABLE_PERCENT ? LEVEL_OK : LEVEL_NOTE,
             "%.1f%% of the latest samples have no name", share);

    /* The daemon tells the modules only to those who may read its snapshots. */
    if (share >= NOTABLE_PERCENT)
        exam_suggest(exam, "%s",
                     words_value(&status->values, "snapshots") ? REPORT_UNNAMED
                                                               : "perfsnap doctor");

    VEC_FOREACH (row, &status->rows) {
        uint64_t samples = words_number_or_zero(row, "samples");
        double module_share = percent(samples, named + unnamed - samples);
        if (words_value(row, "unnamed") && module_share >= NOTABLE_PERCENT)
            report_module(exam, row, module_share);
    }
}

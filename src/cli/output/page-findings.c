#include "cli/output/page-findings.h"

#include "common/base/log.h"
#include "query/findings/findings.h"

/* More marks than these would hide the timeline. */
enum { FINDINGS_MAX = 9, OCCURRENCES_MAX = 24 };

/* A summary names cgroups, hosts, paths and addresses. */
static const char *redacted_summary(FindingKind kind)
{
    static const char *const summaries[] = {
        [FINDING_CPU] = "The use of the CPU was unusual.",
        [FINDING_WAITING] = "The time spent waiting was unusual.",
        [FINDING_THROTTLED] = "A CPU quota throttled a cgroup.",
        [FINDING_CONTENTION] = "Threads had to wait for a CPU.",
        [FINDING_MEMORY] = "The use of memory was unusual.",
        [FINDING_CHURN] = "Unusually many processes were started.",
    };
    return summaries[kind];
}

static int note_finding(const Finding *finding, bool redact, PageNotes *notes)
{
    PageFinding added = {.of_waiting = finding->kind == FINDING_WAITING};
    added.sentence = TRY(strings_add(&notes->strings, redact ? redacted_summary(finding->kind)
                                                             : buffer_text(&finding->summary)));
    added.function = TRY(strings_add(&notes->strings, redact ? "" : finding->function));
    TRY(VEC_PUSH(&notes->findings, added));
    SpanList *marks = &notes->findings.items[notes->findings.count - 1].occurrences;
    if (finding->occurrences.count > OCCURRENCES_MAX)
        return VEC_PUSH(marks, finding->span);
    VEC_FOREACH (occurrence, &finding->occurrences)
        TRY(VEC_PUSH(marks, *occurrence));
    return 0;
}

int page_note_findings(const Selection *selection, bool redact, PageNotes *notes)
{
    if (!selection_can_be_read_again(selection))
        return 0;
    FindingsRequest request = {.selection = selection, .limit = FINDINGS_MAX};
    CLEANUP(findings_deinit) Findings findings = {0};
    ReadObserver quiet = read_observer_quiet(); /* the first reading told of damaged files */
    Error error = {0};
    int r = findings_find(&request, &quiet, &findings, &error);
    if (r == -ENOMEM)
        return r;
    if (r < 0 && r != -ENODATA)
        log_warning(0, "the page has no marks of findings: %s", error_text(&error, r));
    if (r < 0)
        return 0;
    VEC_FOREACH (finding, &findings.list)
        TRY(note_finding(finding, redact, notes));
    return 0;
}

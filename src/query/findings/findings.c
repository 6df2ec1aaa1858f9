#include "query/findings/findings.h"

#include "query/findings/detection/ordinary.h"
#include "query/findings/detection/search.h"
#include "query/findings/detection/victims.h"
#include "query/findings/diagnosis/causes.h"
#include "query/findings/diagnosis/summary.h"
#include "query/findings/series/read-series.h"
#include "query/findings/series/thresholds.h"

#define DISPROPORTION 2.5 /* the factor by which a function's share of its program must grow */

enum { TRENDS_READ_MAX = 4 }; /* each takes a reading of stacks */

typedef struct Analysis {
    const FindingsRequest *request;
    Selection selection; /* a shallow copy, of both kinds of sample */
    SeriesSet set;
    AnomalyList anomalies;
    IncidentList incidents;
} Analysis;

static void analysis_deinit(Analysis *analysis)
{
    series_set_deinit(&analysis->set);
    VEC_DEINIT(&analysis->anomalies);
    incident_list_deinit(&analysis->incidents);
}

void findings_deinit(Findings *findings)
{
    VEC_FOREACH (finding, &findings->list) {
        VEC_DEINIT(&finding->occurrences);
        buffer_deinit(&finding->summary);
    }
    VEC_DEINIT(&findings->list);
    coverage_deinit(&findings->coverage);
    strings_deinit(&findings->strings);
}

static Selection of_both_kinds(const Selection *asked)
{
    Selection selection = *asked;
    selection.needs = NEEDS_STACKS;
    selection.all_kinds = selection.without_idle = true;
    selection.one_event = selection.keep_cpus = selection.whole_files = false;
    selection.unneeded_kinds = 0;
    selection_require(&selection, (Requirement){LACKS_SECONDS, .asker = "explain"});
    return selection;
}

/* Where the two overlap, time is read twice and also observed twice, so rates are right. */
static int read_baseline(Analysis *analysis, ReadObserver *observer, Span *found, Error *error)
{
    Selection selection = analysis->selection;
    selection.since_ns = analysis->request->baseline.start_ns;
    selection.until_ns = analysis->request->baseline.end_ns;
    CLEANUP(coverage_deinit) Coverage coverage = {0};
    uint64_t summed_ns = 0;
    Error reason = {0};
    int r = read_series(&selection, observer, &analysis->set, &coverage, &summed_ns, &reason);
    *found = coverage_span(&coverage);
    return r < 0 ? ERROR(error, r, "the baseline: %s", error_text(&reason, r)) : 0;
}

/* The whole machine's resources are left out where only some of its programs are selected. */
static bool is_asked_about(const Selection *selection, const Anomaly *anomaly)
{
    if (selection->kind == SAMPLE_WAITING)
        return anomaly_is(anomaly, MEASURE_WAITING);
    return measure_is_of_samples(anomaly->key.measure) || anomaly->key.cgroup ||
           anomaly->key.name || selection_takes_all_programs(selection);
}

/* More traffic makes all of a program's functions grow alike. A regression makes one grow. */
static int confirm_by_function(Analysis *analysis, Anomaly *anomaly, Error *error)
{
    Attribution found = {0};
    TRY(attribution_read(&analysis->selection, &analysis->set, anomaly, &found, error));
    double floor =
        threshold_of(&analysis->set, series_set_find(&analysis->set, anomaly->key)).floor;
    anomaly->dismissed = !found.has_risen ||
                         found.function_during - found.function_before < floor ||
                         found.function_during * found.before <=
                             DISPROPORTION * found.function_before * found.during;
    return 0;
}

static int compare_by_rise(const void *left, const void *right)
{
    const Anomaly *a = left, *b = right;
    return COMPARE(anomaly_rise(b), anomaly_rise(a));
}

static int find_incidents(Analysis *analysis, Span covered, Error *error)
{
    TRY(search_anomalies(&analysis->set, (Scope){covered, analysis->request->baseline},
                         &analysis->anomalies));
    VEC_SORT(&analysis->anomalies, compare_by_rise);
    size_t trends = 0;
    VEC_FOREACH (anomaly, &analysis->anomalies) {
        if (!is_asked_about(&analysis->selection, anomaly))
            anomaly->dismissed = true;
        else if (anomaly->needs_function && trends++ < TRENDS_READ_MAX)
            TRY(confirm_by_function(analysis, anomaly, error));
    }
    anomalies_drop_ordinary(&analysis->set, &analysis->anomalies);
    TRY(victims_add(&analysis->set, &analysis->anomalies));
    causes_link(&analysis->set, &analysis->anomalies);
    return incidents_make(&analysis->anomalies, covered, &analysis->incidents);
}

static int add_finding(Analysis *analysis, Incident *incident, Findings *findings, Error *error)
{
    Diagnosis diagnosis = {&analysis->set, &analysis->anomalies, incident,
                           &analysis->anomalies.items[incident->cause],
                           .names_hosts = findings->coverage.hosts.count > 1};
    TRY(attribution_read(&analysis->selection, &analysis->set, diagnosis.cause,
                         &diagnosis.attribution, error));
    TRY(VEC_PUSH(&findings->list, (Finding){0}));
    Finding *finding = &findings->list.items[findings->list.count - 1];
    diagnosis_describe(&diagnosis, finding);
    summary_write(&diagnosis, &finding->summary);
    finding->occurrences = TAKE(incident->occurrences);
    return buffer_status(&finding->summary);
}

static int check_baseline(Span baseline, Span covered, Error *error)
{
    if (baseline.start_ns <= covered.start_ns && baseline.end_ns >= covered.end_ns)
        return ERROR(error, -EINVAL, "the baseline holds all of %s, so nothing is left to judge",
                     span_text(covered).text);
    return 0;
}

int findings_find(const FindingsRequest *request, ReadObserver *observer, Findings *findings,
                  Error *error)
{
    if (!selection_can_be_read_again(request->selection))
        return ERROR(error, -ESPIPE, "a pipe cannot be read twice; save it to a file first");
    CLEANUP(analysis_deinit)
    Analysis analysis = {.request = request, .selection = of_both_kinds(request->selection)};
    TRY(read_series(&analysis.selection, observer, &analysis.set, &findings->coverage,
                    &findings->summed_ns, error));
    Span covered = coverage_span(&findings->coverage);
    if (request->baseline.end_ns > 0) {
        TRY(check_baseline(request->baseline, covered, error));
        TRY(read_baseline(&analysis, observer, &findings->baseline, error));
    }
    TRY(find_incidents(&analysis, covered, error));

    size_t count = MIN(analysis.incidents.count, request->limit ?: SIZE_MAX);
    for (size_t i = 0; i < count; i++)
        TRY(add_finding(&analysis, &analysis.incidents.items[i], findings, error));
    findings->left_out = analysis.incidents.count - count;
    findings->strings = TAKE(analysis.set.strings);
    return 0;
}

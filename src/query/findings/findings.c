#include "query/findings/findings.h"

#include "query/findings/causes.h"
#include "query/findings/ordinary.h"
#include "query/findings/search.h"
#include "query/findings/summary.h"
#include "query/findings/survey.h"

typedef struct Inquiry {
    const FindingsRequest *request;
    Selection selection; /* a shallow copy, of both kinds of sample */
    SeriesSet set;
    EpisodeList episodes;
    IncidentList incidents;
} Inquiry;

static void inquiry_deinit(Inquiry *inquiry)
{
    series_set_deinit(&inquiry->set);
    VEC_DEINIT(&inquiry->episodes);
    incident_list_deinit(&inquiry->incidents);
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
    return selection;
}

/* Where the two overlap, time is read twice and also observed twice, so rates are right. */
static int read_baseline(Inquiry *inquiry, ReadObserver *observer, Span *found, Error *error)
{
    Selection selection = inquiry->selection;
    selection.since_ns = inquiry->request->baseline.start_ns;
    selection.until_ns = inquiry->request->baseline.end_ns;
    CLEANUP(coverage_deinit) Coverage coverage = {0};
    uint64_t summed_ns = 0;
    Error reason = {0};
    int r = survey_read(&selection, observer, &inquiry->set, &coverage, &summed_ns, &reason);
    *found = coverage_span(&coverage);
    return r < 0 ? ERROR(error, r, "the baseline: %s", error_text(&reason, r)) : 0;
}

/* The machine's own figures are no news about a few of its programs. */
static bool is_asked_about(const Selection *selection, const Episode *episode)
{
    if (selection->kind == SAMPLE_WAITING)
        return episode_is(episode, MEASURE_WAITING);
    return episode->key.measure < MEASURE_THROTTLED || episode->key.cgroup || episode->key.name ||
           selection_takes_all_programs(selection);
}

static int find_incidents(Inquiry *inquiry, Span covered)
{
    TRY(search_episodes(&inquiry->set, (Scope){covered, inquiry->request->baseline},
                        &inquiry->episodes));
    VEC_FOREACH (episode, &inquiry->episodes)
        episode->dismissed = !is_asked_about(&inquiry->selection, episode);
    episodes_drop_ordinary(&inquiry->set, &inquiry->episodes);
    causes_link(&inquiry->set, &inquiry->episodes);
    return incidents_make(&inquiry->episodes, covered, &inquiry->incidents);
}

static int add_finding(Inquiry *inquiry, Incident *incident, Findings *findings, Error *error)
{
    Dossier dossier = {&inquiry->set, &inquiry->episodes, incident,
                       &inquiry->episodes.items[incident->cause],
                       .names_hosts = findings->coverage.hosts.count > 1};
    TRY(attribution_read(&inquiry->selection, &inquiry->set, dossier.cause, &dossier.attribution,
                         error));
    TRY(VEC_PUSH(&findings->list, (Finding){0}));
    Finding *finding = &findings->list.items[findings->list.count - 1];
    dossier_describe(&dossier, finding);
    summary_write(&dossier, &finding->summary);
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
    CLEANUP(inquiry_deinit)
    Inquiry inquiry = {.request = request, .selection = of_both_kinds(request->selection)};
    TRY(survey_read(&inquiry.selection, observer, &inquiry.set, &findings->coverage,
                    &findings->summed_ns, error));
    Span covered = coverage_span(&findings->coverage);
    if (request->baseline.end_ns > 0) {
        TRY(check_baseline(request->baseline, covered, error));
        TRY(read_baseline(&inquiry, observer, &findings->baseline, error));
    }
    TRY(find_incidents(&inquiry, covered));

    size_t count = MIN(inquiry.incidents.count, request->limit ?: SIZE_MAX);
    for (size_t i = 0; i < count; i++)
        TRY(add_finding(&inquiry, &inquiry.incidents.items[i], findings, error));
    findings->left_out = inquiry.incidents.count - count;
    findings->strings = TAKE(inquiry.set.strings);
    return 0;
}

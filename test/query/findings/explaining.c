#include "explaining.h"

#include <math.h>

#include "query/findings/detection/ordinary.h"
#include "query/findings/detection/victims.h"
#include "query/findings/series/sample-series.h"

static void ignore_progress(UNUSED ReadObserver *observer, UNUSED size_t done, UNUSED size_t total)
{
}

Findings explain_history(const char *folder, Selection selection, Span baseline)
{
    buffer_append_text(&selection.history_folder, folder);
    Findings findings = {0};
    Error error = {0};
    FindingsRequest request = {&selection, .baseline = baseline};
    int r =
        findings_find(&request, &(ReadObserver){.progress = ignore_progress}, &findings, &error);
    ck_assert_msg(r == 0, "%s", error_text(&error, r));
    selection_deinit(&selection);
    return findings;
}

const char *stored(const Scene *scene)
{
    const char *folder = make_folder();
    scene_store(scene, scene->seconds > 3600 ? 600 : 60, folder);
    return folder;
}

Findings explain(const Scene *scene)
{
    return explain_history(stored(scene), (Selection){0}, (Span){0});
}

void assert_count(const Findings *findings, size_t count)
{
    CLEANUP(buffer_deinit) Buffer all = {0};
    VEC_FOREACH (finding, &findings->list)
        buffer_printf(&all, "\n%.0f to %.0f: %s", scene_second(finding->span.start_ns),
                      scene_second(finding->span.end_ns), buffer_text(&finding->summary));
    ck_assert_msg(findings->list.count == count, "not %zu findings:%s", count, buffer_text(&all));
}

void assert_says(const Finding *finding, const char *words)
{
    ck_assert_msg(strstr(buffer_text(&finding->summary), words), "no \"%s\" in: %s", words,
                  buffer_text(&finding->summary));
}

const Finding *only(const Findings *findings, FindingKind kind, Shape shape)
{
    assert_count(findings, 1);
    const Finding *finding = findings->list.items;
    ck_assert_msg(finding->kind == kind && finding->shape == shape, "a %s of %s: %s",
                  shape_name(finding->shape), finding_kind_name(finding->kind),
                  buffer_text(&finding->summary));
    return finding;
}

void assert_time(const Finding *finding, double from, double to, double tolerance)
{
    ck_assert_double_eq_tol(scene_second(finding->span.start_ns), from, tolerance);
    ck_assert_double_eq_tol(scene_second(finding->span.end_ns), to, tolerance);
}

AnomalyList seek_victims(BudgetLevel level, SeriesSet *set)
{
    Scene *scene =
        SCENE(600, {IN_DB, .rate = 0.5}, {DURING(200, 500), IN_DB, .rate = 0.6, .wait = WAIT_CPU},
              {DURING(200, 500), .program = "xz", .rate = 1, .is_job = true});
    scene->budget_level = level;
    scene->over_budget = (When){0, .to = scene->seconds};
    CLEANUP(profile_deinit) Profile profile = {0};
    AnomalyList anomalies = {0};
    Random random = random_seeded();
    scene_sample(scene, &random, 0, scene->seconds, &profile);
    OK(series_add_samples(set, &profile));
    OK(search_anomalies(set, (Scope){.judged = ALL_TIME}, &anomalies));
    VEC_FOREACH (anomaly, &anomalies)
        anomaly->dismissed |= !anomaly_is(anomaly, MEASURE_CPU);
    anomalies_drop_ordinary(set, &anomalies);
    OK(victims_add(set, &anomalies));
    return anomalies;
}

void coarsen(const char *folder, unsigned level)
{
    CLEANUP(stretch_deinit) Stretch stretch = {.path = stretch_path(folder, SCENE_START, "")};
    OK(database_read_contents(stretch.path.text, &stretch.contents, NULL));
    for (Slot slot; contents_find_coarsenable(&stretch.contents, level, &slot);)
        OK(stretch_coarsen(&stretch, slot, 1000, NULL));
}

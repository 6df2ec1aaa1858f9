/* Has a scene explained, and checks what was found. */
#pragma once

#include "history/store/stretch.h"
#include "query/findings/detection/search.h"
#include "scene.h"

#define AUTO_FINDINGS CLEANUP(findings_deinit)
#define SCENE(length, ...) (&(Scene){length, .loads = {__VA_ARGS__}})
#define DURING(first, ...) .when = {.from = first, .to = __VA_ARGS__}
#define SERVING                                                                                    \
    {                                                                                              \
        .rate = 0.4                                                                                \
    }
#define IN_DB .program = "db", .cgroup = "/db.service"

Findings explain_history(const char *folder, Selection selection, Span baseline);

const char *stored(const Scene *scene);

Findings explain(const Scene *scene);

void assert_count(const Findings *findings, size_t count);

void assert_says(const Finding *finding, const char *words);

const Finding *only(const Findings *findings, FindingKind kind, Shape shape);

void assert_time(const Finding *finding, double from, double to, double tolerance);

/* Stages a job that starves db, and leaves the wait for victims_add() alone to find. */
AnomalyList seek_victims(BudgetLevel level, SeriesSet *set);

void coarsen(const char *folder, unsigned level);

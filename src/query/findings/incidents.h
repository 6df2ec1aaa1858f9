/* Makes one incident of each first cause and its repeats, and ranks them. */
#pragma once

#include "query/findings/episode.h"

typedef struct Incident {
    uint32_t cause; /* the position of its gravest occurrence's first episode */
    SpanList occurrences;
    uint64_t period_ns; /* or 0 */
    double gravity;
} Incident;

typedef VEC(Incident) IncidentList;

void incident_list_deinit(IncidentList *list);

/* How much an episode matters, on one scale for all measures. */
double episode_gravity(const Episode *episode);

/*
 * Fills an empty list, the gravest first, from linked episodes in order of their start. `covered`
 * is all the time that was judged. Returns 0 or -ENOMEM.
 */
int incidents_make(const EpisodeList *episodes, Span covered, IncidentList *out);

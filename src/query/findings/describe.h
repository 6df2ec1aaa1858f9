/* Gathers all that is known of an incident, and makes a finding's facts of it. */
#pragma once

#include "query/findings/attribution.h"
#include "query/findings/incidents.h"

typedef struct Dossier {
    const SeriesSet *set;
    const EpisodeList *episodes;
    const Incident *incident;
    const Episode *cause;
    Attribution attribution;
    bool names_hosts; /* there are several */
} Dossier;

/* Whether an episode follows from the incident's cause. */
bool dossier_has_effect(const Dossier *dossier, const Episode *episode);

/* The other program whose waiting for a CPU rose most, or NULL. */
const Episode *dossier_victim(const Dossier *dossier);

/* The cause's OOM kills, or those that followed from it. */
double dossier_kills(const Dossier *dossier);

/* Whether the cause is waiting for a CPU, and another program was seen to take it. */
bool dossier_has_neighbour(const Dossier *dossier);

/* Sets all but the summary and the occurrences. */
void dossier_describe(const Dossier *dossier, Finding *finding);

/* Gathers all that is known of an incident, and makes a finding's facts of it. */
#pragma once

#include "query/findings/diagnosis/attribution.h"
#include "query/findings/diagnosis/incidents.h"

typedef struct Diagnosis {
    const SeriesSet *set;
    const AnomalyList *anomalies;
    const Incident *incident;
    const Anomaly *cause;
    Attribution attribution;
    bool names_hosts; /* there are several */
} Diagnosis;

/* Whether an anomaly follows from the incident's cause. */
bool diagnosis_has_effect(const Diagnosis *diagnosis, const Anomaly *anomaly);

/* The other program whose waiting for a CPU rose most, or NULL. */
const Anomaly *diagnosis_victim(const Diagnosis *diagnosis);

/* The cause's OOM kills, or those that followed from it. */
double diagnosis_kills(const Diagnosis *diagnosis);

/* Whether the cause is waiting for a CPU, and another program was seen to take it. */
bool diagnosis_has_neighbour(const Diagnosis *diagnosis);

/* Sets all but the summary and the occurrences. */
void diagnosis_describe(const Diagnosis *diagnosis, Finding *finding);

/*
 * Makes one incident of each first cause and its repeats, and ranks them. A first cause is an
 * anomaly that no other explains.
 */
#pragma once

#include "query/findings/detection/anomaly.h"

typedef struct Incident {
    uint32_t cause; /* the position of the anomaly that caused its most severe occurrence */
    SpanList occurrences;
    uint64_t period_ns; /* or 0 */
    double severity;
} Incident;

typedef VEC(Incident) IncidentList;

void incident_list_deinit(IncidentList *list);

/* How much an anomaly matters, on one scale for all measures. */
double anomaly_severity(const Anomaly *anomaly);

/*
 * Fills an empty list, the most severe first, from linked anomalies in order of their start.
 * `covered` is all the time that was judged. Returns 0 or -ENOMEM.
 */
int incidents_make(const AnomalyList *anomalies, Span covered, IncidentList *out);

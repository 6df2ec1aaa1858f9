/*
 * Puts each anomaly under the one that explains it. Two must coincide in time, and then what they
 * measure says which way the cause runs: a storm of processes uses CPU time, which makes others
 * wait for a CPU, which makes their clients wait for the network.
 */
#pragma once

#include "query/findings/detection/anomaly.h"

/* A cause is sought among so many anomalies to each side, which keeps the work linear. */
enum { CAUSES_REACH = 2000 };

/* Sets each anomaly's `cause`, in a list that is in order of their start. */
void causes_link(const SeriesSet *set, AnomalyList *anomalies);

/* The position of the first cause behind an anomaly, which may be its own. */
uint32_t causes_root(const AnomalyList *anomalies, uint32_t position);

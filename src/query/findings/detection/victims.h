/*
 * Finds the programs that a new job kept from a CPU. The job gives the time to look at, so a rise
 * counts here that has too few samples to stand out in a search of all times.
 */
#pragma once

#include "query/findings/detection/anomaly.h"

/* Adds their waits to a list that is in order, and keeps it so. Returns 0 or -ENOMEM. */
int victims_add(const SeriesSet *set, AnomalyList *anomalies);

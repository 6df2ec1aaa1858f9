/* Takes out the anomalies that are real changes, but part of any machine's life, or found twice. */
#pragma once

#include "query/findings/detection/anomaly.h"

/* It also sets `is_new_job`, and leaves those that stay in order of their start. */
void anomalies_drop_ordinary(const SeriesSet *set, AnomalyList *anomalies);

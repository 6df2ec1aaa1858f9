/* Keeps MetricsFile= fresh, for the textfile collector of Prometheus's node exporter. */
#pragma once

#include "daemon/control/request.h"

typedef struct Metrics Metrics;

int metrics_new(Metrics **out, Service *service);
void metrics_free(Metrics *metrics);

/* Writes the file soon, in the background, and every 15 s from then on. */
void metrics_update(Metrics *metrics);

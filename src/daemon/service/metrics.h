/* Keeps MetricsFile= fresh, for the textfile collector of Prometheus's node exporter. */
#pragma once

#include <systemd/sd-event.h>

#include "common/base/buffer.h"

typedef struct Metrics Metrics;

typedef void MetricsFormatter(void *context, Buffer *out);

/* `path` is not copied, and may change. While it is empty, nothing is written. */
int metrics_new(Metrics **out, sd_event *loop, const char *path, MetricsFormatter *format,
                void *context);
void metrics_free(Metrics *metrics);

/* Writes the file soon, in the background, and every 15 s from then on. */
void metrics_update(Metrics *metrics);

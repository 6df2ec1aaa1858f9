/* The daemon's health, for the `status` request and for Prometheus. */
#pragma once

#include "daemon/control/request.h"
#include "daemon/recording/recording.h"

RequestHandler request_status;

/* Adds a data line for each event: the rate that was set and, unless `stats` is NULL, its counts
 * and the rate that `level` leaves. */
void status_add_events(Request *request, const EventSet *event_set, const RecordingStats *stats,
                       BudgetLevel level);

/* Appends the same figures in Prometheus's text format. They reveal nothing about any user. */
void status_format_metrics(Service *service, Buffer *out);

/* Adds how waiting threads are sampled to the reply's values. */
void status_add_waiting(Request *request, const WaitingStats *stats);

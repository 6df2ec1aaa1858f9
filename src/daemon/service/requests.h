/* Every request of the control socket. docs/protocol.md has their words. */
#pragma once

#include "daemon/control/server.h"

extern const RequestType request_table[];

/*
 * In client-recording.c: a client's own recording. It lives in memory, and its XML crosses the
 * socket as a descriptor, so the daemon writes to nothing that a client names.
 */
RequestHandler request_record, request_progress, request_take, request_finish_recording;

/* In counter-requests.c: events and counters. */
RequestHandler request_counters, request_events, request_resolve;
RequestHandler request_enable, request_disable;
RequestHandler request_allocate, request_start, request_stop, request_read;
RequestHandler request_release_allocation;

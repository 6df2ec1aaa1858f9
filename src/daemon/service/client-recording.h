/*
 * The requests for a client's own recording. It lives in memory, and its XML crosses the socket as
 * a descriptor, so the daemon writes to nothing that a client names.
 */
#pragma once

#include "daemon/control/request.h"

RequestHandler request_record, request_progress, request_take, request_finish_recording;

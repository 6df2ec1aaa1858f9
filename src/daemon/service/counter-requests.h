/* The requests about events and counters. docs/protocol.md has their words. */
#pragma once

#include "daemon/control/request.h"

RequestHandler request_counters, request_events, request_resolve;
RequestHandler request_enable, request_disable;
RequestHandler request_allocate, request_start, request_stop, request_read;
RequestHandler request_release_allocation;

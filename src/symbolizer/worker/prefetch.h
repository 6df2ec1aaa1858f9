/*
 * Fetches the memory that a runtime's reader will need for JIT code or script frames.
 *
 * Each address leads through a few pages that no other does, and on a busy machine a round trip
 * for each takes longer than a JVM takes to bring new addresses. So all addresses are tried out
 * together, and the pages that they lack are fetched together, until none lacks any. The first
 * round also brings the pages that the last such request used.
 */
#pragma once

#include "symbolizer/worker/runtime-requests.h"

/* It only saves time, so it never fails. */
void prefetch_for_code(const RuntimeRequests *requests, bool for_rules);

/* Adds a location for each of the request's keys. A trial that lacked nothing is the answer. */
int prefetch_and_name_frames(const RuntimeRequests *requests, Catalog *catalog,
                             uint32_t *out_locations);

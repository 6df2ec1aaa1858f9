/* What replies say about language runtimes. */
#pragma once

#include "common/profile/languages.h"
#include "daemon/control/request.h"
#include "daemon/runtimes/runtime-stats.h"

/* Adds what goes without script frames, and why. */
void runtime_status_add_problems(Request *request, const RuntimeStats *stats);

/* Adds a data line for each runtime in `Runtimes=`. */
void runtime_status_add_counts(Request *request, const RuntimeStats *stats, Languages runtimes);

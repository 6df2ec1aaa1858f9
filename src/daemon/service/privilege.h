/* What the daemon may do. */
#pragma once

#include "common/base/error.h"

/*
 * Gives up for good every capability that the job does not need. Capabilities belong to a thread,
 * so call it before any other starts.
 */
int privilege_reduce(Error *error);

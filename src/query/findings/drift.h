/* Finds a steady climb, such as a leak, which has no edge and may fill the whole span. */
#pragma once

#include "query/findings/trace.h"

/* `ratio` is the least by which it must multiply the rate. A trace has one drift at most. */
bool drift_find(const Trace *trace, double ratio, Rise *out);

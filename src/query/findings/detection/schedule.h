/* Tells whether some times keep a schedule. */
#pragma once

#include "common/base/vec.h"

/*
 * Takes times in order, each known to within `step` seconds. If three or more and most of them
 * follow one period, it returns that and sets `on_time` for those that do. Otherwise it returns 0.
 */
uint64_t schedule_find(const uint64_t *times_ns, size_t count, uint32_t step, bool *on_time);

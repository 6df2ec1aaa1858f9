/*
 * Gives a window's stacks their numbers in the spool.
 *
 * A frame of JIT code is new with each JIT stamp, as other code may lie at its address by then. So
 * a stack that repeats is new too, until its frames are named. If they then have the names of an
 * earlier stack, it takes that one's number, and is not stored again.
 */
#pragma once

#include "daemon/windows/window.h"

/* Numbers the stacks that were added since the last call. Their positions do not change. */
int window_number_stacks(Window *window);

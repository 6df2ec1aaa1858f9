/* Tells what a thread waits for, and above all whether it only waits for work. */
#pragma once

#include "common/spool/wait-state.h"

/*
 * Never gives WAIT_NONE. The stack's frames may lack names, or be a placeholder alone, and `state`
 * may hold numbers that a later release added. A wait that may well be trouble is not WAIT_IDLE.
 */
WaitKind wait_classify(const Profile *profile, const Stack *stack, WaitState state);

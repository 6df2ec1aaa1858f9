/* What programs and functions are called in formats that have one word for each. */
#pragma once

#include "common/base/buffer.h"
#include "common/profile/frames.h"

#define NAME_TRUNCATED "[truncated]" /* stands for the callers that a stack did not reach */

/* Whether its weights are CPU time. */
bool event_counts_time(const Profile *profile, const ProfileEvent *event);

const char *program_name(const Profile *profile, const Process *process);

/* Appends the function's name. Code without one is told apart by its module: `[libz.so.1]`. */
void frame_append_name(Buffer *out, const Catalog *catalog, const Frame *frame);

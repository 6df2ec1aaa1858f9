/* A table for spreadsheets and data frames, as RFC 4180 has it. */
#pragma once

#include "common/profile/profile.h"
#include "export/stream/output.h"

/*
 * Writes a header row, and a row for each event, thread, CPU and source line, the heaviest first.
 * Waits go to their own frame (own-frame.h), and add the columns `wait` and `on`.
 */
int csv_write(const Profile *profile, OutputStream *stream);

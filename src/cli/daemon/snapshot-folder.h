/* Where the daemon keeps its snapshots. */
#pragma once

#include "common/base/buffer.h"

/* Asks the daemon or, if none tells, follows its settings. Appends the path; 0 or -ENOMEM. */
int snapshot_folder_find(Buffer *out);

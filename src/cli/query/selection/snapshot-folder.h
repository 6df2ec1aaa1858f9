/* Where the daemon keeps its snapshots. */
#pragma once

#include "common/base/buffer.h"

/* Asks the daemon or, if none tells, follows its settings. Appends the path; 0 or -ENOMEM. */
int snapshot_folder_find(Buffer *out);

/* Replaces `folder` if the text of a settings file sets StateDirectory=. It judges nothing else. */
void snapshot_folder_from_settings(const char *text, char *folder, size_t folder_bytes);

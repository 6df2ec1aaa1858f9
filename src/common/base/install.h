/*
 * Finds the other parts of perfsnap from where this program lies, installed or in a build folder.
 */
#pragma once

#include "common/base/buffer.h"

typedef enum InstalledPart {
    PART_DAEMON,
    PART_EXPORTER,
    PART_HISTORY,
    PART_SYMBOLIZER,
} InstalledPart;

/* Replaces `out` with the part's path. On -ENOENT, that is where it should have been. */
int install_find(InstalledPart part, Buffer *out);

/* A script frame is a module offset in the FILE_SCRIPTS of its process. */
#pragma once

#include "daemon/processes/processes.h"
#include "daemon/stacks/offset-table.h"

/*
 * Returns the id, -ENOENT for a process without scripts, or -ENOMEM. A new one is queued for its
 * name at once, as only the living process has that.
 */
int script_offset(OffsetTable *table, Files *files, const ProcessImage *image,
                  const ScriptKey *key);

/* The frame that reports show as a stack's innermost: with scripts, they hide the runtime's own. */
uint32_t script_first_shown(const OffsetTable *table, const Files *files, const uint32_t *frames,
                            uint32_t depth);

/* Gives a script frame its module offset, in the FILE_SCRIPTS of its process. */
#pragma once

#include "daemon/processes/processes.h"
#include "daemon/stacks/offset-table.h"

/*
 * Returns the id, -ENOENT for a process without scripts, or -ENOMEM. A new one is queued for its
 * name at once, as only the living process has that.
 */
int script_offset(OffsetTable *table, Files *files, const ProcessImage *image,
                  const ScriptKey *key);

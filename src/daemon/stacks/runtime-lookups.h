/* Which lookups are for a process's runtime, and when those may be sent. */
#pragma once

#include "daemon/processes/files.h"
#include "daemon/stacks/offset-table.h"

/* A process has one such lookup of names under way at a time, so processes take turns. */
enum { RUNTIME_LOOKUP_MAX_OFFSETS = 256 };

/* The FILE_SCRIPTS whose runtime is asked about a file's offsets, now or very soon; or NULL. */
File *runtime_lookup_scripts(const Files *files, File *file /* or NULL */);

/* Whether its memory has yet to be opened and confirmed or, for names, its turn has yet to come. */
bool runtime_lookup_must_wait(const File *scripts, bool is_for_names);

/* Moves the offsets that a runtime is to name from `want_name` to `want_script`. */
void runtime_lookup_take_names(const Files *files, OffsetTable *table);

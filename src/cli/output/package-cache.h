/*
 * Remembers searches for debug packages, as one takes ten times as long as a short report. The file
 * is perfsnap/debug-packages in the user's cache folder. A failure only costs the next search.
 */
#pragma once

#include "cli/output/packages.h"

/* As packages_find_debug(). */
DebugPackage package_cache_find_debug(const char *path, const char *build_id);

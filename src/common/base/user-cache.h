/* Where a user's own caches go: `perfsnap/` in XDG_CACHE_HOME, or else in `~/.cache`. */
#pragma once

#include <limits.h>

/*
 * Gives that folder's path with `suffix` added, and makes no folder. It is -EACCES if the home is
 * missing or another user's, as it may be under sudo. For root, so is a path that leads through any
 * folder or link of another user, who could point it elsewhere.
 */
int user_cache_path(const char *suffix, char out[static PATH_MAX]);

/* The confinement of the daemon's workers. */
#pragma once

#include "common/base/error.h"

enum { NOBODY = 65534 }; /* the user and the group that own nothing */

/*
 * Gives up, for good, everything but computing and using the descriptors that are already open.
 * Root becomes nobody, all capabilities go, and the heap is limited to `memory_bytes`. From then
 * on, opening a file, making a socket, starting a process or thread and signalling another process
 * fail with EPERM.
 *
 * Call it from the only thread, before reading any input, and after whatever loads files lazily,
 * such as tzset() and iconv_open(). Sanitizers get no memory limit, and no leak check at exit.
 */
int sandbox_enter(size_t memory_bytes, Error *error);

/*
 * The same, for a worker that keeps a folder, which becomes its working folder. Root becomes that
 * folder's owner and group. The worker may read, write, make and remove files and folders there.
 * Elsewhere it can only look up names, if Landlock is to be had; without, it has its user's rights.
 */
int sandbox_enter_folder(int folder_fd, size_t memory_bytes, Error *error);

/* Whether this build has a sanitizer, whose shadow memory no limit would hold. */
bool sandbox_is_sanitized(void);

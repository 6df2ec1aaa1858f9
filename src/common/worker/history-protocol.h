/*
 * How the daemon uses perfsnap-history, which does one request and exits.
 *
 * The request is its arguments, with the history's folder as descriptor 3:
 *
 *     add LIMITS        adds the window whose columns are on standard input
 *     maintain LIMITS   sums, coarsens and erases what is due, for about a second at most
 *     missing           says which of the snapshots named on standard input, one a line, it lacks
 *     forget since_ns= until_ns=
 *
 * LIMITS are `keep_ns= max_bytes= keep_free_bytes=`. With `maintain=yes`, `add` goes on to do that.
 *
 * The reply on standard output is laid out as in the control protocol. Its data lines are
 *
 *     step_seconds= start_ns=   how far back each size of step reaches
 *     damaged=PATH bytes=       a stretch that was set aside
 *     newer=PATH bytes=         one from a newer release
 *     missing=                  a line of the input, from 0
 *
 * and its values `bytes=`, `more=1` if maintenance is still due, and `erased_start_ns=` and
 * `erased_end_ns=` after `forget`.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

#include "common/base/units.h"

#define HISTORY_DEFAULT_KEEP_NS (90 * NS_PER_DAY)
#define HISTORY_DEFAULT_MAX_BYTES (2048 * MIB)

enum { HISTORY_FOLDER_FD = 3, HISTORY_LIFELINE_FD };

/* Whether a window failed to enter through its own fault or its stretch's, so that others may. */
static inline bool history_is_refusal(int code)
{
    switch (-code) {
    case EBADMSG:
    case EEXIST:
    case EFBIG:
    case EINVAL:
    case ENAMETOOLONG:
    case EPROTONOSUPPORT:
    case EACCES:
    case EPERM:
    case EISDIR:
    case ENOTDIR:
        return true;
    default:
        return false;
    }
}

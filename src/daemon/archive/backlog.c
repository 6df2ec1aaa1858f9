#include "daemon/archive/backlog.h"

#include <string.h>

/* Beyond either bound, the newest window is abandoned. */
enum { BACKLOG_MAX_WINDOWS = 256 };
#define BACKLOG_MAX_MEMORY_BYTES (32 * MIB) /* spools lie in memory while the disk is full */

PendingSpool backlog_take(Backlog *backlog, PendingSpool *window)
{
    PendingSpool taken = *window;
    const PendingSpool *end = backlog->items + --backlog->count;
    memmove(window, window + 1, (size_t)(end - window) * sizeof(*window));
    return taken;
}

PendingSpool *backlog_find(const Backlog *backlog, uint64_t sequence)
{
    VEC_FOREACH (window, backlog)
        if (window->sequence == sequence)
            return window;
    return NULL;
}

PendingSpool *backlog_find_due(const Backlog *backlog)
{
    VEC_FOREACH (window, backlog)
        if (window->due)
            return window;
    return NULL;
}

PendingSpool *backlog_find_excess(const Backlog *backlog, uint64_t last_sequence)
{
    bool too_many = backlog->count > BACKLOG_MAX_WINDOWS;
    uint64_t memory_bytes = 0;
    PendingSpool *newest = NULL;
    VEC_FOREACH (window, backlog) {
        /* The latest window is spared until it has been tried, however large it is. */
        bool spared = window->failures == 0 && window->sequence == last_sequence;
        uint64_t stuck_bytes = spared ? 0 : window->memory_bytes;
        memory_bytes += stuck_bytes;
        if ((too_many || stuck_bytes > 0) && (!newest || window->sequence > newest->sequence))
            newest = window;
    }
    return too_many || memory_bytes > BACKLOG_MAX_MEMORY_BYTES ? newest : NULL;
}

void backlog_make_all_due(Backlog *backlog)
{
    VEC_FOREACH (window, backlog)
        window->due = true;
}

void backlog_make_least_tried_due(Backlog *backlog)
{
    PendingSpool *least_tried = NULL;
    VEC_FOREACH (window, backlog)
        if (!least_tried || window->failures < least_tried->failures)
            least_tried = window;
    if (least_tried)
        least_tried->due = true;
}

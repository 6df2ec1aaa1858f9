#include "daemon/runtimes/runtime-stats.h"

#include <stdio.h>

#include "common/base/text.h"

void runtime_stats_note_unread(RuntimeStats *stats, const char *program, Language language,
                               const char *reason)
{
    UnreadRuntime noted = {.language = language};
    snprintf(noted.program, sizeof(noted.program), "%s", program);
    snprintf(noted.reason, sizeof(noted.reason), "%s", reason);
    for (unsigned i = 0; i < stats->unread_count; i++)
        if (text_equal(stats->unread[i].program, noted.program) &&
            text_equal(stats->unread[i].reason, noted.reason))
            return;
    if (stats->unread_count == UNREAD_RUNTIMES_SHOWN)
        memmove(stats->unread, stats->unread + 1, --stats->unread_count * sizeof(noted));
    stats->unread[stats->unread_count++] = noted;
}

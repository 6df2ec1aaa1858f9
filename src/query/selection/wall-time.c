#include "query/selection/wall-time.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { DAY_S = 86400 }; /* more than any offset, and less than half the time between two changes */

long wall_time_offset(time_t instant)
{
    struct tm parts = {0};
    localtime_r(&instant, &parts);
    return parts.tm_gmtoff;
}

/* mktime() cannot do this: it picks one instant, and not every change is one of summer time. */
WallTime wall_time_find(time_t wall)
{
    long before = wall_time_offset(wall - DAY_S);
    long after = wall_time_offset(wall + DAY_S);
    bool shown_before = wall_time_offset(wall - before) == before;
    bool shown_after = wall_time_offset(wall - after) == after;
    if (before != after && shown_before == shown_after)
        return (WallTime){
            wall, shown_before ? OCCURS_TWICE : OCCURS_NEVER, {wall - before, wall - after}};
    time_t instant = wall - (shown_before ? before : after);
    return (WallTime){wall, OCCURS_ONCE, {instant, instant}};
}

OffsetText wall_time_offset_text(long offset_s)
{
    long minutes = labs(offset_s) / 60;
    OffsetText out;
    snprintf(out.text, sizeof(out.text), "%c%02ld:%02ld", offset_s < 0 ? '-' : '+', minutes / 60,
             minutes % 60);
    return out;
}

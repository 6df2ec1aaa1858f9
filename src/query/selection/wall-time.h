/*
 * What the local clocks show. Where they go back, they show some times twice, and where they go
 * forward they leave some out. A wall time is counted in seconds, as timegm() counts its parts.
 */
#pragma once

#include <time.h>

typedef enum Occurrence { OCCURS_NEVER, OCCURS_ONCE, OCCURS_TWICE } Occurrence;

typedef struct WallTime {
    time_t wall;
    Occurrence occurs;
    time_t instants[2]; /* by the offset before and after the change; equal if it occurs once */
} WallTime;

WallTime wall_time_find(time_t wall);

/* The seconds by which the local clocks are ahead of UTC at an instant. */
long wall_time_offset(time_t instant);

typedef struct OffsetText {
    char text[32];
} OffsetText;

/* `+01:00`. */
OffsetText wall_time_offset_text(long offset_s);

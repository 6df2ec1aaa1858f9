/* An event's weight second by second, drawn as small bars. All zeros is an empty timeline. */
#pragma once

#include <jansson.h>

#include "cli/output/terminal.h"
#include "common/profile/profile.h"
#include "query/selection/span.h"

typedef struct TimelinePoint {
    uint64_t second; /* since 1970, less the phase */
    double weight;
} TimelinePoint;

typedef struct Timeline {
    VEC(TimelinePoint) points; /* only the seconds that have samples */
    Index index;
    uint64_t phase_ns; /* its seconds begin where those of the first profile do */
    uint64_t untimed_samples;
    bool of_time;
} Timeline;

void timeline_deinit(Timeline *timeline);

/* The profile must have one event at most. Returns 0 or -ENOMEM. */
int timeline_add(Timeline *timeline, const Profile *profile);

/* A bar is as high as its busiest second, so that no spike is averaged away. */
void timeline_draw(const Timeline *timeline, const SpanList *covered, const Terminal *terminal,
                   Buffer *out);

/* The points in order, or NULL without memory. */
json_t *timeline_to_json(const Timeline *timeline);

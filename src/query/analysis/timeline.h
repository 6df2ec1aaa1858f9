/* An event's weight second by second. All zeros is an empty timeline. */
#pragma once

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

/* Puts the points in the order of time. Add no more after that. */
void timeline_sort(Timeline *timeline);

/* When one of the timeline's seconds starts, since 1970. */
uint64_t timeline_start_ns(const Timeline *timeline, uint64_t second);

enum { BARS_MAX = 240 };

#define BAR_NOT_SAMPLED (-1.0)

/* A bar is as high as its busiest second, so that no spike is averaged away. */
typedef struct Bars {
    uint64_t first_second, seconds_each;
    size_t count, peak_bar;
    double heights[BARS_MAX];
    TimelinePoint peak;
} Bars;

/* Divides the covered time into at most `room` bars, up to BARS_MAX. `bars` must be all zeros. */
void timeline_to_bars(const Timeline *timeline, const SpanList *covered, size_t room, Bars *bars);

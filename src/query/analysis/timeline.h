/* An event's weight second by second. All zeros is an empty timeline. */
#pragma once

#include "common/profile/profile.h"
#include "query/selection/span-text.h"

typedef struct TimelinePoint {
    uint64_t second; /* since 1970 */
    Count count;
    double rate; /* the estimated weight for each second that was sampled */
} TimelinePoint;

typedef struct Timeline {
    VEC(TimelinePoint) points; /* only the seconds that have samples, or missed some */
    Index index;
    uint64_t untimed_samples;
    bool of_time;
} Timeline;

void timeline_deinit(Timeline *timeline);

/* The profile must have one event at most. Returns 0 or -ENOMEM. */
int timeline_add(Timeline *timeline, const Profile *profile);

/* Puts the points in the order of time, and gives them their rates. Add no more after that. */
void timeline_finish(Timeline *timeline, const SpanList *sampled);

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

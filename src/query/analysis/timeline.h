/*
 * An event's weight second by second. Of a step, the history knows the busiest second and the mean
 * of the rest. All zeros is an empty timeline.
 */
#pragma once

#include "common/profile/profile.h"
#include "query/selection/span-text.h"

typedef struct TimelinePoint {
    uint64_t second; /* since 1970 */
    Count count;
    double rate; /* the estimated weight for each second that was sampled */
} TimelinePoint;

/* A step, less its busiest second. */
typedef struct TimelineStep {
    Span span;
    Count count;
    double rate;
} TimelineStep;

typedef struct Timeline {
    /*
     * Beyond this many points, only the busiest second of each minute is kept. That takes profiles
     * that come oldest first. 0 is no limit.
     */
    size_t points_max;
    bool by_minute; /* it has come to that */

    VEC(TimelinePoint) points; /* only the seconds that have samples, or missed some */
    Index index;
    VEC(TimelineStep) steps;
    uint64_t untimed_samples;
    bool of_time;
    SampleKind kind;
} Timeline;

void timeline_deinit(Timeline *timeline);

/* The profile must have one event at most. Returns 0 or -ENOMEM. */
int timeline_add(Timeline *timeline, const Profile *profile);

/* The same for the entries that `chosen` marks. What a second lost is not shared out to them. */
int timeline_add_entries(Timeline *timeline, const Profile *profile, const bool *chosen);

/* Sorts the points and gives them their rates. Add no more after that. Returns 0 or -ENOMEM. */
int timeline_finish(Timeline *timeline, const SpanList *sampled);

enum { BARS_MAX = 240 };

#define BAR_NOT_SAMPLED (-1.0)

/*
 * A bar is as high as its busiest second, so that no spike is averaged away, or else as the mean of
 * its steps.
 */
typedef struct Bars {
    uint64_t first_second, seconds_each;
    size_t count, peak_bar;
    double heights[BARS_MAX], top;
    TimelinePoint peak;
} Bars;

/* Divides the covered time into at most `room` bars, up to BARS_MAX. `bars` must be all zeros. */
void timeline_to_bars(const Timeline *timeline, const SpanList *covered, size_t room, Bars *bars);

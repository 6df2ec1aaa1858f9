/*
 * The timelines of a ranking's first rows. Which those are is known only once all is read, so the
 * profiles are kept if they are few or came from a pipe, and otherwise read again.
 */
#pragma once

#include "query/analysis/ranking.h"
#include "query/analysis/timeline.h"
#include "query/selection/read.h"

enum { ROW_TIMELINES_MAX = 10 };

/* All zeros is empty. */
typedef struct RowTimelines {
    U32Vec rows;                           /* positions in the ranking */
    Timeline timelines[ROW_TIMELINES_MAX]; /* beside them */
    VEC(Profile) kept;
    size_t offered_bytes;
    bool must_read_again;
} RowTimelines;

void row_timelines_deinit(RowTimelines *lines);

/* Offers each profile that was ranked, which it may TAKE(). Returns 0 or -ENOMEM. */
int row_timelines_offer(RowTimelines *lines, const Selection *selection, Profile *profile);

/* What was read into a ranking, and how its rows are chosen. */
typedef struct RankedReading {
    const Selection *selection;
    const Coverage *coverage;
    Ranking *ranking;
    bool cumulative;
    size_t limit;      /* from 1 to ROW_TIMELINES_MAX */
    size_t points_max; /* as in Timeline */
} RankedReading;

/* Fills and finishes the timelines. Returns as selection_read(). */
int row_timelines_finish(RowTimelines *lines, const RankedReading *reading, ReadObserver *observer,
                         Error *error);

/*
 * The part of a filter that cuts time, at the whole second nearest to each bound. A span gets its
 * share of the samples without a second (spread.h), and adjacent spans add up exactly.
 */
#pragma once

#include "common/profile/profile.h"
#include "query/selection/span-text.h"

typedef struct TimedSamples {
    Count all;          /* an entry's samples that have a second */
    Count within;       /* those that the span gets, with a second or without */
    uint64_t estimated; /* the latter alone */
    bool is_part;       /* the span does not get them all */
} TimedSamples;

typedef struct TimeCut {
    Profile *profile;
    uint64_t seconds;        /* in the profile */
    uint64_t first, end;     /* the seconds that are kept; there may be none */
    VEC(TimedSamples) timed; /* by entry, once it is applied */
    U64Vec symbol_hashes;    /* of their names; likewise */
} TimeCut;

/* A bound of 0 is none. */
TimeCut time_cut_of(Profile *profile, uint64_t since_ns, uint64_t until_ns);
void time_cut_deinit(TimeCut *cut);

static inline bool time_cut_drops_any(const TimeCut *cut)
{
    return cut->first > 0 || cut->end < cut->seconds;
}

/* The time that is kept. */
Span time_cut_span(const TimeCut *cut);

/*
 * Cuts the entries' counts, the time buckets, the losses and what the CPUs lost. Entries keep their
 * positions, and seconds their numbers. Returns 0 or -ENOMEM.
 */
int time_cut_apply(TimeCut *cut);

/* What a selection really covered, which every answer states. All zeros is nothing. */
#pragma once

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/profile/profile.h"
#include "query/selection/span-text.h"
#include "query/selection/unmatched.h"

#define GAP_MIN_NS NS_PER_S /* files that lie closer than this count as adjacent */

typedef struct Coverage {
    SampleKind kind;          /* all that follows is of this kind of sample */
    Lacks lacks;              /* what any of its profiles does not say */
    uint64_t undated_ns;      /* the duration of those that lack a start, and so are in no span */
    char *unit;               /* of its first event, or NULL */
    bool is_not_cpu;          /* that event is; see ProfileEvent */
    SpanList spans;           /* in order and apart: what lies between them are the gaps */
    SpanList sampled, paused; /* the parts of `spans` with and without a selected event */
    TextList hosts;
    VEC(SpanList) host_spans;      /* beside `hosts`: when each was sampled */
    uint64_t source_time_ns;       /* more than the hosts' time where files overlap */
    TextList events, other_events; /* those that were selected, and those that were not */
    TextList damaged;              /* the paths of the files that were skipped */
    TextList cpus_without_counter; /* each a list of CPUs and its host */
    size_t files;                  /* the snapshots, be they read as files or from the history */
    size_t without_code;           /* those of them whose machine code was wanted, and is gone */
    bool under_way;                /* it also holds a window that is no snapshot yet */
    uint64_t samples, lost, throttled;
    uint64_t throttled_ns;
    uint64_t stalled_ns;     /* the time that lost most of its samples: see loss.h */
    uint64_t unestimated_ns; /* the part of it for which the selection got no estimate */
    Count total;             /* where it has `missed` weight, rates are estimated */
    Count unnamed;           /* in code that has no name */
    uint64_t estimated;      /* samples without a second, taken in proportion to the span */
    uint64_t idle;           /* samples of the idle loop, or of idle waits, that were left out */
    double idle_weight;      /* months of parked threads would pass 2^64 */
    Reduction reduced;
    BudgetLevel budget_level;
    SpanList steps;               /* the time that was read from coarse steps */
    uint32_t step_seconds;        /* the coarsest of them, or 0 */
    uint32_t summed_step_seconds; /* the coarsest whose exact sums were read in its place, or 0 */
    uint64_t thinned;             /* samples whose stacks lack their middle frames */
    uint64_t estimated_in_steps;  /* the part of `estimated` that comes from cutting a step */
    uint64_t undecided;       /* thinned samples that may hold a function of --focus or --ignore */
    SpanList without_threads; /* the steps that were left out, as threads were selected */
    Unmatched unmatched;      /* the values of filters that matched nothing */
    uint64_t cut_ns;          /* the time outside the span, of the files that it cuts */
    uint64_t outside_ns;      /* the time of the files that lie wholly outside it */
} Coverage;

void coverage_deinit(Coverage *coverage);

/* Counts all that one profile says of the coverage's kind. Returns 0 or -ENOMEM. */
int coverage_add(Coverage *coverage, const Profile *profile);

/* The time in which any host was sampled, or 0 if that is not known. */
uint64_t coverage_duration_ns(const Coverage *coverage);

/* Whether there are snapshots, and all their time is a pause. */
static inline bool coverage_is_all_paused(const Coverage *coverage)
{
    return coverage->paused.count > 0 && coverage->sampled.count == 0;
}

/* The time in which one host was sampled, or 0. */
uint64_t coverage_host_duration_ns(const Coverage *coverage, const char *host);

/* The time in which a source sampled one of a profile's events, summed over its sources. */
uint64_t coverage_sampled_ns(const Profile *profile);

/* The time that counts twice, because two files of one host cover it. */
uint64_t coverage_overlap_ns(const Coverage *coverage);

/* From the first start to the last end. */
Span coverage_span(const Coverage *coverage);

/* Appends the gaps of GAP_MIN_NS or more. Returns 0 or -ENOMEM. */
int coverage_gaps(const Coverage *coverage, SpanList *gaps);

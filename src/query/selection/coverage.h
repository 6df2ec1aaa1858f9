/* What a selection really covered, which every answer states. All zeros is nothing. */
#pragma once

#include <jansson.h>

#include "common/base/text.h"
#include "common/profile/profile.h"
#include "query/selection/span.h"

enum { EXIT_DAMAGED = 1 }; /* the answer was given, but without some files */

typedef struct Coverage {
    SpanList spans; /* in order and apart: what lies between them are the gaps */
    TextList hosts;
    VEC(SpanList) host_spans;      /* beside `hosts` */
    uint64_t source_time_ns;       /* more than the hosts' time where files overlap */
    TextList events, other_events; /* those that were selected, and those that were not */
    TextList damaged;              /* the paths of the files that were skipped */
    size_t files;
    uint64_t samples, lost, throttled;
    uint64_t unnamed;   /* samples in code that has no name */
    uint64_t estimated; /* samples without a second, taken in proportion to the span */
    uint64_t idle;      /* samples of the idle loop that were left out */
    Reduction reduced;
} Coverage;

void coverage_deinit(Coverage *coverage);

/* Returns the position of `text`, which it appends if the list lacks it, or -ENOMEM. */
int text_list_intern(TextList *list, const char *text);

/* Counts one file's profile. Returns 0 or -ENOMEM. */
int coverage_add(Coverage *coverage, const Profile *profile);

/* The time in which any host was sampled. */
uint64_t coverage_duration_ns(const Coverage *coverage);

/* The same, with each host's time counted. */
uint64_t coverage_host_time_ns(const Coverage *coverage);

/* Appends a few lines for people: span, gaps, lost samples and the share without names. */
void coverage_describe(const Coverage *coverage, Buffer *out);

/* The same as an object, or NULL without memory. */
json_t *coverage_to_json(const Coverage *coverage);

/* The exit status of a verb that has given its answer. */
static inline int coverage_exit_status(const Coverage *coverage)
{
    return coverage->damaged.count > 0 ? EXIT_DAMAGED : EXIT_SUCCESS;
}

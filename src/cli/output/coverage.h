/* The lines in which every answer says what it covers. */
#pragma once

#include "cli/output/json.h"
#include "query/selection/coverage.h"

/* Appends the span, the gaps, the lost samples and the share without names. */
void coverage_describe(const Coverage *coverage, Buffer *out);

/* Only the lines about steps, and the notes. */
void coverage_describe_caveats(const Coverage *coverage, Buffer *out);

/* Only the lines about time and files, for an answer that is not made of samples. */
void coverage_describe_time(const Coverage *coverage, Buffer *out);

/* The note on what the daemon gave up for its CPU budget, if anything. */
void coverage_describe_budget(const Coverage *coverage, Buffer *out);

/* The coverage as an object, or NULL without memory. */
json_t *coverage_to_json(const Coverage *coverage);

/* The exit status of a verb that has answered: a failure if it had to skip a file. */
static inline int coverage_exit_status(const Coverage *coverage)
{
    return coverage->damaged.count > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* A count of samples, or null where the files have none. */
static inline json_t *samples_to_json(Lacks lacks, uint64_t samples)
{
    return lacks & LACKS_SAMPLES ? json_null() : json_integer((json_int_t)samples);
}

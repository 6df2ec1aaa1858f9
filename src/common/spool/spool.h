/*
 * The spool: one window of a recording, as a log that only grows, and that is whole up to its last
 * good chunk whenever its writer dies. Its layout is in format.h.
 */
#pragma once

#include "common/base/error.h"
#include "common/profile/profile.h"

/* Which symbols keep their machine code. */
typedef enum BytesPolicy { BYTES_NONE, BYTES_HOT, BYTES_ALL } BytesPolicy;

/* A hot symbol has 1% or more of an event's samples. */
static inline bool spool_is_hot(uint64_t samples, uint64_t event_samples)
{
    return samples > 0 && samples * 100 >= event_samples;
}

/* What can be read without building the profile. */
typedef struct SpoolSummary {
    uint64_t sequence;
    uint64_t start_ns, end_ns; /* as the profile will have them */
    uint64_t complete_ns;      /* the end, or the start of the first second that awaits samples */
    char host[65];
    bool finished; /* its writer closed it */
    bool damaged;  /* something other than a torn last write follows the good chunks */
} SpoolSummary;

/*
 * Both read by offset, from the start to the last good chunk. They return -ENODATA for a spool that
 * was cut off before its first chunk ended, and so holds no sample; -EPROTONOSUPPORT for a newer
 * format; and -EBADMSG for what is no spool.
 */
int spool_summarize(int fd, SpoolSummary *out, Error *error);

/* Fills an empty profile. Code is kept for just the symbols that the spool's BytesPolicy names. */
int spool_load(int fd, Profile *profile, Error *error);

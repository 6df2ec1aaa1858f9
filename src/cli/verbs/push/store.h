/* The requests of Pyroscope and Parca, and what their replies mean. */
#pragma once

#include "cli/verbs/push/http.h"
#include "cli/verbs/push/series.h"

typedef enum PushResult {
    RESULT_ACCEPTED,
    RESULT_TOO_LARGE,     /* less may be accepted */
    RESULT_REFUSED,       /* this profile never will be, but others may */
    RESULT_BUSY,          /* the store is away, or takes nothing just now */
    RESULT_FAULT,         /* it failed, which this profile may have caused */
    RESULT_MISCONFIGURED, /* nothing will be accepted until a person acts */
} PushResult;

typedef struct ProfileStore {
    const char *name;
    const char *path;
    const char *content_type;
    uint64_t max_age_ns; /* it refuses older profiles by default; 0 if it does not */

    /* Appends the body of a request. Returns 0 or -ENOMEM. */
    int (*pack)(const SeriesLabels *labels, const Buffer *pprof, Buffer *out);

    /* Gives the reason for all but RESULT_ACCEPTED. The reply is not trusted. */
    PushResult (*classify)(const HttpReply *reply, Error *reason);
} ProfileStore;

extern const ProfileStore pyroscope_store, parca_store;

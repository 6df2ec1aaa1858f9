/* How each kind of profile store is spoken to, and what its answers mean. */
#pragma once

#include "cli/verbs/push/http.h"
#include "cli/verbs/push/series.h"

typedef enum Verdict {
    VERDICT_ACCEPTED,
    VERDICT_TOO_LARGE,     /* less may be accepted */
    VERDICT_REFUSED,       /* this profile never will be, but others may */
    VERDICT_BUSY,          /* the store is away, or takes nothing just now */
    VERDICT_FAULT,         /* it failed, which this profile may have caused */
    VERDICT_MISCONFIGURED, /* nothing will be accepted until a person acts */
} Verdict;

typedef struct Store {
    const char *name;
    const char *path;
    const char *content_type;
    uint64_t max_age_ns; /* it refuses older profiles by default; 0 if it does not */

    /* Appends the body of a request. Returns 0 or -ENOMEM. */
    int (*pack)(const SeriesLabels *labels, const Buffer *pprof, Buffer *out);

    /* Gives the reason for all but VERDICT_ACCEPTED. The reply is not trusted. */
    Verdict (*judge)(const HttpReply *reply, Error *reason);
} Store;

extern const Store pyroscope_store, parca_store;

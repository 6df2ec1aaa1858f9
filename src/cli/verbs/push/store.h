/* The kinds of profile store: how a request is made, and what a reply means. Each has a file. */
#pragma once

#include "cli/verbs/push/batch.h"
#include "cli/verbs/push/reply.h"

typedef struct ProfileStore {
    const char *name;
    const char *path;
    const char *content_type;
    const char *content_encoding; /* or NULL */
    SeriesScheme scheme;
    bool takes_labels; /* a Piece's, of which some may be left out */

    /* The store's default limits, or 0 where it has none. */
    uint64_t max_age_ns;
    uint64_t max_bytes_per_s; /* counted as in Batch */

    PieceSpan *span_of;

    /* Appends the body of a request. -EMSGSIZE means that the batch is too large to be sent. */
    int (*pack)(const Batch *batch, Buffer *out);

    /* With RESULT_ACCEPTED, `reason` is left alone unless the store sent a warning. */
    PushResult (*classify)(const HttpReply *reply, Error *reason);
} ProfileStore;

extern const ProfileStore pyroscope_store, parca_store, otlp_store;

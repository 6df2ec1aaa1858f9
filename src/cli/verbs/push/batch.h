/* What one request holds: a piece of each of several series of one profile. */
#pragma once

#include "cli/verbs/push/series.h"

/* Pyroscope works on so many series of a request at once. More would only wait there. */
enum { BATCH_MAX_PIECES = 256 };

/* A whole series or, of one that is too large, some of its entries. */
typedef struct Piece {
    const Series *series;
    SeriesLabels labels;
    const ProfileEntry *entries; /* at least one */
    size_t count;
    uint64_t number; /* how many pieces of its series come before it */
    Span span;       /* as the store is told */
    Buffer pprof;    /* its entries and span, uncompressed */
} Piece;

/* The span that a store is told for a piece, given that of its source and its `number`. */
typedef Span PieceSpan(Span source, uint64_t number, SeriesScheme scheme);

typedef struct Batch {
    const Profile *profile;
    const SeriesList *list;
    PieceSpan *span_of;
    VEC(Piece) pieces;  /* in the list's order, and no two of one series */
    uint64_t bytes;     /* of their labels and pprof files */
    uint64_t max_bytes; /* the limit that it was filled to */
} Batch;

/* Where a batch begins. */
typedef struct BatchStart {
    uint64_t entry;      /* of the list */
    uint64_t piece;      /* the number of the first piece */
    uint64_t max_stacks; /* a lower limit for the first piece, or 0 */
} BatchStart;

typedef struct BatchLimits {
    uint64_t max_pieces;
    uint64_t max_stacks; /* of a piece */
    uint64_t max_bytes;  /* of a piece, unless it is one stack, and of a batch of several */
} BatchLimits;

void batch_deinit(Batch *batch);

/*
 * Adds pieces to a batch that has only its first three members. How a series is cut does not depend
 * on what else is in the batch, so a piece that is sent again is an exact copy. Returns 0 or
 * -ENOMEM.
 */
int batch_fill(Batch *batch, BatchStart start, const BatchLimits *limits);

/* Whether the piece is the last of its series. */
bool batch_ends_series(const Batch *batch, const Piece *piece);

/* Reads a history. It needs no write access, and never holds up the writer. */
#pragma once

#include "common/base/error.h"
#include "common/base/span.h"
#include "common/profile/abridged.h"

typedef struct HistoryReader HistoryReader;

typedef struct HistoryQuery {
    Span span;
    bool sums_suffice;      /* the question needs no stack, line, thread, pid or second */
    bool without_functions; /* nor a function, so sums may come abridged; see abridged.h */
    bool smallest_sums;     /* it asks when things happened: it gets steps, and the smallest sums */
    uint32_t skipped_kinds; /* a bit for each SampleKind; see blob_decode_without() */

    /*
     * Unless it is NULL, sums may come without programs, cgroups and rare functions, but keep
     * these. It must outlast the reader.
     */
    const FunctionList *whole_functions;

    /* Says whether a host is wanted, so that the others' files are not opened. It may be NULL. */
    bool (*wants_host)(void *context, const char *host);

    /* Called for each stretch or host's folder that cannot be read. The others still are. */
    void (*skipped)(void *context, const char *path, int code, const Error *error);
    void *context;
} HistoryQuery;

/* A window that has entered the history, at whatever step it is kept now. */
typedef struct HistoryWindow {
    Span span;
    uint64_t fingerprint; /* see profile_fingerprint() */
    uint64_t sampled;     /* see sampled_bits() */
} HistoryWindow;

/* One stored profile: a window, a step or sums. No two of a reader hold the same sample. */
typedef struct HistoryPart {
    const char *host, *path; /* the latter is its stretch's */
    Span span;
    uint32_t step_seconds;        /* 0 for a window, and for sums */
    uint32_t summed_step_seconds; /* of sums: the coarsest step that their time is kept in, or 0 */
    bool is_sums;
    const HistoryWindow *windows; /* those that it holds */
    size_t window_count;
} HistoryPart;

/* Finds the parts that overlap the query's span. It gives -ENOENT where there is no history. */
int history_reader_open(const char *folder, const HistoryQuery *query, HistoryReader **out,
                        Error *error);
void history_reader_free(HistoryReader *reader);
DEFINE_CLEANUP(HistoryReader, history_reader_free)

/* They come oldest first. */
size_t history_part_count(const HistoryReader *reader);
const HistoryPart *history_part(const HistoryReader *reader, size_t position);

/*
 * Fills an empty profile. Several threads may call it at once. It gives -ESTALE if the writer has
 * replaced the part since the reader was opened: open another, and start the question again. It
 * gives -EBADMSG, and names the stretch, if the part is damaged or lies in another host's folder.
 */
int history_load(HistoryReader *reader, size_t position, Profile *profile, Error *error);

/* Adds all the time that a history holds, to explain a selection that matches none of it. */
int history_spans(const char *folder, SpanList *spans, Error *error);

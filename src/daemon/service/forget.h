/*
 * The request `forget`. A window goes from spool to snapshot to history, so a span is erased in
 * that order, and nothing is left from which it could come back.
 */
#pragma once

#include "daemon/archive/archive.h"
#include "daemon/archive/history-keeper.h"
#include "daemon/control/request.h"

/* One at a time. All zeros is none. */
typedef struct Forget {
    Request *request;
    Span span;
    uint64_t last_sequence; /* of the windows that had ended when it came */
    size_t windows_awaited; /* those of them that have yet to reach the archive */
} Forget;

/* Reads the span, in whole seconds. `interval_ns` is the schedule's. Returns 0 or a refusal. */
int forget_parse(Request *request, uint64_t interval_ns, Span *out);

/* Erases from the archive, once no window is awaited. */
void forget_begin(const Forget *forget, Archive *archive);
void forget_note_window(Forget *forget, Archive *archive, uint64_t sequence);

/* For the hooks of the archive and the history. The second answers the request, if there is one. */
void forget_in_history(Forget *forget, HistoryKeeper *history, int code, const Erasure *erasure,
                       const Error *error);
void forget_finish(Forget *forget, int code, Span erased, const Error *error);

#include "daemon/service/forget.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/log.h"

/* The schedule ends a window a moment late, which does not make it part of the next interval. */
#define CUT_LATENESS_NS (250 * NS_PER_MS)

int forget_parse(Request *request, uint64_t interval_ns, Span *out)
{
    Span span = {0};
    TRY(request_check_keys(request, (const char *const[]){"since_ns", "until_ns", NULL}));
    if (!TRY(request_number(request, "since_ns", 0, INT64_MAX, &span.start_ns)) ||
        !TRY(request_number(request, "until_ns", 0, INT64_MAX, &span.end_ns)) ||
        span.end_ns <= span.start_ns)
        return ERROR(&request->error, -EINVAL, "give since_ns=, and a later until_ns=");

    /* The names of snapshots have whole seconds, and the history must lose the same windows. */
    span.start_ns -= span.start_ns % NS_PER_S;
    span.end_ns += (NS_PER_S - span.end_ns % NS_PER_S) % NS_PER_S;
    if (interval_ns >= NS_PER_S && span.start_ns % interval_ns == 0)
        span.start_ns += CUT_LATENESS_NS;
    *out = span;
    return 0;
}

void forget_begin(const Forget *forget, Archive *archive)
{
    if (forget->windows_awaited == 0)
        archive_erase(archive, forget->span, forget->last_sequence);
}

void forget_note_window(Forget *forget, Archive *archive, uint64_t sequence)
{
    if (forget->windows_awaited == 0 || sequence > forget->last_sequence)
        return;
    forget->windows_awaited--;
    forget_begin(forget, archive);
}

static void append_span(Buffer *values, const char *prefix, Span span)
{
    if (span.end_ns == 0)
        return;
    words_append(values, "%s_start_ns=%" PRIu64, prefix, span.start_ns);
    words_append(values, "%s_end_ns=%" PRIu64, prefix, span.end_ns);
}

void forget_in_history(Forget *forget, HistoryKeeper *history, int code, const Erasure *erasure,
                       const Error *error)
{
    if (code < 0) {
        forget_finish(forget, code, (Span){0}, error);
        return;
    }
    Buffer *values = &forget->request->values;
    words_append(values, "snapshots=%" PRIu64, erasure->snapshots);
    words_append(values, "spools=%zu", erasure->sequences.count);
    append_span(values, "snapshots", erasure->erased);
    history_keeper_forget(history, forget->span);
}

void forget_finish(Forget *forget, int code, Span erased, const Error *error)
{
    Forget done = TAKE(*forget);
    Request *request = done.request;
    if (!request)
        return;
    append_span(&request->values, "history", erased);
    if (code < 0)
        error_format(&request->error, code, "the span is not all erased: %s",
                     error_text(error, code));
    else
        log_info("erased the span from @%" PRIu64 " to @%" PRIu64 " for user %u",
                 done.span.start_ns / NS_PER_S, done.span.end_ns / NS_PER_S, request->peer.uid);
    request_finish(request, code);
}

/*
 * Pyroscope: the Connect protocol, in which a body is a bare message.
 *
 * It judges each series of a request alone, and keeps those that pass. Its reply gives only the
 * first failure, so it does not tell which were kept. Sending them again is safe all the same: of
 * the profiles with one series and one timestamp, its compaction keeps one.
 */
#include "cli/verbs/push/raw-series.h"
#include "cli/verbs/push/store.h"
#include "common/base/clock.h"
#include "export/formats/packed.h"

/* The pieces of a series are a millisecond apart, or they would be taken for copies. */
static Span span_of(Span source, uint64_t number, SeriesScheme scheme)
{
    uint64_t start_ns = scheme_timestamp_ns(scheme, source) + number * NS_PER_MS;
    return (Span){start_ns, start_ns + (source.end_ns - source.start_ns)};
}

static int pack(const Batch *batch, Buffer *out)
{
    VEC_FOREACH (piece, &batch->pieces) {
        CLEANUP(raw_series_deinit) RawSeries raw = {0};
        TRY(raw_series_init(&raw, piece));
        Store__PyroscopeSeries series = STORE__PYROSCOPE_SERIES__INIT;
        series.n_labels = raw.label_count;
        series.labels = raw.label_pointers;
        series.profile = &raw.profile;
        Store__PyroscopeRequest request = STORE__PYROSCOPE_REQUEST__INIT;
        request.series = &series;
        TRY(packed_append(out, &request.base));
    }
    return 0;
}

static bool says_too_large(const char *body)
{
    return strstr(body, "payload size exceeds limit of") || /* a profile, or all of a request's */
           strstr(body, "exceeds the size limit") ||        /* a profile, in older versions */
           strstr(body, "exceeds the samples count limit") ||
           strstr(body, "larger than configured max"); /* the request as it was sent */
}

static PushResult classify(const HttpReply *reply, Error *reason)
{
    if (reply->status / 100 == 2 && !reply_is_web_page(reply))
        return RESULT_ACCEPTED;

    const char *body = buffer_text(&reply->body);
    bool invalid =
        (reply->status == 400 || reply->status == 422) && !reply_is_from_web_server(reply);
    bool over_limit =
        reply->status == 429 && (strstr(body, "series limit") || says_too_large(body));
    if (!invalid && !over_limit)
        return reply_classify_status(reply, reason);

    reply_explain(reply, reply_quote(reply).text, "", reason);
    return says_too_large(body) ? RESULT_TOO_LARGE : RESULT_REFUSED;
}

const ProfileStore pyroscope_store = {
    .name = "pyroscope",
    .path = "/push.v1.PusherService/Push",
    .content_type = "application/proto",
    .scheme = SERIES_BY_CONTAINER,
    .takes_labels = true,
    .max_age_ns = 3600 * NS_PER_S,
    .max_bytes_per_s = 4 * MIB,
    .span_of = span_of,
    .pack = pack,
    .classify = classify,
};

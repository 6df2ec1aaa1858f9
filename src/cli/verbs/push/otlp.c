/*
 * OTLP over HTTP, for OpenTelemetry's collector and whatever else speaks it.
 *
 * The specification names the four statuses after which a request may be repeated. After any other
 * failure a server may have kept some of it, so it is not sent again, whole or in parts. The
 * exceptions are the replies which say that it was not looked at.
 */
#include "export/formats/otlp.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/verbs/push/requests.pb-c.h"
#include "cli/verbs/push/store.h"
#include "common/base/clock.h"

#define CONTENT_TYPE "application/x-protobuf"

/* The pieces of a series start a millisecond apart, or Pyroscope would take them for copies. */
static Span span_of(Span source, uint64_t number, UNUSED SeriesScheme scheme)
{
    uint64_t start_ns = source.start_ns + number * NS_PER_MS;
    return (Span){start_ns, MAX(start_ns, source.end_ns)};
}

static int pack(const Batch *batch, Buffer *out)
{
    AUTO_VEC VEC(OtlpPiece) pieces = {0};
    size_t stacks = 0;
    VEC_FOREACH (piece, &batch->pieces) {
        TRY(VEC_PUSH(&pieces, (OtlpPiece){piece->entries, piece->count, piece->span.start_ns,
                                          piece->span.end_ns}));
        stacks += piece->count;
    }
    CLEANUP(output_stream_deinit) OutputStream stream = {0};
    TRY(otlp_write_pieces(batch->profile, pieces.items, pieces.count,
                          batch->list->scheme != SERIES_BY_PROCESS, &stream));

    /*
     * The pieces of a request share a dictionary, so none has a size of its own. They were measured
     * as pprof, which has no resources and threads.
     */
    if (stream.buffer.size > batch->max_bytes && stacks > 1)
        return -EMSGSIZE;
    return output_stream_to_gzip(&stream, out);
}

/* Returns NULL if the body is not such a message, or is too long to have been kept whole. */
static void *unpack(const ProtobufCMessageDescriptor *type, const HttpReply *reply)
{
    if (reply->body.size >= REPLY_MAX_BYTES)
        return NULL;
    return protobuf_c_message_unpack(type, NULL, reply->body.size,
                                     (const uint8_t *)buffer_text(&reply->body));
}

static PushResult classify_success(const HttpReply *reply, Error *reason)
{
    Store__OtlpResponse *response = unpack(&store__otlp_response__descriptor, reply);
    if (!response) {
        error_format(reason, 0, "HTTP %ld, but the reply is too long or is not OTLP's; check --url",
                     reply->status);
        return RESULT_REJECTED;
    }
    const Store__OtlpPartialSuccess *partial = response->partial_success;
    int64_t rejected = partial ? partial->rejected_profiles : 0;
    const char *message = partial ? partial->message : "";
    if (rejected != 0)
        error_format(reason, 0, "the store rejected %" PRId64 " of the request's profiles%s%.*s",
                     rejected, message[0] ? ": " : "", QUOTE_MAX_BYTES, message);
    else
        error_format(reason, 0, "%.*s", QUOTE_MAX_BYTES, message);
    store__otlp_response__free_unpacked(response, NULL);
    return rejected != 0 ? RESULT_PARTIAL : RESULT_ACCEPTED;
}

/* A failure should be a Status, but Pyroscope's is plain text, and a proxy's may be anything. */
static ReplyText quote_failure(const HttpReply *reply)
{
    ReplyText type, quote = {""};
    if (!reply_find_field(reply->headers.data, reply->headers.size, "content-type", &type) ||
        !strcasestr(type.text, CONTENT_TYPE))
        return reply_quote(reply);

    Store__OtlpStatus *status = unpack(&store__otlp_status__descriptor, reply);
    if (status) {
        snprintf(quote.text, sizeof(quote.text), "%s", status->message);
        store__otlp_status__free_unpacked(status, NULL);
    }
    return quote;
}

static PushResult result_of_failure(const HttpReply *reply, const char *message)
{
    switch (reply->status) {
    case 429:
    case 502:
    case 503:
    case 504:
        return RESULT_BUSY;
    case 413:
        return RESULT_TOO_LARGE;
    case 400:
        if (strstr(message, "request body too large")) /* the collector's words, in place of 413 */
            return RESULT_TOO_LARGE;
        return reply_is_from_web_server(reply) ? RESULT_MISCONFIGURED : RESULT_REJECTED;
    case 401:
    case 403:
    case 404:
    case 405:
    case 407:
    case 415:
    case 501:
        return RESULT_MISCONFIGURED;
    default:
        return reply->status < 400 ? RESULT_MISCONFIGURED : RESULT_REJECTED;
    }
}

static const char *remedy_for(long status)
{
    if (status == 404)
        return "; check --url, and that the server takes the profiles of OTLP " OTLP_VERSION;
    return reply_remedy(status);
}

static PushResult classify(const HttpReply *reply, Error *reason)
{
    if (reply->status / 100 == 2 && !reply_is_web_page(reply))
        return classify_success(reply, reason);

    ReplyText quote = quote_failure(reply);
    PushResult result = result_of_failure(reply, quote.text);
    reply_explain(reply, quote.text,
                  result == RESULT_MISCONFIGURED ? remedy_for(reply->status) : "", reason);
    return result;
}

const ProfileStore otlp_store = {
    .name = "otlp",
    .path = OTLP_HTTP_PATH,
    .content_type = CONTENT_TYPE,
    .content_encoding = "gzip",
    .scheme = SERIES_BY_PROCESS,
    .span_of = span_of,
    .pack = pack,
    .classify = classify,
};

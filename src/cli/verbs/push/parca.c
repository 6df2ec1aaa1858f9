/*
 * Parca: gRPC-Web, which its own pages use. A body is frames, each a byte of flags, a length and a
 * message or trailers. Parca answers what it cannot route with a page and status 200, so only a
 * gRPC status counts. It keeps all the series of a request, or none.
 */
#include <ctype.h>
#include <endian.h>

#include "cli/verbs/push/raw-series.h"
#include "cli/verbs/push/store.h"
#include "common/base/clock.h"
#include "common/base/cursor.h"
#include "export/formats/packed.h"

enum { FRAME_TRAILERS = 0x80 };

enum {
    GRPC_OK = 0,
    GRPC_UNKNOWN = 2,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAUTHENTICATED = 16,
};

/*
 * Parca's graph adds up the profiles of each step. If they share a timestamp it divides by their
 * duration, and otherwise by the step, which may be far shorter than a snapshot. So all the pieces
 * of a snapshot, and the hosts whose windows began together, get the same whole second. Snapshots
 * that are shorter than that second stand for all of it together.
 */
static Span span_of(Span source, UNUSED uint64_t number, UNUSED SeriesScheme scheme)
{
    uint64_t start_ns = source.start_ns - source.start_ns % NS_PER_S;
    return (Span){start_ns, start_ns + MAX(source.end_ns - source.start_ns, NS_PER_S)};
}

static int append_piece(const Piece *piece, Buffer *out)
{
    CLEANUP(raw_series_deinit) RawSeries raw = {0};
    TRY(raw_series_init(&raw, piece));
    Store__ParcaLabels set = STORE__PARCA_LABELS__INIT;
    set.n_labels = raw.label_count;
    set.labels = raw.label_pointers;
    Store__ParcaSeries series = STORE__PARCA_SERIES__INIT;
    series.labels = &set;
    series.profile = &raw.profile;
    Store__ParcaRequest request = STORE__PARCA_REQUEST__INIT;
    request.series = &series;
    request.normalized = true;
    return packed_append(out, &request.base);
}

static int pack(const Batch *batch, Buffer *out)
{
    CLEANUP(buffer_deinit) Buffer message = {0};
    VEC_FOREACH (piece, &batch->pieces)
        TRY(append_piece(piece, &message));

    uint32_t length = htobe32(message.size);
    buffer_append_byte(out, 0);
    buffer_append(out, &length, sizeof(length));
    buffer_append(out, message.data, message.size);
    return buffer_status(out);
}

/* A reply without a message has its trailers among the headers. */
static bool find_trailer(const HttpReply *reply, const char *name, ReplyText *value)
{
    Cursor frames = cursor_of(reply->body.data, reply->body.size);
    while (frames.left > 0) {
        uint8_t flags;
        cursor_read(&frames, &flags, sizeof(flags));
        uint32_t size = be32toh(cursor_u32(&frames));
        const char *bytes = cursor_take(&frames, size);
        if (bytes && (flags & FRAME_TRAILERS) && reply_find_field(bytes, size, name, value))
            return true;
    }
    return reply_find_field(reply->headers.data, reply->headers.size, name, value);
}

static void decode_percents(char *text)
{
    char *to = text;
    for (const char *from = text; *from; from++, to++) {
        *to = *from;
        if (from[0] == '%' && isxdigit((uint8_t)from[1]) && isxdigit((uint8_t)from[2])) {
            *to = (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 2;
        }
    }
    *to = '\0';
}

static PushResult result_of_grpc(long code, const char *message)
{
    switch (code) {
    case GRPC_OK:
        return RESULT_ACCEPTED;
    case GRPC_INVALID_ARGUMENT:
        return RESULT_REFUSED;
    case GRPC_RESOURCE_EXHAUSTED:
        return strstr(message, "larger than max") ? RESULT_TOO_LARGE : RESULT_BUSY;
    case GRPC_UNKNOWN:
    case GRPC_INTERNAL:
        return RESULT_FAULT;
    case GRPC_PERMISSION_DENIED:
    case GRPC_UNAUTHENTICATED:
    case GRPC_UNIMPLEMENTED:
        return RESULT_MISCONFIGURED;
    default:
        return RESULT_BUSY;
    }
}

static PushResult classify(const HttpReply *reply, Error *reason)
{
    ReplyText status, message = {""};
    if (!find_trailer(reply, "grpc-status", &status) || !isdigit((uint8_t)status.text[0]))
        return reply_classify_status(reply, reason);

    find_trailer(reply, "grpc-message", &message);
    decode_percents(message.text);
    long code = strtol(status.text, NULL, 10);
    PushResult result = result_of_grpc(code, message.text);
    if (result == RESULT_ACCEPTED)
        return result;
    error_format(reason, 0, "gRPC status %ld: %s%s", code, message.text,
                 result == RESULT_MISCONFIGURED ? "; check --url and --token-file" : "");
    return result;
}

const ProfileStore parca_store = {
    .name = "parca",
    .path = "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw",
    .content_type = "application/grpc-web+proto",
    .scheme = SERIES_BY_CONTAINER,
    .takes_labels = true,
    .span_of = span_of,
    .pack = pack,
    .classify = classify,
};

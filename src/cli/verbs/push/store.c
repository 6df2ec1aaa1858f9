#include "cli/verbs/push/store.h"

#include <ctype.h>
#include <endian.h>
#include <stdio.h>

#include "cli/output/json.h"
#include "cli/verbs/push/requests.pb-c.h"
#include "common/base/clock.h"
#include "common/base/cursor.h"

enum { QUOTE_MAX_BYTES = 512 }; /* of the server's own words, which leaves room for ours */

typedef struct ReplyText {
    char text[QUOTE_MAX_BYTES];
} ReplyText;

/* The parts that both requests have. It must not be moved. */
typedef struct RequestParts {
    Store__Label labels[SERIES_LABELS_MAX];
    Store__Label *label_pointers[SERIES_LABELS_MAX];
    Store__RawProfile profile;
} RequestParts;

static void parts_init(RequestParts *parts, const SeriesLabels *labels, const Buffer *pprof)
{
    for (size_t i = 0; i < labels->names.count; i++) {
        store__label__init(&parts->labels[i]);
        parts->labels[i].name = labels->names.items[i];
        parts->labels[i].value = labels->values.items[i];
        parts->label_pointers[i] = &parts->labels[i];
    }
    store__raw_profile__init(&parts->profile);
    parts->profile.pprof = (ProtobufCBinaryData){pprof->size, (uint8_t *)pprof->data};
}

static int append_message(Buffer *out, const ProtobufCMessage *message)
{
    uint8_t *bytes = buffer_extend(out, protobuf_c_message_get_packed_size(message));
    if (bytes)
        protobuf_c_message_pack(message, bytes);
    return buffer_status(out);
}

/* Finds the last line `name: value` among headers or trailers. */
static bool find_field(const char *lines, size_t size, const char *name, ReplyText *value)
{
    bool found = false;
    size_t name_length = strlen(name);
    for (size_t start = 0, end; start < size; start = end + 1) {
        for (end = start; end < size && lines[end] != '\r' && lines[end] != '\n';)
            end++;
        size_t next = start + name_length;
        if (next >= end || lines[next] != ':' || strncasecmp(lines + start, name, name_length) != 0)
            continue;
        for (next++; next < end && lines[next] == ' ';)
            next++;
        size_t length = MIN(end - next, sizeof(value->text) - 1);
        memcpy(value->text, lines + next, length);
        value->text[length] = '\0';
        found = true;
    }
    return found;
}

static bool is_web_page(const HttpReply *reply)
{
    ReplyText type;
    return find_field(reply->headers.data, reply->headers.size, "content-type", &type) &&
           strcasestr(type.text, "html");
}

/* Pyroscope's errors are JSON, and a proxy's may be anything. */
static ReplyText quote_body(const HttpReply *reply)
{
    CLEANUP(json_decrefp) json_t *object = json_loads(buffer_text(&reply->body), 0, NULL);
    const char *text = json_string_value(json_object_get(object, "message"));
    if (!text)
        text = is_web_page(reply) ? "a web page" : buffer_text(&reply->body);
    ReplyText quote;
    snprintf(quote.text, sizeof(quote.text), "%.*s", (int)strcspn(text, "\r\n"), text);
    return quote;
}

static PushResult classify_status(const HttpReply *reply, Error *reason)
{
    long status = reply->status;
    PushResult result = RESULT_MISCONFIGURED;
    const char *remedy = "";
    if (status == 413)
        result = RESULT_TOO_LARGE;
    else if (status == 500)
        result = RESULT_FAULT;
    else if (status == 408 || status == 429 || status > 501)
        result = RESULT_BUSY;
    else if (status == 401 || status == 403)
        remedy = "; check --token-file, --user and --tenant";
    else
        remedy = "; check --url and --store";

    ReplyText quote = quote_body(reply);
    error_format(reason, 0, "HTTP %ld%s%s%s", status, quote.text[0] ? ": " : "", quote.text,
                 remedy);
    return result;
}

/* Pyroscope: the Connect protocol, in which a body is a bare message. */

static int pack_pyroscope(const SeriesLabels *labels, const Buffer *pprof, Buffer *out)
{
    RequestParts parts;
    parts_init(&parts, labels, pprof);
    Store__PyroscopeSeries series = STORE__PYROSCOPE_SERIES__INIT;
    series.n_labels = labels->names.count;
    series.labels = parts.label_pointers;
    series.profile = &parts.profile;
    Store__PyroscopeRequest request = STORE__PYROSCOPE_REQUEST__INIT;
    request.series = &series;
    return append_message(out, &request.base);
}

static PushResult classify_pyroscope(const HttpReply *reply, Error *reason)
{
    if (reply->status / 100 == 2 && !is_web_page(reply))
        return RESULT_ACCEPTED;

    /* A web server answers plain HTTP on its TLS port with 400, which says nothing of a profile. */
    const char *body = buffer_text(&reply->body);
    bool invalid = (reply->status == 400 || reply->status == 422) && !is_web_page(reply) &&
                   !strstr(body, "HTTPS server");
    bool no_more_series = reply->status == 429 && strstr(body, "series limit");
    if (!invalid && !no_more_series)
        return classify_status(reply, reason);

    error_format(reason, 0, "HTTP %ld: %s", reply->status, quote_body(reply).text);
    bool too_large =
        strstr(body, "exceeds the size limit") || strstr(body, "exceeds the samples count limit");
    return too_large ? RESULT_TOO_LARGE : RESULT_REFUSED;
}

const ProfileStore pyroscope_store = {
    .name = "pyroscope",
    .path = "/push.v1.PusherService/Push",
    .content_type = "application/proto",
    .max_age_ns = 3600 * NS_PER_S,
    .pack = pack_pyroscope,
    .classify = classify_pyroscope,
};

/*
 * Parca: gRPC-Web, which its own pages use. A body is frames, each a byte of flags, a length and a
 * message or trailers. Parca answers what it cannot route with a page and status 200, so only a
 * gRPC status counts.
 */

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

static int pack_parca(const SeriesLabels *labels, const Buffer *pprof, Buffer *out)
{
    RequestParts parts;
    parts_init(&parts, labels, pprof);
    Store__ParcaLabels set = STORE__PARCA_LABELS__INIT;
    set.n_labels = labels->names.count;
    set.labels = parts.label_pointers;
    Store__ParcaSeries series = STORE__PARCA_SERIES__INIT;
    series.labels = &set;
    series.profile = &parts.profile;
    Store__ParcaRequest request = STORE__PARCA_REQUEST__INIT;
    request.series = &series;
    request.normalized = true;

    uint32_t length = htobe32(protobuf_c_message_get_packed_size(&request.base));
    buffer_append_byte(out, 0);
    buffer_append(out, &length, sizeof(length));
    return append_message(out, &request.base);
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
        if (bytes && (flags & FRAME_TRAILERS) && find_field(bytes, size, name, value))
            return true;
    }
    return find_field(reply->headers.data, reply->headers.size, name, value);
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

static PushResult classify_parca(const HttpReply *reply, Error *reason)
{
    ReplyText status, message = {""};
    if (!find_trailer(reply, "grpc-status", &status) || !isdigit((uint8_t)status.text[0]))
        return classify_status(reply, reason);

    find_trailer(reply, "grpc-message", &message);
    decode_percents(message.text);
    long code = strtol(status.text, NULL, 10);
    PushResult result = result_of_grpc(code, message.text);
    error_format(reason, 0, "gRPC status %ld: %s%s", code, message.text,
                 result == RESULT_MISCONFIGURED ? "; check --url and --token-file" : "");
    return result;
}

const ProfileStore parca_store = {
    .name = "parca",
    .path = "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw",
    .content_type = "application/grpc-web+proto",
    .pack = pack_parca,
    .classify = classify_parca,
};

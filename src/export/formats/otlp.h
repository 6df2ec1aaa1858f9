/*
 * OpenTelemetry's profiles, as OTLP's protocol buffers. The signal is still in development, and
 * this format follows its specification as that changes.
 *
 * A resource is one process in one cgroup. It has profiles for each event and span, whose samples
 * are told apart by their stack, thread, CPU and kind of wait.
 */
#pragma once

#include "common/profile/profile.h"
#include "export/stream/output.h"

/* What we speak: the release of opentelemetry-proto, its path, and the semantic conventions. */
#define OTLP_VERSION "1.11"
#define OTLP_HTTP_PATH "/v1development/profiles"
#define OTLP_SCHEMA_URL "https://opentelemetry.io/schemas/1.44.0"

#define OTLP_VERSION_HELP                                                                          \
    "otlp is OpenTelemetry's profiles as of OTLP " OTLP_VERSION ". They are in development, and\n" \
    "our output follows the specification as it changes.\n"

#define OTLP_MAX_BYTES INT32_MAX /* no reader of protocol buffers takes more */

/* Some entries, which need not be the profile's own but refer to its threads and stacks. */
typedef struct OtlpPiece {
    const ProfileEntry *entries;
    size_t count;
    uint64_t start_ns, end_ns;
} OtlpPiece;

/*
 * Writes every entry, with the span of its source. An event on a CPU has two profiles, of samples
 * and of their weight. Compression is left to the stream. Returns -EMSGSIZE above OTLP_MAX_BYTES.
 */
int otlp_write(const Profile *profile, OutputStream *stream);

/*
 * Writes a request for a store: one profile for each event, and nothing that was waited on. With
 * `by_service`, a resource is a host's service, and nothing tells of processes and containers.
 */
int otlp_write_pieces(const Profile *profile, const OtlpPiece *pieces, size_t count,
                      bool by_service, OutputStream *stream);

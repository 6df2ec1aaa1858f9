/*
 * Bytes on their way to a blocking descriptor, through gzip or not. All zeros may be freed.
 *
 * libdeflate packs tightly at a third of zlib's cost, but cannot stream, and xmllint reads only
 * gzip of one member. So output is held back for it, up to GZIP_WHOLE_MAX_BYTES. ISA-L streams what
 * is larger, and what should be quick.
 */
#pragma once

#include "export/xml/writer.h"

#define GZIP_WHOLE_MAX_BYTES (20 * MIB) /* several times a busy minute */

typedef struct GzipStream GzipStream;

/* With neither `held` nor `stream`, the output is plain. */
typedef struct Sink {
    int fd;
    char *held; /* only what is used of it takes memory */
    size_t held_bytes;
    GzipStream *stream;
} Sink;

/* These return 0 or a negative errno. */
int sink_init(Sink *sink, int fd, XmlEncoding encoding);
int sink_write(Sink *sink, const void *data, size_t size);
int sink_finish(Sink *sink);

void sink_deinit(Sink *sink);

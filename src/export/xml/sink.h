/*
 * Bytes on their way to a blocking descriptor, through gzip or not. All zeros may be freed.
 *
 * libdeflate costs a third of zlib, but cannot stream, and xmllint reads only gzip of one member.
 * So output is held back for libdeflate until it outgrows GZIP_WHOLE_MAX_BYTES; then zlib streams
 * it.
 */
#pragma once

#include <zlib.h>

#include "export/xml/writer.h"

#define GZIP_WHOLE_MAX_BYTES (20 * MIB) /* several times a busy minute */

enum { GZIP_WINDOW = 15 + 16 }; /* zlib's way to ask for its largest window, and a gzip header */

typedef struct Sink {
    int fd;
    int level;  /* 0 for plain output */
    char *held; /* only what is used of it takes memory */
    size_t held_bytes;
    bool streaming;
    z_stream stream;
} Sink;

/* These return 0 or a negative errno. A sink must not be moved. */
int sink_init(Sink *sink, int fd, XmlEncoding encoding);
int sink_write(Sink *sink, const void *data, size_t size);
int sink_finish(Sink *sink);

void sink_deinit(Sink *sink);

/*
 * Buffered output to a blocking descriptor, compressed or not.
 *
 * A writer appends to `buffer` and calls output_stream_drain() after each record, so memory stays
 * bounded however long the output is. All zeros is a stream without a descriptor, which keeps
 * everything in `buffer`. The functions return 0 or a negative errno.
 */
#pragma once

#include <zlib.h>

#include "common/base/buffer.h"

/*
 * libdeflate takes a third of zlib's time, but needs all the data at once, and xmllint cannot read
 * a gzip file of several members. So libdeflate handles up to this much, which is several times a
 * busy minute, and zlib streams anything larger.
 */
#define GZIP_IN_MEMORY_MAX_BYTES (20 * MIB)

enum { ZLIB_GZIP_WINDOW = MAX_WBITS + 16 }; /* asks zlib for its largest window, and for gzip */

typedef enum Compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
    COMPRESSION_GZIP_FAST, /* a quarter larger, in less than half the time */
} Compression;

typedef struct OutputStream {
    Buffer buffer;
    bool open;
    int fd;
    Compression compression;
    bool deflating; /* whether `zlib` is in use, after which the stream must not be moved */
    z_stream zlib;
} OutputStream;

/* COMPRESSION_GZIP for a name that ends in `.gz`. */
Compression compression_for_path(const char *path);

/* What `buffer` already holds goes out too. The descriptor stays the caller's. */
void output_stream_open(OutputStream *stream, int fd, Compression compression);

/* Writes `buffer` out if it is full enough. */
int output_stream_drain(OutputStream *stream);

/* Writes out the rest. */
int output_stream_finish(OutputStream *stream);

/* For a stream without a descriptor: appends all that it holds to `out`, compressed. */
int output_stream_to_gzip(OutputStream *stream, Buffer *out);

void output_stream_deinit(OutputStream *stream);

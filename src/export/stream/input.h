/* Reads a profile from a descriptor, and unpacks it if it is gzip. All zeros may be freed. */
#pragma once

#include <sys/types.h>
#include <zlib.h>

#include "common/base/buffer.h"
#include "common/base/error.h"

#define INPUT_MAX_BYTES (UINT64_C(4096) * MIB) /* unpacked; a busy day merged is smaller */
#define INPUT_HEAD_BYTES (64 * KIB)
#define INPUT_IS_PERF_DATA (-EMEDIUMTYPE) /* a failure of input_stream_init() */

typedef struct InputStream {
    int fd;
    bool compressed;
    bool between_members; /* of gzip, where the file may end */
    uint64_t delivered_bytes;
    uint64_t max_bytes; /* INPUT_MAX_BYTES, or see input_stream_limit() */
    Buffer head;        /* see input_stream_peek() */
    z_stream zlib;      /* its `next_in` is the unread part of `raw`, compressed or not */
    uint8_t raw[64 * KIB];
    uint8_t *whole; /* after input_stream_unpack_whole(), what `next_in` points into */
} InputStream;

/* Starts where the descriptor stands. An InputStream must not be moved. */
int input_stream_init(InputStream *input, int fd, Error *error);
void input_stream_deinit(InputStream *input);

/* Sets how much may be read, and refuses at once a file that is plainly larger. */
int input_stream_limit(InputStream *input, uint64_t max_bytes, Error *error);

/*
 * Before the first read, unpacks a small gzip file at once, at a third of the cost of streaming it.
 * With any other input, or without memory, it does nothing.
 */
void input_stream_unpack_whole(InputStream *input);

/* Before the first read, fills `head` with up to INPUT_HEAD_BYTES, which the reads still give. */
int input_stream_peek(InputStream *input, Error *error);

/* After that, adds all the rest to `head`. */
int input_stream_peek_all(InputStream *input, Error *error);

/* Returns some bytes, or 0 at the end, or -EBADMSG, -EFBIG or the errno of a failed read. */
ssize_t input_stream_read(InputStream *input, char *out, size_t size, Error *error);

/* The bytes of a document, unpacked if they are gzip. All zeros may be freed. */
#pragma once

#include <sys/types.h>
#include <zlib.h>

#include "common/base/error.h"

typedef struct Input {
    int fd;
    bool compressed;
    bool between_members; /* of gzip, where the file may end */
    uint64_t delivered_bytes;
    z_stream stream; /* its `next_in` is the unread part of `raw`, compressed or not */
    uint8_t raw[64 * KIB];
    uint8_t *whole; /* after input_unpack_whole(), what `next_in` points into */
} Input;

/* Starts where the descriptor stands. An Input must not be moved. */
int input_init(Input *input, int fd, Error *error);
void input_deinit(Input *input);

/*
 * Before the first read, unpacks a small gzip file at once, at a third of the cost of streaming it.
 * With any other input, or without memory, it does nothing.
 */
void input_unpack_whole(Input *input);

/* Returns some bytes, or 0 at the end, or -EBADMSG, -EFBIG or the errno of a failed read. */
ssize_t input_read(Input *input, char *out, size_t size, Error *error);

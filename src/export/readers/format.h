/* One of the formats that other programs write. Each has a row in detect.c. */
#pragma once

#include "export/readers/builder.h"
#include "export/stream/input.h"

typedef struct ForeignFormat {
    const char *name;   /* for messages: "read as NAME, ..." */
    uint64_t max_bytes; /* unpacked; the stream refuses more */

    /*
     * Judges by the first INPUT_HEAD_BYTES, or all of a shorter file, unpacked and followed by a
     * NUL. It must not claim a snapshot, even a damaged one.
     */
    bool (*recognize)(const char *head, size_t size);

    /*
     * Reads the stream from its start into a builder that has begun, and ends with
     * builder_finish(). The input is not trusted. Returns 0, or a negative errno with a sentence in
     * `builder->error` that does not name the file. Any number of threads may read at once.
     */
    int (*read)(InputStream *input, Builder *builder);
} ForeignFormat;

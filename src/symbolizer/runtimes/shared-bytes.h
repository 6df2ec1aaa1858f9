/*
 * Keeps equal bytes once for all readers, as a server's workers run the same scripts. Each reader
 * still reads them from its own process, so none lends a name to another. It is for one thread.
 */
#pragma once

#include "common/base/buffer.h"

typedef struct SharedBytes {
    uint64_t hash;
    size_t references;
    size_t size;
    char data[];
} SharedBytes;

/* Gives a new reference to bytes that equal those in `buffer`, or NULL without memory. */
SharedBytes *shared_bytes_get(const Buffer *buffer);
void shared_bytes_unref(SharedBytes *bytes);

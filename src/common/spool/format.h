/*
 * The spool's layout, version 1.
 *
 * A SpoolPreamble is followed by chunks, each a SpoolChunkHeader and a payload. A chunk counts
 * whole or not at all, and the counts in each add up by themselves. A payload is two blobs of
 * records (see buffer.h and catalog-codec.h): definitions, then counts. They lie apart because a
 * later chunk may define what an earlier one counted, so a reader takes all definitions first.
 *
 * A site is an address that was seen in a stack. Sites, stacks and events are known by their
 * ordinals. Processes and threads carry an id, and the last record with an id is the one that
 * holds.
 */
#pragma once

#include "common/base/error.h"
#include "common/profile/catalog-codec.h"

#define SPOOL_MAGIC "perfspool\n\0"
enum { SPOOL_VERSION = 1 };

#define SPOOL_CHUNK_MAX_BYTES (1024 * MIB) /* far above the memory cap of any writer */

/* Fixed-size numbers are little-endian, as every target is. */
typedef struct SpoolPreamble {
    char magic[12];
    uint32_t version;
} SpoolPreamble;

typedef struct SpoolChunkHeader {
    uint64_t end_ns; /* since 1970: how far the window had come */
    uint64_t payload_hash;
    uint32_t payload_bytes;
    uint16_t last;  /* 1 in the chunk that closes the spool */
    uint16_t check; /* of the fields above, so that a damaged size is not taken for a torn write */
} SpoolChunkHeader;

_Static_assert(sizeof(SpoolPreamble) == 16, "the layout is stored");
_Static_assert(sizeof(SpoolChunkHeader) == 24, "the layout is stored");

/* Definitions. Quoted fields are text in place; "string" and "location" are catalog ordinals. */
enum {
    /* The very first: sequence, start, BytesPolicy, "host", "machine", "boot", "kernel", "arch" */
    SPOOL_ORIGIN = CATALOG_RECORD_LIMIT,
    SPOOL_LABEL,          /* "key", "value" */
    SPOOL_EVENT,          /* "name", "unit", frequency, period */
    SPOOL_PROCESS,        /* id, pid, started, "name", "exe", "cgroup" */
    SPOOL_THREAD,         /* id, process id, tid, "name" */
    SPOOL_OFFSET,         /* location */
    SPOOL_UNNAMED_OFFSET, /* module string, offset */
    SPOOL_OFFSET_NAME,    /* site, location */
    SPOOL_REDUCED,        /* Reduction */
};

/* Counts, which add to those of earlier chunks. */
enum {
    SPOOL_STACK = 1, /* truncated, depth, that many sites */
    SPOOL_ENTRY,     /* thread id, stack, event, CPU + 1 or 0, second + 1 or 0, samples, weight */
    SPOOL_CPU,       /* event, CPU, counter, samples, lost, throttled */
};

typedef struct SpoolChunk {
    Cursor definitions, counts;
    uint64_t end_ns;
    bool last;
} SpoolChunk;

/* These append to `out`. */
void spool_put_preamble(Buffer *out);
void spool_put_chunk(Buffer *out, const SpoolChunk *chunk);

/* Set `fd` alone. */
typedef struct SpoolReader {
    int fd;
    uint64_t offset;
    Buffer payload;
    bool damaged; /* what ended the chunks was neither the file's end nor a torn write */
} SpoolReader;

void spool_reader_deinit(SpoolReader *reader);

/*
 * Returns 1 with a chunk that holds until the next call, 0 after the last good one, or an error of
 * spool.h.
 */
int spool_reader_next(SpoolReader *reader, SpoolChunk *out, Error *error);

/*
 * The spool's layout, version 2.
 *
 * A SpoolPreamble is followed by chunks, each a SpoolChunkHeader and a payload. A chunk is used
 * whole or not at all, and its counts add up by themselves. A payload is two blobs of records (see
 * tlv.h and catalog-codec.h): definitions, then counts. They lie apart because a later chunk may
 * define what an earlier one counted, so a reader takes all definitions first.
 *
 * A stack is a list of module offsets, which are counted before their names are known. Module
 * offsets, stacks and events are known by their ordinals. Processes and threads carry an id, and a
 * later record with the same id replaces the earlier one.
 *
 * A SPOOL_PROCESS also gives the path for one cgroup number of that process, and a SPOOL_ENTRY is
 * counted under the path with its number. So a process has a record for each cgroup that it was in.
 *
 * A reader skips types of record and trailing fields that it does not know, so adding either needs
 * no new version. What is added must be safe to skip: another kind of sample needs its own type.
 *
 * Version 1 differs in two ways: its records have no length, and they have no cgroup number.
 */
#pragma once

#include "common/base/error.h"
#include "common/profile/catalog-codec.h"

#define SPOOL_MAGIC "perfspool\n\0"
enum { SPOOL_VERSION = 2 };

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
    SPOOL_PROCESS,        /* id, pid, started, "name", "exe", "cgroup", cgroup number */
    SPOOL_THREAD,         /* id, process id, tid, "name" */
    SPOOL_OFFSET,         /* location: a module offset that has its name */
    SPOOL_UNNAMED_OFFSET, /* module string, offset: one that has none yet */
    SPOOL_OFFSET_NAME,    /* module offset, location: the name that came later */
    SPOOL_REDUCED,        /* Reduction */
    SPOOL_CLOCK_SECONDS,  /* no fields: seconds are the wall clock's, not counted from the start */
    SPOOL_NO_COUNTER,     /* "list of CPUs" */
    SPOOL_LINEAGE, /* process id, uid + 1, parent pid, "user", "parent", "ancestor", "arguments" */
    SPOOL_WAITING, /* frequency: threads that are off a CPU were sampled too */
    SPOOL_WAIT_TARGET,  /* "path or address"; these are numbered from 1 */
    SPOOL_RUNTIMES,     /* the Languages whose scripts' frames are recorded; the last one holds */
    SPOOL_BUDGET_LEVEL, /* the highest BudgetLevel so far */
};

/* Each argument ends in a NUL. Those that fill this many bytes count as cut. */
enum { SPOOL_ARGUMENTS_MAX_BYTES = 2048 };

/* Counts, which add to those of earlier chunks. "CPU + 1" and "second + 1" are 0 for none. */
enum {
    SPOOL_STACK = 1, /* truncated, depth, that many module offsets */
    SPOOL_ENTRY,     /* thread id, stack, event, CPU + 1, second + 1, samples, weight, cgroup */
    SPOOL_CPU,       /* event, CPU, counter, samples, lost, throttled */
    SPOOL_LOSS,      /* event, idle, second + 1, samples, throttled ns, weight */
    SPOOL_PENDING,   /* only as the first: time since 1970 of the oldest sample yet to be counted */
    SPOOL_WAIT, /* as SPOOL_ENTRY, with a WaitState's four and a target or 0 for event and CPU */
    /* UsageScope, process id, start ms, end ms, "cgroup", a bit for each Resource, their values */
    SPOOL_USAGE,
    SPOOL_WAIT_LOSS, /* as SPOOL_LOSS, without the event */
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
    uint32_t version; /* of the spool, once a chunk was read */
    uint64_t offset;
    Buffer payload;
    bool damaged; /* the chunks ended at damage, not at the file's end or a torn write */
} SpoolReader;

void spool_reader_deinit(SpoolReader *reader);

/*
 * Returns 1 with a chunk that holds until the next call, 0 after the last good one, or an error of
 * spool.h.
 */
int spool_reader_next(SpoolReader *reader, SpoolChunk *out, Error *error);

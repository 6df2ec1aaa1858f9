/* The names of snapshots, `20261225T031200Z-20261225T031300Z-web1-4711.xml.gz`, and of spools. */
#pragma once

#include "common/spool/spool.h"

#define SEQUENCE_MAX (UINT64_C(1) << 53) /* exact in JSON, and out of any daemon's reach */
#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

enum { HOST_MAX_BYTES = 64 };

typedef struct SnapshotName {
    uint64_t start_s, end_s; /* since 1970, rounded down */
    char host[HOST_MAX_BYTES + 1];
    uint64_t sequence;
} SnapshotName;

typedef struct FileName {
    char text[160];
} FileName;

typedef struct SnapshotHost {
    char text[HOST_MAX_BYTES + 1];
} SnapshotHost;

/* In the host's name, `_` stands for anything but letters, digits, `-` and `.`. */
SnapshotHost snapshot_host_of(const char *host);

SnapshotName snapshot_name_of(const SpoolSummary *summary);

FileName snapshot_name_format(const SnapshotName *name);

/*
 * Reads the name of a snapshot that may since have been unpacked or copied, so anything may follow
 * the sequence number. A host that is too long is cut. Returns 0 or -EINVAL.
 */
int snapshot_name_scan(const char *text, SnapshotName *out);

/* Takes only what snapshot_name_format() gives. Returns 0 or -EINVAL. */
int snapshot_name_parse(const char *text, SnapshotName *out);

FileName spool_name_format(uint64_t sequence);

/* Takes only what spool_name_format() gives. Returns 0 or -EINVAL. */
int spool_name_parse(const char *text, uint64_t *out_sequence);

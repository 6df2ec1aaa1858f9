/*
 * What has been pushed to one destination. A later line of the file replaces an earlier one with
 * the same key, so progress is one small append, and a crash can tear only the last line:
 *
 *     perfsnap-push 2
 *     STATUS KEY UPDATED DONE PIECES FAULTS STACKS SCHEME
 *     wait FAILURES UNTIL
 *
 * KEY is hexadecimal, and times are seconds since 1970. Version 1 lacks STACKS and SCHEME. It is
 * written anew as version 2 when it is opened.
 */
#pragma once

#include "cli/verbs/push/scheme.h"
#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/index.h"

#define PUSH_STATE_MAX_BYTES (256 * MIB)        /* years of snapshots; a larger file is refused */
#define PUSH_STATE_KEEP_S (7 * UINT64_C(86400)) /* then a record goes, unless it was looked up */

typedef enum PushStatus {
    PUSH_BEGUN,
    PUSH_SENT,
    PUSH_REFUSED, /* the store refused some or all of it, for good */
    PUSH_EXPIRED, /* it was too old to be sent */
    PUSH_DAMAGED,
} PushStatus;

typedef struct PushRecord {
    uint64_t key; /* a hash that identifies a snapshot */
    PushStatus status;
    uint64_t updated_s;
    uint64_t done;       /* how many of the SeriesList's entries were sent or refused */
    uint64_t pieces;     /* how many pieces of the current series were sent or refused */
    uint64_t faults;     /* runs in which the store failed, since a piece was last given up */
    uint64_t max_stacks; /* what the store brought the current series' pieces down to, or 0 */
    SeriesScheme scheme; /* of the SeriesList; it matters only once some are done */
    bool looked_up;
} PushRecord;

typedef struct Backoff {
    uint64_t failures; /* runs in a row that could not send all */
    uint64_t until_s;
} Backoff;

typedef struct PushState {
    VEC(PushRecord) records;
    Index index;
    Backoff backoff;
    unsigned version; /* of the text that was parsed */
    size_t lines, damaged_lines;
    Buffer path;
    int fd, lock_fd;
} PushState;

#define PUSH_STATE_INIT ((PushState){.fd = -1, .lock_fd = -1})

void push_state_deinit(PushState *state);

/*
 * Reads or creates the file, and locks it. One in another format is renamed, with a warning.
 * Returns -EBUSY if it is in use, and -EPROTONOSUPPORT if a newer version wrote it.
 */
int push_state_open(PushState *state, const char *path, Error *error);

/* Takes the lines of `text`, and counts those that it cannot. A wrong first line is -EBADMSG. */
int push_state_parse(PushState *state, const char *text, size_t size);

/* A snapshot that has no record is PUSH_BEGUN, with nothing done. */
PushRecord push_state_get(PushState *state, uint64_t key);

int push_state_put(PushState *state, const PushRecord *record, Error *error);
int push_state_put_backoff(PushState *state, Backoff backoff, Error *error);

/* Syncs the file, or writes it anew if most of its lines are dead. Nothing may be put after. */
int push_state_finish(PushState *state, Error *error);

/*
 * What one destination has been sent. The file is lines, of which a later one replaces an earlier,
 * so that progress is one small append and a crash can tear only the last:
 *
 *     perfsnap-push 1
 *     STATE KEY NOTED DONE PIECES FAULTS
 *     wait FAILURES UNTIL
 *
 * KEY is hexadecimal, and times are seconds since 1970.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/index.h"

#define LEDGER_MAX_BYTES (256 * MIB) /* years of snapshots; a larger file is refused */
enum { LEDGER_KEEP_S = 7 * 86400 };  /* then an entry goes, unless its snapshot was asked about */

typedef enum EntryState {
    ENTRY_BEGUN,
    ENTRY_SENT,
    ENTRY_REFUSED, /* it is finished with, but the store did not take all of it */
    ENTRY_EXPIRED, /* it was too old to be sent */
    ENTRY_DAMAGED,
} EntryState;

typedef struct LedgerEntry {
    uint64_t key; /* stands for a snapshot */
    EntryState state;
    uint64_t noted_s;
    uint64_t done;   /* how many of the SeriesList's entries are finished with */
    uint64_t pieces; /* how many pieces of the next one's series went before */
    uint64_t faults; /* how many runs the next piece has ended with a failure of the store */
    bool asked;
} LedgerEntry;

typedef struct Backoff {
    uint64_t failures; /* runs in a row that could not send all */
    uint64_t until_s;
} Backoff;

typedef struct Ledger {
    VEC(LedgerEntry) entries;
    Index index;
    Backoff backoff;
    size_t lines, damaged_lines;
    Buffer path;
    int fd, lock_fd;
} Ledger;

#define LEDGER_INIT ((Ledger){.fd = -1, .lock_fd = -1})

void ledger_deinit(Ledger *ledger);

/*
 * Reads or starts the file, and keeps others from it. One that is no ledger is set aside and named.
 * Returns -EBUSY if it is in use, and -EPROTONOSUPPORT if a newer version wrote it.
 */
int ledger_open(Ledger *ledger, const char *path, Error *error);

/* Takes the lines of `text`, and counts those that it cannot. A wrong first line is -EBADMSG. */
int ledger_parse(Ledger *ledger, const char *text, size_t size);

/* A snapshot that has no entry is ENTRY_BEGUN, with nothing done. */
LedgerEntry ledger_get(Ledger *ledger, uint64_t key);

int ledger_put(Ledger *ledger, const LedgerEntry *entry, Error *error);
int ledger_put_backoff(Ledger *ledger, Backoff backoff, Error *error);

/* Syncs the file, or writes it anew if most of its lines are dead. Nothing may be put after. */
int ledger_finish(Ledger *ledger, Error *error);

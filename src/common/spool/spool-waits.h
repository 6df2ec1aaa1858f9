/* Loads what a spool has of waiting. spool.c reads the fields that a wait shares with an entry. */
#pragma once

#include "common/profile/catalog-codec.h"
#include "common/spool/wait-state.h"

typedef struct KnownKind {
    uint32_t stack;
    WaitState state;
    WaitKind kind;
} KnownKind;

/* Set `profile` alone. */
typedef struct WaitLoader {
    Profile *profile;
    uint32_t event_plus_one; /* 0 before SPOOL_WAITING */
    U32Vec targets;          /* StringIds, by number less one */
    VEC(KnownKind) kinds;    /* a thread that has not moved has a record for each second */
    Index kind_index;
} WaitLoader;

void wait_loader_deinit(WaitLoader *loader);

/* For SPOOL_WAITING and SPOOL_WAIT_TARGET. */
int wait_loader_read_event(WaitLoader *loader, Cursor *in);
int wait_loader_read_target(WaitLoader *loader, Cursor *in);

/* The position of the event of waiting, or -EBADMSG if the spool has none. */
int wait_loader_event(const WaitLoader *loader);

/* Reads a SPOOL_WAIT's state and target, and completes a key that has its thread and stack. */
int wait_loader_read_key(WaitLoader *loader, Cursor *in, EntryKey *key);

/* Once all counts are read, gives waiting its CpuCount. */
int wait_loader_finish(WaitLoader *loader);

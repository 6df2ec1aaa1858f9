/* The spools that are not snapshots yet: those of unfinished windows, and the backlog. */
#pragma once

#include "common/base/vec.h"

/* One that the archive holds by a descriptor, as its folder may lack all or part of it. */
typedef struct HeldSpool {
    uint64_t sequence;
    int fd;
} HeldSpool;

/* Where they are at one instant, for use on another thread. All zeros may be deinitialized. */
typedef struct Spools {
    int folder_fd; /* borrowed */
    VEC(HeldSpool) held;
} Spools;

void spools_deinit(Spools *spools);

/* Keeps a copy of `fd`, unless that is -1. The other calls block. */
int spools_hold(Spools *spools, uint64_t sequence, int fd);

/* Fills an empty list with their sequences, in order. */
int spools_list(const Spools *spools, U64Vec *out);

/* Returns a read-only descriptor with an offset of its own. */
int spools_open(const Spools *spools, uint64_t sequence);

/*
 * The same for the first spool after `after`, or -ENOENT if there is none. One that is passed over
 * because it has just been removed is a snapshot by then.
 */
int spools_open_next(const Spools *spools, uint64_t after, uint64_t *out_sequence);

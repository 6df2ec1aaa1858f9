/*
 * Checks the sums. Each count that a document states must equal the sum of the stacks that lie
 * under it; if all do, every level equals the sum of its children. All zeros is an empty audit.
 */
#pragma once

#include "common/base/error.h"
#include "common/profile/profile.h"

typedef enum Level {
    LEVEL_PROFILE,
    LEVEL_SYMBOL_DATA, /* symbol */
    LEVEL_LINE,        /* symbol, file, line */
    LEVEL_TICK,        /* location */
    LEVEL_PROCESS,     /* process */
    LEVEL_THREAD,      /* thread */
    LEVEL_MODULE,      /* thread, module */
    LEVEL_SYMBOL,      /* thread, symbol */
} Level;

/* Something that has counts. */
typedef struct Account {
    Level level;
    uint32_t of[3]; /* as listed above, then zeros */
} Account;

typedef struct AuditKey {
    Account account;
    uint32_t event;
    int32_t cpu;
} AuditKey;

typedef struct AuditEntry {
    AuditKey key;
    Count stated, found;
    int line; /* of the Count that stated it, or 0 */
} AuditEntry;

typedef struct Audit {
    VEC(AuditEntry) entries;
    Index index;
} Audit;

void audit_deinit(Audit *audit);

/* Notes what a Count says. Returns 0 or -ENOMEM. */
int audit_state(Audit *audit, const AuditKey *key, Count count, int line);

/* Compares it all with the profile's entries. Returns 0, -ENOMEM, or -EBADMSG with a sentence. */
int audit_finish(Audit *audit, const Profile *profile, Error *error);

/*
 * What the archive must remember even if every snapshot is taken away:
 *
 *     perfsnap-archive version=1 sequence=4711 host=web1 host=localhost
 */
#pragma once

#include "common/base/text.h"

/* All zeros is a new one. */
typedef struct Ledger {
    uint64_t sequence; /* the highest that a snapshot was given */
    TextList hosts;    /* the names that this machine has had; other hosts' files are not ours */
} Ledger;

void ledger_deinit(Ledger *ledger);

/* Decodes `text` in place. Returns 0, -ENOMEM, or -EBADMSG with the ledger untouched. */
int ledger_parse(char *text, Ledger *ledger);
void ledger_format(const Ledger *ledger, Buffer *out);

bool ledger_has_host(const Ledger *ledger, const char *host);
int ledger_add_host(Ledger *ledger, const char *host);

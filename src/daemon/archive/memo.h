/*
 * The file `archive`: what the archive must remember even if every snapshot is taken away:
 *
 *     perfsnap-archive version=1 sequence=4711 host=web1 host=localhost
 */
#pragma once

#include "common/base/text.h"

/* All zeros is a new one. */
typedef struct Memo {
    uint64_t sequence; /* the highest that a snapshot was given */
    TextList hosts;    /* the names that this machine has had; other hosts' files are not ours */
} Memo;

void memo_deinit(Memo *memo);

/* Decodes `text` in place. Returns 0, -ENOMEM, or -EBADMSG with the memo untouched. */
int memo_parse(char *text, Memo *memo);
void memo_format(const Memo *memo, Buffer *out);

bool memo_has_host(const Memo *memo, const char *host);
int memo_add_host(Memo *memo, const char *host);

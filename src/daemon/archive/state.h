/*
 * The file `archive`: what the archive must remember even if every snapshot is taken away:
 *
 *     perfsnap-archive version=1 sequence=4711 host=web1 host=localhost
 */
#pragma once

#include "common/base/text.h"

/* All zeros is a new one. */
typedef struct ArchiveState {
    uint64_t sequence; /* the highest that a snapshot was given */
    TextList hosts;    /* the names that this machine has had; other hosts' files are not ours */
} ArchiveState;

void archive_state_deinit(ArchiveState *state);

/* Decodes `text` in place. Returns 0, -ENOMEM, or -EBADMSG with the state untouched. */
int archive_state_parse(char *text, ArchiveState *state);
void archive_state_format(const ArchiveState *state, Buffer *out);

bool archive_state_has_host(const ArchiveState *state, const char *host);
int archive_state_add_host(ArchiveState *state, const char *host);

/*
 * Asks the daemon for what the symbolizer cannot reach. `peer` is the MessageSocket for needs.
 *
 * The rest of a reply that could not be received would be taken for the next one. So the socket is
 * then closed, its `fd` becomes the negative errno, and the symbolizer must end without answering.
 */
#pragma once

#include <sys/uio.h>

#include "common/worker/symbolizer-protocol.h"
#include "symbolizer/elf/elf-file.h"

/* Returns a descriptor. */
int ask_for_file(void *peer, Origin origin, const char *path);

/* Returns how many bytes it has copied. */
int ask_for_memory(void *peer, uint64_t runtime_address, void *out, size_t size);

/* Takes up to NEED_PAGES_MAX addresses. `out` is a blob for each, in `body`. */
int ask_for_pages(void *peer, const uint64_t *pages, size_t count, Buffer *body, Cursor *out);

/* Sends a STORE_RECORDS. A failure only costs time. */
void ask_to_store(void *peer, const char *name, bool replaces, const struct iovec *parts,
                  size_t count);

/* Returns -ESTALE if a file that was given no longer has the content that was asked about. */
int check_unchanged(const ElfFile *file, const FileIdentity *id);

/* Asks the daemon for what the symbolizer cannot reach. `peer` is the MessageSocket. */
#pragma once

#include "common/worker/symbolizer-protocol.h"
#include "symbolizer/elf/elf-file.h"

/* Returns a descriptor. */
int ask_for_file(void *peer, Origin origin, const char *path);

/* Returns how many bytes it has copied. */
int ask_for_memory(void *peer, uint64_t runtime_address, void *out, size_t size);

/* Returns -ESTALE if a file that was given no longer has the content that was asked about. */
int check_unchanged(const ElfFile *file, const FileIdentity *id);

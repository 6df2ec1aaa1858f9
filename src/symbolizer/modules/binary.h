/*
 * An executable or library, with its debug files. Each table is built when it is first needed. The
 * tables outlast binary_close(), and serve again once the same file is opened anew.
 */
#pragma once

#include "common/profile/catalog.h"
#include "common/unwind/rule.h"
#include "symbolizer/base/finder.h"
#include "symbolizer/elf/elf-file.h"

typedef struct Binary Binary;

/* `finder` must outlive the binary. */
int binary_new(Binary **out, const Finder *finder);
void binary_free(Binary *binary);
DEFINE_CLEANUP(Binary, binary_free)

/* Opens ORIGIN_PINNED_FILE, unless it is open. All below needs that, but for the memory's upkeep.
 */
int binary_open(Binary *binary);
void binary_close(Binary *binary);

const ElfFile *binary_file(const Binary *binary);

/* Makes the binary go without lines and inlined functions from now on. */
void binary_disable_dwarf(Binary *binary);

/* Adds a location for each address, named or not. Returns 0 or -ENOMEM. */
int binary_symbolize(Binary *binary, const char *module, const uint64_t *elf_addresses,
                     size_t count, Catalog *catalog, uint32_t *out_locations);

int binary_find_row(Binary *binary, uint64_t elf_address, UnwindRow *out);

/* Scans the file's own symbols for one. Returns 1 if it is there. */
int binary_find_symbol_value(Binary *binary, const char *name, uint64_t *out_value);

typedef struct BinaryCost {
    size_t table_bytes;
    size_t libdw_bytes; /* what binary_close_libdw() would free */
    uint64_t libdw_used_ns;
} BinaryCost;

BinaryCost binary_cost(const Binary *binary);
void binary_close_libdw(Binary *binary);

/* Takes the files' pages out of our resident memory. */
void binary_release_pages(const Binary *binary);

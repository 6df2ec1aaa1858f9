/*
 * Symbolizes the addresses of one executable or library, and finds their unwind rules.
 *
 * An address takes its function from the first of these that covers it: Go's pclntab, a PLT stub, a
 * symbol table, an FDE of .eh_frame. Lines and inlined calls come from the pclntab or from DWARF.
 *
 * Each table is built when it is first needed. binary_close() gives up the descriptors but keeps
 * the symbol and DWARF indexes, so it is cheap to open the same file again.
 */
#pragma once

#include "common/profile/catalog.h"
#include "common/unwind/rule.h"
#include "symbolizer/modules/file-tables.h"
#include "symbolizer/modules/rule-cache.h"

typedef struct Binary Binary;

/* `finder` must outlive the binary. */
int binary_new(Binary **out, const Finder *finder);
void binary_free(Binary *binary);
DEFINE_CLEANUP(Binary, binary_free)

/* Opens ORIGIN_PINNED_FILE, unless it is open. All lookups need the binary to be open. */
int binary_open(Binary *binary);
void binary_close(Binary *binary);

/* Before any lookup: lets it share tables with other binaries, and use the cache on disk. */
void binary_share_tables(Binary *binary, SharedTables *shared);

const ElfFile *binary_file(const Binary *binary);

/* While disabled, gives no lines and no inlined functions. */
void binary_disable_dwarf(Binary *binary, bool disabled);

/* Adds a location for each address, named or not. Returns 0 or -ENOMEM. */
int binary_symbolize(Binary *binary, const char *module, const uint64_t *elf_addresses,
                     size_t count, Catalog *catalog, uint32_t *out_locations);

/* binary_find_row() uses this, if the caller has opened it. */
RuleCache *binary_rule_cache(Binary *binary);

int binary_find_row(Binary *binary, uint64_t elf_address, bool in_call, UnwindRow *out);

/* What has kept the lookups so far from giving all that the file should have. */
FileProblem binary_problem(const Binary *binary);

/* Searches the main file's symbols by name. Returns 1 if there is such a symbol. */
int binary_find_symbol_value(Binary *binary, const char *name, uint64_t *out_value);

/* Of tables that are shared, it counts its share. */
typedef struct BinaryCost {
    size_t table_bytes;
    size_t libdw_bytes; /* what binary_close_libdw() would free */
    uint64_t libdw_used_ns;
} BinaryCost;

BinaryCost binary_cost(const Binary *binary);
void binary_close_libdw(Binary *binary);

/* Calls elf_file_release_pages() for each of its files. */
void binary_release_pages(const Binary *binary);

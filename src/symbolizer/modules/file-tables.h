/*
 * The symbol table and the DWARF index of one ELF file, which are costly to build. So they are
 * shared by all binaries that lead to that file, and kept in the cache on disk.
 *
 * Tables belong to the file that they were read from, never to a build ID, and each binary looks
 * for its own debug file. They are shared only between binaries of one author, and then if the
 * file is the same inode, unchanged, or has the same bytes. Tables that come to depend on where a
 * binary lies, as with split DWARF, stay with that binary and are not stored.
 */
#pragma once

#include "symbolizer/dwarf/dwarf-index.h"
#include "symbolizer/elf/symbol-table.h"
#include "symbolizer/modules/section-cache.h"

typedef struct FileTables FileTables;

/* All that may be shared. All zeros is an empty list, which a user must not outlive. */
typedef VEC(FileTables *) SharedTables;

/* One binary's use of some tables. All zeros is none. It must not move. */
typedef struct TablesUser {
    FileTables *tables;
    const ElfFile *file; /* the binary may close it and open it again */
    FileIdentity id;     /* of that file, when the use began */
} TablesUser;

struct FileTables {
    SymbolTable symbols;
    DwarfIndex dwarf;

    SharedTables *shared; /* NULL once they are private */
    VEC(TablesUser *) users;
    const TablesUser *holder; /* the only user that private tables still serve, or NULL */
    bool is_busy;             /* between the begin and the end of some lookups */
    Author author;
    CacheKey key;
    CacheFile cache;
    SectionCache sections;
};

typedef struct TablesPlan {
    const Finder *finder;
    SharedTables *shared; /* or NULL */
    const ElfFile *file;
    bool may_be_copy; /* the finder's author wrote it, and comparing is cheaper than reading it */
} TablesPlan;

/*
 * Lookups lie between these two. The first gives `user` the tables of the file, or none if that is
 * closed, and returns 0 or -ENOMEM. The second stores what is new.
 */
int file_tables_begin(TablesUser *user, const TablesPlan *plan);
void file_tables_end(TablesUser *user, const Finder *finder);

/* As symbol_table_read() and dwarf_index_find_unit(), but from the cache if it can. */
int file_tables_read_symbols(TablesUser *user, const Finder *finder);
int file_tables_find_unit(TablesUser *user, const Finder *finder, uint64_t elf_address,
                          const Unit **out);

/* These take a user that has no tables too. Call the first before closing the user's file. */
void file_tables_close(TablesUser *user);
void file_tables_close_libdw(const TablesUser *user);
void file_tables_leave(TablesUser *user);
void file_tables_release_pages(const TablesUser *user);

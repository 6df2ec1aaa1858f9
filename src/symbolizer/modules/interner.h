/* Writes what was found about one module into a catalog, demangling each name once. */
#pragma once

#include "common/base/map.h"
#include "symbolizer/base/source.h"

/* Set only `catalog` and `module`. Strings are cached by address, so they must not move. */
typedef struct Interner {
    Catalog *catalog;
    uint32_t module;
    Map names; /* a StringId plus one, by the address of the mangled name */
    Map files; /* the same for paths */
} Interner;

void interner_deinit(Interner *interner);

/*
 * These return an index in the catalog, or -ENOMEM. A function whose name is "" becomes
 * `MODULE+0xADDRESS`. `suffix` is appended to the demangled name.
 */
int interner_add_symbol(Interner *interner, uint64_t address, uint64_t size,
                        const SourceFrame *definition, const char *suffix);
int interner_add_location(Interner *interner, uint32_t symbol, uint64_t address,
                          const SourceChain *chain);

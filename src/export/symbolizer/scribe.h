/* Writes what was found about one module into a catalog, demangling each name once. */
#pragma once

#include "common/base/map.h"
#include "export/symbolizer/source.h"

/* Set `catalog` and `module` alone. Texts are remembered by address, so they must stay put. */
typedef struct Scribe {
    Catalog *catalog;
    uint32_t module;
    Map names; /* a StringId plus one, by the address of the mangled name */
    Map files; /* the same for paths */
} Scribe;

void scribe_deinit(Scribe *scribe);

/*
 * These return a position or -ENOMEM. A function whose name is "" becomes `MODULE+0xADDRESS`.
 * `suffix` is appended to the demangled name.
 */
int scribe_add_symbol(Scribe *scribe, uint64_t address, uint64_t size,
                      const SourceFrame *definition, const char *suffix);
int scribe_add_location(Scribe *scribe, uint32_t symbol, uint64_t address,
                        const SourceChain *chain);

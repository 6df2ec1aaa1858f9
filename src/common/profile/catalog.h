/*
 * What is known about code: modules hold symbols, and symbols hold locations.
 *
 * Everything is interned by its whole content and known by its position, so adding what is already
 * there returns the old position, and two things that differ in any way stay apart. A catalog only
 * grows. All zeros is an empty one. The add functions return a position or -ENOMEM.
 */
#pragma once

#include <limits.h>

#include "common/profile/language.h"
#include "common/profile/string-table.h"

#define MODULE_KERNEL "[kernel]"
#define MODULE_VDSO "[vdso]"
#define MODULE_JIT "[jit]"
#define NAME_UNKNOWN "[unknown]"   /* a module that was not mapped, or a symbol without bounds */
#define NAME_EXCLUDED "[excluded]" /* what Include= and Exclude= keep out */
#define NAME_OVERFLOW "[overflow]" /* what did not fit under the memory cap */
#define NAME_NO_STACK "[no stack]" /* a wait of which the place is not known */
#define NAME_THINNED "[thinned]"   /* the frames that were taken out of the middle of a stack */

#define SYMBOL_CODE_MAX_BYTES MIB /* a longer function is stored without its code */
enum { INLINED_MAX = 64 };        /* functions inlined deeper than this are left out */

/* What kind of code a frame is in. */
typedef enum FrameKind {
    FRAME_NATIVE,   /* machine code from a file or the vdso, and code that is not known */
    FRAME_KERNEL,   /* the kernel, its modules and BPF programs */
    FRAME_LANGUAGE, /* functions that a language's runtime compiles or interprets */
} FrameKind;

typedef struct Module {
    StringId name;     /* a path, or a name in brackets */
    StringId build_id; /* in lower-case hexadecimal */
    FrameKind kind;    /* follows from the name, so no file needs to store it */
    Language language; /* of a module such as "[python]"; it follows from the name too */
    Language runtime;  /* whose executable or main library this is; no part of its identity */
} Module;

typedef struct Symbol {
    uint32_t module;
    StringId name;
    StringId linkage_name; /* only where it differs from the name */
    StringId file;
    uint32_t line;
    bool resolved;    /* false for `MODULE+0xADDRESS` and `[unknown]` */
    uint64_t address; /* in the ELF file, or from the start of a kernel module's text */
    uint64_t size;
    uint8_t *code; /* NULL or `size` bytes; no part of the symbol's identity */
} Symbol;

/* A function that was inlined at a location, with the location's line in that function. */
typedef struct Inlined {
    StringId name;
    StringId file;
    uint32_t line;
} Inlined;

/* An instruction that was sampled, or the last byte of a call that led there. */
typedef struct Location {
    uint32_t symbol;
    StringId file; /* 0 for the symbol's own */
    uint32_t line; /* in the symbol's own function */
    uint32_t inlined_count;
    uint32_t first_inlined; /* set by the catalog; see catalog_inlined() */
    uint64_t offset;        /* from the symbol's address */
} Location;

typedef struct Catalog {
    Strings strings;
    VEC(Module) modules;
    VEC(Symbol) symbols;
    VEC(Location) locations;
    VEC(Inlined) inlined;
    Index module_index;
    Index symbol_index;
    Index location_index;
    size_t code_bytes;
} Catalog;

void catalog_deinit(Catalog *catalog);
size_t catalog_bytes(const Catalog *catalog);

int catalog_add_module(Catalog *catalog, const char *name, const char *build_id);

/* Says that a module is a runtime's own file. LANGUAGE_NONE takes no earlier mark away. */
void catalog_mark_runtime(Catalog *catalog, uint32_t module, Language runtime);

/* Copies `symbol->code`, if there is some. */
int catalog_add_symbol(Catalog *catalog, const Symbol *symbol);

/* Gives a symbol a copy of its `size` bytes of code, unless it has them. Returns 0 or -ENOMEM. */
int catalog_set_code(Catalog *catalog, uint32_t symbol, const void *code);

/* `inlined` holds `location->inlined_count` functions, innermost first. */
int catalog_add_location(Catalog *catalog, const Location *location, const Inlined *inlined);

/* The location at `offset` in the `[unknown]` symbol of a module. */
int catalog_add_unknown_location(Catalog *catalog, uint32_t module, uint64_t offset);

/* The only location of a symbol and module that are both called `name`, such as NAME_EXCLUDED. */
int catalog_add_placeholder(Catalog *catalog, const char *name);

static inline const char *catalog_text(const Catalog *catalog, StringId id)
{
    return strings_get(&catalog->strings, id);
}

typedef struct AddressName {
    char text[NAME_MAX + sizeof("+0xffffffffffffffff")];
} AddressName;

/* `MODULE+0xADDRESS`, the name of a symbol that has no other. The history's blobs rely on it. */
AddressName catalog_name_address(const Catalog *catalog, const Symbol *symbol);

/* Whether the symbol should have a name and has none. What was left out on purpose needs none. */
bool catalog_lacks_name(const Catalog *catalog, const Symbol *symbol);

static inline const Inlined *catalog_inlined(const Catalog *catalog, const Location *location)
{
    return location->inlined_count > 0 ? &catalog->inlined.items[location->first_inlined] : NULL;
}

/*
 * Copies from one catalog to another, and remembers what it has copied. Set the first three alone.
 */
typedef struct CatalogImport {
    Catalog *to;
    const Catalog *from;
    bool functions_only;                         /* leaves out offsets, lines and machine code */
    U32Vec strings, modules, symbols, locations; /* positions in `to`, plus one */
} CatalogImport;

void catalog_import_deinit(CatalogImport *import);
int catalog_import_string(CatalogImport *import, StringId id);
int catalog_import_location(CatalogImport *import, uint32_t location);

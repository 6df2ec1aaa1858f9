/* What is kept of a compilation unit: its lines, and which function is inlined where. */
#pragma once

#include "symbolizer/base/source.h"
#include "symbolizer/dwarf/line-table.h"
#include "symbolizer/dwarf/split-file.h"

/* A function with code of its own, or one inlined into `parent`. */
typedef struct Scope {
    uint32_t parent; /* plus one; 0 for none */
    StringId name;
    StringId file; /* of the call; without a parent, of the definition */
    uint32_t line;
} Scope;

typedef struct Unit {
    LineTable lines; /* each row's file is a StringId */
    VEC(Scope) scopes;
    Spans innermost; /* each value is an index into `scopes` */
    bool is_damaged;
} Unit;

/* What units are read from, and where their texts go. */
typedef struct UnitSource {
    const DwarfFile *file, *alt;
    const SplitUnit *split; /* holds the scopes, if the root is its skeleton; or NULL */
    AddressRange code;
    Strings *strings;
} UnitSource;

/* Where a unit's line table is, and the directory that its paths start from, or NULL. */
typedef struct UnitLines {
    uint64_t offset;
    const char *comp_dir;
} UnitLines;

UnitLines unit_find_lines(Dwarf_Die *root);

/* About the most heap that unit_read() takes. */
size_t unit_estimate(const DwarfFile *file, Dwarf_Die *root);

/* These read up to any damage, the second without any scopes. They return 0 or -ENOMEM. */
int unit_read(Unit **out, const UnitSource *source, Dwarf_Die *root);
int unit_read_lines(Unit **out, const UnitSource *source, UnitLines lines);
void unit_free(Unit *unit);
size_t unit_bytes(const Unit *unit);

void unit_find_chain(const Unit *unit, const Strings *strings, uint64_t elf_address,
                     SourceChain *out);

/* The function that an address is in, and where it is defined. */
SourceFrame unit_find_definition(const Unit *unit, const Strings *strings, uint64_t elf_address);

/*
 * Adds the ranges of a unit or scope that lie in `code`. The linker discarded the others. Returns
 * 0, 1 if the list is damaged, or -ENOMEM.
 */
int die_add_ranges(Dwarf_Die *die, AddressRange code, uint32_t value, Spans *out);

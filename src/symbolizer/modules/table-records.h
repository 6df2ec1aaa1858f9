/*
 * The tables of an ELF file as records of a cache file. Arrays are stored as they lie in memory.
 *
 * A record is trusted no more than the file that it came from, so every position in it is checked.
 * The functions that take one return 0, -EBADMSG or -ENOMEM, and change no table if they fail.
 */
#pragma once

#include "symbolizer/dwarf/dwarf-index.h"
#include "symbolizer/elf/symbol-table.h"

void symbols_record_put(const SymbolTable *table, Buffer *out);
int symbols_record_take(SymbolTable *out, Cursor in);

/* Which unit covers which addresses. `index` must have listed none to take it. */
void ranges_record_put(const DwarfIndex *index, Buffer *out);
int ranges_record_take(DwarfIndex *index, Cursor in);

/* A unit's record holds the texts that it uses. Returns 0 or -ENOMEM. */
int unit_record_put(const Unit *unit, const Strings *strings, Buffer *out);
int unit_record_take(Unit **out, Strings *strings, Cursor in);

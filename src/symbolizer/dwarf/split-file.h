/*
 * Split DWARF (-gsplit-dwarf) leaves a skeleton of each unit in the program, with its lines and
 * addresses. The rest is in a .dwo file, in the object file, or in a .dwp package of all units.
 *
 * libdw 0.188 reads no packages, and opens other files by itself. So it is shown one unit's parts
 * of the sections as if they were a whole file, and split-ranges.h does what needs the skeleton.
 */
#pragma once

#include "symbolizer/base/finder.h"
#include "symbolizer/dwarf/dwarf-file.h"

/* A program's package. All zeros is one that has not been looked for. */
typedef struct Package {
    bool is_looked_for;
    DwarfFile file;
} Package;

/* All zeros is a closed unit. */
typedef struct SplitUnit {
    Dwarf *dwarf;
    Dwarf_Die root;
    Cursor entries, range_lists; /* its parts of .debug_info.dwo and .debug_rnglists.dwo */
    DwarfFile own_file;          /* closed for a unit in a package */
} SplitUnit;

bool die_is_skeleton(Dwarf_Die *root);

/*
 * Finds the unit that has the skeleton's id, or gives -ENOENT. Only one unit of a package can be
 * open at a time.
 */
int split_unit_open(SplitUnit *out, Dwarf_Die *skeleton, const Finder *finder, Package *package);
void split_unit_close(SplitUnit *unit);

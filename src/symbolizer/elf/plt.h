/*
 * The procedure linkage table: the stubs through which a file calls other files' functions. Linkers
 * lay them out in many ways, but each stub jumps through a GOT slot, whose relocation names the
 * target.
 */
#pragma once

#include "symbolizer/base/spans.h"
#include "symbolizer/elf/elf-file.h"

typedef struct PltTarget {
    const char *name;  /* NULL or the function's; it lasts until the file is closed */
    uint64_t resolver; /* without a name: 0, or the address of the function's ifunc symbol */
} PltTarget;

/* All zeros is a table that has not been read. It lasts until the file is closed. */
typedef struct Plt {
    bool is_read;
    Spans stubs; /* each value is an index into `targets` */
    VEC(PltTarget) targets;
} Plt;

void plt_deinit(Plt *plt);

/* Does nothing if it is already read. Returns 0 or -ENOMEM. */
int plt_read(Plt *plt, const ElfFile *file);

/* Whether a section may hold stubs. Without section headers, all the code may. */
bool plt_is_section(const ElfFile *file, const GElf_Shdr *header);

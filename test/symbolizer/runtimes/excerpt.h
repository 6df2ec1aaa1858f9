/* The files of node and HotSpot are too large to be minimized by trial, so they are cut first. */
#pragma once

#include "symbolizer/elf/elf-file.h"

/*
 * Copies the headers of a 64-bit file and what those two readers use of it to `out`, which is
 * zeroed and as large as the file. Two sections shrink, as the readers search them from end to end.
 */
int excerpt_copy(const ElfFile *file, uint8_t *out);

/* Where functions begin and end, by .eh_frame, which stripping leaves in place. */
#pragma once

#include "export/symbolizer/elf/elf-file.h"
#include "export/symbolizer/spans.h"

/* Fills `out`, sorted. Returns 0 or -ENOMEM. */
int frame_bounds_read(const ElfFile *file, Spans *out);

/*
 * The daemon's side of a symbolizer process. Calls block for a bounded time, and must come from one
 * thread at a time. The process starts at the first request, and again after it has died or hung.
 * Requests for a file that keeps causing that fail at once for ten minutes. Every answer is
 * checked.
 *
 * An `offset` is an offset in the file, or a runtime address in JIT code and the kernel.
 */
#pragma once

#include "common/base/text.h"
#include "common/profile/catalog.h"
#include "common/unwind/rule.h"
#include "daemon/processes/pinned-file.h"

typedef struct Symbolizer Symbolizer;

/* Never blocks. */
int symbolizer_new(Symbolizer **out, const TextList *debug_directories);
void symbolizer_free(Symbolizer *symbolizer);

/* From any thread: makes the call under way, and all later ones, fail promptly. */
void symbolizer_cancel(Symbolizer *symbolizer);

/* Adds a location to `catalog` for each offset, named or not. `jit` is for JIT code alone. */
int symbolizer_name(Symbolizer *symbolizer, PinnedFile *pinned, const uint64_t *offsets,
                    JitContext jit, size_t count, Catalog *catalog, uint32_t *out_locations);

/* What kept the last call of symbolizer_name(), which returned `result`, from reading it all. */
FileProblem symbolizer_problem(const Symbolizer *symbolizer, const PinnedFile *pinned, int result);

/* Gives a rule for each offset, and never a pending one. `jit` is for JIT code alone. */
int symbolizer_find_rules(Symbolizer *symbolizer, PinnedFile *pinned, const uint64_t *offsets,
                          JitContext jit, size_t count, UnwindRow *out_rows);

typedef struct CodeRange {
    uint64_t elf_address;
    size_t size;
} CodeRange;

/* Gives each range its `size` bytes of `out_code` in turn, and says which of them were filled. */
int symbolizer_read_codes(Symbolizer *symbolizer, PinnedFile *pinned, const CodeRange *ranges,
                          size_t count, uint8_t *out_code, bool *out_ok);

/* Makes the process close its descriptors for the file. It may keep its tables. */
void symbolizer_forget(Symbolizer *symbolizer, PinnedFile *pinned);

/*
 * The daemon's side of a symbolizer process. Calls block for a bounded time, and must come from one
 * thread at a time. The process starts at the first request, and again after it has died or hung.
 * Requests for a file that keeps causing that fail at once for ten minutes. Every answer is
 * checked.
 *
 * An `offset` is an offset in the file, or a runtime address in JIT code and the kernel.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/profile/catalog.h"
#include "common/runtime/walk-plan.h"
#include "common/unwind/rule.h"
#include "daemon/processes/pinned-file.h"

typedef struct Symbolizer Symbolizer;

/* Never blocks. */
int symbolizer_new(Symbolizer **out, const TextList *debug_directories);
void symbolizer_free(Symbolizer *symbolizer);

/*
 * Before the first request: lets it use the cache in that folder, unless that is "". A worker that
 * has read a user's file can no longer add to the cache for root's files. With `separates_root`,
 * root's files therefore go to a second worker.
 */
int symbolizer_use_cache(Symbolizer *symbolizer, const char *folder, bool separates_root);

/* From any thread: makes the call under way, and all later ones, fail promptly. */
void symbolizer_cancel(Symbolizer *symbolizer);

/* Some offsets of one pinned file. */
typedef struct Offsets {
    PinnedFile *pinned;
    size_t count;
    uint64_t *numbers;
    ScriptKey *keys;     /* in place of numbers, for scripts */
    JitContext jit;      /* for JIT code */
    PinnedFile *scripts; /* of the same process, whose runtime is then read; or NULL */
    bool without_dwarf;  /* their names are to have no lines or inlined frames */
} Offsets;

/* Adds a location to `catalog` for each offset, named or not. */
int symbolizer_name(Symbolizer *symbolizer, const Offsets *offsets, Catalog *catalog,
                    uint32_t *out_locations);

/* What kept the last call of symbolizer_name(), which returned `result`, from reading it all. */
FileProblem symbolizer_problem(const Symbolizer *symbolizer, const PinnedFile *pinned, int result);

/* Gives a rule for each offset, and never a pending one. */
int symbolizer_find_rules(Symbolizer *symbolizer, const Offsets *offsets, UnwindRow *out_rows);

/* Returns the Language whose runtime a mapped file is. */
int symbolizer_find_language(Symbolizer *symbolizer, PinnedFile *pinned);

/* -EAGAIN is for a runtime that has yet to start, and -ENOTSUP comes with a reason. */
int symbolizer_find_plan(Symbolizer *symbolizer, PinnedFile *scripts, WalkPlan *out, Error *error);

typedef struct CodeRange {
    uint64_t elf_address;
    size_t size;
} CodeRange;

/* Gives each range its `size` bytes of `out_code` in turn, and says which of them were filled. */
int symbolizer_read_codes(Symbolizer *symbolizer, PinnedFile *pinned, const CodeRange *ranges,
                          size_t count, uint8_t *out_code, bool *out_ok);

/* Makes the process close its descriptors for the file. It may keep its tables. */
void symbolizer_forget(Symbolizer *symbolizer, PinnedFile *pinned);

/*
 * The interface to a language's runtime. Each has a folder beside this file, and a line in the
 * table in runtimes.c.
 *
 * A process's memory is untrusted, and changes while it is read. So each read and each loop has a
 * bound, and a frame whose object cannot be confirmed gets no name.
 */
#pragma once

#include "common/base/error.h"
#include "common/profile/catalog.h"
#include "common/profile/language.h"
#include "common/runtime/script-frame.h"
#include "common/runtime/walk-plan.h"
#include "common/unwind/rule.h"
#include "common/worker/jit-history.h"
#include "symbolizer/elf/elf-file.h"
#include "symbolizer/runtimes/memory.h"

/* The process that is read, for the time of one request. */
typedef struct RuntimeProcess {
    RuntimeMemory *memory;
    uint64_t load_bias; /* a runtime address in the runtime's file, less the ELF address */
} RuntimeProcess;

/* Where names go. The functions below return a location in it, or -ENOENT for no name. */
typedef struct RuntimeCatalog {
    Catalog *catalog;
    uint32_t module; /* the language's */
} RuntimeCatalog;

typedef struct Runtime {
    Language language;

    /* Whether a file is this runtime's executable or main library. Every file is asked about. */
    bool (*recognizes)(const ElfFile *file);

    /*
     * Makes the reader of one process, which keeps no pointer into `file`. -EAGAIN is for a runtime
     * that has yet to start, and -ENOTSUP comes with a sentence on its version or build.
     */
    int (*reader_new)(void **out, const ElfFile *file, const RuntimeProcess *process,
                      WalkPlan *out_plan, Error *error);
    /* The same from another process's reader, of which it takes only what the file gave. Or NULL.
     */
    int (*reader_copy)(void **out, const void *model, uint64_t load_bias, WalkPlan *out_plan);
    void (*reader_free)(void *reader);
    size_t (*reader_bytes)(const void *reader);

    int (*name_frame)(void *reader, const RuntimeProcess *process, const ScriptKey *key,
                      RuntimeCatalog *names);
    bool allows_trials; /* name_frame() keeps nothing that it made of a failed read (memory.h) */

    /* These may be NULL. They are for a runtime that describes the machine code that it makes. */
    int (*name_code)(void *reader, const RuntimeProcess *process, uint64_t runtime_address,
                     const JitTime *time, RuntimeCatalog *names);
    int (*find_rule)(void *reader, const RuntimeProcess *process, uint64_t runtime_address,
                     bool in_call, const JitTime *time, UnwindRule *out);
} Runtime;

/*
 * The reader of one process, whatever its runtime. It is made from the runtime's file and that
 * process's memory alone, and is never asked about another.
 */
#pragma once

#include "common/worker/symbolizer-protocol.h"
#include "symbolizer/runtimes/runtime.h"

typedef struct RuntimeReader {
    const Runtime *runtime;
    void *state;
    uint64_t load_bias;
    WalkPlan plan;
    U64Vec pages_for_rules, pages_for_names; /* which the last such request used */
} RuntimeReader;

/* Fails as a Runtime's `reader_new` does. */
int runtime_reader_new(RuntimeReader **out, const ElfFile *file, const RuntimeMapping *mapping,
                       RuntimeMemory *memory, Error *error);
/* For a process that maps the same file as the model's. The model's runtime has a `reader_copy`. */
int runtime_reader_copy(RuntimeReader **out, const RuntimeReader *model, const ElfFile *file,
                        const RuntimeMapping *mapping);
void runtime_reader_free(RuntimeReader *reader);
DEFINE_CLEANUP(RuntimeReader, runtime_reader_free)

size_t runtime_reader_bytes(const RuntimeReader *reader);

/* A reader's work on one request, which has a budget of time and of copies. */
typedef struct RuntimeReading {
    RuntimeReader *reader; /* or NULL, and then nothing is found */
    RuntimeMemory *memory;
    uint64_t begun_ns, begun_cpu_ns;
} RuntimeReading;

RuntimeReading runtime_reading_begin(RuntimeReader *reader, RuntimeMemory *memory);

bool runtime_reading_has_spent(const RuntimeReading *reading, uint64_t cpu_ns);

/*
 * These return a location or 0, or -ENOENT if the runtime has no answer. Any other failure ends the
 * request: -E2BIG is for its budget, and -ETIMEDOUT for memory that stalls.
 */
int runtime_reading_name_frame(const RuntimeReading *reading, const ScriptKey *key,
                               Catalog *catalog);
int runtime_reading_name_code(const RuntimeReading *reading, uint64_t runtime_address,
                              const JitTime *time, Catalog *catalog);
int runtime_reading_find_rule(const RuntimeReading *reading, uint64_t runtime_address, bool in_call,
                              const JitTime *time, UnwindRule *out);

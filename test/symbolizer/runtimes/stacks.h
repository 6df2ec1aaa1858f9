/* Prints the script stacks of a process at rest, by way of its runtime's plan and reader alone. */
#pragma once

#include "common/runtime/script-frame.h"
#include "symbolizer/runtimes/runtime.h"

typedef struct StoppedThread {
    uint64_t instruction_pointer, stack_pointer, frame_pointer, link, dispatch[2], thread_pointer;
    uint64_t tid;
} StoppedThread;

typedef struct StoppedProcess {
    const ElfFile *file; /* the runtime's */
    uint64_t load_bias;
    RuntimeMemoryCopy *copy;
    void *context;
    const StoppedThread *threads; /* the first is the main one */
    size_t thread_count;
} StoppedProcess;

/*
 * Appends a line `thread` for each, and one for each of its frames, innermost first:
 *
 *     NAME <tab> FILE <tab> LINE <tab> FIRST LINE <tab> `entry`, `inlined` or nothing
 *
 * A frame without a name is `[unknown]`, and a walk that fails ends with `[cut]`. For a runtime
 * that names machine code, the frames are those words of the stack that it has names for. A word
 * that it has a rule for adds a line before its frame:
 *
 *     `rule` <tab> KIND <tab> CFA OFFSET <tab> FLAGS
 */
int stacks_print(const StoppedProcess *process, Buffer *out, Error *error);

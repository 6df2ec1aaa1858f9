/*
 * The time of a sample in JIT code, as far as its name depends on it.
 *
 * Once a round, the size and date of a sampled process's perf maps and jitdump files are looked at.
 * Samples since their last change all get one stamp, so they share their module offsets. A sample
 * from before that change gets its own millisecond. Nothing here blocks.
 */
#pragma once

#include "daemon/processes/maps.h"

/* A JitTime in 32 bits, which is never 0. It can be read for six days. */
typedef uint32_t JitStamp;

/* For a sample of process `pid` in `mapping`. `jit` is the process's FILE_JIT. */
JitStamp jit_stamp(Files *files, const File *jit, const Mapping *mapping, pid_t pid,
                   uint64_t time_ns);

JitTime jit_stamp_to_time(JitStamp stamp, uint64_t now_ns);

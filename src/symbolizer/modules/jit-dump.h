/*
 * Reads a jitdump file, as specified in the kernel's tools/perf/Documentation. Its records say when
 * each function was loaded or moved, and hold its name, its code, and perhaps its lines and
 * unwinding info.
 *
 * Memory holds only an index, and a function's records are read when they are needed. Reading goes
 * on from the last whole record, and ends for good at a damaged one.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "symbolizer/modules/jit-index.h"

/* All zeros is a file of which nothing has been read. */
typedef struct JitDump {
    JitIndex index;
    uint64_t inode, created_ns; /* a file with others is another file */
    uint64_t read_bytes;
    uint64_t function_offset; /* where the records of the next function begin */
    uint64_t unread_ns;       /* records from this time on were not read; UINT64_MAX if all were */
    JitEntry cut;             /* the code that a last, incomplete record loads; or all zeros */
} JitDump;

/* What the file has on one function. The cursors point into `records`, and may be empty. */
typedef struct JitFunction {
    const JitEntry *entry;
    uint64_t start, size;  /* where it lay at the time in question */
    uint64_t load_address; /* where it lay before any move */
    const char *name;
    Cursor code;
    Cursor eh_frame; /* written as if it lay after the code, at the next multiple of 8 */
    Cursor lines;
    Buffer records;
} JitFunction;

/* Reads the file's new records. */
int jit_dump_update(JitDump *dump, int fd);

/* Whether a record that was not read may have put other code at the address by then. */
bool jit_dump_may_be_outdated(const JitDump *dump, uint64_t address, uint64_t time_ns);

/* Returns 0, -ENOMEM, or -ENOENT if the code has moved away or its records are gone. */
int jit_dump_read_function(int fd, const JitEntry *entry, JitFunction *out);
void jit_function_deinit(JitFunction *function);

/* Returns the line of an address, with its file; or 0. */
uint32_t jit_function_line(const JitFunction *function, uint64_t address, const char **out_file);

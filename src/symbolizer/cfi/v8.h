/*
 * Files that hold V8. Its interpreter and builtins are a blob of generated code, which keeps frame
 * pointers and is in no table. In node that is the one wide gap in the table. Chromium has next to
 * no table, and its compiled code keeps frame pointers too.
 */
#pragma once

#include <elfutils/libdw.h>

#include "common/unwind/rule.h"
#include "symbolizer/cfi/code.h"

typedef enum V8Layout {
    V8_NOT_SEEN_YET,
    V8_ABSENT, /* or amid code that has neither tables nor frame pointers */
    V8_AMID_TABLES,
    V8_AMID_FRAME_POINTERS,
} V8Layout;

/* Set the first three fields. */
typedef struct V8File {
    Code *code;
    const UnwindAbi *abi;
    Dwarf_CFI *eh_frame;
    V8Layout layout;
} V8File;

/* For an address that the table lacks. False if V8 is not the reason. */
bool v8_find_rule(V8File *file, uint64_t elf_address, uint8_t call_flags, UnwindRule *out);

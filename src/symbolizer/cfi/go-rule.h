/*
 * The rule for Go code, from its own table and its prologue. Go's .debug_frame knows neither roots
 * nor changes of stack.
 */
#pragma once

#include "common/unwind/rule.h"
#include "symbolizer/cfi/code.h"

/* What Go's table says of an address. */
typedef struct GoFrame {
    uint64_t elf_address, function_address;
    const char *function_name;
    uint32_t frame_bytes;   /* the "pcsp" value */
    uint8_t function_flags; /* 0 before Go 1.17 */
} GoFrame;

UnwindRule go_rule_make(Code *code, const UnwindAbi *abi, const GoFrame *frame);

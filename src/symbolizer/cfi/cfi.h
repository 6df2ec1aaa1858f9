/*
 * Reduces a file's call frame information (CFI) to unwind rules, one address at a time.
 *
 * The first source that covers the address gives its rule: .eh_frame, the file's .debug_frame, the
 * frame pointer in V8's builtins, well-known code (known-code.h), the instructions up to the
 * function's return (lookahead.h), and the debug file's .debug_frame.
 */
#pragma once

#include <libelf.h>

#include "common/unwind/rule.h"

typedef struct Cfi Cfi;

/* Gives the separate debug file, or NULL. It is called only when all other sources have failed. */
typedef Elf *CfiFindDebugFile(void *context);

/* Both files must outlive the result. */
int cfi_new(Cfi **out, Elf *elf, CfiFindDebugFile *find_debug_file, void *context);
void cfi_free(Cfi *cfi);

/* UNWIND_NONE where nothing is known. */
UnwindRow cfi_find_row(Cfi *cfi, uint64_t elf_address);

/*
 * The rule for Go code, from its own table: the "pcsp" value at the address, and the function's
 * `flag` byte (0 before Go 1.17). Go's .debug_frame knows neither roots nor changes of stack.
 */
UnwindRule cfi_make_go_rule(const Cfi *cfi, uint32_t frame_bytes, uint8_t function_flags);

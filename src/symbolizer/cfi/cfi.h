/*
 * Reduces a file's call frame information (CFI) to unwind rules, one address at a time.
 *
 * The first source that covers the address gives its rule: .eh_frame, the file's .debug_frame, the
 * frame pointer in V8's builtins, well-known code (known-code.h), the debug file's
 * .debug_frame, and the function's instructions (lookahead.h).
 */
#pragma once

#include <libelf.h>

#include "common/unwind/rule.h"
#include "symbolizer/cfi/go-rule.h"

typedef struct Cfi Cfi;

/* Gives the separate debug file, or NULL. It is called only where the file has no table. */
typedef Elf *CfiFindDebugFile(void *context);

/* Both files must outlive the result. */
int cfi_new(Cfi **out, Elf *elf, CfiFindDebugFile *find_debug_file, void *context);
void cfi_free(Cfi *cfi);

/* `in_call` says that the address is a return address less one. UNWIND_NONE if nothing is known. */
UnwindRow cfi_find_row(Cfi *cfi, uint64_t elf_address, bool in_call);

/* The flags that say whether an address which is taken to be in a call is so. A row has them. */
uint8_t cfi_check_call(Cfi *cfi, uint64_t elf_address, bool in_call);

UnwindRule cfi_make_go_rule(Cfi *cfi, const GoFrame *frame);

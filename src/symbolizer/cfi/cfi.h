/*
 * Reduces a file's call frame information (CFI) to unwind rules, one address at a time.
 *
 * The first source that covers the address gives its rule: .eh_frame, the file's .debug_frame, the
 * frame pointer in V8's builtins, well-known code (known-code.h), the debug file's
 * .debug_frame, and the function's instructions (lookahead.h).
 */
#pragma once

#include "common/unwind/rule.h"
#include "symbolizer/cfi/go-rule.h"
#include "symbolizer/elf/elf-file.h"

typedef struct Cfi Cfi;

/* Gives the file itself, or its debug file, which is wanted only where .eh_frame fails; or NULL. */
typedef const ElfFile *CfiFindFile(void *context, bool is_debug_file);

/* `elf` must outlive the result. Without `find_file`, no .debug_frame is read. */
int cfi_new(Cfi **out, Elf *elf, CfiFindFile *find_file, void *context);
void cfi_free(Cfi *cfi);

/* Takes NULL, and a closed file. */
bool cfi_has_debug_frame(const ElfFile *file);

/* Whether a .debug_frame that was needed could not be opened, so that rules may be worse. */
bool cfi_failed_to_open_table(const Cfi *cfi);

/* The heap that its .debug_frame sections take. */
size_t cfi_inflated_bytes(const Cfi *cfi);

/* `in_call` says that the address is a return address less one. UNWIND_NONE if nothing is known. */
UnwindRow cfi_find_row(Cfi *cfi, uint64_t elf_address, bool in_call);

/* The flags that say whether an address which is taken to be in a call is so. A row has them. */
uint8_t cfi_check_call(Cfi *cfi, uint64_t elf_address, bool in_call);

UnwindRule cfi_make_go_rule(Cfi *cfi, const GoFrame *frame);

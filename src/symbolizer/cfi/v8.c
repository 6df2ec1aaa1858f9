#include "symbolizer/cfi/v8.h"

#include <string.h>

#include "symbolizer/cfi/known-code.h"
#include "symbolizer/cfi/lookahead.h"
#include "symbolizer/cfi/row.h"

/* V8's builtins are about a megabyte, while other code without CFI comes in a few kilobytes. */
enum { GAP_PROBES = 8, GAP_PROBE_STRIDE_BYTES = 16 * KIB };

enum {
    BUILTINS_MAX_BYTES = 8 * MIB,
    SURVEY_PROBES = 64, /* spread over the code, to tell how it was compiled */
    SURVEY_PROBE_BYTES = 16 * KIB,
    FRAMED_PER_FRAMELESS = 50, /* a few functions are assembly, and a few only look like one */
    FUNCTION_ALIGNMENT_BYTES = 16,
    BUILTIN_ENTRY_BYTES = 1024, /* from the prologue of one that enters JIT code to its call */
};

#define PROLOGUE "55 48 89 e5" /* push %rbp; mov %rsp, %rbp */

static bool has_row(V8File *file, uint64_t elf_address)
{
    UnwindRow row;
    return row_find(file->eh_frame, file->abi, elf_address, &row);
}

static bool starts_gap(V8File *file, uint64_t elf_address, int64_t stride_bytes)
{
    for (int probe = 1; probe <= GAP_PROBES; probe++) {
        uint64_t address = elf_address + probe * stride_bytes;
        if (!code_matches(file->code, address, "..") || has_row(file, address))
            return false;
    }
    return true;
}

static bool is_in_wide_gap(V8File *file, uint64_t elf_address)
{
    return starts_gap(file, elf_address, GAP_PROBE_STRIDE_BYTES) ||
           starts_gap(file, elf_address, -GAP_PROBE_STRIDE_BYTES);
}

static bool has_v8_symbols(Elf *elf)
{
    static const char name[] = "N2v88internal"; /* the namespace v8::internal, mangled */
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || header->sh_type != SHT_STRTAB)
            continue;
        const Elf_Data *names = elf_getdata(section, NULL);
        if (names && names->d_buf && memmem(names->d_buf, names->d_size, name, strlen(name)))
            return true;
    }
    return false;
}

/* After a function's padding, a push or a subtraction that starts a frame without a record. */
static bool starts_without_record(Code *code, uint64_t address)
{
    static const char *const starts[] = {"cc 41 5.", "cc 53",    "cc 50",
                                         "cc 55 41", "cc 55 53", "cc 48 83 ec"};
    for (size_t i = 0; i < ARRAY_LEN(starts); i++)
        if (code_matches(code, address - 1, starts[i]))
            return true;
    return false;
}

/* Looks at the segment that was read last. */
static V8Layout survey(V8File *file)
{
    Code *code = file->code;
    uint64_t start = code->span_address, stride_bytes = code->span_bytes / SURVEY_PROBES;
    unsigned gaps = 0, framed = 0, frameless = 0;
    for (unsigned probe = 0; probe < SURVEY_PROBES; probe++) {
        uint64_t first = (start + probe * stride_bytes) & -(uint64_t)FUNCTION_ALIGNMENT_BYTES;
        if (has_row(file, first))
            continue;
        gaps++;
        for (uint64_t at = 0; at < SURVEY_PROBE_BYTES; at += FUNCTION_ALIGNMENT_BYTES) {
            framed += code_matches(code, first + at, PROLOGUE);
            frameless += starts_without_record(code, first + at);
        }
    }
    if (gaps < SURVEY_PROBES / 2 || gaps * stride_bytes <= BUILTINS_MAX_BYTES)
        return V8_AMID_TABLES;
    return framed > frameless * FRAMED_PER_FRAMELESS ? V8_AMID_FRAME_POINTERS : V8_ABSENT;
}

/*
 * V8's assembler now encodes the move as no compiler does. Before, a builtin showed by what it
 * pushed next: the type of its frame, or a JavaScript function's context.
 */
static bool is_in_builtin(Code *code, uint64_t address)
{
    for (uint64_t entry = address; address - entry < BUILTIN_ENTRY_BYTES; entry--) {
        if (code_matches(code, entry, "55 48 8b ec"))
            return true;
        if (code_matches(code, entry, PROLOGUE))
            return code_matches(code, entry, PROLOGUE " 6a") ||
                   code_matches(code, entry, PROLOGUE " 56 57");
    }
    return false;
}

/* Only a builtin gets UNWIND_FRAME_POINTER, which shows that the process's JIT code is V8's. */
static UnwindRule rule_in_call(V8File *file, uint64_t elf_address)
{
    if (is_in_builtin(file->code, elf_address))
        return (UnwindRule){.kind = UNWIND_FRAME_POINTER};
    UnwindRule rule = unwind_rule_at_entry(file->abi);
    rule.cfa_register = file->abi->frame_pointer;
    rule.cfa_offset += UNWIND_WORD_BYTES;
    rule.frame_pointer = unwind_slot_at(UNWIND_AT_CFA, -rule.cfa_offset);
    rule.base_pointer = (UnwindSlot){.kind = UNWIND_LOST};
    return rule;
}

/* A compiler sets up no frame on the paths that make no call, so the code has to be read. */
static UnwindRule rule_at_instruction(V8File *file, uint64_t elf_address)
{
    UnwindRule rule = {.kind = UNWIND_LIKELY_FRAME_POINTER};
    if (!lookahead_find_x86_64_rule_by_frames(file->code, elf_address, &rule))
        lookahead_find_x86_64_rule(file->code, elf_address, false, &rule);
    rule.flags |= UNWIND_FROM_CODE;
    return rule;
}

bool v8_find_rule(V8File *file, uint64_t elf_address, uint8_t call_flags, UnwindRule *out)
{
    if (file->layout == V8_NOT_SEEN_YET && is_in_wide_gap(file, elf_address))
        file->layout = has_v8_symbols(file->code->elf) ? survey(file) : V8_ABSENT;

    if (file->layout == V8_AMID_TABLES && is_in_wide_gap(file, elf_address)) {
        *out = known_code_frame_pointer_rule(file->code, file->abi, elf_address);
        return true;
    }
    if (file->layout != V8_AMID_FRAME_POINTERS || unwind_is_not_in_call(call_flags))
        return false;
    if (!known_code_find_rule(file->code, file->abi, elf_address, out))
        *out = call_flags & UNWIND_IN_CALL ? rule_in_call(file, elf_address)
                                           : rule_at_instruction(file, elf_address);
    return true;
}

/*
 * Makes the unwind rules of HotSpot's code. A blob has one size of frame, and the interpreter one
 * layout. What is left to each processor's file is the code that builds a frame or takes it down.
 */
#pragma once

#include "symbolizer/cfi/code.h"
#include "symbolizer/runtimes/java/code-cache.h"

/* An address that a rule is wanted for. */
typedef struct RuleQuery {
    uint64_t address;
    bool in_call;
    bool is_described; /* a PcDesc says that a call ends here, so the frame has the blob's size */
    const Blob *blob;
    AddressRange method_entry; /* the interpreter's codelet, if methods are entered by that */
    Code *code;
} RuleQuery;

/* These return false where the code is not known. */
bool frames_find_x86_64_rule(const RuleQuery *query, UnwindRule *out);
bool frames_find_arm64_rule(const RuleQuery *query, UnwindRule *out);

/* In words from an interpreted frame's frame pointer. */
enum { FRAME_RETURN_ADDRESS = 1, FRAME_SENDER_SP = -1, FRAME_METHOD = -3 };

static inline UnwindSlot slot_in(unsigned dwarf_register)
{
    return (UnwindSlot){UNWIND_IN_REGISTER, (int16_t)dwarf_register};
}

static inline UnwindSlot slot_at(int words)
{
    return (UnwindSlot){UNWIND_AT_CFA, (int16_t)words};
}

/* Each of HotSpot's frames ends with a frame record, even if no frame pointer points to it. */
static inline UnwindRule rule_with_record(uint8_t cfa_register, uint32_t cfa_offset)
{
    return (UnwindRule){.kind = UNWIND_CFA,
                        .cfa_register = cfa_register,
                        .cfa_offset = (int32_t)cfa_offset,
                        .return_address = slot_at(-1),
                        .frame_pointer = slot_at(-2)};
}

static inline UnwindRule rule_by_frame_pointer(const UnwindAbi *abi)
{
    return rule_with_record(abi->frame_pointer, 2 * UNWIND_WORD_BYTES);
}

/* A native method's wrapper keeps a frame pointer, and moves its stack pointer for slow paths. */
static inline UnwindRule rule_of_whole_frame(const UnwindAbi *abi, const Blob *blob)
{
    return blob->kind == BLOB_NATIVE_METHOD
               ? rule_by_frame_pointer(abi)
               : rule_with_record(abi->stack_pointer, blob->frame_bytes);
}

static inline UnwindRule rule_of_interpreted_frame(const UnwindAbi *abi, int bytecode_words,
                                                   uint8_t bytecode_register)
{
    return (UnwindRule){.kind = UNWIND_HOTSPOT,
                        .cfa_register = abi->frame_pointer,
                        .bytecode_register = bytecode_register,
                        .method = slot_at(FRAME_METHOD),
                        .bytecode = slot_at(bytecode_words),
                        .return_address = slot_at(FRAME_RETURN_ADDRESS),
                        .frame_pointer = slot_at(0),
                        .sender_sp = slot_at(FRAME_SENDER_SP)};
}

/* Between two frames, where the caller's frame pointer is in its register. */
static inline UnwindRule rule_without_frame(const UnwindAbi *abi, UnwindSlot return_address,
                                            unsigned sender_sp_register)
{
    return (UnwindRule){.kind = UNWIND_HOTSPOT,
                        .cfa_register = abi->stack_pointer,
                        .bytecode_register = UNWIND_NO_REGISTER,
                        .return_address = return_address,
                        .frame_pointer = slot_in(abi->frame_pointer),
                        .sender_sp = slot_in(sender_sp_register)};
}

#include "symbolizer/cfi/go-rule.h"

#include "common/base/text.h"

enum { GO_TOP_FRAME = 1, GO_WRITES_STACK_POINTER = 2 };
enum { PROLOGUE_MAX_BYTES = 64 }; /* with the longest check for room on the stack */

/* Go's assembler writes these into every x86-64 function that has a frame. */
static const char *const frame_pointer_setups[] = {
    "55 48 89 e5",                   /* since Go 1.21: push %rbp; mov %rsp, %rbp */
    "48 89 2c 24 48 8d 2c 24",       /* mov %rbp, N(%rsp); lea N(%rsp), %rbp */
    "48 89 6c 24 .. 48 8d 6c 24 ..", /* the same, with N of one byte */
    "48 89 ac 24 .. .. .. .. 48 8d ac 24 .. .. .. ..", /* and of four */
};

static bool is_past_prologue(Code *code, const GoFrame *frame)
{
    uint64_t passed_bytes = MIN(frame->elf_address - frame->function_address, PROLOGUE_MAX_BYTES);
    for (size_t i = 0; i < ARRAY_LEN(frame_pointer_setups); i++) {
        const char *setup = frame_pointer_setups[i];
        for (uint64_t at = 0; at + code_pattern_bytes(setup) <= passed_bytes; at++)
            if (code_matches(code, frame->function_address + at, setup))
                return true;
    }
    return false;
}

static bool has_frame_record(Code *code, const GoFrame *frame)
{
    return frame->frame_bytes > 0 && is_past_prologue(code, frame);
}

/* Before Go 1.21: mov N(%rsp), %rbp; add $M, %rsp. Between the two the record is given up. */
static bool is_in_epilogue(Code *code, const GoFrame *frame)
{
    return code_matches(code, frame->elf_address - 5, "48 8b 6c 24 .. 48 83 c4");
}

/* These run a call on another stack and come back, so their callers wait where they were. */
static bool returns_to_its_stack(const char *name)
{
    static const char *const names[] = {
        "runtime.asmcgocall",  "runtime.cgocallback", "runtime.nanotime1",
        "runtime.systemstack", "runtime.vgetrandom1", "time.now",
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (text_equal(name, names[i]))
            return true;
    return false;
}

static UnwindRule rule_at_switch_of_stacks(Code *code, const GoFrame *frame)
{
    /* mcall's call never returns, and its goroutine may be running on another thread by now. */
    if (text_equal(frame->function_name, "runtime.mcall") &&
        code_matches(code, frame->elf_address - 1, "ff d."))
        return (UnwindRule){.kind = UNWIND_ROOT};
    if (!returns_to_its_stack(frame->function_name))
        return (UnwindRule){.kind = UNWIND_NONE};
    bool is_own = has_frame_record(code, frame) && !is_in_epilogue(code, frame);
    return (UnwindRule){.kind = UNWIND_SWITCHED_STACK,
                        .flags = is_own ? UNWIND_KEEPS_FRAME_POINTER : 0};
}

UnwindRule go_rule_make(Code *code, const UnwindAbi *abi, const GoFrame *frame)
{
    bool is_x86_64 = abi == &unwind_abi_x86_64;
    if (frame->function_flags & GO_TOP_FRAME)
        return (UnwindRule){.kind = UNWIND_ROOT};
    if ((!is_x86_64 && abi != &unwind_abi_arm64) || frame->frame_bytes > INT32_MAX / 2)
        return (UnwindRule){.kind = UNWIND_NONE};
    if (frame->function_flags & GO_WRITES_STACK_POINTER)
        return is_x86_64 ? rule_at_switch_of_stacks(code, frame)
                         : (UnwindRule){.kind = UNWIND_NONE};

    /* Go keeps no register across a call but the frame pointer. */
    UnwindRule rule = unwind_rule_at_entry(abi);
    rule.base_pointer = (UnwindSlot){.kind = UNWIND_LOST};
    rule.cfa_offset += (int32_t)frame->frame_bytes;
    if (frame->frame_bytes == 0)
        return rule;

    rule.frame_pointer = (UnwindSlot){.kind = UNWIND_LOST};
    if (!is_x86_64) {
        rule.return_address = unwind_slot_at(UNWIND_AT_CFA, -(int64_t)frame->frame_bytes);
    } else if (has_frame_record(code, frame)) {
        rule.frame_pointer = (UnwindSlot){UNWIND_AT_CFA, -2};
        rule.flags = UNWIND_KEEPS_FRAME_POINTER;
    }
    return rule;
}

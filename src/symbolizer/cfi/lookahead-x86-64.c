/*
 * Every program and library has a little start-up code from the compiler (_init, frame_dummy,
 * __do_global_dtors_aux) with no call frame information. It is the first to touch its page, so
 * short-lived programs take many faults there. The list below holds just its instructions.
 */
#include "symbolizer/cfi/lookahead.h"

#include <limits.h>

enum {
    MAX_INSTRUCTIONS = 32, /* twice the longest such function */
    CALL_ALIGNMENT_BYTES = 16,
};

typedef enum Effect {
    EFFECT_NONE,
    EFFECT_CALL,
    EFFECT_JUMP, /* by its last `bytes` bytes */
    EFFECT_MOVE, /* the stack pointer, by `bytes` */
    EFFECT_POP,  /* the frame pointer */
    EFFECT_RETURN,
} Effect;

typedef struct Instruction {
    const char *pattern;
    Effect effect;
    int bytes;
} Instruction;

static const Instruction instructions[] = {
    {"c3", EFFECT_RETURN, 0},
    {"ff 25 .. .. .. ..", EFFECT_RETURN, 0}, /* a tail call through the GOT */
    {"e8 .. .. .. 00", EFFECT_CALL, 0},
    {"e8 .. .. .. ff", EFFECT_CALL, 0},
    {"ff d0", EFFECT_CALL, 0},
    {"74 ..", EFFECT_JUMP, 1},
    {"75 ..", EFFECT_JUMP, 1},
    {"eb ..", EFFECT_JUMP, 1},
    {"e9 .. .. .. ..", EFFECT_JUMP, 4},
    {"55", EFFECT_MOVE, -8},
    {"5d", EFFECT_POP, 8},
    {"48 83 ec 08", EFFECT_MOVE, -8},
    {"48 83 c4 08", EFFECT_MOVE, 8},
    /* These change only flags, data and scratch registers, or an rbp that is yet to be popped. */
    {"f3 0f 1e fa", EFFECT_NONE, 0},
    {"41 bb .. .. .. ..", EFFECT_NONE, 0},
    {"48 01 c6", EFFECT_NONE, 0},
    {"48 29 fe", EFFECT_NONE, 0},
    {"48 39 f8", EFFECT_NONE, 0},
    {"48 3d .. .. .. ..", EFFECT_NONE, 0},
    {"48 81 ee .. .. .. ..", EFFECT_NONE, 0},
    {"48 83 3d .. .. .. .. ..", EFFECT_NONE, 0},
    {"48 85 c0", EFFECT_NONE, 0},
    {"48 89 e5", EFFECT_NONE, 0},
    {"48 89 f0", EFFECT_NONE, 0},
    {"48 8b 05 .. .. .. ..", EFFECT_NONE, 0},
    {"48 8b 3d .. .. .. ..", EFFECT_NONE, 0},
    {"48 8d 05 .. .. .. ..", EFFECT_NONE, 0},
    {"48 8d 35 .. .. .. ..", EFFECT_NONE, 0},
    {"48 8d 3d .. .. .. ..", EFFECT_NONE, 0},
    {"48 c1 ee 3f", EFFECT_NONE, 0},
    {"48 c1 f8 03", EFFECT_NONE, 0},
    {"48 c7 c0 .. .. .. ..", EFFECT_NONE, 0},
    {"48 d1 fe", EFFECT_NONE, 0},
    {"80 3d .. .. .. .. ..", EFFECT_NONE, 0},
    {"b8 .. .. .. ..", EFFECT_NONE, 0},
    {"be .. .. .. ..", EFFECT_NONE, 0},
    {"bf .. .. .. ..", EFFECT_NONE, 0},
    {"c6 05 .. .. .. .. ..", EFFECT_NONE, 0},
    {0},
};

/* Positions count from the stack pointer at the address that is looked up. */
typedef struct Path {
    uint64_t elf_address;
    int position;
    int saved_rbp_position; /* of a frame pointer that was pushed before the path began, or -1 */
    int call_position;      /* at the first call, or INT_MIN */
} Path;

static const Instruction *decode(Code *code, uint64_t elf_address)
{
    for (const Instruction *known = instructions; known->pattern; known++)
        if (code_matches(code, elf_address, known->pattern))
            return known;
    return NULL;
}

static bool ends_call(Code *code, uint64_t elf_address)
{
    for (const Instruction *known = instructions; known->pattern; known++)
        if (known->effect == EFFECT_CALL &&
            code_matches(code, elf_address + 1 - code_pattern_bytes(known->pattern),
                         known->pattern))
            return true;
    return false;
}

static bool follow_to_return(Code *code, Path *path)
{
    for (int count = 0; count < MAX_INSTRUCTIONS; count++) {
        const Instruction *instruction = decode(code, path->elf_address);
        if (!instruction || instruction->effect == EFFECT_RETURN)
            return instruction != NULL;

        path->elf_address += code_pattern_bytes(instruction->pattern);
        if (instruction->effect == EFFECT_JUMP) {
            uint64_t operand = path->elf_address - instruction->bytes;
            path->elf_address += code_read_number(code, operand, instruction->bytes);
            continue;
        }
        if (instruction->effect == EFFECT_POP && path->position >= 0)
            path->saved_rbp_position = path->position;
        if (instruction->effect == EFFECT_CALL && path->call_position == INT_MIN)
            path->call_position = path->position;
        path->position += instruction->bytes;
    }
    return false;
}

bool lookahead_find_x86_64_rule(Code *code, uint64_t elf_address, UnwindRule *out)
{
    bool is_caller = ends_call(code, elf_address);
    Path path = {
        .elf_address = elf_address + is_caller,
        .saved_rbp_position = -1,
        .call_position = is_caller ? 0 : INT_MIN,
    };
    if (!follow_to_return(code, &path) || path.position < 0)
        return false;

    UnwindRule rule = unwind_rule_at_entry(&unwind_abi_x86_64);
    rule.cfa_offset += path.position;
    if (path.saved_rbp_position >= 0)
        rule.frame_pointer =
            unwind_slot_at(UNWIND_AT_CFA, path.saved_rbp_position - rule.cfa_offset);
    /* A call that never returns falls through into the next function, and misaligns the stack. */
    if (path.call_position != INT_MIN) {
        int frame_bytes = rule.cfa_offset - path.call_position;
        if (frame_bytes <= 0 || frame_bytes % CALL_ALIGNMENT_BYTES != 0)
            return false;
    }
    *out = rule;
    return true;
}

/*
 * Follows one path through x86-64 code without running it. Each register and stack slot is known,
 * if at all, in terms of the registers at the path's start. Capstone decodes the instructions.
 */
#pragma once

#include <capstone/capstone.h>

#include "symbolizer/cfi/code.h"

/* DWARF's numbers. */
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, REGISTERS };

enum { PATH_MAX_STORES = 24 }; /* a path that pushes more words than this is given up */

typedef enum ValueKind {
    VALUE_UNKNOWN,
    VALUE_SUM,    /* base + addend */
    VALUE_LOADED, /* *(base + offset) + addend */
} ValueKind;

typedef struct Value {
    uint8_t kind, base;
    int32_t offset, addend;
} Value;

typedef struct Store {
    Value address, value;
} Store;

typedef struct Path {
    uint64_t address; /* of the next instruction */
    Value registers[REGISTERS];
    Store stores[PATH_MAX_STORES];
    unsigned store_count;
    unsigned calls;
    bool is_in_call; /* the last instruction was a call, of `callee` or else 0 */
    uint64_t callee;
    bool is_in_epilogue; /* it has popped a register of the caller's, and pushed nothing since */
    uint8_t call_parities[REGISTERS]; /* by the base of rsp: see path_note_call() */
} Path;

typedef enum Flow {
    FLOW_NEXT,   /* or a direct jump */
    FLOW_BRANCH, /* to the next instruction, or to `target` */
    FLOW_CALL,
    FLOW_RETURN,   /* to `return_address`; the path has the caller's registers */
    FLOW_DEAD_END, /* an indirect jump, a trap, or an instruction that is not understood */
} Flow;

typedef struct Step {
    Flow flow;
    uint64_t target;
    Value return_address; /* unknown if it is in the usual place, the word below rsp */
} Step;

typedef struct Decoder {
    Code *code;
    csh handle;
    cs_insn *instruction;
} Decoder;

bool decoder_init(Decoder *decoder, Code *code);
void decoder_deinit(Decoder *decoder);

void path_init(Path *path, uint64_t address);
Step path_step(Path *path, Decoder *decoder);

/* Returns to the caller by the frame record that rbp points to. */
void path_leave_frame(Path *path);

/*
 * At a call, the stack pointer is a multiple of 16 bytes from the CFA. A call that never returns
 * falls through into the next function, whose return would put the CFA 8 bytes off that.
 */
void path_note_call(Path *path);
bool path_calls_are_aligned(const Path *path, Value cfa);

static inline Value value_sum(unsigned base, int32_t addend)
{
    return (Value){.kind = VALUE_SUM, .base = (uint8_t)base, .addend = addend};
}

static inline bool value_equal(Value a, Value b)
{
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset && a.addend == b.addend;
}

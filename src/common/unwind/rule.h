/*
 * How to step from a frame to its caller, at one address. The symbolizer makes it, the daemon
 * applies it. It is plain bytes, with no padding.
 *
 * The CFA is the stack pointer as it was in the caller. Registers go by their DWARF numbers.
 */
#pragma once

#include "common/base/macro.h"

typedef enum UnwindKind {
    UNWIND_PENDING,              /* not known yet; all zeros is this rule */
    UNWIND_NONE,                 /* the file does not say */
    UNWIND_FRAME_POINTER,        /* follow the frame pointer, which this code is known to keep */
    UNWIND_LIKELY_FRAME_POINTER, /* follow it only if that passes over no return address */
    UNWIND_ROOT,                 /* the outermost frame */
    UNWIND_SIGNAL, /* a signal's trampoline: the kernel left all registers on the stack */
    UNWIND_CLONE,  /* just after clone(2): the root in the child, a leaf in the parent */
    /*
     * The function has left its stack for another, and only the frame pointer leads back. Without
     * UNWIND_KEEPS_FRAME_POINTER that is its caller's, so the caller itself is not known.
     */
    UNWIND_SWITCHED_STACK,

    /* Only these use the rule's other fields. */
    UNWIND_CFA,        /* CFA = register + offset */
    UNWIND_STORED_CFA, /* CFA = *(register + offset + 8 * index) + addend, in realigned frames */

    /*
     * HotSpot's interpreter, which moves its caller's arguments and return address. The slots that
     * are AT_CFA count from `cfa_register` itself, and `sender_sp` has the caller's stack pointer.
     */
    UNWIND_HOTSPOT,
} UnwindKind;

enum {
    UNWIND_WORD_BYTES = 8,
    UNWIND_REGISTERS = 32,     /* the general ones of any architecture */
    UNWIND_NO_REGISTER = 0xff, /* as `cfa_index` */
    UNWIND_SLOT_LIMIT = 8192,  /* in words; no stack copy is longer */
};

typedef enum UnwindFlag {
    UNWIND_FROM_CODE = 1,    /* no table gave the rule, so the caller that it finds is in a call */
    UNWIND_CALL_CHECKED = 2, /* the next flag is known. Both hold for one address only. */
    UNWIND_IN_CALL = 4,      /* the address is the last byte of a call */
    UNWIND_KEEPS_FRAME_POINTER = 8, /* its code shows so, though the CFA is found without it */
    UNWIND_32_BIT = 16,             /* it is for i386, whose words have 4 bytes */
    UNWIND_PRESERVED_FRAME_POINTERS = 32, /* the JIT that made it keeps one in all its code */
    UNWIND_CALLS_MAIN = 64,               /* so its callers never change */
    UNWIND_ASKED_RUNTIME = 128,           /* for JIT code: its runtime had the first say */
} UnwindFlag;

typedef enum UnwindSlotKind {
    UNWIND_LOST,
    UNWIND_IN_REGISTER,      /* `value` is the register */
    UNWIND_AT_CFA,           /* `value` words from the CFA */
    UNWIND_AT_FRAME_POINTER, /* `value` words from where the frame pointer points */
} UnwindSlotKind;

/* Where one of the caller's values is. */
typedef struct UnwindSlot {
    uint16_t kind : 2;
    int16_t value : 14;
} UnwindSlot;

/* A CFA is based on the stack, frame or base pointer, so no other register is recovered. */
typedef struct UnwindRule {
    uint8_t kind;
    uint8_t cfa_register;
    union {
        uint8_t cfa_index;
        uint8_t bytecode_register; /* has a newer value than the slot, if it has one at all */
    };
    uint8_t flags;
    union {
        int32_t cfa_offset;
        struct {
            UnwindSlot method, bytecode; /* what is being interpreted; either may be LOST */
        };
    };
    int16_t cfa_addend;
    UnwindSlot return_address, frame_pointer;
    union {
        UnwindSlot base_pointer, sender_sp;
    };
} UnwindRule;

enum { UNWIND_RANGE_MAX_BYTES = 2048 }; /* bounds the daemon's work to index one row */

/* The rule for an address, and how many bytes before and after it have the same rule. */
typedef struct UnwindRow {
    UnwindRule rule;
    uint16_t bytes_before, bytes_after;
} UnwindRow;

_Static_assert(sizeof(UnwindRow) == 20, "rows cross a socket as they are");

/* The registers that have a role in an architecture's calling convention. */
typedef struct UnwindAbi {
    uint8_t stack_pointer, frame_pointer;
    uint8_t base_pointer; /* stands in for the frame pointer in some assembly, such as ld.so's */
    uint8_t link;         /* takes the return address; UNWIND_NO_REGISTER if a call pushes it */
    uint8_t word_bytes;
} UnwindAbi;

extern const UnwindAbi unwind_abi_x86_64, unwind_abi_i386, unwind_abi_arm64;

/* The rule at a function's first instruction. */
UnwindRule unwind_rule_at_entry(const UnwindAbi *abi);

static inline uint8_t unwind_call_flags(bool is_checked, bool in_call)
{
    return (is_checked ? UNWIND_CALL_CHECKED : 0) | (in_call ? UNWIND_IN_CALL : 0);
}

/* Whether the flags show an address that was taken for a caller's, but ends no call. */
static inline bool unwind_is_not_in_call(uint8_t flags)
{
    return (flags & UNWIND_CALL_CHECKED) && !(flags & UNWIND_IN_CALL);
}

/* LOST if the distance is not one that a slot can hold. */
UnwindSlot unwind_slot_at(UnwindSlotKind kind, int64_t distance_bytes);

/* Whether what came from the symbolizer is well formed. A pending rule is not. */
bool unwind_rule_is_valid(const UnwindRule *rule);
bool unwind_row_is_valid(const UnwindRow *row);

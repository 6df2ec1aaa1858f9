/*
 * What the unwinder knows of a processor and its kernel. It is data, so any machine can test all.
 */
#pragma once

#include "common/unwind/rule.h"

/* An array of registers, as the kernel writes one. */
typedef struct RegisterLayout {
    uint8_t count;
    uint8_t program_counter;             /* its position */
    uint8_t positions[UNWIND_REGISTERS]; /* by DWARF number */
} RegisterLayout;

typedef struct Architecture {
    const UnwindAbi *abi;
    uint8_t general_registers; /* how many DWARF numbers the layouts cover */
    uint64_t sample_mask;      /* perf's sample_regs_user */
    RegisterLayout sample, signal;
    uint16_t signal_offset_bytes; /* from the trampoline's stack pointer to the saved registers */
    uint64_t address_mask;        /* clears the signature of an authenticated return address */
    bool record_ends_frame;       /* the CFA is just above the saved frame pointer and address */
} Architecture;

extern const Architecture architecture_x86_64, architecture_i386, architecture_arm64;

const Architecture *architecture_native(void);

/* That of this machine's 32-bit programs, or NULL if they are not unwound. */
const Architecture *architecture_32_bit(void);

/* The bits of a return address that are not a signature, as this processor has it. */
uint64_t architecture_address_mask(const Architecture *architecture);

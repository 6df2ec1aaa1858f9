#include "common/unwind/architecture.h"

/* DWARF's order is rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15. */
const Architecture architecture_x86_64 = {
    .abi = &unwind_abi_x86_64,
    .general_registers = 16,
    .sample_mask = 0xff01ff, /* all but the flags and the segments */
    .sample = {17, 8, {0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16}},
    .signal = {17, 16, {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7}},
    .signal_offset_bytes = 40, /* uc_mcontext in ucontext_t */
    .address_mask = UINT64_MAX,
    .record_ends_frame = true,
};

/*
 * DWARF's order is eax, ecx, edx, ebx, esp, ebp, esi, edi. A sample has x86-64's registers.
 * No rule for i386 leads through a signal's frame.
 */
const Architecture architecture_i386 = {
    .abi = &unwind_abi_i386,
    .general_registers = 8,
    .sample = {17, 8, {0, 2, 3, 1, 7, 6, 4, 5}},
    .address_mask = UINT32_MAX,
    .record_ends_frame = true,
};

/* x0 to x30, sp and pc, for DWARF and the kernel alike. */
#define ARM64_LAYOUT                                                                               \
    {                                                                                              \
        33, 32, {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,                   \
                 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},                  \
    }

const Architecture architecture_arm64 = {
    .abi = &unwind_abi_arm64,
    .general_registers = 32,
    .sample_mask = (UINT64_C(1) << 33) - 1,
    .sample = ARM64_LAYOUT,
    .signal = ARM64_LAYOUT,
    .signal_offset_bytes = 128 + 176 + 8, /* siginfo_t, uc_mcontext in ucontext_t, fault_address */
    .address_mask = (UINT64_C(1) << 48) - 1,
};

const Architecture *architecture_native(void)
{
#if defined(__x86_64__)
    return &architecture_x86_64;
#elif defined(__aarch64__)
    return &architecture_arm64;
#else
#error "perfsnap runs on x86-64 and arm64"
#endif
}

const Architecture *architecture_32_bit(void)
{
    return architecture_native() == &architecture_x86_64 ? &architecture_i386 : NULL;
}

uint64_t architecture_address_mask(const Architecture *architecture)
{
#ifdef __aarch64__
    /*
     * The signature starts where addresses end, which the kernel chooses. XPACLRI knows, and does
     * nothing on a processor that signs nothing. Bit 55 would mark a kernel address.
     */
    if (architecture == &architecture_arm64) {
        register uint64_t link __asm__("x30") = architecture->address_mask;
        __asm__("hint 7" : "+r"(link));
        return link;
    }
#endif
    return architecture->address_mask;
}

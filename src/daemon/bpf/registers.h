/* The start of the kernel's struct pt_regs, in words. ptrace(2) makes it a stable layout. */
#pragma once

#if defined(__x86_64__)
enum { PT_FP = 4, PT_SYSCALL = 15, PT_PC = 16, PT_MODE = 17, PT_SP = 19, PT_WORDS = 21 };
#define PT_ARGUMENTS 14, 13, 12, 7, 9, 8 /* di, si, dx, r10, r8, r9 */
#define PT_IS_32_BIT(mode) ((uint16_t)(mode) == 0x23)
#elif defined(__aarch64__)
enum { PT_FP = 29, PT_SP = 31, PT_PC = 32, PT_MODE = 33, PT_SYSCALL = 35, PT_WORDS = 36 };
#define PT_ARGUMENTS 34, 1, 2, 3, 4, 5 /* the result overwrites x0, so the kernel keeps a copy */
#define PT_IS_32_BIT(mode) ((mode)&0x10)
#endif

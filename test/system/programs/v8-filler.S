/*
 * Makes a program look like Chromium: it has a symbol of V8's, and ten megabytes of functions that
 * no table describes. They keep frame pointers, unless FRAMELESS is defined.
 */
    .text
    .globl _ZTHN2v88internal6FillerE
    .balign 64
_ZTHN2v88internal6FillerE:
    .rept 20000
#ifdef FRAMELESS
    push %rbx
    pop %rbx
#else
    push %rbp
    mov %rsp, %rbp
    pop %rbp
#endif
    ret
    .balign 512, 0xcc
    .endr

#ifndef FRAMELESS
/* As with many of V8's builtins, no code refers to its entry, and no direct jump leads to its end. */
builtin:
    push %rbp
    .byte 0x48, 0x8b, 0xec /* mov %rsp, %rbp */
    call count_down
    lea 1f(%rip), %rax
    jmp *%rax
1:  leave
    ret

count_down:
    mov $100, %ecx
1:  dec %ecx
    jnz 1b
    ret

    .section .init_array, "aw"
    .quad builtin
#endif

    .section .note.GNU-stack, "", @progbits

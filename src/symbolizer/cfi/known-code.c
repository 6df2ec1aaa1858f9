#include "symbolizer/cfi/known-code.h"

typedef struct KnownCode {
    const char *pattern;
    int first, last; /* the offsets from the pattern's start that it covers */
    UnwindKind kind;
    int pushed_bytes; /* since the function's entry, for UNWIND_CFA */
} KnownCode;

/*
 * A handler returns to a trampoline's first byte, and so the byte before it is looked up.
 * The first match in a list wins.
 */
static const KnownCode x86_64_known_code[] = {
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    {"48 c7 c0 0f 00 00 00 0f 05", -1, 9, UNWIND_SIGNAL, 0},
    {"b8 0f 00 00 00 0f 05", -1, 7, UNWIND_SIGNAL, 0},
    /* glibc's ld.so: _start, and _dl_start_user, which calls the constructors */
    {"48 89 e7 e8 .. .. .. .. 49 89 c4", 0, 0x50, UNWIND_ROOT, 0},
    /* musl: _start, and the child in __clone */
    {"48 31 ed 48 89 e7 48 8d 35 .. .. .. .. 48 83 e4 f0 e8", 0, 21, UNWIND_ROOT, 0},
    {"31 ed 5f 41 ff d1 89 c7", 0, 7, UNWIND_ROOT, 0},
    /* musl's __clone, before parent and child part: syscall; test %eax, %eax; jnz */
    {"0f 05 85 c0 75 .. 31 ed 5f", 2, 4, UNWIND_CLONE, 0},
    /* glibc's clone and clone3: syscall; test %rax, %rax; jl; jz; ret */
    {"0f 05 48 85 c0 7c .. 74 01 c3", 0, 9, UNWIND_CLONE, 0},
    /* The head of a PLT: the stub has pushed a word, and it pushes another. */
    {"ff 35 .. .. .. .. ff 25", 0, 0, UNWIND_CFA, 8},
    {"ff 35 .. .. .. .. ff 25", 6, 6, UNWIND_CFA, 16},
    /* In mold's, the head pushes both. */
    {"f3 0f 1e fa 41 53 ff 35", 0, 4, UNWIND_CFA, 0},
    {"41 53 ff 35 .. .. .. .. ff 25", 0, 0, UNWIND_CFA, 0},
    /* A stub: jmp *GOT, which is a tail call like any other, or endbr64; push $INDEX; jmp HEAD */
    {"ff 25 .. .. .. .. 68 .. .. .. .. e9", 6, 6, UNWIND_CFA, 0},
    {"ff 25 .. .. .. .. 68 .. .. .. .. e9", 11, 11, UNWIND_CFA, 8},
    {"f3 0f 1e fa 68 .. .. .. .. e9", 0, 4, UNWIND_CFA, 0},
    {"f3 0f 1e fa 68 .. .. .. .. e9", 9, 9, UNWIND_CFA, 8},
    {0},
};

/* adrp x16; ldr x17, [x16]; add x16, x16 */
#define ARM64_STUB ".0 .. .. .0 11 .. .. f9 10 .. .. 91"

static const KnownCode arm64_known_code[] = {
    /* mov x8, #SYS_rt_sigreturn; svc #0. The vdso's has no information, on purpose. */
    {"68 11 80 d2 01 00 00 d4", -1, 8, UNWIND_SIGNAL, 0},
    /* musl's _start: mov x29, #0; mov x30, #0; mov x0, sp */
    {"1d 00 80 d2 1e 00 80 d2 e0 03 00 91", 0, 27, UNWIND_ROOT, 0},
    /* The head of a PLT starts with stp x16, x30, [sp, #-16]! */
    {"f0 7b bf a9 " ARM64_STUB, 0, 0, UNWIND_CFA, 0},
    {"f0 7b bf a9 " ARM64_STUB, 4, 16, UNWIND_CFA, 16},
    {ARM64_STUB " 20 02 1f d6", 0, 12, UNWIND_CFA, 0},
    {0},
};

/* push %rbp; mov %rsp, %rbp, in either encoding; and at the other end pop %rbp; ret */
static const KnownCode x86_64_frame_edges[] = {
    {"55 48 89 e5", 0, 0, UNWIND_CFA, 0},
    {"55 48 89 e5", 1, 1, UNWIND_CFA, 8},
    {"55 48 8b ec", 0, 0, UNWIND_CFA, 0},
    {"55 48 8b ec", 1, 1, UNWIND_CFA, 8},
    {"5d c3", 1, 1, UNWIND_CFA, 0},
    {"5d c2", 1, 1, UNWIND_CFA, 0},
    {0},
};

/* stp x29, x30, [sp, #-16]!; mov x29, sp; and at the other end ret */
static const KnownCode arm64_frame_edges[] = {
    {"fd 7b bf a9 fd 03 00 91", 0, 0, UNWIND_CFA, 0},
    {"fd 7b bf a9 fd 03 00 91", 4, 4, UNWIND_CFA, 16},
    {"c0 03 5f d6", 0, 0, UNWIND_CFA, 0},
    {0},
};

static bool covers(Code *code, const KnownCode *known, uint64_t elf_address)
{
    for (int distance = known->first; distance <= known->last; distance++)
        if (code_matches(code, elf_address - distance, known->pattern))
            return true;
    return false;
}

static bool search(Code *code, const UnwindAbi *abi, const KnownCode *known, uint64_t elf_address,
                   UnwindRule *out)
{
    while (known->pattern && !covers(code, known, elf_address))
        known++;
    if (!known->pattern)
        return false;

    *out = (UnwindRule){.kind = known->kind};
    if (known->kind == UNWIND_CFA) {
        *out = unwind_rule_at_entry(abi);
        out->cfa_offset += known->pushed_bytes;
    }
    return true;
}

bool known_code_find_rule(Code *code, const UnwindAbi *abi, uint64_t elf_address, UnwindRule *out)
{
    const KnownCode *table = abi == &unwind_abi_arm64 ? arm64_known_code : x86_64_known_code;
    return search(code, abi, table, elf_address, out);
}

UnwindRule known_code_frame_pointer_rule(Code *code, const UnwindAbi *abi, uint64_t elf_address)
{
    UnwindRule rule = {.kind = UNWIND_FRAME_POINTER};
    const KnownCode *edges = abi == &unwind_abi_arm64 ? arm64_frame_edges : x86_64_frame_edges;
    search(code, abi, edges, elf_address, &rule);
    return rule;
}

bool known_code_may_call_main(const UnwindRow *row)
{
    enum { FRAME_MIN_BYTES = 128 }; /* it holds a jmp_buf, and little code */
    return row->rule.cfa_offset > FRAME_MIN_BYTES &&
           row->bytes_before + row->bytes_after < CALLER_OF_MAIN_MAX_BYTES;
}

/* glibc's __libc_start_call_main: mov 8(%rsp), %rax; call *%rax; mov %eax, %edi; call exit */
bool known_code_calls_main(Code *code, uint64_t elf_address, const UnwindRow *row)
{
    KnownCode call = {.pattern = "48 8b 44 24 .. ff d0 89 c7 e8",
                      .first = -row->bytes_after,
                      .last = row->bytes_before};
    return covers(code, &call, elf_address);
}

/* A direct call, and one through a register or memory in each length of its operand. */
static const char *const x86_64_calls[] = {
    "e8 .. .. .. ..",
    "ff d.",
    "ff 1.",
    "ff 14 ..",
    "ff 5. ..",
    "ff 54 .. ..",
    "ff 15 .. .. .. ..",
    "ff 9. .. .. .. ..",
    "ff 14 .5 .. .. .. ..",
    "ff 94 .. .. .. .. ..",
};

/* bl; blr; and blraa and its kin */
static bool is_arm64_call(uint32_t word)
{
    return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
}

/*
 * HotSpot's interpreter pushes a return address and jumps. The code there restores the stack
 * pointer from the frame, as an address or, since Java 21, as a distance.
 */
static bool resumes_hotspot_interpreter(Code *code, const UnwindAbi *abi, uint64_t address)
{
    if (abi == &unwind_abi_arm64)
        return code_matches(code, address, ".. 03 5f f8");
    return code_matches(code, address, "48 8b 65 f0") ||
           code_matches(code, address, "48 8b 4d f0 48 8d 64 cd 00");
}

bool known_code_ends_call(Code *code, const UnwindAbi *abi, uint64_t address)
{
    uint64_t next = address + 1;
    if (code_is_jit(code) && resumes_hotspot_interpreter(code, abi, next))
        return true;
    if (abi == &unwind_abi_arm64)
        return next % 4 == 0 && is_arm64_call((uint32_t)code_read_number(code, next - 4, 4));
    for (size_t i = 0; i < ARRAY_LEN(x86_64_calls); i++)
        if (code_matches(code, next - code_pattern_bytes(x86_64_calls[i]), x86_64_calls[i]))
            return true;
    return false;
}

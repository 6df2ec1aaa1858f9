#include "symbolizer/cfi/jit-rules.h"

#include "image.h"
#include "support/unit.h"

#define CODE(text) ((Bytes){text, sizeof(text) - 1})

enum { RBP = 6, RSP = 7 };

static UnwindRule find(Bytes code, uint64_t offset, bool in_call)
{
    UnwindRule rule = find_jit_rule(&unwind_abi_x86_64, code, offset, in_call);
    ck_assert(unwind_rule_is_valid(&rule));
    return rule;
}

static void assert_cfa(UnwindRule rule, int base, int offset)
{
    ck_assert_msg(rule.kind == UNWIND_CFA && rule.cfa_register == base && rule.cfa_offset == offset,
                  "kind %d: register %d + %d", rule.kind, rule.cfa_register, rule.cfa_offset);
}

START_TEST(a_saved_rbp_is_not_taken_for_a_frame_pointer)
{
    /* push %rbp; sub $16, %rsp; 1: dec %rdi; jnz 1b; add $16, %rsp; pop %rbp; ret */
    Bytes code = CODE("\x55\x48\x83\xec\x10\x48\xff\xcf\x75\xfb\x48\x83\xc4\x10\x5d\xc3");
    static const int frames[][2] = {{0, 8}, {1, 16}, {5, 32}, {8, 32}, {10, 32}, {14, 16}, {15, 8}};
    for (size_t i = 0; i < ARRAY_LEN(frames); i++)
        assert_cfa(find(code, frames[i][0], false), RSP, frames[i][1]);
    UnwindSlot saved = find(code, 5, false).frame_pointer;
    ck_assert(saved.kind == UNWIND_AT_CFA && saved.value == -2);
}
END_TEST

START_TEST(an_epilogue_shows_a_frame_pointer)
{
    /* push %rbp; mov %rsp, %rbp; push %rsi; call *%rcx; mov %rbp, %rsp; pop %rbp; ret */
    Bytes code = CODE("\x55\x48\x89\xe5\x56\xff\xd1\x48\x89\xec\x5d\xc3");
    assert_cfa(find(code, 1, false), RSP, 16);
    assert_cfa(find(code, 6, true), RBP, 16);
    assert_cfa(find(code, 11, false), RSP, 8);
}
END_TEST

START_TEST(a_return_address_must_follow_a_call)
{
    Bytes python_trampoline = CODE("\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3");
    UnwindRule rule = find(python_trampoline, 5, true);
    assert_cfa(rule, RSP, 16);
    ck_assert_int_eq(rule.flags, UNWIND_FROM_CODE | UNWIND_CALL_CHECKED | UNWIND_IN_CALL);
    ck_assert_int_eq(find(python_trampoline, 9, true).flags,
                     UNWIND_FROM_CODE | UNWIND_CALL_CHECKED);
}
END_TEST

START_TEST(a_method_that_never_returns_is_followed_from_its_entry)
{
    /* mov %eax, -0x14000(%rsp); push %rbp; sub $32, %rsp; 1: call *%rax; jmp 1b */
    Bytes code = CODE("\x89\x84\x24\0\xc0\xfe\xff\x55\x48\x83\xec\x20\xff\xd0\xeb\xfc");
    assert_cfa(find(code, 13, true), RSP, 48);
}
END_TEST

START_TEST(only_a_compiled_method_shows_that_frame_pointers_are_preserved)
{
#define PROBE_AND_PUSH "\x89\x84\x24\0\xc0\xfe\xff\x55"
#define SET_RBP "\x48\x8b\xec"
#define SUB_AND_CALL "\x48\x83\xec\x20\xff\xd0"
#define ADD_POP_RET "\x48\x83\xc4\x20\x5d\xc3"
    Bytes preserved = CODE(PROBE_AND_PUSH SET_RBP SUB_AND_CALL ADD_POP_RET);
    Bytes plain = CODE(PROBE_AND_PUSH SUB_AND_CALL ADD_POP_RET);
    Bytes native_wrapper = CODE(PROBE_AND_PUSH SET_RBP SUB_AND_CALL "\xc9\xc3");
    ck_assert(find(preserved, 16, true).flags & UNWIND_PRESERVED_FRAME_POINTERS);
    ck_assert(!(find(plain, 13, true).flags & UNWIND_PRESERVED_FRAME_POINTERS));
    ck_assert(!(find(native_wrapper, 16, true).flags & UNWIND_PRESERVED_FRAME_POINTERS));
}
END_TEST

START_TEST(hotspots_interpreter_keeps_its_callers_stack_pointer)
{
    const Bytes codes[] = {
        /* nop; mov -16(%rbp), %rsp; jmp *(%r10, %rbx, 8) */
        CODE("\x90\x48\x8b\x65\xf0\x41\xff\x24\xda"),
        /* push (%r10, %rdx, 8); lea 8(%rsp), %r13; mov %r13, -16(%rbp); jmp *80(%rbx) */
        CODE("\x41\xff\x34\xd2\x4c\x8d\x6c\x24\x08\x4c\x89\x6d\xf0\xff\x63\x50"),
        /* mov -8(%rbp), %r11; leave; pop %rdi; mov %r11, %rsp; jmp *%rdi */
        CODE("\x4c\x8b\x5d\xf8\xc9\x5f\x49\x8b\xe3\xff\xe7"),
    };
    for (size_t i = 0; i < ARRAY_LEN(codes); i++) {
        UnwindRule rule = find(codes[i], 0, false);
        ck_assert(rule.kind == UNWIND_STORED_CFA && rule.cfa_register == RBP &&
                  rule.cfa_offset == -8);
        ck_assert(rule.return_address.kind == UNWIND_AT_FRAME_POINTER &&
                  rule.return_address.value == 1);
    }
    ck_assert(find(codes[0], 0, true).flags & UNWIND_IN_CALL);

    /* push %rax; push %rbp; mov %rsp, %rbp; push %r13; jmp *%rax */
    Bytes prologue = CODE("\x50\x55\x48\x8b\xec\x41\x55\xff\xe0");
    ck_assert_int_eq(find(prologue, 7, false).kind, UNWIND_LIKELY_FRAME_POINTER);
}
END_TEST

START_TEST(a_jitdump_file_serves_after_the_process_has_ended)
{
    elf_version(EV_CURRENT);
    Code memory = {0}; /* of a process that has ended */
    /* push %rax; call *%rdi; pop %rax; ret, across the end of a block */
    enum { START = 2 * CODE_BLOCK_BYTES - 2 };
    CLEANUP(dumped_code_deinit)
    DumpedCode dumped = {.runtime_address = START, .code = cursor_of("\x50\xff\xd7\x58\xc3", 5)};
    assert_cfa(jit_rules_find(&memory, &dumped, &unwind_abi_x86_64, START + 2, true), RSP, 16);

    /* The table differs from the code, to show which is read: 48 bytes from the second on. */
    static const char table[] =
        "\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"
        "\x10\0\0\0\x1c\0\0\0\xd8\xff\xff\xff\x05\0\0\0\0\x41\x0e\x30\0\0\0\0";
    dumped.eh_frame = cursor_of(table, sizeof(table) - 1);
    assert_cfa(jit_rules_find(&memory, &dumped, &unwind_abi_x86_64, START, false), RSP, 8);
    assert_cfa(jit_rules_find(&memory, &dumped, &unwind_abi_x86_64, START + 2, true), RSP, 48);
}
END_TEST

START_TEST(what_the_code_does_not_show_is_left_in_doubt)
{
    const Bytes codes[] = {
        CODE("\xff\xe0"),                     /* jmp *%rax */
        CODE("\xff\xd0\x90\xc3"),             /* a call that falls into the next function */
        CODE("\x50\x48\xff\xc9\x75\xfa\xc3"), /* a loop that pushes */
    };
    for (size_t i = 0; i < ARRAY_LEN(codes); i++)
        ck_assert_int_eq(find(codes[i], 0, false).kind, UNWIND_LIKELY_FRAME_POINTER);
    ck_assert_int_eq(find(CODE("\xc3"), CODE_BLOCK_BYTES, false).kind, UNWIND_LIKELY_FRAME_POINTER);
}
END_TEST

enum { MAPPING_START = 1020 * CODE_BLOCK_BYTES, MAPPING_END = 1060 * CODE_BLOCK_BYTES };

/* Each byte holds the number of its block. */
static int copy_mapping(void *count, uint64_t address, void *out, size_t size)
{
    ++*(int *)count;
    if (address < MAPPING_START || address >= MAPPING_END)
        return address > MAPPING_END ? -ETIMEDOUT : -EACCES;
    size = MIN(size, MAPPING_END - address);
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)out)[i] = (uint8_t)((address + i) / CODE_BLOCK_BYTES);
    return (int)size;
}

START_TEST(memory_is_read_ahead_and_once_and_not_after_a_stall)
{
    int count = 0;
    AUTO_FREE ProcessMemory *memory = process_memory_new(copy_mapping, &count);
    Code code = process_memory_code(memory);
    uint8_t byte;
    for (int pass = 0; pass < 2; pass++) {
        for (uint64_t at = MAPPING_START; at < MAPPING_END; at += CODE_BLOCK_BYTES) {
            ck_assert_uint_eq(code_read(&code, at, &byte, 1), 1);
            ck_assert_uint_eq(byte, (uint8_t)(at / CODE_BLOCK_BYTES));
        }
        ck_assert_uint_eq(code_read(&code, MAPPING_END, &byte, 1), 0);
    }
    ck_assert_int_eq(count, 5); /* 4 blocks to the cache's end, then 16, 16, 4 and none */

    ck_assert_uint_eq(code_read(&code, MAPPING_END + CODE_BLOCK_BYTES, &byte, 1), 0);
    ck_assert_uint_eq(code_read(&code, MAPPING_START - 1, &byte, 1), 0);
    ck_assert_int_eq(memory->failure, -ETIMEDOUT);
    ck_assert_int_eq(count, 6);
}
END_TEST

UNIT_TESTS(a_saved_rbp_is_not_taken_for_a_frame_pointer, an_epilogue_shows_a_frame_pointer,
           a_return_address_must_follow_a_call,
           a_method_that_never_returns_is_followed_from_its_entry,
           only_a_compiled_method_shows_that_frame_pointers_are_preserved,
           hotspots_interpreter_keeps_its_callers_stack_pointer,
           a_jitdump_file_serves_after_the_process_has_ended,
           what_the_code_does_not_show_is_left_in_doubt,
           memory_is_read_ahead_and_once_and_not_after_a_stall)

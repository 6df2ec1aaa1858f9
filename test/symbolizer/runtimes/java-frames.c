/* The code is what Java 17 and 25 make, shortened. */
#include "support/unit.h"
#include "symbolizer/runtimes/java/frames.h"

enum { START = 0x10000, FRAME_BYTES = 48 };
enum { RAX = 0, RBX = 3, RBP = 6, RSP = 7, R13 = 13 };
enum { X12 = 12, X13 = 13, X20 = 20, X29 = 29, X30 = 30, SP = 31 };

typedef struct Case {
    bool (*find)(const RuleQuery *query, UnwindRule *out);
    Blob blob;
    Code code;
} Case;

#define X86_64(kind, text) case_of(frames_find_x86_64_rule, kind, text, sizeof(text) - 1)
#define ARM64(kind, words) case_of(frames_find_arm64_rule, kind, words, sizeof(words))

static Case case_of(bool (*find)(const RuleQuery *, UnwindRule *), BlobKind kind, const void *bytes,
                    size_t size)
{
    return (Case){find,
                  {.kind = kind,
                   .code = {START, START + size},
                   .frame_bytes = FRAME_BYTES,
                   .stubs = START + size},
                  {.span = bytes, .span_address = START, .span_bytes = size}};
}

static UnwindRule rule_at(Case *c, uint64_t offset)
{
    RuleQuery query = {.address = START + offset, .blob = &c->blob, .code = &c->code};
    query.method_entry = c->blob.code;
    UnwindRule rule;
    ck_assert(c->find(&query, &rule) && unwind_rule_is_valid(&rule));
    return rule;
}

static void assert_slot(UnwindSlot slot, UnwindSlot expected)
{
    ck_assert_int_eq(slot.kind, expected.kind);
    ck_assert_int_eq(slot.value, expected.value);
}

START_TEST(a_compiled_frame_grows_and_shrinks_on_x86_64)
{
    /* probe; push %rbp; sub $32, %rsp; inc %eax; add $32, %rsp; pop %rbp; cmp; ja; ret */
    Case c = X86_64(BLOB_METHOD, "\x89\x84\x24\x00\xc0\xfe\xff\x55\x48\x83\xec\x20\xff\xc0\x48\x83"
                                 "\xc4\x20\x5d\x49\x3b\x67\x28\x0f\x87\x01\x00\x00\x00\xc3");
    c.blob.frame_complete = START + 12;
    static const int sizes[][2] = {{0, 8},   {7, 8},  {8, 16}, {12, 48}, {14, 48},
                                   {18, 16}, {19, 8}, {23, 8}, {29, 8}};
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        UnwindRule rule = rule_at(&c, sizes[i][0]);
        ck_assert_int_eq(rule.cfa_offset, sizes[i][1]);
        assert_slot(rule.frame_pointer, sizes[i][1] == 8 ? slot_in(RBP) : slot_at(-2));
    }
}
END_TEST

START_TEST(the_interpreter_moves_the_return_address_on_x86_64)
{
    /* pop %rax; lea; push $0; push %rax; push %rbp; mov %rsp, %rbp; push %r13; push %rbx */
    Case c = X86_64(BLOB_INTERPRETER,
                    "\x58\x4c\x8d\x74\xcc\xf8\x6a\x00\x50\x55\x48\x8b\xec\x41\x55\x53");
    assert_slot(rule_at(&c, 0).return_address, slot_at(0));
    assert_slot(rule_at(&c, 8).return_address, slot_in(RAX));
    assert_slot(rule_at(&c, 9).return_address, slot_at(0));
    assert_slot(rule_at(&c, 10).return_address, slot_at(1));
    ck_assert_int_eq(rule_at(&c, 10).cfa_register, RSP);
    ck_assert_int_eq(rule_at(&c, 13).cfa_register, RBP);
    assert_slot(rule_at(&c, 13).sender_sp, slot_in(R13));
    assert_slot(rule_at(&c, 15).sender_sp, slot_at(FRAME_SENDER_SP));
    assert_slot(rule_at(&c, 15).method, slot_in(RBX));
}
END_TEST

START_TEST(a_compiled_frame_grows_and_shrinks_on_arm64)
{
    /* nop; probe (2); sub sp; stp x29, x30; lsl; ldp x29, x30; add sp; poll (3); ret */
    static const uint32_t words[] = {0xd503201f, 0xd14053e9, 0xf900013f, 0xd100c3ff,
                                     0xa9027bfd, 0xd37df000, 0xa9427bfd, 0x9100c3ff,
                                     0xf941a388, 0xeb2863ff, 0x54000048, 0xd65f03c0};
    static const int sizes[] = {0, 0, 0, 0, 48, 48, 48, 48, 0, 0, 0, 0};
    Case c = ARM64(BLOB_METHOD, words);
    c.blob.frame_complete = START + 5 * sizeof(*words);
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        UnwindRule rule = rule_at(&c, i * sizeof(*words));
        ck_assert_int_eq(rule.cfa_offset, sizes[i]);
        assert_slot(rule.return_address, i == 5 || i == 6 ? slot_at(-1) : slot_in(X30));
    }
}
END_TEST

START_TEST(the_interpreter_keeps_its_callers_stack_pointer_on_arm64)
{
    /* stp x29, x30; add x29, sp; stp xzr, x13; nop; mov sp, x29; ldp x29, x30; and sp, x20; ret */
    static const uint32_t words[] = {0xa9057bfd, 0x910143fd, 0xa90437ff, 0xd503201f,
                                     0x910003bf, 0xa8c17bfd, 0x927cee9f, 0xd65f03c0};
    Case c = ARM64(BLOB_INTERPRETER, words);
    assert_slot(rule_at(&c, 4).method, slot_in(X12));
    assert_slot(rule_at(&c, 4).return_address, slot_in(X30));
    assert_slot(rule_at(&c, 8).sender_sp, slot_in(X13));
    ck_assert_int_eq(rule_at(&c, 12).cfa_register, X29);
    assert_slot(rule_at(&c, 12).sender_sp, slot_at(FRAME_SENDER_SP));
    assert_slot(rule_at(&c, 20).return_address, slot_at(1));
    ck_assert_int_eq(rule_at(&c, 24).cfa_register, SP);
    assert_slot(rule_at(&c, 24).sender_sp, slot_in(X20));
    assert_slot(rule_at(&c, 28).return_address, slot_in(X30));
}
END_TEST

UNIT_TESTS(a_compiled_frame_grows_and_shrinks_on_x86_64,
           the_interpreter_moves_the_return_address_on_x86_64,
           a_compiled_frame_grows_and_shrinks_on_arm64,
           the_interpreter_keeps_its_callers_stack_pointer_on_arm64)

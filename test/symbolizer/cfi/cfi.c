#include <dlfcn.h>
#include <dwarf.h>
#include <fcntl.h>

#include "image.h"
#include "support/unit.h"
#include "symbolizer/elf/elf-file.h"

#define BYTES(...) ((Bytes){(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})})
#define CODE(text) ((Bytes){text, sizeof(text) - 1})
#define NOTHING CODE("")

#define ASSERT_SLOT(slot, wanted_location, wanted_value)                                           \
    ck_assert_msg((slot).kind == (wanted_location) && (slot).value == (wanted_value),              \
                  "the slot is %d, %d", (slot).kind, (slot).value)

enum { RBX = 3, RDI = 5, RBP = 6, RSP = 7, R9 = 9, RIP = 16, X29 = 29, X30 = 30 };

static UnwindRule find(uint16_t machine, Bytes code, Bytes program, int64_t offset)
{
    CLEANUP(image_freep) Image *image = image_new(machine, code, program);
    UnwindRow row = cfi_find_row(image_cfi(image), IMAGE_CODE_ADDRESS + offset, false);
    ck_assert(unwind_row_is_valid(&row));
    return row.rule;
}

static UnwindRule find_in_call(Bytes code, int64_t offset)
{
    CLEANUP(image_freep) Image *image = image_new(EM_X86_64, code, NOTHING);
    return cfi_find_row(image_cfi(image), IMAGE_CODE_ADDRESS + offset, true).rule;
}

static UnwindRule described(Bytes program, int64_t offset)
{
    return find(EM_X86_64, NOTHING, program, offset);
}

/* From the stack pointer to the CFA, or -1. */
static int frame_bytes(uint16_t machine, Bytes code, int64_t offset)
{
    UnwindRule rule = find(machine, code, NOTHING, offset);
    return rule.kind == UNWIND_CFA ? rule.cfa_offset : -1;
}

START_TEST(each_address_gets_its_own_row)
{
    Bytes program = BYTES(DW_CFA_advance_loc + 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset + RBP, 2,
                          DW_CFA_advance_loc + 3, DW_CFA_def_cfa_register, RBP);
    UnwindRule entry = unwind_rule_at_entry(&unwind_abi_x86_64), rule = described(program, 0);
    ck_assert_mem_eq(&rule, &entry, sizeof(rule));

    rule = described(program, 4);
    ck_assert(rule.kind == UNWIND_CFA && rule.cfa_register == RBP && rule.cfa_offset == 16);
    ASSERT_SLOT(rule.frame_pointer, UNWIND_AT_CFA, -2);
    ASSERT_SLOT(rule.base_pointer, UNWIND_IN_REGISTER, RBX);
    ck_assert_int_eq(described(program, IMAGE_DESCRIBED_BYTES).kind, UNWIND_NONE);
}
END_TEST

START_TEST(a_row_after_an_epilogue_does_not_cover_it)
{
    Bytes program = BYTES(DW_CFA_advance_loc + 1, DW_CFA_def_cfa_offset, 16, DW_CFA_advance_loc + 4,
                          DW_CFA_remember_state, DW_CFA_def_cfa_offset, 8, DW_CFA_advance_loc + 1,
                          DW_CFA_restore_state, DW_CFA_advance_loc + 6, DW_CFA_def_cfa_offset, 8);
    CLEANUP(image_freep) Image *image = image_new(EM_X86_64, NOTHING, program);
    UnwindRow row = cfi_find_row(image_cfi(image), IMAGE_CODE_ADDRESS + 8, false);
    ck_assert_int_eq(row.rule.cfa_offset, 16);
    ck_assert_int_eq(row.bytes_before, 2);
    ck_assert_int_eq(row.bytes_after, 3);
}
END_TEST

static int open_libc(void)
{
    Dl_info libc;
    ck_assert(dladdr(dlsym(RTLD_DEFAULT, "getpid"), &libc));
    return OK(SYS(open(libc.dli_fname, O_RDONLY | O_CLOEXEC)));
}

START_TEST(in_libc_a_rule_holds_as_far_as_its_row_claims)
{
    AUTO_CLOSE int fd = open_libc();
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    Cfi *cfi;
    OK(cfi_new(&cfi, elf, NULL, NULL));

    /* Its code, with the PLT at the start, lies within these bounds on both architectures. */
    enum { FIRST = 0x20000, END = 0x120000, DENSE_END = 0x28000, STRIDE = 97 };
    Random random = random_seeded();
    size_t wide_rows = 0;
    for (uint64_t address = FIRST; address < END; address += address < DENSE_END ? 5 : STRIDE) {
        UnwindRow row = cfi_find_row(cfi, address, false);
        uint64_t first = address - row.bytes_before, last = address + row.bytes_after;
        uint64_t others[] = {first, last, first + random_below(&random, last - first + 1)};
        for (size_t i = 0; first < last && i < ARRAY_LEN(others); i++) {
            UnwindRule other = cfi_find_row(cfi, others[i], false).rule;
            if (memcmp(&other, &row.rule, sizeof(other)) != 0)
                ck_abort_msg("the rule of %#lx does not hold at %#lx", address, others[i]);
        }
        wide_rows += first < last;
    }
    ck_assert_uint_gt(wide_rows, (END - DENSE_END) / STRIDE / 2);
    cfi_free(cfi);
    elf_end(elf);
}
END_TEST

typedef void Change(char *bytes, size_t size, Elf64_Shdr *frames, Elf64_Shdr *search_table);

/* A changed copy of libc, whose sections are listed in gold's order, has the rules of libc. */
static void check_copy_of_libc(Change *change)
{
    CLEANUP(elf_file_close) ElfFile libc = {0};
    CLEANUP(elf_file_close) ElfFile copy = {0};
    OK(elf_file_open(&libc, open_libc()));
    GElf_Shdr of_frames, of_search_table;
    size_t frames = elf_ndxscn(elf_file_find_section(&libc, ".eh_frame", &of_frames));
    size_t search_table =
        elf_ndxscn(elf_file_find_section(&libc, ".eh_frame_hdr", &of_search_table));
    size_t size = libc.size + of_search_table.sh_size; /* with room to move it */
    char *bytes = memcpy(calloc(1, size), libc.bytes, libc.size);
    change(bytes, size, &of_frames, &of_search_table);
    Elf64_Shdr *headers = (Elf64_Shdr *)(bytes + libc.header.e_shoff);
    headers[MIN(frames, search_table)] = of_frames;
    headers[MAX(frames, search_table)] = of_search_table;
    OK(elf_file_open_memory(&copy, bytes, size));

    Cfi *of_libc, *of_copy;
    OK(cfi_new(&of_libc, libc.elf, NULL, NULL));
    OK(cfi_new(&of_copy, copy.elf, NULL, NULL));
    for (uint64_t address = 0x80000; address < 0x100000; address += 4 * KIB) {
        UnwindRow wanted = cfi_find_row(of_libc, address, false);
        UnwindRow found = cfi_find_row(of_copy, address, false);
        ck_assert_mem_eq(&found.rule, &wanted.rule, sizeof(found.rule));
    }
    ck_assert_ptr_nonnull(elf_file_find_section(&copy, ".eh_frame", NULL));
    cfi_free(of_libc);
    cfi_free(of_copy);
}

static void end_frames_at_first_fde(char *bytes, UNUSED size_t size, Elf64_Shdr *frames,
                                    UNUSED Elf64_Shdr *search_table)
{
    uint32_t *cie_length = (uint32_t *)(bytes + frames->sh_offset);
    cie_length[1 + *cie_length / sizeof(*cie_length)] = 0;
}

START_TEST(the_search_table_is_used_though_it_follows_eh_frame)
{
    check_copy_of_libc(end_frames_at_first_fde);
}
END_TEST

/* It keeps its address. */
static void move_search_table_to_end(char *bytes, size_t size, UNUSED Elf64_Shdr *frames,
                                     Elf64_Shdr *search_table)
{
    size_t offset = size - search_table->sh_size;
    memcpy(bytes + offset, bytes + search_table->sh_offset, search_table->sh_size);
    search_table->sh_offset = offset;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
    Elf64_Phdr *segments = (Elf64_Phdr *)(bytes + header->e_phoff);
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            segments[i].p_offset = offset;
}

START_TEST(rules_are_found_though_the_search_table_was_moved_in_the_file)
{
    check_copy_of_libc(move_search_table_to_end);
}
END_TEST

START_TEST(an_undefined_return_address_is_the_root)
{
    ck_assert_int_eq(described(BYTES(DW_CFA_undefined, RIP), 0).kind, UNWIND_ROOT);
    ck_assert_int_eq(find(EM_AARCH64, NOTHING, BYTES(DW_CFA_undefined, X30), 0).kind, UNWIND_ROOT);
}
END_TEST

START_TEST(a_return_address_may_be_in_a_register)
{
    UnwindRule rule = described(BYTES(DW_CFA_register, RIP, RDI), 0);
    ASSERT_SLOT(rule.return_address, UNWIND_IN_REGISTER, RDI);
    rule = find(EM_AARCH64, NOTHING, BYTES(DW_CFA_nop), 0);
    ASSERT_SLOT(rule.return_address, UNWIND_IN_REGISTER, X30);
}
END_TEST

START_TEST(signing_the_return_address_changes_no_rule)
{
    UnwindRule rule = find(EM_AARCH64, NOTHING,
                           BYTES(DW_CFA_AARCH64_negate_ra_state, DW_CFA_def_cfa_offset, 32,
                                 DW_CFA_offset + X29, 4, DW_CFA_offset + X30, 3),
                           0);
    ck_assert(rule.kind == UNWIND_CFA && rule.cfa_offset == 32);
    ASSERT_SLOT(rule.return_address, UNWIND_AT_CFA, -3);
}
END_TEST

START_TEST(the_expression_of_a_plt_becomes_a_number)
{
    Bytes program =
        BYTES(DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15,
              DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus);
    ck_assert_int_eq(described(program, 16 + 10).cfa_offset, 8);
    ck_assert_int_eq(described(program, 16 + 11).cfa_offset, 16);
}
END_TEST

START_TEST(a_cfa_may_be_stored_on_the_stack)
{
    UnwindRule rule = described(BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_breg6, 0x78, DW_OP_deref,
                                      DW_CFA_expression, RBP, 2, DW_OP_breg6, 0),
                                0);
    ck_assert(rule.kind == UNWIND_STORED_CFA && rule.cfa_register == RBP && rule.cfa_offset == -8);
    ck_assert_int_eq(rule.cfa_index, UNWIND_NO_REGISTER);
    ASSERT_SLOT(rule.frame_pointer, UNWIND_AT_FRAME_POINTER, 0);

    rule = described(BYTES(DW_CFA_def_cfa_expression, 10, DW_OP_breg7, 24, DW_OP_breg9, 0,
                           DW_OP_lit8, DW_OP_mul, DW_OP_plus, DW_OP_deref, DW_OP_plus_uconst, 8),
                     0);
    ck_assert(rule.kind == UNWIND_STORED_CFA && rule.cfa_register == RSP && rule.cfa_index == R9);
    ck_assert(rule.cfa_offset == 24 && rule.cfa_addend == 8);
}
END_TEST

START_TEST(what_a_rule_cannot_hold_is_not_approximated)
{
    const Bytes programs[] = {
        BYTES(DW_CFA_def_cfa_expression, 4, DW_OP_breg7, 0, DW_OP_deref, DW_OP_deref),
        BYTES(DW_CFA_def_cfa_expression, 5, DW_OP_breg7, 0, DW_OP_breg6, 0, DW_OP_plus),
        BYTES(DW_CFA_def_cfa_expression, 4, DW_OP_breg7, 0, DW_OP_lit15, DW_OP_and),
        BYTES(DW_CFA_def_cfa_expression, 1, DW_OP_plus),
        BYTES(DW_CFA_def_cfa_offset, 0x80, 0x80, 0x80, 0x80, 0x10),
        BYTES(DW_CFA_def_cfa, 40, 0),
    };
    for (size_t i = 0; i < ARRAY_LEN(programs); i++)
        ck_assert_int_eq(described(programs[i], 0).kind, UNWIND_NONE);

    UnwindRule rule = described(BYTES(DW_CFA_offset + RBP, 0x81, 0x40), 0);
    ASSERT_SLOT(rule.frame_pointer, UNWIND_LOST, 0);
    ck_assert_int_eq(find(EM_RISCV, NOTHING, BYTES(DW_CFA_nop), 0).kind, UNWIND_NONE);
}
END_TEST

START_TEST(signal_trampolines_are_known_by_their_code)
{
    Bytes x86_64 = CODE("\x90\x48\xc7\xc0\x0f\0\0\0\x0f\x05");
    Bytes arm64 = CODE("\x1f\x20\x03\xd5\x68\x11\x80\xd2\x01\0\0\xd4");
    ck_assert_int_eq(find(EM_X86_64, x86_64, NOTHING, 0).kind, UNWIND_SIGNAL);
    ck_assert_int_eq(find(EM_AARCH64, arm64, NOTHING, 3).kind, UNWIND_SIGNAL);
    ck_assert_int_eq(find(EM_AARCH64, arm64, NOTHING, 0).kind, UNWIND_NONE);
}
END_TEST

START_TEST(the_head_of_an_arm64_plt_has_a_frame_and_stubs_have_none)
{
    Bytes plt = CODE("\xf0\x7b\xbf\xa9\xf0\0\0\xf0\x11\xfe\x47\xf9\x10\xe2\x3f\x91\x20\x02\x1f\xd6"
                     "\x10\x01\0\x90\x11\x02\x40\xf9\x10\x02\0\x91\x20\x02\x1f\xd6");
    for (int offset = 0; offset < (int)plt.size; offset += 4)
        ck_assert_int_eq(frame_bytes(EM_AARCH64, plt, offset), offset > 0 && offset < 20 ? 16 : 0);
}
END_TEST

START_TEST(the_lazy_resolver_of_arm64_owns_what_the_plt_pushed)
{
    Bytes nop_then_push = CODE("\x1f\x20\x03\xd5\xe8\x27\xb3\xa9");
    Bytes program =
        BYTES(DW_CFA_advance_loc + 4, DW_CFA_offset_extended_sf, X30, 0x7f, DW_CFA_advance_loc + 4,
              DW_CFA_def_cfa_offset, 0xd0, 1, DW_CFA_offset + X29, 2);
    for (int offset = 0; offset <= 8; offset += 4) {
        UnwindRule rule = find(EM_AARCH64, nop_then_push, program, offset);
        ck_assert_int_eq(rule.cfa_offset, offset < 8 ? 16 : 16 + 208);
        ASSERT_SLOT(rule.return_address, UNWIND_AT_CFA, -1);
    }
    UnwindRule rule = find(EM_AARCH64, nop_then_push, program, 8);
    ASSERT_SLOT(rule.frame_pointer, UNWIND_AT_CFA, -4);
}
END_TEST

START_TEST(only_a_landing_pad_takes_the_next_instructions_rule)
{
    Bytes program = BYTES(DW_CFA_advance_loc + 4, DW_CFA_undefined, X30);
    Bytes bti_c = CODE("\x5f\x24\x03\xd5"), clear_x30 = CODE("\x1e\0\x80\xd2");
    ck_assert_int_eq(find(EM_AARCH64, bti_c, program, 0).kind, UNWIND_ROOT);
    ck_assert_int_eq(find(EM_AARCH64, clear_x30, program, 0).kind, UNWIND_CFA);
}
END_TEST

START_TEST(no_row_of_arm64s_clone_covers_where_the_child_starts)
{
    static const uint32_t system_calls[] = {0xd2801b88, 0xd2803668}; /* mov x8, #220 and #435 */
    for (size_t i = 0; i < ARRAY_LEN(system_calls); i++) {
        /* svc #0; cmp x0, #0; b.eq; ret */
        const uint32_t words[] = {system_calls[i], 0xd4000001, 0xf100001f, 0x540000a0, 0xd65f03c0};
        CLEANUP(image_freep)
        Image *image = image_new(EM_AARCH64, (Bytes){words, sizeof(words)}, BYTES(DW_CFA_nop));
        for (size_t word = 0; word < ARRAY_LEN(words); word++) {
            UnwindRow row = cfi_find_row(image_cfi(image), IMAGE_CODE_ADDRESS + 4 * word, false);
            ck_assert_int_eq(row.rule.kind, word == 2 || word == 3 ? UNWIND_CLONE : UNWIND_CFA);
            ck_assert(row.bytes_before == 0 && row.bytes_after == 0);
        }
    }
}
END_TEST

START_TEST(start_up_code_is_followed_to_its_return)
{
    Bytes push_call_pop_return = CODE("\x55\xe8\x01\x02\0\0\x5d\xc3");
    ck_assert_int_eq(frame_bytes(EM_X86_64, push_call_pop_return, 0), 8);
    ck_assert_int_eq(find_in_call(push_call_pop_return, 5).cfa_offset, 16);
    ck_assert_int_eq(frame_bytes(EM_X86_64, push_call_pop_return, 7), 8);

    Bytes init = CODE("\xfd\x7b\xbf\xa9\x2c\0\0\x94\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6");
    ck_assert_int_eq(frame_bytes(EM_AARCH64, init, 0), 0);
    UnwindRule rule = find(EM_AARCH64, init, NOTHING, 7);
    ASSERT_SLOT(rule.return_address, UNWIND_AT_CFA, -1);
}
END_TEST

START_TEST(arm64_code_is_followed_around_loops_and_past_calls_that_never_return)
{
    static const uint32_t words[] = {
        0xd10083ff, /* sub sp, sp, #32 */
        0xa9017bfd, /* stp x29, x30, [sp, #16] */
        0xb4000060, /* cbz x0, the ldp */
        0xd1000400, /* sub x0, x0, #1 */
        0x17fffffe, /* b the cbz */
        0xa9417bfd, /* ldp x29, x30, [sp, #16] */
        0x910083ff, /* add sp, sp, #32 */
        0xd65f03c0, /* ret */
        0x94000100, /* bl abort */
        0xd65f03c0, /* ret, which is the next function */
        0x910003bf, /* mov sp, x29 */
        0xd65f03c0, /* ret */
    };
    static const int expected[] = {0, 32, 32, 32, 32, 32, 32, 0, -1, 0, -1, 0};
    Bytes code = {words, sizeof(words)};
    for (int i = 0; i < (int)ARRAY_LEN(words); i++)
        ck_assert_int_eq(frame_bytes(EM_AARCH64, code, 4 * i), expected[i]);

    UnwindRule before_store = find(EM_AARCH64, code, NOTHING, 4);
    UnwindRule in_loop = find(EM_AARCH64, code, NOTHING, 12);
    ASSERT_SLOT(before_store.return_address, UNWIND_IN_REGISTER, X30);
    ASSERT_SLOT(in_loop.return_address, UNWIND_AT_CFA, -1);
    ASSERT_SLOT(in_loop.frame_pointer, UNWIND_AT_CFA, -2);
}
END_TEST

START_TEST(code_that_reaches_no_return_gets_no_rule)
{
    ck_assert_int_eq(frame_bytes(EM_X86_64, CODE("\xff\xe0"), 0), -1);     /* perhaps a switch */
    ck_assert_int_eq(frame_bytes(EM_X86_64, CODE("\x5b\xff\xe0"), 0), 16); /* a tail call */
    ck_assert_int_eq(frame_bytes(EM_X86_64, CODE("\xeb\xfe"), 0), -1);

    Bytes abort_then_next_function = CODE("\xe8\x01\x02\0\0\xb8\x01\0\0\0\xc3");
    ck_assert_int_eq(frame_bytes(EM_X86_64, abort_then_next_function, 0), -1);
    ck_assert_int_eq(find_in_call(abort_then_next_function, 4).kind, UNWIND_NONE);
}
END_TEST

static UnwindRule go_rule(Image *image, uint32_t frame_bytes, uint8_t flags)
{
    GoFrame frame = {.function_name = "f", .frame_bytes = frame_bytes, .function_flags = flags};
    return cfi_make_go_rule(image_cfi(image), &frame);
}

START_TEST(go_has_roots_and_stops_where_it_changes_stacks)
{
    CLEANUP(image_freep) Image *x86_64 = image_new(EM_X86_64, NOTHING, NOTHING);
    ck_assert_int_eq(go_rule(x86_64, 24, 0).cfa_offset, 32);
    ck_assert_int_eq(go_rule(x86_64, 0, 1).kind, UNWIND_ROOT);
    ck_assert_int_eq(go_rule(x86_64, 0, 2).kind, UNWIND_NONE);

    CLEANUP(image_freep) Image *arm64 = image_new(EM_AARCH64, NOTHING, NOTHING);
    UnwindRule leaf = go_rule(arm64, 0, 0);
    UnwindRule caller = go_rule(arm64, 48, 0);
    ASSERT_SLOT(leaf.return_address, UNWIND_IN_REGISTER, X30);
    ASSERT_SLOT(caller.return_address, UNWIND_AT_CFA, -6);
}
END_TEST

static UnwindRule go_rule_in(const char *name, Bytes code, int offset, uint32_t frame_bytes,
                             uint8_t flags)
{
    CLEANUP(image_freep) Image *image = image_new(EM_X86_64, code, NOTHING);
    GoFrame frame = {IMAGE_CODE_ADDRESS + offset, IMAGE_CODE_ADDRESS, name, frame_bytes, flags};
    return cfi_make_go_rule(image_cfi(image), &frame);
}

START_TEST(code_shows_whether_the_rbp_that_it_pops_is_a_frame_pointer)
{
    /* push %rbp; mov %rsp, %rbp or mov %rdi, %rbp; call *%rax; pop %rbp; ret */
    UnwindRule kept = find_in_call(CODE("\x55\x48\x89\xe5\xff\xd0\x5d\xc3"), 5);
    UnwindRule other = find_in_call(CODE("\x55\x48\x89\xfd\xff\xd0\x5d\xc3"), 5);
    ck_assert(kept.kind == UNWIND_CFA && (kept.flags & UNWIND_KEEPS_FRAME_POINTER));
    ck_assert(other.kind == UNWIND_CFA && !(other.flags & UNWIND_KEEPS_FRAME_POINTER));

    /* Where no call ends, the code is not read. */
    ck_assert_int_eq(find_in_call(CODE("\x55\x48\x89\xe5\xff\xd0\x5d\xc3"), 3).kind, UNWIND_NONE);

    /* The second function, after a first whose call never returns. */
    Bytes both = CODE("\x55\x48\x89\xe5\xff\xd0\x55\xff\xd0\x5d\xc3");
    ck_assert(!(find_in_call(both, 8).flags & UNWIND_KEEPS_FRAME_POINTER));
}
END_TEST

START_TEST(go_keeps_a_frame_pointer_after_its_prologue)
{
    /* sub $24, %rsp; mov %rbp, 16(%rsp); lea 16(%rsp), %rbp; call *%rax */
    Bytes code = CODE("\x48\x83\xec\x18\x48\x89\x6c\x24\x10\x48\x8d\x6c\x24\x10\xff\xd0");
    UnwindRule within = go_rule_in("f", code, 9, 24, 0), after = go_rule_in("f", code, 15, 24, 0);
    ck_assert(within.flags == 0 && within.frame_pointer.kind == UNWIND_LOST);
    ck_assert_int_eq(after.flags, UNWIND_KEEPS_FRAME_POINTER);
    ASSERT_SLOT(after.frame_pointer, UNWIND_AT_CFA, -2);
}
END_TEST

START_TEST(go_is_followed_to_another_stack_only_if_it_comes_back)
{
    Bytes framed = CODE("\x55\x48\x89\xe5\xff\xd7"), bare = CODE("\x90\xff\xd7");
    UnwindRule own = go_rule_in("runtime.systemstack", framed, 5, 8, 2);
    UnwindRule callers = go_rule_in("runtime.systemstack", bare, 2, 0, 2);
    ck_assert(own.kind == UNWIND_SWITCHED_STACK && own.flags == UNWIND_KEEPS_FRAME_POINTER);
    ck_assert(callers.kind == UNWIND_SWITCHED_STACK && callers.flags == 0);
    ck_assert_int_eq(go_rule_in("runtime.morestack", framed, 5, 8, 2).kind, UNWIND_NONE);
    ck_assert_int_eq(go_rule_in("runtime.mcall", bare, 2, 0, 2).kind, UNWIND_ROOT);
    ck_assert_int_eq(go_rule_in("runtime.mcall", bare, 1, 0, 2).kind, UNWIND_NONE);
}
END_TEST

UNIT_TESTS(code_shows_whether_the_rbp_that_it_pops_is_a_frame_pointer,
           go_keeps_a_frame_pointer_after_its_prologue,
           go_is_followed_to_another_stack_only_if_it_comes_back, each_address_gets_its_own_row,
           a_row_after_an_epilogue_does_not_cover_it, in_libc_a_rule_holds_as_far_as_its_row_claims,
           the_search_table_is_used_though_it_follows_eh_frame,
           rules_are_found_though_the_search_table_was_moved_in_the_file,
           an_undefined_return_address_is_the_root, a_return_address_may_be_in_a_register,
           signing_the_return_address_changes_no_rule, the_expression_of_a_plt_becomes_a_number,
           a_cfa_may_be_stored_on_the_stack, what_a_rule_cannot_hold_is_not_approximated,
           signal_trampolines_are_known_by_their_code,
           the_head_of_an_arm64_plt_has_a_frame_and_stubs_have_none,
           the_lazy_resolver_of_arm64_owns_what_the_plt_pushed,
           only_a_landing_pad_takes_the_next_instructions_rule,
           no_row_of_arm64s_clone_covers_where_the_child_starts,
           start_up_code_is_followed_to_its_return,
           arm64_code_is_followed_around_loops_and_past_calls_that_never_return,
           code_that_reaches_no_return_gets_no_rule, go_has_roots_and_stops_where_it_changes_stacks)

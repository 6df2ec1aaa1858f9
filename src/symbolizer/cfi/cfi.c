#include "symbolizer/cfi/cfi.h"

#include <gelf.h>
#include <string.h>

#include "symbolizer/cfi/known-code.h"
#include "symbolizer/cfi/lookahead.h"
#include "symbolizer/cfi/row.h"
#include "symbolizer/cfi/v8.h"
#include "symbolizer/dwarf/dwarf-file.h"

/* A .debug_frame section. It may have to be inflated, so opening it is put off. */
typedef struct DebugFrame {
    bool tried;
    bool has_failed;
    DwarfFile file;
} DebugFrame;

struct Cfi {
    Elf *elf;
    const UnwindAbi *abi; /* NULL for code that we cannot unwind */
    Dwarf_CFI *eh_frame;
    DebugFrame own, separate;
    Code code;
    V8File v8;
    CfiFindFile *find_file;
    void *context;
};

static const UnwindAbi *find_abi(Elf *elf)
{
    const Elf32_Ehdr *narrow = elf32_getehdr(elf);
    if (narrow)
        return narrow->e_machine == EM_386 ? &unwind_abi_i386 : NULL;
    const Elf64_Ehdr *header = elf64_getehdr(elf);
    if (!header || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return NULL;
    if (header->e_machine == EM_X86_64)
        return &unwind_abi_x86_64;
    return header->e_machine == EM_AARCH64 ? &unwind_abi_arm64 : NULL;
}

/*
 * libdw misses the search table in .eh_frame_hdr if that section follows .eh_frame, as gold has it.
 * It would then read and keep every FDE up to the one that is wanted. While .eh_frame has no name,
 * libdw finds both by the program headers. It then takes them to lie as far apart in the file as in
 * memory, which may not hold after a tool has moved one.
 */
static Dwarf_CFI *open_eh_frame(Elf *elf)
{
    const ElfFile file = {.elf = elf};
    GElf_Shdr header, of_search_table;
    Elf_Scn *frames = elf_file_find_section(&file, ".eh_frame", &header);
    Elf_Scn *search_table = elf_file_find_section(&file, ".eh_frame_hdr", &of_search_table);
    Dwarf_CFI *table = NULL;
    if (frames && search_table && elf_ndxscn(search_table) > elf_ndxscn(frames) &&
        of_search_table.sh_addr - header.sh_addr == of_search_table.sh_offset - header.sh_offset) {
        GElf_Shdr nameless = header;
        nameless.sh_name = 0;
        gelf_update_shdr(frames, &nameless);
        table = dwarf_getcfi_elf(elf);
        gelf_update_shdr(frames, &header);
    }
    return table ?: dwarf_getcfi_elf(elf);
}

int cfi_new(Cfi **out, Elf *elf, CfiFindFile *find_file, void *context)
{
    Cfi *cfi = TRY_ALLOC(malloc(sizeof(*cfi)));
    *cfi = (Cfi){
        .elf = elf,
        .abi = find_abi(elf),
        .code.elf = elf,
        .find_file = find_file,
        .context = context,
    };
    cfi->code.bytes = (const uint8_t *)elf_rawfile(elf, &cfi->code.size);
    if (cfi->abi)
        cfi->eh_frame = open_eh_frame(elf);
    cfi->v8 = (V8File){.code = &cfi->code, .abi = cfi->abi, .eh_frame = cfi->eh_frame};
    *out = cfi;
    return 0;
}

void cfi_free(Cfi *cfi)
{
    if (!cfi)
        return;
    dwarf_cfi_end(cfi->eh_frame);
    dwarf_file_close(&cfi->own.file);
    dwarf_file_close(&cfi->separate.file);
    free(cfi);
}

size_t cfi_inflated_bytes(const Cfi *cfi)
{
    return cfi->own.file.inflated_bytes + cfi->separate.file.inflated_bytes;
}

bool cfi_failed_to_open_table(const Cfi *cfi)
{
    return cfi->own.has_failed || cfi->separate.has_failed;
}

bool cfi_has_debug_frame(const ElfFile *file)
{
    return file && file->elf &&
           (elf_file_find_section(file, ".debug_frame", NULL) ||
            elf_file_find_section(file, ".zdebug_frame", NULL));
}

static Dwarf_CFI *open_debug_frame(Cfi *cfi, DebugFrame *section)
{
    if (!section->tried && cfi->find_file) {
        section->tried = true;
        const ElfFile *file = cfi->find_file(cfi->context, section == &cfi->separate);
        if (cfi_has_debug_frame(file))
            section->has_failed = dwarf_file_open(&section->file, file, DWARF_FOR_FRAMES, NULL) < 0;
    }
    return dwarf_getcfi(section->file.dwarf);
}

static UnwindRule find_beyond_eh_frame(Cfi *cfi, uint64_t elf_address, uint8_t call_flags)
{
    const UnwindAbi *abi = cfi->abi;
    UnwindRow row = {.rule.kind = UNWIND_NONE};
    if (row_find(open_debug_frame(cfi, &cfi->own), abi, elf_address, &row))
        return row.rule;
    if (v8_find_rule(&cfi->v8, elf_address, call_flags, &row.rule))
        return row.rule;
    if (known_code_find_rule(&cfi->code, abi, elf_address, &row.rule))
        return row.rule;
    if (row_find(open_debug_frame(cfi, &cfi->separate), abi, elf_address, &row))
        return row.rule;

    /* Most are pointers to functions that the daemon has guessed, and reading code takes long. */
    if (unwind_is_not_in_call(call_flags))
        return (UnwindRule){.kind = UNWIND_NONE, .flags = UNWIND_FROM_CODE};
    if (abi == &unwind_abi_arm64)
        lookahead_find_arm64_rule(&cfi->code, elf_address, &row.rule);
    else
        lookahead_find_x86_64_rule(&cfi->code, elf_address, call_flags & UNWIND_IN_CALL, &row.rule);
    row.rule.flags |= UNWIND_FROM_CODE;
    return row.rule;
}

/* The functions from here to cfi_find_row() correct rows that glibc gets wrong on arm64. */
enum { INSTRUCTION_BYTES = 4, PUSHED_WORDS = 2, PUSHED_BYTES = PUSHED_WORDS * UNWIND_WORD_BYTES };

/*
 * _start and the lazy resolver say where their return address is only after their landing pad.
 * A pad changes nothing, so what holds after it holds at it.
 */
static void look_past_landing_pad(Dwarf_CFI *table, Code *code, uint64_t elf_address,
                                  UnwindRow *row)
{
    static const char nop[] = "1f 20 03 d5", bti_c[] = "5f 24 03 d5";
    uint64_t start = elf_address - row->bytes_before;
    UnwindRow next;
    if (row->bytes_before + 1 + row->bytes_after == INSTRUCTION_BYTES &&
        (code_matches(code, start, nop) || code_matches(code, start, bti_c)) &&
        row_find(table, &unwind_abi_arm64, start + INSTRUCTION_BYTES, &next))
        row->rule = next.rule;
}

static void shift_slot(UnwindSlot *slot)
{
    if (slot->kind == UNWIND_AT_CFA)
        *slot = unwind_slot_at(UNWIND_AT_CFA, slot->value * UNWIND_WORD_BYTES - PUSHED_BYTES);
}

/*
 * The lazy resolver's CFI omits the two words that the PLT pushed, which would shift every caller's
 * frame. The sign of it is a return address above the CFA, where none can be.
 */
static void add_pushed_words(UnwindRule *rule)
{
    if (rule->kind != UNWIND_CFA || rule->cfa_register != unwind_abi_arm64.stack_pointer ||
        rule->return_address.kind != UNWIND_AT_CFA ||
        rule->return_address.value != PUSHED_WORDS - 1 ||
        rule->cfa_offset > INT32_MAX - PUSHED_BYTES)
        return;
    rule->cfa_offset += PUSHED_BYTES;
    shift_slot(&rule->return_address);
    shift_slot(&rule->frame_pointer);
    shift_slot(&rule->base_pointer);
}

/* mov x8, #SYS_clone or #SYS_clone3; svc #0; cmp x0, #0; b.eq */
static bool calls_clone(Code *code, uint64_t elf_address)
{
    return (code_matches(code, elf_address, "88 1b 80 d2") ||
            code_matches(code, elf_address, "68 36 80 d2")) &&
           code_matches(code, elf_address + INSTRUCTION_BYTES,
                        "01 00 00 d4 1f 00 00 f1 .0 .. .. 54");
}

/*
 * clone has one row, which is the parent's. A new thread starts on the two instructions after the
 * system call, with no caller.
 */
static void split_clone(Code *code, uint64_t elf_address, UnwindRow *row)
{
    enum { CLONE_MAX_BYTES = 128, SHARED_BYTES = 2 * INSTRUCTION_BYTES };
    unsigned size = row->bytes_before + 1U + row->bytes_after;
    if (size > CLONE_MAX_BYTES || row->rule.kind != UNWIND_CFA || row->rule.cfa_offset != 0)
        return;

    for (unsigned offset = 0; offset < size; offset += INSTRUCTION_BYTES) {
        uint64_t address = elf_address - row->bytes_before + offset;
        if (!calls_clone(code, address))
            continue;
        bool is_shared = elf_address - (address + 2 * INSTRUCTION_BYTES) < SHARED_BYTES;
        *row = (UnwindRow){.rule = is_shared ? (UnwindRule){.kind = UNWIND_CLONE} : row->rule};
        return;
    }
}

/* Rules look at a few bytes here and there. Read by the mapping, all the code would be resident. */
static Code preload(const Cfi *cfi, uint64_t elf_address, uint8_t *room, size_t size)
{
    Code code = cfi->code;
    const ElfFile *file = cfi->find_file ? cfi->find_file(cfi->context, false) : NULL;
    if (file && file->elf && file->fd >= 0)
        code_preload(&code, file->fd, elf_address, room, size);
    return code;
}

static bool ends_call(const Cfi *cfi, uint64_t elf_address)
{
    enum { CALL_MAX_BYTES = 8 };
    uint8_t room[CALL_MAX_BYTES];
    Code code = preload(cfi, elf_address + 1 - sizeof(room), room, sizeof(room));
    return known_code_ends_call(&code, cfi->abi, elf_address);
}

static bool calls_main(const Cfi *cfi, uint64_t elf_address, const UnwindRow *row)
{
    if (!known_code_may_call_main(row))
        return false;
    uint8_t room[2 * CALLER_OF_MAIN_MAX_BYTES];
    Code code = preload(cfi, elf_address - row->bytes_before, room, sizeof(room));
    return known_code_calls_main(&code, elf_address, row);
}

uint8_t cfi_check_call(Cfi *cfi, uint64_t elf_address, bool in_call)
{
    return unwind_call_flags(in_call, in_call && cfi->abi && ends_call(cfi, elf_address));
}

/* Only tables are read, and the unwinder does not know i386's signal frames. */
static UnwindRow find_i386_row(Cfi *cfi, uint64_t elf_address)
{
    UnwindRow row = {.rule.kind = UNWIND_NONE};
    if (!row_find(cfi->eh_frame, cfi->abi, elf_address, &row)) {
        if (!row_find(open_debug_frame(cfi, &cfi->own), cfi->abi, elf_address, &row))
            row_find(open_debug_frame(cfi, &cfi->separate), cfi->abi, elf_address, &row);
        row = (UnwindRow){.rule = row.rule};
    }
    if (row.rule.kind == UNWIND_SIGNAL)
        row.rule.kind = UNWIND_NONE;
    row.rule.flags |= UNWIND_32_BIT;
    return row;
}

/*
 * Only a row from .eh_frame covers a range of addresses. A rule from a later source holds for one
 * address, because an earlier source may cover the next.
 */
UnwindRow cfi_find_row(Cfi *cfi, uint64_t elf_address, bool in_call)
{
    uint8_t call_flags = cfi_check_call(cfi, elf_address, in_call);
    UnwindRow row = {.rule.kind = UNWIND_NONE};
    if (cfi->abi == &unwind_abi_i386) {
        row = find_i386_row(cfi, elf_address);
    } else if (cfi->abi && !row_find(cfi->eh_frame, cfi->abi, elf_address, &row)) {
        row.rule = find_beyond_eh_frame(cfi, elf_address, call_flags);
    } else if (cfi->abi == &unwind_abi_arm64) {
        look_past_landing_pad(cfi->eh_frame, &cfi->code, elf_address, &row);
        add_pushed_words(&row.rule);
        split_clone(&cfi->code, elf_address, &row);
    } else if (calls_main(cfi, elf_address, &row)) {
        row.rule.flags |= UNWIND_CALLS_MAIN;
    }
    row.rule.flags |= call_flags;
    return row;
}

UnwindRule cfi_make_go_rule(Cfi *cfi, const GoFrame *frame)
{
    return go_rule_make(&cfi->code, cfi->abi, frame);
}

#include "symbolizer/cfi/cfi.h"

#include <gelf.h>
#include <string.h>

#include "symbolizer/cfi/errata.h"
#include "symbolizer/cfi/known-code.h"
#include "symbolizer/cfi/lookahead.h"
#include "symbolizer/cfi/row.h"

/* V8's builtins are about a megabyte, while other code without CFI comes in a few kilobytes. */
enum { GAP_PROBES = 8, GAP_PROBE_STRIDE_BYTES = 16 * KIB };

enum { GO_TOP_FRAME = 1, GO_WRITES_STACK_POINTER = 2 };

/* A .debug_frame section. Opening one inflates all of its file's DWARF, so that is put off. */
typedef struct DebugFrame {
    bool tried;
    Dwarf *dwarf;
} DebugFrame;

struct Cfi {
    Elf *elf;
    const UnwindAbi *abi; /* NULL for code that we cannot unwind */
    Dwarf_CFI *eh_frame;
    DebugFrame own, separate;
    Code code;
    bool looked_for_v8, has_v8;
    CfiFindDebugFile *find_debug_file;
    void *context;
};

static const UnwindAbi *find_abi(Elf *elf)
{
    const Elf64_Ehdr *header = elf64_getehdr(elf);
    if (!header || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return NULL;
    if (header->e_machine == EM_X86_64)
        return &unwind_abi_x86_64;
    return header->e_machine == EM_AARCH64 ? &unwind_abi_arm64 : NULL;
}

int cfi_new(Cfi **out, Elf *elf, CfiFindDebugFile *find_debug_file, void *context)
{
    Cfi *cfi = malloc(sizeof(*cfi));
    if (!cfi)
        return -ENOMEM;
    *cfi = (Cfi){
        .elf = elf,
        .abi = find_abi(elf),
        .code.elf = elf,
        .find_debug_file = find_debug_file,
        .context = context,
    };
    if (cfi->abi)
        cfi->eh_frame = dwarf_getcfi_elf(elf);
    *out = cfi;
    return 0;
}

void cfi_free(Cfi *cfi)
{
    if (!cfi)
        return;
    dwarf_cfi_end(cfi->eh_frame);
    dwarf_end(cfi->own.dwarf);
    dwarf_end(cfi->separate.dwarf);
    code_deinit(&cfi->code);
    free(cfi);
}

static bool has_debug_frame(Elf *elf)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = header ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (name && (strcmp(name, ".debug_frame") == 0 || strcmp(name, ".zdebug_frame") == 0))
            return true;
    }
    return false;
}

static Dwarf_CFI *open_debug_frame(Cfi *cfi, DebugFrame *section)
{
    if (!section->tried) {
        section->tried = true;
        Elf *elf = cfi->elf;
        if (section == &cfi->separate)
            elf = cfi->find_debug_file ? cfi->find_debug_file(cfi->context) : NULL;
        if (elf && has_debug_frame(elf))
            section->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    }
    return dwarf_getcfi(section->dwarf);
}

static bool has_v8_symbols(Elf *elf)
{
    static const char prefix[] = "_ZN2v88internal";
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || header->sh_type != SHT_STRTAB)
            continue;
        const Elf_Data *names = elf_getdata(section, NULL);
        if (names && names->d_buf && memmem(names->d_buf, names->d_size, prefix, strlen(prefix)))
            return true;
    }
    return false;
}

static bool starts_gap(Cfi *cfi, uint64_t elf_address, int64_t stride_bytes)
{
    UnwindRow row;
    for (int probe = 1; probe <= GAP_PROBES; probe++) {
        uint64_t address = elf_address + probe * stride_bytes;
        if (!code_matches(&cfi->code, address, "..") ||
            row_find(cfi->eh_frame, cfi->abi, address, &row))
            return false;
    }
    return true;
}

/*
 * node and Chromium carry V8's interpreter and builtins as a blob of generated code, which keeps
 * frame pointers. Once stripped, all that marks it is a wide gap in the table.
 */
static bool is_v8_builtin(Cfi *cfi, uint64_t elf_address)
{
    if (cfi->looked_for_v8 && !cfi->has_v8)
        return false;
    if (!starts_gap(cfi, elf_address, GAP_PROBE_STRIDE_BYTES) &&
        !starts_gap(cfi, elf_address, -GAP_PROBE_STRIDE_BYTES))
        return false;
    if (!cfi->looked_for_v8)
        cfi->has_v8 = has_v8_symbols(cfi->elf);
    cfi->looked_for_v8 = true;
    return cfi->has_v8;
}

static UnwindRule find_beyond_eh_frame(Cfi *cfi, uint64_t elf_address)
{
    const UnwindAbi *abi = cfi->abi;
    UnwindRow row = {.rule.kind = UNWIND_NONE};
    if (row_find(open_debug_frame(cfi, &cfi->own), abi, elf_address, &row))
        return row.rule;
    if (is_v8_builtin(cfi, elf_address))
        return known_code_frame_pointer_rule(&cfi->code, abi, elf_address);
    if (known_code_find_rule(&cfi->code, abi, elf_address, &row.rule))
        return row.rule;
    bool found = abi == &unwind_abi_arm64
                     ? lookahead_find_arm64_rule(&cfi->code, elf_address, &row.rule)
                     : lookahead_find_x86_64_rule(&cfi->code, elf_address, &row.rule);
    if (!found)
        row_find(open_debug_frame(cfi, &cfi->separate), abi, elf_address, &row);
    return row.rule;
}

/*
 * Only a row from .eh_frame covers a range of addresses. A rule from a later source holds for one
 * address, because an earlier source may cover the next.
 */
UnwindRow cfi_find_row(Cfi *cfi, uint64_t elf_address)
{
    UnwindRow row = {.rule.kind = UNWIND_NONE};
    if (cfi->abi && !row_find(cfi->eh_frame, cfi->abi, elf_address, &row))
        row.rule = find_beyond_eh_frame(cfi, elf_address);
    else if (cfi->abi == &unwind_abi_arm64)
        errata_fix_arm64_row(cfi->eh_frame, &cfi->code, elf_address, &row);
    return row;
}

UnwindRule cfi_make_go_rule(const Cfi *cfi, uint32_t frame_bytes, uint8_t function_flags)
{
    if (function_flags & GO_TOP_FRAME)
        return (UnwindRule){.kind = UNWIND_ROOT};
    if (!cfi->abi || (function_flags & GO_WRITES_STACK_POINTER) || frame_bytes > INT32_MAX / 2)
        return (UnwindRule){.kind = UNWIND_NONE};

    /* Go keeps no register across a call, and its callers need none. */
    UnwindRule rule = unwind_rule_at_entry(cfi->abi);
    rule.frame_pointer = rule.base_pointer = (UnwindSlot){.kind = UNWIND_LOST};
    rule.cfa_offset += (int32_t)frame_bytes;
    if (cfi->abi->link != UNWIND_NO_REGISTER && frame_bytes > 0)
        rule.return_address = unwind_slot_at(UNWIND_AT_CFA, -(int64_t)frame_bytes);
    return rule;
}

#include "export/symbolizer/cfi/cfi.h"

#include <gelf.h>
#include <string.h>

#include "export/symbolizer/cfi/row.h"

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
    *cfi = (Cfi){elf, find_abi(elf), .find_debug_file = find_debug_file, .context = context};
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

UnwindRule cfi_find_rule(Cfi *cfi, uint64_t elf_address)
{
    UnwindRule rule;
    if (cfi->abi &&
        (row_find_rule(cfi->eh_frame, cfi->abi, elf_address, &rule) ||
         row_find_rule(open_debug_frame(cfi, &cfi->own), cfi->abi, elf_address, &rule) ||
         row_find_rule(open_debug_frame(cfi, &cfi->separate), cfi->abi, elf_address, &rule)))
        return rule;
    return (UnwindRule){.kind = UNWIND_NONE};
}

UnwindRule cfi_make_go_rule(const Cfi *cfi, uint32_t frame_bytes, uint8_t function_flags)
{
    if (function_flags & GO_TOP_FRAME)
        return (UnwindRule){.kind = UNWIND_ROOT};
    if (!cfi->abi || (function_flags & GO_WRITES_STACK_POINTER) || frame_bytes > INT32_MAX / 2)
        return (UnwindRule){.kind = UNWIND_NONE};

    /* Go keeps no register across a call, and its callers need none. */
    UnwindRule rule = unwind_rule_at_entry(cfi->abi);
    rule.frame_pointer = rule.base_pointer = (UnwindSlot){.place = UNWIND_LOST};
    rule.cfa_offset += (int32_t)frame_bytes;
    if (cfi->abi->link != UNWIND_NO_REGISTER && frame_bytes > 0)
        rule.return_address = unwind_slot_at(UNWIND_AT_CFA, -(int64_t)frame_bytes);
    return rule;
}

#include "symbolizer/elf/plt.h"

#include "common/base/text.h"
#include "symbolizer/elf/section-headers.h"

enum { X86_STRIDE_BYTES = 8, X86_STUB_MAX_BYTES = 16 };
enum { ARM_STRIDE_BYTES = 4, ARM_STUB_MAX_BYTES = 24 };

static bool skip(Cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    return code->left >= size && memcmp(code->next, bytes, size) == 0 && cursor_take(code, size);
}

/* These give the slot that a stub at the start of `code` jumps through, or 0. */
static uint64_t x86_slot(Cursor code, uint64_t address)
{
    size_t size = code.left;
    skip(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
    if (skip(&code, "\x41\xbb"))     /* mov $index, %r11d */
        cursor_u32(&code);
    skip(&code, "\xf2");          /* bnd */
    if (!skip(&code, "\xff\x25")) /* jmp *slot(%rip) */
        return 0;
    int32_t distance = (int32_t)cursor_u32(&code);
    return code.failed ? 0 : address + (size - code.left) + (uint64_t)distance;
}

/* Position-independent stubs count from the GOT, which their caller has put in %ebx. */
static uint64_t i386_slot(Cursor code, uint64_t got)
{
    skip(&code, "\xf3\x0f\x1e\xfb"); /* endbr32 */
    if (skip(&code, "\xb9"))         /* mov $relocation, %ecx */
        cursor_u32(&code);
    if (skip(&code, "\xff\x25")) /* jmp *slot */
        return cursor_u32(&code);
    if (got == 0 || !skip(&code, "\xff\xa3")) /* jmp *slot(%ebx) */
        return 0;
    uint32_t slot = (uint32_t)got + cursor_u32(&code);
    return code.failed ? 0 : slot;
}

/*
 * What %ebx holds in a stub. Most linkers choose .got.plt, but mold chooses .got. Its PLT begins
 * with `endbr32; push %ecx; lea N(%ebx), %ecx`, where N leads to the second word of .got.plt.
 */
static uint64_t i386_got(const ElfFile *file)
{
    static const char mold[] = "\xf3\x0f\x1e\xfb\x51\x8d\x8b";
    const char *section = section_headers_are_made(file) ? SECTION_CODE_SEGMENT : ".plt";
    Cursor code = elf_file_section_by_name(file, section);
    const uint8_t *header = memmem(code.next, code.left, mold, strlen(mold));
    uint64_t got_plt = elf_file_dynamic_value(file, DT_PLTGOT);
    if (!header)
        return got_plt;
    code = cursor_from(code, (size_t)(header - code.next) + strlen(mold));
    return (uint32_t)(got_plt + sizeof(uint32_t) - cursor_u32(&code));
}

static uint64_t arm_slot(Cursor code, uint64_t address)
{
    if (skip(&code, "\x5f\x24\x03\xd5")) /* bti c */
        address += 4;
    uint32_t adrp = cursor_u32(&code), load = cursor_u32(&code);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0; /* not `adrp x16, page; ldr x17, [x16, offset]` */
    uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    int64_t distance = (int64_t)(int32_t)(pages << 11) * 2;
    return (address & ~UINT64_C(0xfff)) + (uint64_t)distance + (load >> 10 & 0xfff) * 8;
}

/* A stub ends with `br x17`. Without section headers, what follows may be a function. */
static size_t arm_stub_bytes(Cursor code)
{
    size_t size = 0;
    for (uint32_t last = 0; last != 0xd61f0220 && size < ARM_STUB_MAX_BYTES;
         size += ARM_STRIDE_BYTES)
        last = cursor_u32(&code);
    return size;
}

static int add_stub(Plt *plt, Spans *slots, uint64_t address, uint32_t size, uint64_t slot)
{
    Span *previous = plt->stubs.count > 0 ? &plt->stubs.items[plt->stubs.count - 1] : NULL;
    if (previous && span_has(previous, address)) {
        if (slots->items[slots->count - 1].start == slot)
            return 0; /* the same stub, without its first instruction */
        previous->size = (uint32_t)(address - previous->start);
    }
    uint32_t target = (uint32_t)plt->targets.count;
    TRY(VEC_PUSH(&plt->targets, (PltTarget){0}));
    TRY(VEC_PUSH(slots, (Span){slot, 1, target}));
    return VEC_PUSH(&plt->stubs, (Span){address, size, target});
}

static int read_stubs(Plt *plt, const ElfFile *file, const GElf_Shdr *section, Spans *slots)
{
    unsigned machine = file->header.e_machine;
    size_t stride = machine == EM_AARCH64 ? ARM_STRIDE_BYTES : X86_STRIDE_BYTES;
    uint64_t got = machine == EM_386 ? i386_got(file) : 0;
    size_t unaligned_bytes = -section->sh_addr % stride; /* a whole segment may start anywhere */
    Cursor code = cursor_from(elf_file_section_bytes(file, section), unaligned_bytes);
    for (; code.left > 0; cursor_take(&code, stride)) {
        uint64_t address = section->sh_addr + section->sh_size - code.left;
        uint64_t slot = machine == EM_X86_64 ? x86_slot(code, address)
                        : machine == EM_386  ? i386_slot(code, got)
                                             : arm_slot(code, address);
        if (slot == 0)
            continue;
        size_t size = machine == EM_AARCH64 ? arm_stub_bytes(code) : X86_STUB_MAX_BYTES;
        TRY(add_stub(plt, slots, address, (uint32_t)MIN(code.left, size), slot));
    }
    return 0;
}

static PltTarget target_of(const ElfFile *file, const GElf_Shdr *relocations, const GElf_Rela *slot)
{
    uint64_t type = GELF_R_TYPE(slot->r_info);
    if (file->header.e_machine == EM_386 && type == R_386_IRELATIVE) {
        Cursor addend = elf_file_bytes_from(file, slot->r_offset);
        return (PltTarget){.resolver = cursor_u32(&addend)};
    }
    if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE)
        return (PltTarget){.resolver = (uint64_t)slot->r_addend};

    Elf_Scn *symbols = elf_getscn(file->elf, relocations->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(symbols, &header) ||
        !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(slot->r_info), &symbol) ||
        symbol.st_name == 0)
        return (PltTarget){0};
    return (PltTarget){.name = elf_strptr(file->elf, header.sh_link, symbol.st_name)};
}

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *out)
{
    GElf_Rel plain;
    if (!gelf_getrel(data, index, &plain))
        return gelf_getrela(data, index, out);
    *out = (GElf_Rela){.r_offset = plain.r_offset, .r_info = plain.r_info};
    return true;
}

/*
 * Where stubs were looked for in all the code, only the PLT's own relocations count, since any
 * function may end with a jump through another slot.
 */
static bool may_relocate_slots(const ElfFile *file, const GElf_Shdr *header)
{
    if (section_headers_are_made(file))
        return text_equal(elf_file_section_name(file, header), ".rela.plt");
    return (header->sh_type == SHT_RELA || header->sh_type == SHT_REL) &&
           (header->sh_flags & SHF_ALLOC);
}

static void read_targets(Plt *plt, const ElfFile *file, const Spans *slots)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);) {
        if (!may_relocate_slots(file, &header))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Rela relocation;
        for (int i = 0; read_relocation(data, i, &relocation); i++) {
            const Span *slot = spans_find(slots, relocation.r_offset);
            if (slot)
                plt->targets.items[slot->value] = target_of(file, &header, &relocation);
        }
    }
}

static void drop_stubs_without_target(Plt *plt)
{
    size_t kept = 0;
    VEC_FOREACH (stub, &plt->stubs)
        if (plt->targets.items[stub->value].name || plt->targets.items[stub->value].resolver)
            plt->stubs.items[kept++] = *stub;
    plt->stubs.count = kept;
}

int plt_read(Plt *plt, const ElfFile *file)
{
    if (plt->is_read)
        return 0;
    plt_deinit(plt);
    AUTO_VEC Spans slots = {0};
    GElf_Shdr header;
    unsigned machine = file->header.e_machine;
    if (machine == EM_X86_64 || machine == EM_386 || machine == EM_AARCH64)
        for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
            if (plt_is_section(file, &header))
                TRY(read_stubs(plt, file, &header, &slots));
    TRY(spans_sort(&plt->stubs));
    TRY(spans_sort(&slots));
    read_targets(plt, file, &slots);
    if (section_headers_are_made(file))
        drop_stubs_without_target(plt);
    plt->is_read = true;
    return 0;
}

bool plt_is_section(const ElfFile *file, const GElf_Shdr *header)
{
    const char *name = elf_file_section_name(file, header);
    return text_equal(name, ".plt") || text_after(name, ".plt.") || text_equal(name, ".iplt") ||
           (section_headers_are_made(file) && text_equal(name, SECTION_CODE_SEGMENT));
}

void plt_deinit(Plt *plt)
{
    VEC_DEINIT(&plt->stubs);
    VEC_DEINIT(&plt->targets);
    plt->is_read = false;
}

#include "image.h"

#include "symbolizer/cfi/jit-rules.h"

#include <dwarf.h>
#include <string.h>

typedef struct EhFrame {
    uint32_t common_length, common_id;
    uint8_t common[16];
    uint32_t length, common_distance;
    uint64_t address, size;
    uint8_t program[IMAGE_MAX_BYTES];
    uint64_t terminator;
} EhFrame;

typedef struct File {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr sections[3];
    char names[16];
    EhFrame eh_frame;
    uint8_t code[IMAGE_MAX_BYTES];
} File;

struct Image {
    File file;
    Elf *elf;
    Cfi *cfi;
};

static void describe(EhFrame *table, uint16_t machine, Bytes program)
{
    /* Version 1, no augmentation, steps of 1 and -8 bytes, the return column, the first state. */
    static const uint8_t x86_64[] = {1, 0, 1, 0x78, 16, DW_CFA_def_cfa, 7, 8, DW_CFA_offset + 16,
                                     1};
    static const uint8_t arm64[sizeof(x86_64)] = {1, 0, 1, 0x78, 30, DW_CFA_def_cfa, 31, 0};
    *table = (EhFrame){
        .common_length = offsetof(EhFrame, length) - offsetof(EhFrame, common_id),
        .length = offsetof(EhFrame, terminator) - offsetof(EhFrame, common_distance),
        .common_distance = offsetof(EhFrame, common_distance),
        .address = IMAGE_CODE_ADDRESS,
        .size = IMAGE_DESCRIBED_BYTES,
    };
    memcpy(table->common, machine == EM_AARCH64 ? arm64 : x86_64, sizeof(x86_64));
    memcpy(table->program, program.data, MIN(program.size, IMAGE_MAX_BYTES));
}

static void lay_out(File *file, uint16_t machine, size_t code_bytes)
{
    *file = (File){.names = "\0.eh_frame"};
    file->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = machine,
        .e_version = EV_CURRENT,
        .e_phoff = offsetof(File, segment),
        .e_shoff = offsetof(File, sections),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = 1,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = ARRAY_LEN(file->sections),
        .e_shstrndx = 1,
    };
    file->segment = (Elf64_Phdr){PT_LOAD, PF_X, offsetof(File, code), IMAGE_CODE_ADDRESS,
                                 .p_filesz = code_bytes};
    file->sections[1] = (Elf64_Shdr){0, SHT_STRTAB, .sh_offset = offsetof(File, names),
                                     .sh_size = sizeof(file->names)};
    file->sections[2] = (Elf64_Shdr){1, SHT_PROGBITS, .sh_offset = offsetof(File, eh_frame),
                                     .sh_size = sizeof(file->eh_frame)};
}

Image *image_new(uint16_t machine, Bytes code, Bytes program)
{
    Image *image = malloc(sizeof(*image));
    if (!image || elf_version(EV_CURRENT) == EV_NONE)
        abort();
    code.size = MIN(code.size, IMAGE_MAX_BYTES);
    lay_out(&image->file, machine, code.size);
    memcpy(image->file.code, code.data, code.size);
    if (program.size > 0)
        describe(&image->file.eh_frame, machine, program);

    image->elf = elf_memory((char *)&image->file, sizeof(image->file));
    if (!image->elf || cfi_new(&image->cfi, image->elf, NULL, NULL) < 0)
        abort();
    return image;
}

void image_free(Image *image)
{
    cfi_free(image->cfi);
    elf_end(image->elf);
    free(image);
}

Cfi *image_cfi(const Image *image)
{
    return image->cfi;
}

static const uint8_t *read_only_block(void *block, uint64_t address)
{
    return address == IMAGE_CODE_ADDRESS ? block : NULL;
}

UnwindRule find_jit_rule(const UnwindAbi *abi, Bytes code, uint64_t offset, bool in_call)
{
    uint8_t block[CODE_BLOCK_BYTES] = {0};
    memcpy(block, code.data, MIN(code.size, sizeof(block)));
    Code memory = {.read_block = read_only_block, .context = block};
    return jit_rules_find(&memory, &(DumpedCode){0}, abi, IMAGE_CODE_ADDRESS + offset, in_call);
}

#include "symbolizer/cfi/jit-rules.h"

#include <string.h>

#include "common/worker/symbolizer-protocol.h"
#include "symbolizer/cfi/known-code.h"
#include "symbolizer/cfi/lookahead.h"
#include "symbolizer/cfi/row.h"

enum { EH_FRAME_ALIGNMENT_BYTES = 8 };

#define SECTION_NAMES "\0.eh_frame"

/* libdw reads a table only from an ELF file, so this is the least that makes one. */
typedef struct TableFile {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[16];
    uint8_t eh_frame[];
} TableFile;

static TableFile *table_file_new(const DumpedCode *dumped, const UnwindAbi *abi)
{
    size_t table_bytes = dumped->eh_frame.left, code_bytes = dumped->code.left;
    TableFile *file = malloc(sizeof(*file) + table_bytes);
    if (!file)
        return NULL;
    *file = (TableFile){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = abi == &unwind_abi_arm64 ? EM_AARCH64 : EM_X86_64,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(TableFile, sections),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = ARRAY_LEN(file->sections),
                   .e_shstrndx = 1},
        .sections[1] = {.sh_type = SHT_STRTAB,
                        .sh_offset = offsetof(TableFile, names),
                        .sh_size = sizeof(SECTION_NAMES)},
        .sections[2] = {.sh_name = 1,
                        .sh_type = SHT_PROGBITS,
                        .sh_addr = dumped->runtime_address + code_bytes +
                                   -code_bytes % EH_FRAME_ALIGNMENT_BYTES,
                        .sh_offset = offsetof(TableFile, eh_frame),
                        .sh_size = table_bytes},
        .names = SECTION_NAMES,
    };
    memcpy(file->eh_frame, dumped->eh_frame.next, table_bytes);
    return file;
}

void dumped_code_deinit(DumpedCode *dumped)
{
    dwarf_cfi_end(TAKE(dumped->table));
    elf_end(TAKE(dumped->elf));
    free(TAKE(dumped->file));
}

static bool find_in_table(DumpedCode *dumped, const UnwindAbi *abi, uint64_t runtime_address,
                          UnwindRule *out)
{
    if (dumped->eh_frame.left == 0)
        return false;
    if (!dumped->file) {
        dumped->file = table_file_new(dumped, abi);
        dumped->elf = elf_memory(dumped->file, sizeof(TableFile) + dumped->eh_frame.left);
        dumped->table = dwarf_getcfi_elf(dumped->elf);
    }
    UnwindRow row;
    bool found = row_find(dumped->table, abi, runtime_address, &row) &&
                 (row.rule.kind == UNWIND_CFA || row.rule.kind == UNWIND_STORED_CFA);
    if (found)
        *out = row.rule;
    return found;
}

/* Whether memory no longer holds the dumped code around an address, as it was freed or replaced. */
static bool is_gone(Code *memory, const DumpedCode *dumped, uint64_t runtime_address)
{
    uint8_t now[32];
    size_t offset = runtime_address - dumped->runtime_address;
    size_t first = offset - MIN(offset, sizeof(now) / 2);
    size_t size = MIN(sizeof(now), dumped->code.left - first);
    return code_read(memory, dumped->runtime_address + first, now, size) < size ||
           memcmp(now, dumped->code.next + first, size) != 0;
}

static UnwindRule find_in_code(Code *code, const UnwindAbi *abi, uint64_t runtime_address,
                               bool in_call)
{
    UnwindRule rule = {.kind = UNWIND_LIKELY_FRAME_POINTER};
    /* The process has ended, or has freed the code, so no call can be told from anything else. */
    if (!code_matches(code, runtime_address, "..")) {
        rule.flags = UNWIND_FROM_CODE | unwind_call_flags(true, true);
        return rule;
    }

    bool ends_call = in_call && known_code_ends_call(code, abi, runtime_address);
    if (abi == &unwind_abi_arm64)
        lookahead_find_arm64_rule(code, runtime_address, &rule);
    else
        lookahead_find_x86_64_rule(code, runtime_address, ends_call, &rule);
    rule.flags |= UNWIND_FROM_CODE | unwind_call_flags(in_call, ends_call);
    return rule;
}

UnwindRule jit_rules_find(Code *memory, DumpedCode *dumped, const UnwindAbi *abi,
                          uint64_t runtime_address, bool in_call)
{
    if (runtime_address - dumped->runtime_address >= dumped->code.left)
        return find_in_code(memory, abi, runtime_address, in_call);

    /* Memory also has the code that the function jumps to. */
    Code copy = {.span = dumped->code.next,
                 .span_address = dumped->runtime_address,
                 .span_bytes = dumped->code.left};
    Code *code = is_gone(memory, dumped, runtime_address) ? &copy : memory;
    UnwindRule rule;
    if (!find_in_table(dumped, abi, runtime_address, &rule))
        return find_in_code(code, abi, runtime_address, in_call);
    bool ends_call = in_call && known_code_ends_call(code, abi, runtime_address);
    rule.flags |= UNWIND_FROM_CODE | unwind_call_flags(in_call, ends_call);
    return rule;
}

/* A copy costs a round trip to the daemon, and addresses come in order, so it reads ahead. */
static void read_blocks(ProcessMemory *memory, size_t slot, uint64_t address)
{
    size_t count = 1;
    while (count < NEED_MEMORY_MAX_BYTES / CODE_BLOCK_BYTES &&
           slot + count < MEMORY_CACHED_BLOCKS &&
           memory->addresses[slot + count] != address + count * CODE_BLOCK_BYTES)
        count++;
    int r = memory->failure
                ?: memory->copy(memory->context, address, memory->blocks + slot,
                                count * CODE_BLOCK_BYTES);
    if (r == -ESRCH || r == -ETIMEDOUT || r == -ETIME)
        memory->failure = r;

    size_t copied = (size_t)MAX(r, 0) / CODE_BLOCK_BYTES;
    for (size_t i = 0; i < MAX(copied, 1U); i++) {
        memory->addresses[slot + i] = address + i * CODE_BLOCK_BYTES;
        memory->is_readable[slot + i] = i < copied;
    }
}

static const uint8_t *read_block(void *context, uint64_t address)
{
    ProcessMemory *memory = context;
    size_t slot = address / CODE_BLOCK_BYTES % MEMORY_CACHED_BLOCKS;
    if (memory->addresses[slot] != address)
        read_blocks(memory, slot, address);
    return memory->is_readable[slot] ? memory->blocks[slot] : NULL;
}

ProcessMemory *process_memory_new(MemoryCopy *copy, void *context)
{
    ProcessMemory *memory =
        malloc(sizeof(*memory) + MEMORY_CACHED_BLOCKS * sizeof(*memory->blocks));
    if (memory)
        *memory = (ProcessMemory){.copy = copy, .context = context};
    return memory;
}

Code process_memory_code(ProcessMemory *memory)
{
    return (Code){.read_block = read_block, .context = memory};
}

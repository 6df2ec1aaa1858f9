/*
 * On arm64 the kernel's vdso, _init and _fini have no CFI. The encoding is regular enough to tell
 * which instructions touch sp, x29 or x30, and all others are skipped.
 *
 * A call that never returns falls through into the next function, whose `ret` would use the x30
 * that the call overwrote. Such a path is abandoned.
 */
#include "symbolizer/cfi/lookahead.h"

enum { MAX_INSTRUCTIONS = 512, MAX_BRANCHES = 64 }; /* in all paths; the vdso needs a tenth */
enum { X29 = 29, X30 = 30, SP = 31, INSTRUCTION_BYTES = 4 };

/* Positions count from the stack pointer at the address that is looked up. */
typedef struct Value {
    UnwindSlotKind kind; /* LOST, IN_REGISTER for unchanged, or AT_CFA for at `position` */
    int64_t position;
} Value;

typedef struct Register {
    Value value;
    bool stored; /* on this path; only then are the next two set */
    int64_t stored_position;
    Value stored_value;
} Register;

typedef struct Path {
    uint64_t elf_address;
    int64_t position;
    Register registers[2]; /* x29 and x30 */
} Path;

typedef struct Search {
    Path paths[MAX_BRANCHES]; /* one for each branch target, in the order met */
    size_t count;
} Search;

typedef enum Outcome { GOES_ON, RETURNS, DEAD_END } Outcome;

static unsigned field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (int64_t)field(word, lowest, width) -
           ((int64_t)field(word, lowest + width - 1, 1) << width);
}

static void overwrite(Path *path, unsigned number)
{
    if (number == X29 || number == X30)
        path->registers[number - X29].value.kind = UNWIND_LOST;
}

static void transfer(Path *path, unsigned number, int64_t position, bool loads)
{
    if (number != X29 && number != X30)
        return;
    Register *reg = &path->registers[number - X29];
    if (!loads)
        *reg = (Register){reg->value, true, position, reg->value};
    else if (reg->stored && reg->stored_position == position)
        reg->value = reg->stored_value;
    else
        reg->value = (Value){position >= 0 ? UNWIND_AT_CFA : UNWIND_LOST, position};
}

/* ldp, stp, ldr and str of whole registers, by sp and a constant. False for anything else. */
static bool use_stack(Path *path, uint32_t word)
{
    bool is_pair = (word & 0xfe000000) == 0xa8000000;
    bool is_scaled = (word & 0xff800000) == 0xf9000000;
    bool is_indexed = (word & 0xffa00400) == 0xf8000400;
    if (field(word, 5, 5) != SP || !(is_pair || is_scaled || is_indexed))
        return false;

    int64_t offset = is_scaled ? field(word, 10, 12) : signed_field(word, 15, 7);
    offset = is_indexed ? signed_field(word, 12, 9) : offset * UNWIND_WORD_BYTES;
    bool moves = is_pair ? field(word, 23, 1) : is_indexed;
    bool moves_after = moves && !field(word, is_pair ? 24 : 11, 1);
    int64_t position = path->position + (moves_after ? 0 : offset);
    transfer(path, field(word, 0, 5), position, field(word, 22, 1));
    if (is_pair)
        transfer(path, field(word, 10, 5), position + UNWIND_WORD_BYTES, field(word, 22, 1));
    path->position += moves ? offset : 0;
    return true;
}

static bool writes_stack_pointer(uint32_t word)
{
    bool computes = (word & 0x3f000000) == 0x11000000 || /* add, sub: a constant */
                    (word & 0x3fe00000) == 0x0b200000 || /* add, sub: an extended register */
                    (word & 0x7f800000) == 0x12000000 || /* and: a constant */
                    (word & 0xffa0f800) == 0x04205000;   /* addvl, addpl */
    bool writes_back = (word & 0x3a800000) == 0x28800000 || (word & 0x3b200400) == 0x38000400;
    return (computes && field(word, 0, 5) == SP) || (writes_back && field(word, 5, 5) == SP);
}

static Outcome compute(Path *path, uint32_t word)
{
    if ((word & 0xbf8003ff) == 0x910003ff) { /* add, sub sp, sp, #N */
        int64_t amount = (int64_t)field(word, 10, 12) << (12 * field(word, 22, 1));
        path->position += field(word, 30, 1) ? -amount : amount;
    } else if (!use_stack(path, word)) {
        if (writes_stack_pointer(word))
            return DEAD_END;
        overwrite(path, field(word, 0, 5));
        if ((word & 0x3a400000) == 0x28400000) /* another load of a pair */
            overwrite(path, field(word, 10, 5));
    }
    return GOES_ON;
}

static void branch(Search *search, Path path, int64_t instructions)
{
    path.elf_address += instructions * INSTRUCTION_BYTES;
    for (size_t i = 0; i < search->count; i++)
        if (search->paths[i].elf_address == path.elf_address)
            return;
    if (search->count < MAX_BRANCHES)
        search->paths[search->count++] = path;
}

static Outcome execute(Search *search, Path *path, uint32_t word)
{
    if (word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff) /* ret, retaa, retab */
        return path->registers[1].value.kind == UNWIND_LOST ? DEAD_END : RETURNS;
    if ((word & 0xfc000000) == 0x14000000) { /* b */
        branch(search, *path, signed_field(word, 0, 26));
        return DEAD_END;
    }
    if ((word & 0xfc000000) == 0x94000000 || (word & 0xfffffc1f) == 0xd63f0000) /* bl, blr */
        overwrite(path, X30);
    else if ((word & 0xfe000000) == 0xd6000000 || word >> 16 == 0 || word >> 21 == 0x6a1)
        return DEAD_END; /* br, udf, brk */
    else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
        branch(search, *path, signed_field(word, 5, 19)); /* b.cond, cbz */
    else if ((word & 0x7e000000) == 0x36000000)
        branch(search, *path, signed_field(word, 5, 14)); /* tbz */
    else
        return compute(path, word);
    return GOES_ON;
}

static UnwindSlot slot_of(const Path *path, unsigned number)
{
    Value value = path->registers[number - X29].value;
    if (value.kind == UNWIND_AT_CFA)
        return unwind_slot_at(UNWIND_AT_CFA, value.position - path->position);
    return (UnwindSlot){value.kind, (int16_t)number};
}

static UnwindRule rule_of(const Path *path)
{
    return (UnwindRule){
        .kind = UNWIND_CFA,
        .cfa_register = SP,
        .cfa_offset = (int32_t)path->position,
        .return_address = slot_of(path, X30),
        .frame_pointer = slot_of(path, X29),
    };
}

bool lookahead_find_arm64_rule(Code *code, uint64_t elf_address, UnwindRule *out)
{
    bool is_caller = elf_address % INSTRUCTION_BYTES == INSTRUCTION_BYTES - 1;
    Search search = {.paths[0].elf_address = elf_address + is_caller, .count = 1};
    search.paths[0].registers[0].value.kind = UNWIND_IN_REGISTER;
    search.paths[0].registers[1].value.kind = is_caller ? UNWIND_LOST : UNWIND_IN_REGISTER;

    int budget = search.paths[0].elf_address % INSTRUCTION_BYTES == 0 ? MAX_INSTRUCTIONS : 0;
    for (size_t next = 0; next < search.count; next++) {
        Path path = search.paths[next];
        Outcome outcome = GOES_ON;
        for (; outcome == GOES_ON && budget-- > 0; path.elf_address += INSTRUCTION_BYTES)
            outcome =
                execute(&search, &path,
                        (uint32_t)code_read_number(code, path.elf_address, INSTRUCTION_BYTES));
        if (outcome == RETURNS && path.position >= 0 && path.position <= INT32_MAX) {
            *out = rule_of(&path);
            return true;
        }
    }
    return false;
}

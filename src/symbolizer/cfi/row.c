/*
 * A row may hold DWARF expressions. They are evaluated here, once and symbolically (see Term), so
 * that the daemon only has to add and load. A rule is for one address, so the program counter is a
 * constant, which is all that the expression for PLT stubs needs.
 */
#include "symbolizer/cfi/row.h"

#include <dwarf.h>

enum {
    MAX_TERMS = 8, /* a PLT's expression holds 3 at once, and is the deepest known */
    X86_64_PROGRAM_COUNTER = 16,
    I386_PROGRAM_COUNTER = 8,
    BASE_CFA = 0xfe,
    EPILOGUE_ROWS_MAX = 12, /* a function pops no more registers */
};

/* base + offset + 8 * index; or, if `stored`, the word at that address + addend. */
typedef struct Term {
    uint8_t base, index; /* UNWIND_NO_REGISTER for none */
    bool stored;
    uint64_t offset, addend;
} Term;

typedef struct Evaluation {
    const UnwindAbi *abi;
    uint64_t elf_address;
    bool used_address; /* so the result holds for no other */
    Term terms[MAX_TERMS];
    size_t count;
} Evaluation;

static Term term_of(uint8_t base, uint64_t offset)
{
    return (Term){.base = base, .index = UNWIND_NO_REGISTER, .offset = offset};
}

static bool is_simple(const Term *term)
{
    return term->index == UNWIND_NO_REGISTER && !term->stored;
}

static bool is_constant(const Term *term)
{
    return term->base == UNWIND_NO_REGISTER && is_simple(term);
}

static bool add(Term *sum, const Term *other)
{
    if (is_constant(other)) {
        *(sum->stored ? &sum->addend : &sum->offset) += other->offset;
        return true;
    }
    if (!is_simple(sum) || other->stored || other->base != UNWIND_NO_REGISTER)
        return false;
    sum->index = other->index;
    sum->offset += other->offset;
    return true;
}

/* OpenSSL's multiplications keep the CFA above an array, whose length is in a register. */
static bool scale(Term *term, uint64_t factor)
{
    if (factor != UNWIND_WORD_BYTES || !is_simple(term) || term->base >= UNWIND_REGISTERS)
        return false;
    *term = (Term){UNWIND_NO_REGISTER, term->base, .offset = term->offset * factor};
    return true;
}

static bool combine(Term *left, const Term *right, uint8_t operation)
{
    if (operation == DW_OP_plus)
        return add(left, right);
    if (!is_constant(right))
        return false;
    if (operation == DW_OP_minus) {
        Term negated = term_of(UNWIND_NO_REGISTER, -right->offset);
        return add(left, &negated);
    }
    if (!is_constant(left))
        return operation == DW_OP_mul && scale(left, right->offset);

    if (operation == DW_OP_and)
        left->offset &= right->offset;
    else if (operation == DW_OP_ge)
        left->offset = (int64_t)left->offset >= (int64_t)right->offset;
    else if (operation == DW_OP_shl && right->offset < 64)
        left->offset <<= right->offset;
    else
        return false;
    return true;
}

static bool push(Evaluation *evaluation, Term term)
{
    if (evaluation->count == MAX_TERMS)
        return false;
    evaluation->terms[evaluation->count++] = term;
    return true;
}

static bool push_register(Evaluation *evaluation, uint64_t number, uint64_t offset)
{
    if ((evaluation->abi == &unwind_abi_x86_64 && number == X86_64_PROGRAM_COUNTER) ||
        (evaluation->abi == &unwind_abi_i386 && number == I386_PROGRAM_COUNTER)) {
        evaluation->used_address = true;
        return push(evaluation, term_of(UNWIND_NO_REGISTER, evaluation->elf_address + offset));
    }
    return number < UNWIND_REGISTERS && push(evaluation, term_of(number, offset));
}

static bool execute(Evaluation *evaluation, const Dwarf_Op *op)
{
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        return push(evaluation, term_of(UNWIND_NO_REGISTER, op->atom - DW_OP_lit0));
    if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        return push(evaluation, term_of(UNWIND_NO_REGISTER, op->number));
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return push_register(evaluation, op->atom - DW_OP_breg0, op->number);
    if (op->atom == DW_OP_bregx)
        return push_register(evaluation, op->number, op->number2);
    if (op->atom == DW_OP_call_frame_cfa)
        return push(evaluation, term_of(BASE_CFA, 0));
    if (evaluation->count == 0)
        return false;

    Term *top = &evaluation->terms[evaluation->count - 1];
    if (op->atom == DW_OP_plus_uconst) {
        Term constant = term_of(UNWIND_NO_REGISTER, op->number);
        return add(top, &constant);
    }
    if (op->atom == DW_OP_deref && !top->stored) {
        top->stored = true;
        return true;
    }
    return --evaluation->count > 0 && combine(top - 1, top, op->atom);
}

static bool evaluate(Evaluation *evaluation, const Dwarf_Op *ops, size_t count, Term *out)
{
    evaluation->count = 0;
    for (size_t i = 0; i < count; i++)
        if (!execute(evaluation, &ops[i]))
            return false;
    if (evaluation->count == 0)
        return false;
    *out = evaluation->terms[evaluation->count - 1];
    return true;
}

static bool reduce_cfa(Evaluation *evaluation, Dwarf_Frame *row, UnwindRule *rule)
{
    Dwarf_Op *ops;
    size_t count;
    Term cfa;
    if (dwarf_frame_cfa(row, &ops, &count) != 0 || !evaluate(evaluation, ops, count, &cfa))
        return false;
    if (cfa.base >= UNWIND_REGISTERS || (!cfa.stored && !is_simple(&cfa)) ||
        (int64_t)cfa.offset != (int32_t)cfa.offset || (int64_t)cfa.addend != (int16_t)cfa.addend)
        return false;

    rule->kind = cfa.stored ? UNWIND_STORED_CFA : UNWIND_CFA;
    rule->cfa_register = cfa.base;
    rule->cfa_index = cfa.stored ? cfa.index : 0;
    rule->cfa_offset = (int32_t)cfa.offset;
    rule->cfa_addend = (int16_t)cfa.addend;
    return true;
}

/* libdw 0.188 calls an untouched rbx undefined, so "undefined" is taken for "unchanged". */
static UnwindSlot reduce_register(Evaluation *evaluation, Dwarf_Frame *row, int number)
{
    const UnwindSlot lost = {.kind = UNWIND_LOST};
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(row, number, room, &ops, &count) != 0)
        return lost;
    if (count == 0 || (count == 1 && ops->atom == DW_OP_regx)) {
        uint64_t holder = count == 0 ? (uint64_t)number : ops->number;
        return holder < UNWIND_REGISTERS ? (UnwindSlot){UNWIND_IN_REGISTER, (int16_t)holder} : lost;
    }

    Term address;
    if (!evaluate(evaluation, ops, count, &address) || !is_simple(&address))
        return lost;
    /* A slot counts words, so one of 4 bytes is made as if it had 8. */
    int64_t distance =
        (int64_t)(address.offset * (UNWIND_WORD_BYTES / evaluation->abi->word_bytes));
    if (address.base == BASE_CFA)
        return unwind_slot_at(UNWIND_AT_CFA, distance);
    if (address.base == evaluation->abi->frame_pointer)
        return unwind_slot_at(UNWIND_AT_FRAME_POINTER, distance);
    return lost;
}

static bool is_undefined(Dwarf_Frame *row, int number)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    return dwarf_frame_register(row, number, room, &ops, &count) == 0 && count == 0 && ops;
}

static UnwindRule reduce(Evaluation *evaluation, Dwarf_Frame *row)
{
    bool is_signal;
    int return_column = dwarf_frame_info(row, NULL, NULL, &is_signal);
    if (return_column < 0)
        return (UnwindRule){.kind = UNWIND_NONE};
    if (is_signal)
        return (UnwindRule){.kind = UNWIND_SIGNAL};
    if (is_undefined(row, return_column))
        return (UnwindRule){.kind = UNWIND_ROOT};

    UnwindRule rule = {
        .return_address = reduce_register(evaluation, row, return_column),
        .frame_pointer = reduce_register(evaluation, row, evaluation->abi->frame_pointer),
        .base_pointer = reduce_register(evaluation, row, evaluation->abi->base_pointer),
    };
    return reduce_cfa(evaluation, row, &rule) ? rule : (UnwindRule){.kind = UNWIND_NONE};
}

/*
 * After DW_CFA_restore_state, libdw 0.188 gives the start of the row that was remembered, which
 * lies before an epilogue. The ends are right, so they are followed from there.
 */
static uint64_t find_start(Dwarf_CFI *table, uint64_t claimed_start, uint64_t elf_address)
{
    uint64_t start = claimed_start;
    for (int i = 0; i < EPILOGUE_ROWS_MAX && start < elf_address; i++) {
        AUTO_FREE Dwarf_Frame *row = NULL;
        Dwarf_Addr end;
        if (dwarf_cfi_addrframe(table, start, &row) != 0 ||
            dwarf_frame_info(row, NULL, &end, NULL) < 0)
            break;
        if (end > elf_address)
            return start;
        start = end;
    }
    return elf_address;
}

bool row_find(Dwarf_CFI *table, const UnwindAbi *abi, uint64_t elf_address, UnwindRow *out)
{
    AUTO_FREE Dwarf_Frame *row = NULL;
    if (!table || dwarf_cfi_addrframe(table, elf_address, &row) != 0)
        return false;
    Evaluation evaluation = {.abi = abi, .elf_address = elf_address};
    *out = (UnwindRow){.rule = reduce(&evaluation, row)};

    Dwarf_Addr start, end;
    if (!evaluation.used_address && dwarf_frame_info(row, &start, &end, NULL) >= 0 &&
        end > elf_address) {
        start = find_start(table, start, elf_address);
        out->bytes_before = (uint16_t)MIN(elf_address - start, UNWIND_RANGE_MAX_BYTES);
        out->bytes_after = (uint16_t)MIN(end - 1 - elf_address, UNWIND_RANGE_MAX_BYTES);
    }
    return true;
}

#include "symbolizer/cfi/errata.h"

#include "symbolizer/cfi/row.h"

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

void errata_fix_arm64_row(Dwarf_CFI *table, Code *code, uint64_t elf_address, UnwindRow *row)
{
    look_past_landing_pad(table, code, elf_address, row);
    add_pushed_words(&row->rule);
    split_clone(code, elf_address, row);
}

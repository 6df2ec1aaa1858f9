#include "common/unwind/rule.h"

const UnwindAbi unwind_abi_x86_64 = {
    .stack_pointer = 7,
    .frame_pointer = 6,
    .base_pointer = 3, /* rbx */
    .link = UNWIND_NO_REGISTER,
    .word_bytes = 8,
};

const UnwindAbi unwind_abi_i386 = {
    .stack_pointer = 4,
    .frame_pointer = 5,
    .base_pointer = 3, /* ebx */
    .link = UNWIND_NO_REGISTER,
    .word_bytes = 4,
};

const UnwindAbi unwind_abi_arm64 = {
    .stack_pointer = 31,
    .frame_pointer = 29,
    .base_pointer = 19,
    .link = 30,
    .word_bytes = 8,
};

UnwindRule unwind_rule_at_entry(const UnwindAbi *abi)
{
    bool pushed = abi->link == UNWIND_NO_REGISTER;
    return (UnwindRule){
        .kind = UNWIND_CFA,
        .cfa_register = abi->stack_pointer,
        .cfa_offset = pushed ? abi->word_bytes : 0,
        .return_address =
            pushed ? (UnwindSlot){UNWIND_AT_CFA, -1} : (UnwindSlot){UNWIND_IN_REGISTER, abi->link},
        .frame_pointer = {UNWIND_IN_REGISTER, abi->frame_pointer},
        .base_pointer = {UNWIND_IN_REGISTER, abi->base_pointer},
    };
}

UnwindSlot unwind_slot_at(UnwindSlotKind kind, int64_t distance_bytes)
{
    int64_t words = distance_bytes / UNWIND_WORD_BYTES;
    if (distance_bytes % UNWIND_WORD_BYTES != 0 || words < -UNWIND_SLOT_LIMIT ||
        words >= UNWIND_SLOT_LIMIT)
        return (UnwindSlot){.kind = UNWIND_LOST};
    return (UnwindSlot){kind, (int16_t)words};
}

static bool slot_is_valid(UnwindSlot slot)
{
    return slot.kind != UNWIND_IN_REGISTER || (slot.value >= 0 && slot.value < UNWIND_REGISTERS);
}

bool unwind_rule_is_valid(const UnwindRule *rule)
{
    if (rule->kind == UNWIND_HOTSPOT &&
        !(slot_is_valid(rule->method) && slot_is_valid(rule->bytecode)))
        return false;
    return rule->kind > UNWIND_PENDING && rule->kind <= UNWIND_HOTSPOT &&
           rule->cfa_register < UNWIND_REGISTERS &&
           (rule->cfa_index < UNWIND_REGISTERS || rule->cfa_index == UNWIND_NO_REGISTER) &&
           slot_is_valid(rule->return_address) && slot_is_valid(rule->frame_pointer) &&
           slot_is_valid(rule->base_pointer);
}

bool unwind_row_is_valid(const UnwindRow *row)
{
    return unwind_rule_is_valid(&row->rule) &&
           MAX(row->bytes_before, row->bytes_after) <= UNWIND_RANGE_MAX_BYTES;
}

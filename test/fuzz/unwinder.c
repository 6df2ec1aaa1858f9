/* Any rules that pass the check, on any stack: the walk stays inside the copy, and ends. */
#include "daemon/stacks/unwinder.h"

#include "common/base/cursor.h"
#include "fuzz.h"

enum { RULES = 8, CHAIN_LENGTH = 4 };

typedef struct Table {
    UnwindRule rules[RULES];
    size_t frames_left;
} Table;

static const UnwindRule *take_frame(void *context, uint64_t address)
{
    Table *table = context;
    if (table->frames_left-- == 0)
        abort();
    return &table->rules[address % RULES];
}

static bool take_guess(UNUSED void *context, UNUSED uint64_t address)
{
    return true;
}

static bool take_unknown(UNUSED void *context)
{
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Cursor cursor = cursor_of(data, size);
    const Architecture *all[] = {&architecture_x86_64, &architecture_arm64, &architecture_i386};
    const Architecture *architecture = all[cursor_u64(&cursor) % ARRAY_LEN(all)];

    Table table = {.frames_left = 2 * size + 4 + CHAIN_LENGTH};
    cursor_read(&cursor, table.rules, sizeof(table.rules));
    for (size_t i = 0; i < RULES; i++)
        if (!unwind_rule_is_valid(&table.rules[i]))
            table.rules[i] = (UnwindRule){.kind = UNWIND_PENDING};

    AUTO_FREE uint64_t *registers = calloc(architecture->sample.count, sizeof(*registers));
    if (!registers)
        return 0;
    cursor_read(&cursor, registers, architecture->sample.count * sizeof(*registers));
    uint64_t chain[CHAIN_LENGTH] = {0};
    cursor_read(&cursor, chain, sizeof(chain));
    unwind_stack(&(UnwindInput){registers, cursor.next, cursor.left, architecture, &(uint64_t){0},
                                chain, .chain_length = CHAIN_LENGTH},
                 &(UnwindVisitor){take_frame, take_guess, &table, NULL, take_unknown, NULL});
    return 0;
}

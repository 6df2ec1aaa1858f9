/* Any rules that pass the check, on any stack: the walk stays inside the copy, and ends. */
#include "daemon/stacks/unwinder.h"

#include "common/base/cursor.h"
#include "fuzz.h"

enum { RULES = 8 };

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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Cursor cursor = cursor_of(data, size);
    const Architecture *architecture =
        cursor_u64(&cursor) % 2 ? &architecture_arm64 : &architecture_x86_64;

    Table table = {.frames_left = 2 * size + 4};
    cursor_read(&cursor, table.rules, sizeof(table.rules));
    for (size_t i = 0; i < RULES; i++)
        if (!unwind_rule_is_valid(&table.rules[i]))
            table.rules[i] = (UnwindRule){.kind = UNWIND_PENDING};

    AUTO_FREE uint64_t *registers = calloc(architecture->sample.count, sizeof(*registers));
    if (!registers)
        return 0;
    cursor_read(&cursor, registers, architecture->sample.count * sizeof(*registers));
    unwind_stack(&(UnwindInput){registers, cursor.next, cursor.left, architecture, &(uint64_t){0}},
                 &(UnwindVisitor){take_frame, take_guess, &table, NULL});
    return 0;
}

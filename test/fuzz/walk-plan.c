/* The walkers, by any plan over any memory: the daemon runs them on what a worker gives it. */
#include <stdlib.h>
#include <string.h>

#include "common/runtime/walk.h"
#include "fuzz.h"

typedef struct Memory {
    const uint8_t *bytes;
    size_t size;
} Memory;

/* The input repeats through all addresses but the first page. */
static bool walk_read(const WalkThread *thread, uint64_t address, void *out, uint32_t size)
{
    const Memory *memory = thread->memory;
    if (address < 4096)
        return false;
    for (uint32_t i = 0; i < size; i++)
        ((uint8_t *)out)[i] = memory->bytes[(address + i) % memory->size];
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    WalkPlan plan;
    uint64_t registers[4];
    if (size < sizeof(plan) + sizeof(registers))
        return 0;
    memcpy(&plan, data, sizeof(plan));
    memcpy(registers, data + sizeof(plan), sizeof(registers));
    WalkThread thread = {.memory = &(Memory){data, size},
                         .instruction_pointer = registers[0],
                         .stack_pointer = registers[1],
                         .frame_pointer = registers[2],
                         .hint = registers[3],
                         .is_main = size % 2 == 0};

    ScriptStack *stack = malloc(SCRIPT_STACK_ROOM_BYTES);
    if (!stack)
        return 0;
    ScriptWalk walk;
    walk_start(&walk, stack, 1);
    for (unsigned steps = 0; steps < WALK_MAX_STEPS; steps++)
        if (!walk_advance(&plan, &thread, &walk, stack, SCRIPT_STACK_MAX_FRAMES))
            break;
    if (stack->frame_count > SCRIPT_STACK_MAX_FRAMES)
        abort();
    free(stack);
    return 0;
}

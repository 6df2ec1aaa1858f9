#include "daemon/scripts/process-walk.h"

#include <string.h>
#include <sys/uio.h>

#include "common/base/map.h"
#include "common/runtime/walk.h"

/* A call costs more than the bytes of a block, and threads share functions and lists of states. */
enum { BLOCK_BYTES = 512 };

enum { BLOCKS_MAX = 16384 }; /* beyond these, further threads are left to a later pass */

typedef struct Block {
    bool is_readable;
    uint8_t bytes[BLOCK_BYTES];
} Block;

struct ProcessWalk {
    const ProcessPlan *plan;
    pid_t tid;
    Map blocks; /* by address */
    bool is_used_up;
    uint64_t stack[SCRIPT_STACK_ROOM_BYTES / sizeof(uint64_t)];
};

ProcessWalk *process_walk_new(const ProcessPlan *plan)
{
    ProcessWalk *walk = calloc(1, sizeof(*walk));
    if (walk)
        walk->plan = plan;
    return walk;
}

void process_walk_free(ProcessWalk *walk)
{
    if (!walk)
        return;
    MAP_FOREACH (Block, block, &walk->blocks)
        free(block);
    map_deinit(&walk->blocks);
    free(walk);
}

static const Block *get_block(ProcessWalk *walk, uint64_t address)
{
    Block *block = map_get(&walk->blocks, address);
    if (block)
        return block;
    block = walk->blocks.entries.count < BLOCKS_MAX ? malloc(sizeof(*block)) : NULL;
    if (!block || map_put(&walk->blocks, address, block) < 0) {
        free(block);
        walk->is_used_up = true;
        return NULL;
    }
    struct iovec to = {block->bytes, BLOCK_BYTES}, from = {(void *)address, BLOCK_BYTES};
    block->is_readable = process_vm_readv(walk->tid, &to, 1, &from, 1, 0) == BLOCK_BYTES;
    return block;
}

static bool walk_read(const WalkThread *thread, uint64_t address, void *out, uint32_t size)
{
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % BLOCK_BYTES;
        const Block *block = get_block(thread->memory, address + done - offset);
        if (!block || !block->is_readable)
            return false;
        size_t part = MIN(size - done, BLOCK_BYTES - offset);
        memcpy((uint8_t *)out + done, block->bytes + offset, part);
        done += part;
    }
    return true;
}

ScriptStack *process_walk_thread(ProcessWalk *walk, pid_t tid, WalkThread *thread)
{
    walk->tid = tid;
    thread->memory = walk;

    ScriptWalk state;
    ScriptStack *stack = (ScriptStack *)walk->stack;
    walk_start(&state, stack, walk->plan->id);
    for (unsigned steps = 0; steps < WALK_MAX_STEPS; steps++)
        if (!walk_advance(&walk->plan->walk, thread, &state, stack, SCRIPT_STACK_MAX_FRAMES))
            break;
    if (walk->is_used_up)
        return NULL;

    size_t bytes = script_stack_bytes(stack);
    ScriptStack *copy = malloc(bytes);
    return copy ? memcpy(copy, stack, bytes) : NULL;
}

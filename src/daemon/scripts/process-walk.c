#include "daemon/scripts/process-walk.h"

#include <string.h>
#include <sys/uio.h>

#include "common/base/hash.h"
#include "common/runtime/walk.h"

/* A call costs more than the bytes of a block, and threads share functions and lists of states. */
enum { BLOCK_BYTES = 1024, BLOCKS = 512 };

/* A process decides how much its walks read, and each read may fault a page in. */
enum { THREAD_READS_MAX = 2048 };

struct ProcessWalk {
    const ProcessPlan *plan;
    pid_t tid;
    unsigned reads_left;
    uint64_t block_ends[BLOCKS]; /* the address after each block, or 0 */
    uint8_t blocks[BLOCKS][BLOCK_BYTES];
    uint64_t stack[SCRIPT_STACK_ROOM_BYTES / sizeof(uint64_t)];
};

ProcessWalk *process_walk_new(const ProcessPlan *plan)
{
    ProcessWalk *walk = malloc(sizeof(*walk));
    if (!walk)
        return NULL;
    walk->plan = plan;
    memset(walk->block_ends, 0, sizeof(walk->block_ends));
    return walk;
}

static const uint8_t *get_block(ProcessWalk *walk, uint64_t start)
{
    size_t slot = hash_pair(start, 0) % BLOCKS;
    uint64_t end = start + BLOCK_BYTES;
    if (end != 0 && walk->block_ends[slot] == end)
        return walk->blocks[slot];
    if (walk->reads_left == 0)
        return NULL;
    walk->reads_left--;
    struct iovec to = {walk->blocks[slot], BLOCK_BYTES}, from = {(void *)start, BLOCK_BYTES};
    bool is_read = process_vm_readv(walk->tid, &to, 1, &from, 1, 0) == BLOCK_BYTES;
    walk->block_ends[slot] = is_read ? end : 0;
    return is_read ? walk->blocks[slot] : NULL;
}

static bool walk_read(const WalkThread *thread, uint64_t address, void *out, uint32_t size)
{
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % BLOCK_BYTES;
        const uint8_t *block = get_block(thread->memory, address + done - offset);
        if (!block)
            return false;
        size_t part = MIN(size - done, BLOCK_BYTES - offset);
        memcpy((uint8_t *)out + done, block + offset, part);
        done += part;
    }
    return true;
}

ScriptStack *process_walk_thread(ProcessWalk *walk, pid_t tid, WalkThread thread)
{
    walk->tid = tid;
    walk->reads_left = THREAD_READS_MAX;
    thread.memory = walk;

    ScriptWalk state;
    ScriptStack *stack = (ScriptStack *)walk->stack;
    walk_start(&state, stack, walk->plan->id);
    for (unsigned steps = 0; steps < WALK_MAX_STEPS; steps++)
        if (!walk_advance(&walk->plan->walk, &thread, &state, stack, SCRIPT_STACK_MAX_FRAMES))
            break;

    size_t bytes = script_stack_bytes(stack);
    ScriptStack *copy = malloc(bytes);
    return copy ? memcpy(copy, stack, bytes) : NULL;
}

#include "symbolizer/runtimes/memory.h"

#include <string.h>

#include "common/base/map.h"
#include "common/worker/symbolizer-protocol.h"

enum {
    BLOCK_BYTES = NEED_PAGE_BYTES
};                              /* no page is smaller, so a block is readable whole or not at all */
enum { READ_AHEAD_BLOCKS = 4 }; /* a round trip costs more than copying these */

/* The budget of one request, which a process that fakes a runtime would spend. */
enum { COPIES_MAX = 8192 };
#define COPIED_MAX_BYTES (128 * MIB)

struct RuntimeMemory {
    RuntimeMemoryCopy *copy;
    void *context;
    Map blocks;            /* by address; the value for an unreadable one is the RuntimeMemory */
    VEC(uint8_t *) copies; /* which hold the blocks */
    size_t copy_count, copied_bytes;
    int failure;
    U64Vec *lacking; /* during a trial */
    bool has_lacked;
    Map used;           /* the readable blocks that reads have touched, by address */
    uint64_t last_used; /* one of those, or 0 */
};

int runtime_memory_new(RuntimeMemory **out, RuntimeMemoryCopy *copy, void *context)
{
    RuntimeMemory *memory = TRY_ALLOC(malloc(sizeof(*memory)));
    *memory = (RuntimeMemory){.copy = copy, .context = context};
    *out = memory;
    return 0;
}

void runtime_memory_refresh(RuntimeMemory *memory)
{
    VEC_FOREACH (copy, &memory->copies)
        free(*copy);
    VEC_DEINIT(&memory->copies);
    map_deinit(&memory->blocks);
    memory->blocks = (Map){0};
}

void runtime_memory_forget(RuntimeMemory *memory, uint64_t runtime_address, size_t size)
{
    uint64_t offset = runtime_address % BLOCK_BYTES;
    for (uint64_t done = 0; done < offset + size; done += BLOCK_BYTES)
        map_remove(&memory->blocks, runtime_address - offset + done);
}

void runtime_memory_free(RuntimeMemory *memory)
{
    runtime_memory_refresh(memory);
    map_deinit(&memory->used);
    free(memory);
}

int runtime_memory_list_used(const RuntimeMemory *memory, size_t max_count, U64Vec *out)
{
    out->count = 0;
    for (size_t i = 0; i < MIN(memory->used.entries.count, max_count); i++)
        TRY(VEC_PUSH(out, memory->used.entries.items[i].key));
    return 0;
}

int runtime_memory_failure(const RuntimeMemory *memory)
{
    return memory->failure == 0 && memory->has_lacked ? -EAGAIN : memory->failure;
}

void runtime_memory_begin_trial(RuntimeMemory *memory, U64Vec *out_lacking)
{
    memory->lacking = out_lacking;
    memory->has_lacked = false;
}

bool runtime_memory_is_in_trial(const RuntimeMemory *memory)
{
    return memory->lacking;
}

int runtime_memory_add_block(RuntimeMemory *memory, uint64_t runtime_address, Cursor bytes)
{
    if (bytes.left != BLOCK_BYTES)
        return map_put(&memory->blocks, runtime_address, memory);
    if (memory->copied_bytes >= COPIED_MAX_BYTES)
        return -E2BIG;
    AUTO_FREE uint8_t *copy = TRY_ALLOC(malloc(BLOCK_BYTES));
    memcpy(copy, bytes.next, BLOCK_BYTES);
    memory->copied_bytes += BLOCK_BYTES;
    TRY(VEC_PUSH(&memory->copies, copy));
    return map_put(&memory->blocks, runtime_address, TAKE(copy));
}

/* Only a trial's first lack counts, as the addresses that follow may stem from what was not read.
 */
static int note_lack(RuntimeMemory *memory, uint64_t block)
{
    if (!memory->has_lacked)
        TRY(VEC_PUSH(memory->lacking, block));
    memory->has_lacked = true;
    return -EAGAIN;
}

/* A copy stops before a block that is already there, so that no read changes its answer. */
static size_t blocks_to_copy(const RuntimeMemory *memory, uint64_t block, size_t wanted_bytes)
{
    size_t most = MAX(wanted_bytes / BLOCK_BYTES + 1, (size_t)READ_AHEAD_BLOCKS), count = 1;
    while (count < MIN(most, (size_t)NEED_MEMORY_MAX_BYTES / BLOCK_BYTES) &&
           !map_get(&memory->blocks, block + count * BLOCK_BYTES))
        count++;
    return count;
}

static int copy_blocks(RuntimeMemory *memory, uint64_t block, size_t wanted_bytes)
{
    if (memory->copy_count >= COPIES_MAX || memory->copied_bytes >= COPIED_MAX_BYTES)
        memory->failure = -E2BIG;
    TRY(memory->failure);
    size_t size = blocks_to_copy(memory, block, wanted_bytes) * BLOCK_BYTES;
    AUTO_FREE uint8_t *bytes = TRY_ALLOC(malloc(size));
    memory->copy_count++;
    int r = memory->copy(memory->context, block, bytes, size);
    if (r == -ESRCH || r == -ETIMEDOUT || r == -ETIME)
        return memory->failure = r;
    if (r < BLOCK_BYTES)
        return map_put(&memory->blocks, block, memory);

    memory->copied_bytes += size;
    TRY(VEC_PUSH(&memory->copies, bytes));
    uint8_t *kept = TAKE(bytes);
    for (size_t done = 0; done + BLOCK_BYTES <= (size_t)r; done += BLOCK_BYTES)
        TRY(map_put(&memory->blocks, block + done, kept + done));
    return 0;
}

/* Points to the bytes at an address, and returns how many of `size` lie in its block. */
static int find_bytes(RuntimeMemory *memory, uint64_t runtime_address, size_t size,
                      const uint8_t **out)
{
    size_t offset = runtime_address % BLOCK_BYTES;
    uint64_t block = runtime_address - offset;
    if (block == 0)
        return -EFAULT;
    const uint8_t *bytes = map_get(&memory->blocks, block);
    if (!bytes) {
        TRY(memory->lacking ? note_lack(memory, block) : copy_blocks(memory, block, size));
        bytes = map_get(&memory->blocks, block);
    }
    if (!bytes || bytes == (const uint8_t *)memory)
        return -EFAULT;
    if (block != memory->last_used)
        TRY(map_put(&memory->used, block, memory));
    memory->last_used = block;
    *out = bytes + offset;
    return (int)MIN(size, BLOCK_BYTES - offset);
}

int runtime_memory_read(RuntimeMemory *memory, uint64_t runtime_address, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        const uint8_t *bytes;
        size_t part = (size_t)TRY(find_bytes(memory, runtime_address + done, size - done, &bytes));
        memcpy((uint8_t *)out + done, bytes, part);
        done += part;
    }
    return 0;
}

/* The buffer grows as bytes arrive, as `size` may be a lie. */
static int append(RuntimeMemory *memory, uint64_t runtime_address, size_t size, bool is_text,
                  Buffer *out)
{
    for (size_t done = 0; done < size;) {
        const uint8_t *bytes;
        size_t part = (size_t)TRY(
            find_bytes(memory, runtime_address + done, is_text ? 1 : size - done, &bytes));
        if (is_text && *bytes == '\0')
            break;
        buffer_append(out, bytes, part);
        done += part;
    }
    return buffer_status(out);
}

int runtime_memory_append(RuntimeMemory *memory, uint64_t runtime_address, size_t size, Buffer *out)
{
    return append(memory, runtime_address, size, false, out);
}

int runtime_memory_append_text(RuntimeMemory *memory, uint64_t runtime_address, size_t max_bytes,
                               Buffer *out)
{
    return append(memory, runtime_address, max_bytes, true, out);
}

uint64_t runtime_memory_number(RuntimeMemory *memory, uint64_t runtime_address, size_t size)
{
    uint64_t number = 0;
    bool is_read =
        size <= sizeof(number) && runtime_memory_read(memory, runtime_address, &number, size) == 0;
    return is_read ? number : 0;
}

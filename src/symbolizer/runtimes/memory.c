#include "symbolizer/runtimes/memory.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/worker/symbolizer-protocol.h"

/* No page is smaller, so a block is readable whole or not at all. */
enum { BLOCK_BYTES = NEED_PAGE_BYTES };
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
    Map used; /* the readable blocks that reads have touched, by address, but for constant bytes */

    KeptBlocks *kept; /* or NULL */
    const void *owner;
    uint64_t begun_ns, constant_since_ns;

    /* The block of the last read, as the next is likely there too. The address is 0 for none. */
    uint64_t last_block;
    const uint8_t *last_bytes;
};

int runtime_memory_new(RuntimeMemory **out, RuntimeMemoryCopy *copy, void *context)
{
    RuntimeMemory *memory = TRY_ALLOC(malloc(sizeof(*memory)));
    *memory = (RuntimeMemory){.copy = copy, .context = context, .begun_ns = monotonic_ns()};
    *out = memory;
    return 0;
}

void runtime_memory_keep_in(RuntimeMemory *memory, KeptBlocks *kept, const void *owner)
{
    memory->kept = kept;
    memory->owner = owner;
}

uint64_t runtime_memory_set_constant_since(RuntimeMemory *memory, uint64_t since_ns)
{
    uint64_t before_ns = memory->constant_since_ns;
    memory->constant_since_ns = since_ns;
    memory->last_block = 0;
    return before_ns;
}

void runtime_memory_refresh(RuntimeMemory *memory)
{
    memory->last_block = 0;
    VEC_FOREACH (copy, &memory->copies)
        free(*copy);
    VEC_DEINIT(&memory->copies);
    map_deinit(&memory->blocks);
    memory->blocks = (Map){0};
}

void runtime_memory_forget(RuntimeMemory *memory, uint64_t runtime_address, size_t size)
{
    uint64_t offset = runtime_address % BLOCK_BYTES;
    memory->last_block = 0;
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
    if (memory->used.entries.count > 0)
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

void runtime_memory_expect(RuntimeMemory *memory, uint64_t runtime_address)
{
    uint64_t block = runtime_address - runtime_address % BLOCK_BYTES;
    if (memory->lacking && !map_get(&memory->blocks, block))
        (void)VEC_PUSH(memory->lacking, block);
}

void runtime_memory_resume_trial(RuntimeMemory *memory)
{
    memory->has_lacked = false;
}

int runtime_memory_add_blocks(RuntimeMemory *memory, const U64Vec *addresses, Buffer *bytes,
                              Cursor blobs)
{
    if (memory->copied_bytes >= COPIED_MAX_BYTES)
        return -E2BIG;
    TRY(VEC_PUSH(&memory->copies, (uint8_t *)bytes->data));
    memory->copied_bytes += bytes->capacity;
    *bytes = (Buffer){0};
    VEC_FOREACH (address, addresses) {
        Cursor blob = cursor_blob(&blobs);
        TRY(map_put(&memory->blocks, *address,
                    blob.left == BLOCK_BYTES ? (void *)blob.next : memory));
    }
    return 0;
}

/* Only a trial's first lack counts, as later addresses may stem from what was not read. */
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
    uint8_t *copy = TAKE(bytes);
    for (size_t done = 0; done + BLOCK_BYTES <= (size_t)r; done += BLOCK_BYTES)
        TRY(map_put(&memory->blocks, block + done, copy + done));
    return 0;
}

/* The copy that this request has made, or makes now. */
static int find_new_copy(RuntimeMemory *memory, uint64_t block, size_t wanted_bytes,
                         const uint8_t **out)
{
    const uint8_t *bytes = map_get(&memory->blocks, block);
    if (!bytes) {
        TRY(memory->lacking ? note_lack(memory, block) : copy_blocks(memory, block, wanted_bytes));
        bytes = map_get(&memory->blocks, block);
    }
    *out = bytes;
    return bytes && bytes != (const uint8_t *)memory ? 0 : -EFAULT;
}

static int find_block(RuntimeMemory *memory, uint64_t block, size_t wanted_bytes,
                      const uint8_t **out)
{
    if (!memory->kept || memory->constant_since_ns == 0) {
        TRY(find_new_copy(memory, block, wanted_bytes, out));
        return map_put(&memory->used, block, memory);
    }
    BlockKey key = {memory->owner, block};
    *out = kept_blocks_find(memory->kept, key, memory->constant_since_ns);
    if (*out)
        return 0;
    TRY(find_new_copy(memory, block, wanted_bytes, out));
    /* A request that began earlier may have made its copy before the bytes became constant. */
    if (memory->begun_ns <= memory->constant_since_ns)
        return 0;
    return kept_blocks_put(memory->kept, key, *out, memory->begun_ns);
}

/* Points to the bytes at an address, and returns how many of `size` lie in its block. */
static int find_bytes(RuntimeMemory *memory, uint64_t runtime_address, size_t size,
                      const uint8_t **out)
{
    size_t offset = runtime_address % BLOCK_BYTES;
    uint64_t block = runtime_address - offset;
    if (block == 0)
        return -EFAULT;
    if (block != memory->last_block) {
        memory->last_block = 0;
        TRY(find_block(memory, block, size, &memory->last_bytes));
        memory->last_block = block;
    }
    *out = memory->last_bytes + offset;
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
    uint64_t number = 0, offset = runtime_address % BLOCK_BYTES;
    /* Names and line tables are read byte by byte. */
    if (size == 1 && memory->last_block != 0 && runtime_address - offset == memory->last_block)
        return memory->last_bytes[offset];
    bool is_read =
        size <= sizeof(number) && runtime_memory_read(memory, runtime_address, &number, size) == 0;
    return is_read ? number : 0;
}

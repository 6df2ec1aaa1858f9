/*
 * A process's memory, as a runtime's reader sees it. Each copy is a round trip to the daemon, so
 * whole blocks are copied, and kept until the end of the request.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "common/base/vec.h"

typedef struct RuntimeMemory RuntimeMemory;

/* Copies up to `size` bytes, and returns how many, or a negative errno. */
typedef int RuntimeMemoryCopy(void *context, uint64_t runtime_address, void *out, size_t size);

int runtime_memory_new(RuntimeMemory **out, RuntimeMemoryCopy *copy, void *context);
void runtime_memory_free(RuntimeMemory *memory);
DEFINE_CLEANUP(RuntimeMemory, runtime_memory_free)

/* Drops the blocks, so that later reads show whether an object has changed meanwhile. */
void runtime_memory_refresh(RuntimeMemory *memory);

/* The same for the blocks of one object, whose neighbours stay as they were copied. */
void runtime_memory_forget(RuntimeMemory *memory, uint64_t runtime_address, size_t size);

/*
 * Why reads have stopped for good, or 0: -E2BIG past the budget, -ESRCH for a process that has
 * ended, -ETIMEDOUT or -ETIME for memory that stalls.
 */
int runtime_memory_failure(const RuntimeMemory *memory);

/*
 * For a trial run of a reader, which shows what to fetch in one round trip. Until the next call,
 * no block is copied: a read that lacks one adds its address to `out_lacking`, and from then on
 * the failure is -EAGAIN. NULL ends the trials.
 */
void runtime_memory_begin_trial(RuntimeMemory *memory, U64Vec *out_lacking);
bool runtime_memory_is_in_trial(const RuntimeMemory *memory);

/* Takes a block that was fetched, or no bytes for one that cannot be read. */
int runtime_memory_add_block(RuntimeMemory *memory, uint64_t runtime_address, Cursor bytes);

/* Replaces `out` by the addresses of the first blocks that reads have touched. */
int runtime_memory_list_used(const RuntimeMemory *memory, size_t max_count, U64Vec *out);

/* These copy all `size` bytes, or fail: with -EFAULT, or with runtime_memory_failure(). */
int runtime_memory_read(RuntimeMemory *memory, uint64_t runtime_address, void *out, size_t size);
int runtime_memory_append(RuntimeMemory *memory, uint64_t runtime_address, size_t size,
                          Buffer *out);

/* Appends the text before a NUL, cut at `max_bytes`. */
int runtime_memory_append_text(RuntimeMemory *memory, uint64_t runtime_address, size_t max_bytes,
                               Buffer *out);

/* An unsigned number of 1 to 8 bytes, or 0 where it cannot be read. */
uint64_t runtime_memory_number(RuntimeMemory *memory, uint64_t runtime_address, size_t size);

static inline uint64_t runtime_memory_word(RuntimeMemory *memory, uint64_t runtime_address)
{
    return runtime_memory_number(memory, runtime_address, sizeof(uint64_t));
}

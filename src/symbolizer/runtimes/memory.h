/*
 * A process's memory, as a runtime's reader sees it. Each copy is a round trip to the daemon, so
 * whole blocks are copied, and kept until the end of the request.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "common/base/vec.h"
#include "symbolizer/runtimes/kept-blocks.h"

typedef struct RuntimeMemory RuntimeMemory;

/* Copies up to `size` bytes, and returns how many, or a negative errno. */
typedef int RuntimeMemoryCopy(void *context, uint64_t runtime_address, void *out, size_t size);

int runtime_memory_new(RuntimeMemory **out, RuntimeMemoryCopy *copy, void *context);
void runtime_memory_free(RuntimeMemory *memory);
DEFINE_CLEANUP(RuntimeMemory, runtime_memory_free)

/* Gives it a place for the blocks that hold constant bytes. `owner` is the process's reader. */
void runtime_memory_keep_in(RuntimeMemory *memory, KeptBlocks *kept, const void *owner);

/*
 * Declares that the reads up to the next call are of bytes that have not changed since that
 * monotonic time, so that an earlier request's copy may serve them. 0 is for any bytes, as at
 * first. Returns the time that held before.
 */
uint64_t runtime_memory_set_constant_since(RuntimeMemory *memory, uint64_t since_ns);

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

/* In a trial, has a block fetched that is likely to be read. The trial goes on without it. */
void runtime_memory_expect(RuntimeMemory *memory, uint64_t runtime_address);

/* Lets a trial go on after a lack, with reads whose addresses do not stem from what it lacked. */
void runtime_memory_resume_trial(RuntimeMemory *memory);

/*
 * Takes `bytes`, in which `blobs` has one blob for each address: its block, or nothing if that
 * cannot be read.
 */
int runtime_memory_add_blocks(RuntimeMemory *memory, const U64Vec *addresses, Buffer *bytes,
                              Cursor blobs);

/* Replaces `out` by the addresses of the first blocks that reads have needed anew, if any. */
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

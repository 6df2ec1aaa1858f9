/* Which reads of a runtime's memory an earlier request's copy may serve. */
#include "symbolizer/runtimes/memory.h"

#include "common/base/clock.h"
#include "common/worker/symbolizer-protocol.h"
#include "support/unit.h"

enum { ADDRESS = 16 * NEED_PAGE_BYTES, ANY_BYTES = 0, LONG_AGO_NS = 1 };

/* All of its memory holds one byte. */
typedef struct Process {
    uint8_t byte;
} Process;

static int copy(void *context, UNUSED uint64_t runtime_address, void *out, size_t size)
{
    memset(out, ((const Process *)context)->byte, size);
    return (int)size;
}

static uint64_t read_in_new_request(KeptBlocks *kept, Process *process, uint64_t address,
                                    uint64_t constant_since_ns)
{
    CLEANUP(runtime_memory_freep) RuntimeMemory *memory = NULL;
    OK(runtime_memory_new(&memory, copy, process));
    runtime_memory_keep_in(memory, kept, process);
    runtime_memory_set_constant_since(memory, constant_since_ns);
    return runtime_memory_number(memory, address, 1);
}

START_TEST(an_old_copy_serves_only_bytes_that_were_constant_by_then)
{
    CLEANUP(kept_blocks_deinit) KeptBlocks kept = {0};
    Process process = {1};
    ck_assert_uint_eq(read_in_new_request(&kept, &process, ADDRESS, LONG_AGO_NS), 1);
    process.byte = 2;
    ck_assert_uint_eq(read_in_new_request(&kept, &process, ADDRESS, LONG_AGO_NS), 1);
    ck_assert_uint_eq(read_in_new_request(&kept, &process, ADDRESS, ANY_BYTES), 2);
    ck_assert_uint_eq(read_in_new_request(&kept, &process, ADDRESS, monotonic_ns()), 2);
}
END_TEST

START_TEST(one_request_reads_constant_and_changing_bytes_of_a_block)
{
    CLEANUP(kept_blocks_deinit) KeptBlocks kept = {0};
    Process process = {1};
    read_in_new_request(&kept, &process, ADDRESS, LONG_AGO_NS);
    process.byte = 2;
    CLEANUP(runtime_memory_freep) RuntimeMemory *memory = NULL;
    OK(runtime_memory_new(&memory, copy, &process));
    runtime_memory_keep_in(memory, &kept, &process);
    runtime_memory_set_constant_since(memory, LONG_AGO_NS);
    ck_assert_uint_eq(runtime_memory_number(memory, ADDRESS, 1), 1);
    runtime_memory_set_constant_since(memory, ANY_BYTES);
    ck_assert_uint_eq(runtime_memory_number(memory, ADDRESS + 1, 1), 2);
}
END_TEST

START_TEST(a_process_never_gets_the_copy_of_another)
{
    CLEANUP(kept_blocks_deinit) KeptBlocks kept = {0};
    Process first = {1}, second = {2};
    ck_assert_uint_eq(read_in_new_request(&kept, &first, ADDRESS, LONG_AGO_NS), 1);
    ck_assert_uint_eq(read_in_new_request(&kept, &second, ADDRESS, LONG_AGO_NS), 2);
}
END_TEST

START_TEST(the_kept_blocks_are_bounded)
{
    CLEANUP(kept_blocks_deinit) KeptBlocks kept = {0};
    Process process = {0};
    for (uint64_t i = 1; i <= KEPT_BLOCKS_MAX + 1; i++) {
        process.byte = (uint8_t)i;
        ck_assert_uint_eq(read_in_new_request(&kept, &process, i * ADDRESS, LONG_AGO_NS),
                          process.byte);
        ck_assert_uint_le(kept.blocks.entries.count, KEPT_BLOCKS_MAX);
    }
}
END_TEST

UNIT_TESTS(an_old_copy_serves_only_bytes_that_were_constant_by_then,
           one_request_reads_constant_and_changing_bytes_of_a_block,
           a_process_never_gets_the_copy_of_another, the_kept_blocks_are_bounded)

/* Scenarios of stack resolution. The test plays the symbolizer and the clock. */
#include "daemon/stacks/resolve.h"
#include "common/base/clock.h"
#include "common/unwind/architecture.h"
#include "support/unit.h"

#define CODE UINT64_C(0x7f0000000000)
#define KERNEL_CODE UINT64_C(0xffffffff81000000)
enum { PID = 7 };

typedef struct Scenario {
    Processes processes;
    UnwindContext context;
    CallStack stack;
} Scenario;

static void map(Scenario *s, uint64_t start, const char *name)
{
    SidebandRecord record = {SIDEBAND_MMAP,     2, PID, PID, .name = name, .start = start,
                             .end = start + MIB};
    processes_apply(&s->processes, &record);
}

static void scenario_init(Scenario *s)
{
    s->processes.files = (Files){.max_bytes = MIB, .now_ns = NS_PER_S};
    processes_apply(&s->processes, &(SidebandRecord){SIDEBAND_EXEC, 1, PID, PID, .name = "app"});
    map(s, CODE, "/nowhere/app");
    ProcessImage *image = processes_find(&s->processes, PID);
    s->context = (UnwindContext){&s->processes, image, image->maps, .call_graph = CALL_GRAPH_DWARF};
    OK(offset_table_new(&s->context.offsets));
}

static void scenario_deinit(Scenario *s)
{
    offset_table_unref(s->context.offsets);
    processes_deinit(&s->processes);
}

static void unwind_from(Scenario *s, uint64_t address)
{
    uint64_t registers[64] = {0};
    registers[architecture_native()->sample.program_counter] = address;
    Sample sample = {.time_ns = 3,
                     .address = address,
                     .mode = PERF_RECORD_MISC_USER,
                     .registers = registers,
                     .is_64_bit = true};
    stack_resolve(&s->context, &sample, &s->stack);
}

static uint64_t offset_at(const Scenario *s, size_t depth)
{
    return s->context.offsets->all.items[s->stack.frames[depth]].key.offset;
}

START_TEST(a_missing_rule_is_requested_once_and_then_serves_its_whole_range)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    scenario_init(&s);
    unwind_from(&s, CODE + 100);
    unwind_from(&s, CODE + 100);
    ck_assert(s.stack.needs_rule && s.stack.truncated);
    ck_assert_uint_eq(s.context.offsets->want_rule.count, 1);

    UnwindRow row = {{.kind = UNWIND_ROOT}, .bytes_before = 10, .bytes_after = 300};
    offset_table_set_rule(s.context.offsets, s.stack.last_user_frame, &row);
    unwind_from(&s, CODE + 400);
    ck_assert(!s.stack.needs_rule && !s.stack.truncated);
    unwind_from(&s, CODE + 401);
    ck_assert(s.stack.needs_rule);
}

START_TEST(code_that_was_left_unread_for_a_guess_is_requested_again_for_a_sample)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    scenario_init(&s);
    unwind_from(&s, CODE);
    UnwindRow row = {.rule = {UNWIND_NONE, .flags = UNWIND_FROM_CODE | UNWIND_CALL_CHECKED}};
    offset_table_set_rule(s.context.offsets, s.stack.last_user_frame, &row);
    unwind_from(&s, CODE);
    ck_assert(s.stack.needs_rule);

    row.rule.flags = UNWIND_FROM_CODE;
    offset_table_set_rule(s.context.offsets, s.stack.last_user_frame, &row);
    unwind_from(&s, CODE);
    ck_assert(s.stack.truncated && !s.stack.needs_rule);
}

START_TEST(no_sample_waits_for_a_file_whose_rules_have_just_failed)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    scenario_init(&s);
    maps_find(s.context.maps, CODE)->file->unusable_until_ns = 5 * NS_PER_S;
    unwind_from(&s, CODE);
    ck_assert(s.stack.truncated && !s.stack.needs_rule);

    s.processes.files.now_ns = 5 * NS_PER_S;
    unwind_from(&s, CODE);
    ck_assert(s.stack.needs_rule);
}

START_TEST(kernel_frames_come_first_and_callers_are_the_last_byte_of_their_call)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    scenario_init(&s);
    uint64_t chain[] = {PERF_CONTEXT_KERNEL, KERNEL_CODE + 8, KERNEL_CODE + 64,
                        PERF_CONTEXT_USER,   CODE + 16,       CODE + 200};
    Sample sample = {.address = KERNEL_CODE + 8,
                     .mode = PERF_RECORD_MISC_KERNEL,
                     .chain = chain,
                     .chain_length = ARRAY_LEN(chain)};
    stack_resolve(&s.context, &sample, &s.stack);

    const uint64_t expected[] = {KERNEL_CODE + 8, KERNEL_CODE + 63, 16, 199};
    ck_assert_uint_eq(s.stack.depth, ARRAY_LEN(expected));
    for (size_t i = 0; i < ARRAY_LEN(expected); i++)
        ck_assert_uint_eq(offset_at(&s, i), expected[i]);
    ck_assert(s.stack.has_user_frames && !s.stack.truncated);
}

START_TEST(a_full_chain_cuts_a_copied_stack_only_if_the_kernels_frames_filled_it)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    scenario_init(&s);
    unwind_from(&s, CODE + 16);
    offset_table_set_rule(s.context.offsets, s.stack.last_user_frame,
                          &(UnwindRow){.rule.kind = UNWIND_ROOT});

    uint64_t registers[64] = {0};
    registers[architecture_native()->sample.program_counter] = CODE + 16;
    uint64_t chain[] = {PERF_CONTEXT_KERNEL, KERNEL_CODE, PERF_CONTEXT_USER, CODE + 16, CODE + 200};
    Sample sample = {.time_ns = 3,
                     .address = KERNEL_CODE,
                     .mode = PERF_RECORD_MISC_KERNEL,
                     .chain = chain,
                     .chain_length = ARRAY_LEN(chain),
                     .chain_is_full = true,
                     .registers = registers,
                     .is_64_bit = true};
    stack_resolve(&s.context, &sample, &s.stack);
    ck_assert(s.stack.depth == 2 && !s.stack.truncated);

    sample.chain_length = 3;
    stack_resolve(&s.context, &sample, &s.stack);
    ck_assert(s.stack.depth == 1 && s.stack.truncated);
}

START_TEST(an_address_in_no_mapping_has_no_callers)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    scenario_init(&s);
    unwind_from(&s, CODE + MIB);
    ck_assert_uint_eq(s.stack.depth, 1);
    ck_assert_uint_eq(s.stack.frames[0], OFFSET_UNMAPPED);
    ck_assert(s.stack.truncated && !s.stack.needs_rule);
}

START_TEST(at_the_memory_cap_known_code_keeps_its_offset_and_new_code_overflows)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    scenario_init(&s);
    unwind_from(&s, CODE + 100);
    s.context.reduction = REDUCED_DETAIL;
    unwind_from(&s, CODE + 100);
    ck_assert_uint_eq(offset_at(&s, 0), 100);
    unwind_from(&s, CODE + 101);
    ck_assert_uint_eq(s.stack.frames[0], OFFSET_OVERFLOW);
}

UNIT_TESTS(a_missing_rule_is_requested_once_and_then_serves_its_whole_range,
           code_that_was_left_unread_for_a_guess_is_requested_again_for_a_sample,
           no_sample_waits_for_a_file_whose_rules_have_just_failed,
           kernel_frames_come_first_and_callers_are_the_last_byte_of_their_call,
           a_full_chain_cuts_a_copied_stack_only_if_the_kernels_frames_filled_it,
           an_address_in_no_mapping_has_no_callers,
           at_the_memory_cap_known_code_keeps_its_offset_and_new_code_overflows)

#include "daemon/stacks/unwinder.h"

#include "support/unit.h"

/* Function N lies at CODE(N), and a call in it returns to RETURN(N). */
#define CODE(function) (UINT64_C(0x400000) + 0x100 * (function))
#define RETURN(function) (CODE(function) + 0x11)
#define STACK(word) (UINT64_C(0x7ff000000000) + UNWIND_WORD_BYTES * (word))

#define ASSERT_WALK(scenario, result, ...)                                                         \
    assert_walk(scenario, result, (int[]){__VA_ARGS__}, ARRAY_LEN(((int[]){__VA_ARGS__})))

enum { RAX = 0, RBX = 3, RDI = 5, RBP = 6, RSP = 7, R9 = 9, R10 = 10, X29 = 29, X30 = 30, SP = 31 };
enum { FUNCTIONS = 8, ROOT = FUNCTIONS - 1, WORDS = 128 };

typedef struct Scenario {
    const Architecture *architecture;
    uint64_t registers[33], stack[WORDS];
    UnwindRule rules[FUNCTIONS];
    uint64_t frames[2 * WORDS], guesses[WORDS];
    size_t frame_count, guess_count;
} Scenario;

static void set(Scenario *scenario, unsigned number, uint64_t value)
{
    scenario->registers[scenario->architecture->sample.positions[number]] = value;
}

/* The sample falls in function 0. */
static Scenario scenario_of(const Architecture *architecture)
{
    Scenario scenario = {.architecture = architecture, .rules[ROOT].kind = UNWIND_ROOT};
    scenario.registers[architecture->sample.program_counter] = CODE(0);
    set(&scenario, architecture->abi->stack_pointer, STACK(0));
    return scenario;
}

static UnwindRule x86_64_rule(uint8_t cfa_register, int words)
{
    UnwindRule rule = unwind_rule_at_entry(&unwind_abi_x86_64);
    rule.cfa_register = cfa_register;
    rule.cfa_offset = words * UNWIND_WORD_BYTES;
    return rule;
}

/* With its frame record at the bottom, as gcc has it. */
static UnwindRule arm64_rule(int words)
{
    UnwindRule rule = unwind_rule_at_entry(&unwind_abi_arm64);
    rule.cfa_offset = words * UNWIND_WORD_BYTES;
    rule.frame_pointer = (UnwindSlot){UNWIND_AT_CFA, (int16_t)-words};
    rule.return_address = (UnwindSlot){UNWIND_AT_CFA, (int16_t)(1 - words)};
    return rule;
}

static const UnwindRule *take_frame(void *context, uint64_t address)
{
    Scenario *scenario = context;
    if (address < CODE(0) || address >= CODE(FUNCTIONS))
        return NULL;
    ck_assert_uint_lt(scenario->frame_count, ARRAY_LEN(scenario->frames));
    scenario->frames[scenario->frame_count++] = address;
    return &scenario->rules[(address - CODE(0)) >> 8];
}

static bool take_guess(void *context, uint64_t address)
{
    Scenario *scenario = context;
    scenario->guesses[scenario->guess_count++] = address;
    return address != RETURN(ROOT) - 1;
}

static void assert_walk(Scenario *scenario, UnwindResult result, const int *functions, size_t count)
{
    UnwindInput input = {scenario->registers, (uint8_t *)scenario->stack, sizeof(scenario->stack),
                         scenario->architecture, NULL};
    scenario->frame_count = scenario->guess_count = 0;
    ck_assert_int_eq(unwind_stack(&input, &(UnwindVisitor){take_frame, take_guess, scenario, NULL}),
                     result);
    ck_assert_uint_eq(scenario->frame_count, count);
    for (size_t i = 0; i < count; i++)
        ck_assert_int_eq((scenario->frames[i] - CODE(0)) >> 8, functions[i]);
}

START_TEST(callers_are_looked_up_inside_their_calls)
{
    Scenario scenario = scenario_of(&architecture_x86_64);
    scenario.rules[0] = scenario.rules[1] = x86_64_rule(RSP, 2);
    scenario.stack[1] = CODE(2); /* a call that never returns ends function 1 */
    scenario.stack[3] = RETURN(ROOT);
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, 1, ROOT);
    ck_assert_uint_eq(scenario.frames[0], CODE(0));
    ck_assert_uint_eq(scenario.frames[2], RETURN(ROOT) - 1);
}
END_TEST

START_TEST(the_end_of_the_copy_or_of_the_code_stops_the_walk)
{
    Scenario scenario = scenario_of(&architecture_x86_64);
    scenario.rules[0] = x86_64_rule(RSP, WORDS);
    ASSERT_WALK(&scenario, UNWIND_STOPPED_EARLY, 0);
    scenario.stack[WORDS - 1] = RETURN(1);
    scenario.rules[1] = x86_64_rule(RSP, 1);
    ASSERT_WALK(&scenario, UNWIND_STOPPED_EARLY, 0, 1);
}
END_TEST

START_TEST(scratch_registers_are_known_in_interrupted_frames_only)
{
    Scenario scenario = scenario_of(&architecture_x86_64);
    set(&scenario, R10, STACK(4));
    scenario.rules[0] = x86_64_rule(R10, 0);
    scenario.rules[1] = x86_64_rule(R10, 1);
    scenario.stack[3] = RETURN(1);
    scenario.stack[4] = RETURN(ROOT);
    ASSERT_WALK(&scenario, UNWIND_STOPPED_EARLY, 0, 1);
}
END_TEST

START_TEST(saved_and_popped_registers_reach_the_caller)
{
    Scenario scenario = scenario_of(&architecture_x86_64);
    set(&scenario, RBP, STACK(9));
    scenario.rules[0] = x86_64_rule(RSP, 2);
    scenario.rules[0].base_pointer = (UnwindSlot){UNWIND_AT_CFA, -2};
    scenario.rules[0].frame_pointer = (UnwindSlot){UNWIND_AT_CFA, -3}; /* below the stack pointer */
    scenario.rules[1] = x86_64_rule(RBX, 1);
    scenario.rules[2] = x86_64_rule(RBP, 1);
    scenario.stack[0] = STACK(5);
    scenario.stack[1] = RETURN(1);
    scenario.stack[5] = RETURN(2);
    scenario.stack[9] = RETURN(ROOT);
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, 1, 2, ROOT);
}
END_TEST

START_TEST(a_stored_cfa_is_read_from_the_stack)
{
    Scenario scenario = scenario_of(&architecture_x86_64);
    set(&scenario, R9, 3);
    scenario.rules[0] = x86_64_rule(RSP, 1);
    scenario.rules[0].kind = UNWIND_STORED_CFA;
    scenario.rules[0].cfa_index = R9;
    scenario.rules[0].cfa_addend = 8;
    scenario.stack[4] = STACK(20);
    scenario.stack[20] = RETURN(ROOT);
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, ROOT);
}
END_TEST

START_TEST(vfork_holds_its_return_address_in_a_register)
{
    Scenario scenario = scenario_of(&architecture_x86_64);
    set(&scenario, RDI, RETURN(ROOT));
    scenario.rules[0] = x86_64_rule(RSP, 0);
    scenario.rules[0].return_address = (UnwindSlot){UNWIND_IN_REGISTER, RDI};
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, ROOT);
}
END_TEST

START_TEST(clone_is_the_root_in_the_child_only)
{
    Scenario scenario = scenario_of(&architecture_x86_64);
    scenario.rules[0].kind = UNWIND_CLONE;
    scenario.stack[0] = RETURN(ROOT);
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0);
    set(&scenario, RAX, -ENOSYS);
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, ROOT);
}
END_TEST

START_TEST(a_signal_frame_restores_every_register)
{
    enum { SAVED = 312 / UNWIND_WORD_BYTES };
    Scenario scenario = scenario_of(&architecture_arm64);
    set(&scenario, X30, RETURN(1));
    scenario.rules[0] = scenario.rules[2] = unwind_rule_at_entry(&unwind_abi_arm64);
    scenario.rules[1].kind = UNWIND_SIGNAL;
    scenario.rules[3] = arm64_rule(2);
    scenario.stack[SAVED + X30] = RETURN(3);
    scenario.stack[SAVED + SP] = STACK(100);
    scenario.stack[SAVED + SP + 1] = CODE(2);
    scenario.stack[101] = RETURN(ROOT);
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, 1, 2, 3, ROOT);
    ck_assert_uint_eq(scenario.frames[2], CODE(2));

    scenario.stack[SAVED + SP] = STACK(0); /* a loop */
    ASSERT_WALK(&scenario, UNWIND_STOPPED_EARLY, 0, 1, 2, 3);
}
END_TEST

START_TEST(a_link_register_serves_once)
{
    Scenario scenario = scenario_of(&architecture_arm64);
    set(&scenario, X30, RETURN(0));
    scenario.rules[0] = unwind_rule_at_entry(&unwind_abi_arm64);
    ASSERT_WALK(&scenario, UNWIND_STOPPED_EARLY, 0, 0);
}
END_TEST

START_TEST(signatures_come_off_return_addresses)
{
    Scenario scenario = scenario_of(&architecture_arm64);
    scenario.rules[0] = arm64_rule(2);
    scenario.stack[1] = RETURN(ROOT) | UINT64_C(0x5a) << 48;
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, ROOT);
}
END_TEST

START_TEST(rules_take_over_again_after_frame_pointers)
{
    const Architecture *architectures[] = {&architecture_x86_64, &architecture_arm64};
    for (size_t i = 0; i < ARRAY_LEN(architectures); i++) {
        Scenario scenario = scenario_of(architectures[i]);
        set(&scenario, scenario.architecture->abi->frame_pointer, STACK(2));
        scenario.rules[0].kind = UNWIND_FRAME_POINTER;
        scenario.rules[1] = i == 0 ? x86_64_rule(RSP, 8) : arm64_rule(4);
        scenario.stack[2] = STACK(10);
        scenario.stack[3] = RETURN(1);
        scenario.stack[11] = RETURN(ROOT);
        ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, 1, ROOT);
    }
}
END_TEST

START_TEST(frame_pointers_must_lead_up_the_stack)
{
    Scenario scenario = scenario_of(&architecture_x86_64);
    set(&scenario, RBP, STACK(2));
    scenario.rules[0].kind = UNWIND_FRAME_POINTER;
    scenario.stack[2] = STACK(2);
    scenario.stack[3] = RETURN(0);
    ASSERT_WALK(&scenario, UNWIND_STOPPED_EARLY, 0, 0);
}
END_TEST

START_TEST(a_pending_caller_brings_guesses_and_a_pending_leaf_does_not)
{
    Scenario scenario = scenario_of(&architecture_x86_64);
    uint64_t words[] = {RETURN(1), 42, STACK(9), RETURN(2), UINT64_MAX, RETURN(ROOT), RETURN(3)};
    memcpy(scenario.stack, words, sizeof(words));
    ASSERT_WALK(&scenario, UNWIND_NEEDS_RULE, 0);
    ck_assert_uint_eq(scenario.guess_count, 0);

    scenario.rules[0] = x86_64_rule(RSP, 1);
    ASSERT_WALK(&scenario, UNWIND_NEEDS_RULE, 0, 1);
    ck_assert_uint_eq(scenario.guess_count, 2);
    ck_assert(scenario.guesses[0] == RETURN(2) - 1 && scenario.guesses[1] == RETURN(ROOT) - 1);
}
END_TEST

START_TEST(rules_that_name_no_register_are_refused)
{
    UnwindRule good = x86_64_rule(RSP, 1), bad[] = {good, good, good, good, good};
    bad[0].kind = UNWIND_PENDING;
    bad[1].kind = UNWIND_STORED_CFA + 1;
    bad[2].cfa_register = UNWIND_REGISTERS;
    bad[3].cfa_index = UNWIND_REGISTERS;
    bad[4].base_pointer.value = -1;
    ck_assert(unwind_rule_is_valid(&good));
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        ck_assert(!unwind_rule_is_valid(&bad[i]));
}
END_TEST

UNIT_TESTS(callers_are_looked_up_inside_their_calls,
           the_end_of_the_copy_or_of_the_code_stops_the_walk,
           scratch_registers_are_known_in_interrupted_frames_only,
           saved_and_popped_registers_reach_the_caller, a_stored_cfa_is_read_from_the_stack,
           vfork_holds_its_return_address_in_a_register, clone_is_the_root_in_the_child_only,
           a_signal_frame_restores_every_register, a_link_register_serves_once,
           signatures_come_off_return_addresses, rules_take_over_again_after_frame_pointers,
           frame_pointers_must_lead_up_the_stack,
           a_pending_caller_brings_guesses_and_a_pending_leaf_does_not,
           rules_that_name_no_register_are_refused)

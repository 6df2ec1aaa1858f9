#include "daemon/stacks/unwinder.h"

#include "support/unit.h"

/* Function N lies at CODE(N), and a call in it returns to RETURN(N). */
#define CODE(function) (UINT64_C(0x400000) + 0x100 * (function))
#define RETURN(function) (CODE(function) + 0x11)
#define STACK(word) (UINT64_C(0x7ff000000000) + UNWIND_WORD_BYTES * (word))

#define SET_CHAIN(scenario, ...)                                                                   \
    set_chain(scenario, (uint64_t[]){CODE(0), __VA_ARGS__},                                        \
              ARRAY_LEN(((uint64_t[]){CODE(0), __VA_ARGS__})))

#define ASSERT_WALK(scenario, result, ...)                                                         \
    assert_walk(scenario, result, (int[]){__VA_ARGS__}, ARRAY_LEN(((int[]){__VA_ARGS__})))

enum { RAX = 0, RBX = 3, RDI = 5, RBP = 6, RSP = 7, R9 = 9, R10 = 10, X29 = 29, X30 = 30, SP = 31 };
enum { FUNCTIONS = 8, ROOT = FUNCTIONS - 1, WORDS = 128 };
enum { UNKNOWN = FUNCTIONS, BEYOND_COPY = 10 * WORDS };

typedef struct Scenario {
    const Architecture *architecture;
    uint64_t registers[33], stack[WORDS];
    UnwindRule rules[FUNCTIONS];
    uint64_t frames[2 * WORDS], guesses[WORDS];
    size_t frame_count, guess_count;
    uint64_t chain[FUNCTIONS];
    size_t chain_length;
} Scenario;

static void set(Scenario *scenario, unsigned number, uint64_t value)
{
    scenario->registers[scenario->architecture->sample.positions[number]] = value;
}

static void set_chain(Scenario *scenario, const uint64_t *chain, size_t length)
{
    memcpy(scenario->chain, chain, length * sizeof(*chain));
    scenario->chain_length = length;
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

/* After push %rbp; mov %rsp, %rbp. */
static UnwindRule framed_rule(const UnwindAbi *abi)
{
    UnwindRule rule = unwind_rule_at_entry(abi);
    rule.cfa_register = abi->frame_pointer;
    rule.cfa_offset = 2 * abi->word_bytes;
    rule.frame_pointer = (UnwindSlot){UNWIND_AT_CFA, -2};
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

static bool is_code(UNUSED void *context, uint64_t address)
{
    return address >= CODE(0) && address < CODE(FUNCTIONS);
}

static const UnwindRule *take_frame(void *context, uint64_t address)
{
    Scenario *scenario = context;
    if (!is_code(context, address))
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

static bool take_unknown(void *context)
{
    Scenario *scenario = context;
    scenario->frames[scenario->frame_count++] = CODE(UNKNOWN);
    return true;
}

static void assert_walk(Scenario *scenario, UnwindResult result, const int *functions, size_t count)
{
    UnwindInput input = {scenario->registers,
                         (uint8_t *)scenario->stack,
                         sizeof(scenario->stack),
                         scenario->architecture,
                         NULL,
                         scenario->chain,
                         .chain_length = scenario->chain_length};
    scenario->frame_count = scenario->guess_count = 0;
    UnwindVisitor visitor = {take_frame, take_guess, scenario, is_code, take_unknown, NULL};
    ck_assert_int_eq(unwind_stack(&input, &visitor), result);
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

START_TEST(an_interpreters_locals_are_not_taken_for_its_callers_frame)
{
    Scenario scenario = scenario_of(&architecture_x86_64);
    scenario.rules[0].kind = UNWIND_LIKELY_FRAME_POINTER;
    scenario.rules[1] = framed_rule(&unwind_abi_x86_64);
    scenario.rules[1].cfa_register = RSP;
    set(&scenario, RBP, STACK(1));
    scenario.stack[1] = STACK(6);
    scenario.stack[2] = RETURN(1);
    scenario.stack[4] = RETURN(2);
    scenario.stack[7] = RETURN(ROOT);
    scenario.stack[0] = STACK(3); /* it has no locals */
    ASSERT_WALK(&scenario, UNWIND_NEEDS_RULE, 0, 1, 2);

    scenario.stack[0] = STACK(5);
    ASSERT_WALK(&scenario, UNWIND_STOPPED_EARLY, 0, 1);
    scenario.rules[1].cfa_register = RBP;
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, 1, ROOT);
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

/* All functions keep frame pointers. Function 1 is so large that its record is beyond the copy. */
static Scenario scenario_with_large_frame(void)
{
    Scenario scenario = scenario_of(&architecture_x86_64);
    for (size_t i = 0; i < ROOT; i++)
        scenario.rules[i] = framed_rule(&unwind_abi_x86_64);
    set(&scenario, RBP, STACK(2));
    scenario.stack[2] = STACK(BEYOND_COPY);
    scenario.stack[3] = RETURN(1);
    SET_CHAIN(&scenario, RETURN(1), RETURN(2), RETURN(3), RETURN(ROOT), RETURN(4));
    return scenario;
}

START_TEST(the_chain_goes_on_from_the_copy_and_only_a_root_makes_it_whole)
{
    Scenario scenario = scenario_with_large_frame();
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, 1, 2, 3, ROOT);
    ck_assert_uint_eq(scenario.frames[2], RETURN(2) - 1);

    scenario.chain_length = 4;
    ASSERT_WALK(&scenario, UNWIND_USED_UP_CHAIN, 0, 1, 2, 3);
    SET_CHAIN(&scenario, RETURN(1), RETURN(2), 0, RETURN(ROOT));
    ASSERT_WALK(&scenario, UNWIND_STOPPED_EARLY, 0, 1, 2);
}
END_TEST

START_TEST(the_splice_is_at_a_record_and_not_at_an_equal_address)
{
    /* A leaf without a frame, which the chain lacks the caller of, under a recursion. */
    Scenario scenario = scenario_with_large_frame();
    scenario.rules[0] = x86_64_rule(RSP, 1);
    scenario.stack[0] = RETURN(1);
    SET_CHAIN(&scenario, RETURN(1), RETURN(1), RETURN(ROOT));
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, 1, 1, 1, ROOT);
}
END_TEST

START_TEST(a_chain_that_went_another_way_is_not_followed)
{
    Scenario scenario = scenario_with_large_frame();
    scenario.chain[1] = RETURN(5);
    ASSERT_WALK(&scenario, UNWIND_STOPPED_EARLY, 0, 1);

    /* The leaf has saved rbp, and uses it for something else. */
    scenario = scenario_with_large_frame();
    scenario.rules[0].cfa_register = RSP;
    scenario.rules[0].cfa_offset = 4 * UNWIND_WORD_BYTES;
    set(&scenario, RBP, STACK(2 * BEYOND_COPY));
    ASSERT_WALK(&scenario, UNWIND_STOPPED_EARLY, 0, 1);
}
END_TEST

START_TEST(the_chain_ends_at_a_frame_that_is_not_shown_to_keep_a_frame_pointer)
{
    UnwindRule pushes_rbp = framed_rule(&unwind_abi_x86_64);
    pushes_rbp.cfa_register = RSP;
    UnwindRule rules[] = {x86_64_rule(RSP, 2),
                          pushes_rbp,
                          {.kind = UNWIND_NONE},
                          {.kind = UNWIND_SIGNAL},
                          {.kind = UNWIND_LIKELY_FRAME_POINTER}};
    for (size_t i = 0; i < ARRAY_LEN(rules); i++) {
        Scenario scenario = scenario_with_large_frame();
        scenario.rules[2] = rules[i];
        ASSERT_WALK(&scenario, UNWIND_STOPPED_EARLY, 0, 1, 2);
    }

    Scenario scenario = scenario_with_large_frame();
    scenario.rules[2] = pushes_rbp;
    scenario.rules[2].flags = UNWIND_KEEPS_FRAME_POINTER;
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, 1, 2, 3, ROOT);
}
END_TEST

START_TEST(no_splice_is_made_where_the_frame_pointer_is_still_the_callers)
{
    Scenario scenario = scenario_with_large_frame();
    scenario.rules[0].cfa_register = RSP;
    scenario.rules[0].cfa_offset = (BEYOND_COPY + 2) * UNWIND_WORD_BYTES;
    scenario.rules[0].flags = UNWIND_KEEPS_FRAME_POINTER;
    SET_CHAIN(&scenario, RETURN(ROOT));
    set(&scenario, RBP, STACK(BEYOND_COPY + 8));
    ASSERT_WALK(&scenario, UNWIND_STOPPED_EARLY, 0);
    set(&scenario, RBP, STACK(BEYOND_COPY));
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, ROOT);
}
END_TEST

START_TEST(a_caller_that_the_chain_skips_is_an_unknown_frame)
{
    Scenario scenario = scenario_with_large_frame();
    scenario.rules[1].kind = scenario.rules[3].kind = UNWIND_SWITCHED_STACK;
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, 1, UNKNOWN, 2, 3, UNKNOWN, ROOT);
    scenario.rules[1].flags = scenario.rules[3].flags = UNWIND_KEEPS_FRAME_POINTER;
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, 1, 2, 3, ROOT);
}
END_TEST

START_TEST(the_rest_of_the_chain_is_requested_with_a_pending_rule)
{
    Scenario scenario = scenario_with_large_frame();
    scenario.rules[2].kind = UNWIND_PENDING;
    ASSERT_WALK(&scenario, UNWIND_NEEDS_RULE, 0, 1, 2);
    ck_assert_uint_eq(scenario.guess_count, 2);
    ck_assert_uint_eq(scenario.guesses[0], RETURN(3) - 1);
}
END_TEST

START_TEST(the_chain_leads_off_a_signal_handlers_own_stack)
{
    enum { SAVED = 4 + 40 / UNWIND_WORD_BYTES };
    const RegisterLayout *saved = &architecture_x86_64.signal;
    Scenario scenario = scenario_with_large_frame();
    scenario.rules[1].kind = UNWIND_SIGNAL;
    scenario.stack[2] = scenario.stack[SAVED + saved->positions[RBP]] = STACK(0) - 800;
    scenario.stack[SAVED + saved->positions[RSP]] = STACK(0) - 900;
    scenario.stack[SAVED + saved->program_counter] = CODE(5);
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, 1, 5, 2, 3, ROOT);

    scenario.rules[5] = x86_64_rule(RSP, 1); /* the chain lacks this one's caller */
    ASSERT_WALK(&scenario, UNWIND_STOPPED_EARLY, 0, 1, 5);
}
END_TEST

START_TEST(signatures_come_off_arm64s_chain)
{
    Scenario scenario = scenario_of(&architecture_arm64);
    scenario.rules[0] = scenario.rules[1] = arm64_rule(2);
    scenario.rules[0].cfa_offset = (BEYOND_COPY + 2) * UNWIND_WORD_BYTES;
    set(&scenario, X29, STACK(BEYOND_COPY));
    SET_CHAIN(&scenario, RETURN(1) | UINT64_C(0x5a) << 48, RETURN(ROOT));
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, 1, ROOT);
}
END_TEST

START_TEST(i386_has_words_of_four_bytes)
{
    const uint32_t top = 0xffd00000, words[] = {RETURN(1), 0, top + 64 * KIB, RETURN(2)};
    Scenario scenario = scenario_of(&architecture_i386);
    set(&scenario, unwind_abi_i386.stack_pointer, top);
    set(&scenario, unwind_abi_i386.frame_pointer, top + 8);
    memcpy(scenario.stack, words, sizeof(words));
    scenario.rules[0] = unwind_rule_at_entry(&unwind_abi_i386);
    scenario.rules[1] = scenario.rules[2] = framed_rule(&unwind_abi_i386);
    SET_CHAIN(&scenario, RETURN(2), RETURN(ROOT));
    ASSERT_WALK(&scenario, UNWIND_REACHED_ROOT, 0, 1, 2, ROOT);
}
END_TEST

START_TEST(rules_that_name_no_register_are_refused)
{
    UnwindRule good = x86_64_rule(RSP, 1), bad[] = {good, good, good, good, good};
    bad[0].kind = UNWIND_PENDING;
    bad[1].kind = UNWIND_HOTSPOT + 1;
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
           an_interpreters_locals_are_not_taken_for_its_callers_frame,
           a_pending_caller_brings_guesses_and_a_pending_leaf_does_not,
           the_chain_goes_on_from_the_copy_and_only_a_root_makes_it_whole,
           the_splice_is_at_a_record_and_not_at_an_equal_address,
           a_chain_that_went_another_way_is_not_followed,
           the_chain_ends_at_a_frame_that_is_not_shown_to_keep_a_frame_pointer,
           no_splice_is_made_where_the_frame_pointer_is_still_the_callers,
           a_caller_that_the_chain_skips_is_an_unknown_frame,
           the_rest_of_the_chain_is_requested_with_a_pending_rule,
           the_chain_leads_off_a_signal_handlers_own_stack, signatures_come_off_arm64s_chain,
           i386_has_words_of_four_bytes, rules_that_name_no_register_are_refused)

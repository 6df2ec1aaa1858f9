/*
 * Stacks are written as a letter for each frame, innermost first. Small letters are script frames.
 * K is in the kernel, I in the interpreter's function, J in JIT code, and other capitals elsewhere.
 */
#include "daemon/stacks/script-frames.h"
#include "common/base/clock.h"
#include "daemon/stacks/script-offset.h"
#include "support/unit.h"

#define CODE UINT64_C(0x7f0000000000)
#define JIT_CODE UINT64_C(0x7e0000000000)
#define KERNEL_CODE UINT64_C(0xffffffff81000000)
#define STACK UINT64_C(0x7ffc00000000)
enum { PID = 7, PLAN_ID = 1, FUNCTION_BYTES = 256, FRAME_BYTES = 64, FRAMES_MAX = 16 };

/* Values of `stack_address`. */
#define IN_FRAME(position) (STACK + (uint64_t)(position)*FRAME_BYTES + 8)
enum { SHARED = 0, ENTRY = SCRIPT_FRAME_ENTRY };

typedef struct Case {
    const char *native, *script;
    uint64_t stack_addresses[FRAMES_MAX];
    const char *expected; /* it ends in + if it is truncated */
    Language language;
    bool native_is_cut, script_is_cut, has_no_call_graph, is_of_other_plan;
} Case;

static ProcessImage *start_process(Processes *processes, Language language)
{
    processes->files = (Files){.max_bytes = MIB, .now_ns = NS_PER_S};
    processes_apply(processes, &(SidebandRecord){SIDEBAND_EXEC, 1, PID, PID, .name = "app"});
    processes_apply(processes, &(SidebandRecord){SIDEBAND_MMAP, 2, PID, PID, .name = "/nowhere/app",
                                                 .start = CODE, .end = CODE + MIB});
    processes_apply(processes, &(SidebandRecord){SIDEBAND_MMAP, 2, PID, PID, .name = "//anon",
                                                 .start = JIT_CODE, .end = JIT_CODE + MIB});
    ProcessImage *image = processes_find(processes, PID);
    image->scripts = files_add(&processes->files, FILE_SCRIPTS, "[python]", 2);
    image->scripts->runtime.scripts.language = language;
    image->plan = malloc(sizeof(*image->plan));
    ck_assert(image->plan);
    uint64_t interpreter = CODE + (uint64_t)'I' * FUNCTION_BYTES;
    *image->plan = (ProcessPlan){
        PLAN_ID,
        {.interpreter_start = interpreter, .interpreter_end = interpreter + FUNCTION_BYTES}};
    image->plan->walk.cold_start = CODE + (uint64_t)'O' * FUNCTION_BYTES;
    image->plan->walk.cold_end = image->plan->walk.cold_start + FUNCTION_BYTES;
    return image;
}

static Sample make_sample(const Case *c, uint64_t *chain)
{
    Sample sample = {.time_ns = 3, .chain = chain, .chain_is_full = c->native_is_cut};
    for (const char *letter = c->native; *letter; letter++) {
        if (letter == c->native || (letter[-1] == 'K' && *letter != 'K'))
            chain[sample.chain_length++] = *letter == 'K' ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
        uint64_t base = *letter == 'K' ? KERNEL_CODE : *letter == 'J' ? JIT_CODE : CODE;
        chain[sample.chain_length++] = base + (uint64_t)*letter * FUNCTION_BYTES + 8;
    }
    sample.address = chain[1];
    sample.mode = c->native[0] == 'K' ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    return sample;
}

static ScriptStack *make_script(const Case *c)
{
    ScriptStack *script = malloc(KIB);
    ck_assert(script);
    *script = (ScriptStack){PLAN_ID + c->is_of_other_plan, (uint16_t)strlen(c->script), FRAMES_MAX,
                            c->script_is_cut};
    for (size_t i = 0; i < script->frame_count; i++)
        script->frames[i] =
            (ScriptFrame){{.function = (uint8_t)c->script[i]}, c->stack_addresses[i]};
    uint64_t *frame_sps = (uint64_t *)&script->frames[script->frame_count];
    for (size_t i = 0; i < FRAMES_MAX; i++)
        frame_sps[i] = STACK + i * FRAME_BYTES;
    return script;
}

static void check(Case c)
{
    CLEANUP(processes_deinit) Processes processes = {0};
    ProcessImage *image = start_process(&processes, c.language);
    CLEANUP(offset_table_unrefp) OffsetTable *table = NULL;
    OK(offset_table_new(&table));
    FrameAddresses addresses[STACK_MAX_FRAMES];
    UnwindContext context = {&processes,
                             image,
                             image->maps,
                             .offsets = table,
                             .out_addresses = addresses,
                             .call_graph = c.has_no_call_graph ? CALL_GRAPH_NONE : CALL_GRAPH_FP};
    uint64_t chain[FRAMES_MAX];
    Sample sample = make_sample(&c, chain);
    AUTO_FREE ScriptStack *script = make_script(&c);
    sample.script = script;

    CallStack stack;
    stack_resolve(&context, &sample, &stack);
    script_frames_insert(&context, &sample, &stack);

    char text[2 * FRAMES_MAX] = "";
    for (uint32_t i = 0; i < stack.depth; i++) {
        OffsetKey key = table->all.items[stack.frames[i]].key;
        text[i] =
            (char)(key.file == image->scripts->id ? table->script_keys.items[key.offset].function
                                                  : key.offset / FUNCTION_BYTES);
    }
    text[stack.depth] = stack.truncated ? '+' : '\0';
    ck_assert_str_eq(text, c.expected);
}

START_TEST(script_frames_call_the_native_frame_that_runs_them)
{
    check((Case){"AICIM", "hgf", {IN_FRAME(1), SHARED, IN_FRAME(3)}, .expected = "AIhCIgfM"});
    check((Case){"KKAIM", "gf", {SHARED, IN_FRAME(1)}, .expected = "KKAIgfM"});
    check((Case){"IM", "f", {IN_FRAME(0)}, .expected = "IfM"});
}

START_TEST(without_addresses_each_entry_takes_the_next_frame_of_the_interpreter)
{
    check((Case){"AICIM", "hgf", {ENTRY, SHARED, ENTRY}, .expected = "AIhCIgfM"});
    check((Case){"AOCIM", "hgf", {ENTRY, SHARED, ENTRY}, .expected = "AOhCIgfM"});
    check((Case){"ABM", "f", {ENTRY}, .expected = "AfBM"});
}

START_TEST(frames_beyond_the_native_stack_follow_it_in_order)
{
    check((Case){
        "AIC", "hgf", {IN_FRAME(1), IN_FRAME(7), IN_FRAME(9)}, "AIhCgf+", .native_is_cut = true});
    check((Case){"AIC", "hgf", {ENTRY, ENTRY, ENTRY}, "AIhCgf+", .native_is_cut = true});
    check((Case){"KK", "gf", {SHARED, IN_FRAME(1)}, "KKgf+", .native_is_cut = true});
}

START_TEST(no_function_appears_twice_beside_its_jit_code)
{
    check((Case){"JJBJM", "gf", {IN_FRAME(0), IN_FRAME(2)}, "gJBfJM", .language = LANGUAGE_NODE});
    check(
        (Case){"IJCIJM", "gf", {IN_FRAME(0), IN_FRAME(3)}, "IgCIfM", .language = LANGUAGE_PYTHON});
}

START_TEST(jit_code_that_is_not_the_scripts_keeps_its_frame)
{
    check((Case){"J", "f", {IN_FRAME(4)}, "Jf+", LANGUAGE_PYTHON, .native_is_cut = true});
    check((Case){"AJ", "f", {ENTRY}, "AJf+", LANGUAGE_PYTHON, .native_is_cut = true});
    check((Case){"IJM", "f", {ENTRY}, "IfJM", .language = LANGUAGE_PHP});
}

START_TEST(a_stack_ends_where_its_script_frames_are_cut)
{
    check((Case){"AICIM", "hg", {IN_FRAME(1), SHARED}, "AIhCIg+", .script_is_cut = true});
    check((Case){"AIM", "", {0}, "AIM+", .script_is_cut = true});
}

START_TEST(without_call_graphs_the_sampled_frame_has_the_innermost_script_frame)
{
    check((Case){"A", "g", {SHARED}, "Ag+", .script_is_cut = true, .has_no_call_graph = true});
    check((Case){"K", "g", {SHARED}, "K+", .script_is_cut = true, .has_no_call_graph = true});
}

START_TEST(frames_walked_by_the_plan_of_an_earlier_image_are_dropped)
{
    check((Case){"IM", "f", {IN_FRAME(0)}, "IM", .is_of_other_plan = true});
}

/* The keys differ in one field, so a hash that left it out would make this take hours. */
START_TEST(a_fork_does_not_lift_the_bound_on_new_keys)
{
    enum { BOUND = 262144 };
    CLEANUP(processes_deinit) Processes processes = {0};
    ProcessImage *image = start_process(&processes, LANGUAGE_PHP);
    Files *files = &processes.files;
    CLEANUP(offset_table_unrefp) OffsetTable *table = NULL;
    OK(offset_table_new(&table));
    for (uint32_t line = 1; line <= BOUND; line++)
        (void)script_offset(table, files, image, &(ScriptKey){.first_line = line});
    ck_assert_uint_eq(table->script_keys.count, BOUND);

    processes_apply(&processes,
                    &(SidebandRecord){SIDEBAND_FORK, 3, PID + 1, PID + 1, PID, .parent_tid = PID});
    ProcessImage *child = processes_find(&processes, PID + 1);
    child->scripts = files_add(files, FILE_SCRIPTS, "[php]", 3);
    int nameless = OK(script_offset(table, files, child, &(ScriptKey){.function = 1}));
    ck_assert_int_eq(script_offset(table, files, child, &(ScriptKey){.function = 2}), nameless);
    files->now_ns += 60 * NS_PER_S;
    ck_assert_int_gt(script_offset(table, files, child, &(ScriptKey){.function = 2}), nameless);
}

UNIT_TESTS(a_fork_does_not_lift_the_bound_on_new_keys,
           script_frames_call_the_native_frame_that_runs_them,
           without_addresses_each_entry_takes_the_next_frame_of_the_interpreter,
           frames_beyond_the_native_stack_follow_it_in_order,
           no_function_appears_twice_beside_its_jit_code,
           jit_code_that_is_not_the_scripts_keeps_its_frame,
           a_stack_ends_where_its_script_frames_are_cut,
           without_call_graphs_the_sampled_frame_has_the_innermost_script_frame,
           frames_walked_by_the_plan_of_an_earlier_image_are_dropped)

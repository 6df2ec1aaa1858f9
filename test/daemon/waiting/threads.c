/* A made source, with one thread at a time. */
#include "daemon/waiting/threads.h"

#include "common/base/clock.h"
#include "support/unit.h"

#define DAY_NS (NS_PER_S * 3600 * 24)

typedef struct Rig {
    TaskSource source;
    TaskSamplerPlan plan;
    Threads threads;
    TaskRecord record;
    int result; /* of a scan */
    Pass *pass;
} Rig;

static int scan_one(TaskSource *source, TaskVisitor *visit, void *context)
{
    const Rig *rig = CONTAINER_OF(source, Rig, source);
    return visit(context, rig->record.header.tid, &rig->record) ?: rig->result;
}

static void ignore(UNUSED TaskSource *source, UNUSED pid_t tid)
{
}

static void rig_init(Rig *rig)
{
    *rig = (Rig){{.scan = scan_one, .repeat = ignore, .forget = ignore},
                 {.stack_copy_bytes = KIB},
                 .threads = {&rig->source, .plan = &rig->plan}};
}

static void rig_deinit(Rig *rig)
{
    pass_freep(&rig->pass);
    threads_deinit(&rig->threads);
}

/* Returns the run delay that the pass gives the thread. */
static uint64_t see(Rig *rig, pid_t tid, uint64_t run_delay_ns)
{
    rig->record = (TaskRecord){{tid, true},
                               tid,
                               'S',
                               .run_delay_ns = run_delay_ns,
                               .has_registers = true,
                               .syscall = SYSCALL_NUMBER_NONE};
    pass_freep(&rig->pass);
    rig->pass = calloc(1, sizeof(*rig->pass));
    ck_assert_ptr_nonnull(rig->pass);
    rig->pass->public.time_ns = monotonic_ns() - NS_PER_MS;
    ck_assert_int_eq(threads_scan(&rig->threads, rig->pass), rig->result);
    return rig->pass->samples.items[0].run_delay_ns;
}

START_TEST(an_old_thread_that_is_found_late_brings_no_past_delay)
{
    CLEANUP(rig_deinit) Rig rig;
    rig_init(&rig);
    ck_assert_uint_eq(see(&rig, 1, 1000), 0);
    ck_assert_uint_eq(see(&rig, 2, 1000), 1000);
    ck_assert_uint_eq(see(&rig, 3, DAY_NS), 0);
    ck_assert_uint_eq(see(&rig, 3, DAY_NS + 7), 7);
}

START_TEST(only_the_pass_after_a_failure_claims_every_thread)
{
    CLEANUP(rig_deinit) Rig rig;
    rig_init(&rig);
    rig.result = -ENOMEM;
    see(&rig, 1, 0);
    rig.result = 0;
    see(&rig, 1, 0);
    ck_assert(rig.pass->public.has_every_thread);
    see(&rig, 1, 0);
    ck_assert(!rig.pass->public.has_every_thread);
}

START_TEST(no_copy_is_due_of_a_thread_while_it_is_spared)
{
    CLEANUP(rig_deinit) Rig rig;
    rig_init(&rig);
    for (int i = 0; i < 3; i++) {
        threads_spare(&rig.threads, 1, i == 1);
        see(&rig, 1, 0);
        ck_assert(rig.pass->data.items[0]->lacks_stack == (i != 1));
    }
}

UNIT_TESTS(no_copy_is_due_of_a_thread_while_it_is_spared,
           an_old_thread_that_is_found_late_brings_no_past_delay,
           only_the_pass_after_a_failure_claims_every_thread)

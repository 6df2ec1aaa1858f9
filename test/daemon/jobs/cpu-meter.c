#include "daemon/jobs/cpu-meter.h"

#include <sys/wait.h>

#include "common/base/clock.h"
#include "support/unit.h"

#define WORK_NS (30 * NS_PER_MS)

static void *work(UNUSED void *argument)
{
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < WORK_NS)
        continue;
    return NULL;
}

static void run_thread(void *(*function)(void *))
{
    pthread_t thread;
    OK(cpu_meter_create_thread(&thread, NULL, function, NULL));
    pthread_join(thread, NULL);
}

static void *delegate(UNUSED void *argument)
{
    run_thread(work);
    return NULL;
}

static void run_worker(void)
{
    pid_t pid = OK(SYS(fork()));
    if (pid == 0)
        _exit(work(NULL) != NULL);
    cpu_meter_add_worker(pid);
    OK(SYS(waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOWAIT)));
    cpu_meter_remove_worker(pid);
    waitpid(pid, NULL, 0);
}

START_TEST(only_what_is_made_under_the_switch_counts_and_it_does_after_its_end)
{
    run_thread(delegate);
    run_worker();
    ck_assert_uint_eq(cpu_meter_read_ns(), 0);

    cpu_meter_switch(true);
    work(NULL);
    ck_assert_uint_eq(cpu_meter_read_ns(), 0);
    run_thread(delegate);
    uint64_t threads_ns = cpu_meter_read_ns();
    ck_assert_uint_ge(threads_ns, WORK_NS);
    run_worker();
    ck_assert_uint_ge(cpu_meter_read_ns(), threads_ns + WORK_NS);
}

UNIT_TESTS(only_what_is_made_under_the_switch_counts_and_it_does_after_its_end)

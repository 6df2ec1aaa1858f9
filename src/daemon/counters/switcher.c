#include "daemon/counters/switcher.h"

#include <fcntl.h>

#include "common/base/log.h"
#include "daemon/counters/state.h"
#include "daemon/jobs/loop-pool.h"

typedef struct SwitchJob {
    Job job;
    CounterSwitcher *switcher; /* not for the thread */
    CounterSwitch change;
    bool only_stores;
    int dir_fd;
    Buffer text; /* of the new state file */
    int result;
    Error error;
    struct {
        CounterSet before, after;
    } disabled[]; /* by CPU */
} SwitchJob;

struct CounterSwitcher {
    Machine *machine;
    int state_dir_fd;
    LoopPool pool;
    SwitchJob *current;
    JobQueue waiting;
};

/* Until the change is stored, its counters are disabled, so that it can always be undone. */
static void start_next(CounterSwitcher *switcher)
{
    Job *next = switcher->current ? NULL : job_queue_pop(&switcher->waiting);
    if (!next)
        return;
    SwitchJob *job = switcher->current = CONTAINER_OF(next, SwitchJob, job);
    CounterTable *table = machine_counters(switcher->machine);
    for (int cpu = 0; cpu < table->cpu_count; cpu++)
        job->disabled[cpu].before = table->cpus[cpu].disabled;

    CounterSwitch change = job->change;
    job->result = job->only_stores ? 1
                                   : counter_table_switch(table, change.cpu, change.pmc,
                                                          change.enabled, &job->error);
    counter_state_format(table, &job->text);
    for (int cpu = 0; cpu < table->cpu_count; cpu++) {
        job->disabled[cpu].after = table->cpus[cpu].disabled;
        table->cpus[cpu].disabled |= job->disabled[cpu].before;
    }
    loop_pool_submit(&switcher->pool, next);
}

static void run_switch(Job *base)
{
    SwitchJob *job = CONTAINER_OF(base, SwitchJob, job);
    int r = job->result > 0 && job->dir_fd >= 0 ? counter_state_save(&job->text, job->dir_fd) : 0;
    if (r < 0)
        job->result =
            ERROR(&job->error, r, "cannot write to the state folder, so nothing has changed: %m");
}

static void finish_switch(Job *base)
{
    SwitchJob *job = CONTAINER_OF(base, SwitchJob, job);
    CounterSwitcher *switcher = job->switcher;
    CounterTable *table = machine_counters(switcher->machine);
    bool freed = false;
    for (int cpu = 0; cpu < table->cpu_count; cpu++) {
        CounterSet disabled =
            job->result < 0 ? job->disabled[cpu].before : job->disabled[cpu].after;
        freed |= disabled != table->cpus[cpu].disabled;
        table->cpus[cpu].disabled = disabled;
    }
    if (freed)
        machine_notify_watchers(switcher->machine);
    job->change.done(&job->change, job->result, &job->error);
    switcher->current = NULL;
    start_next(switcher);
}

static void destroy_switch(Job *base)
{
    SwitchJob *job = CONTAINER_OF(base, SwitchJob, job);
    closep(&job->dir_fd);
    buffer_deinit(&job->text);
    free(job);
}

static int submit(CounterSwitcher *switcher, CounterSwitch change, bool only_stores)
{
    AUTO_CLOSE int dir_fd = -1;
    if (switcher->state_dir_fd >= 0)
        dir_fd = TRY(SYS(fcntl(switcher->state_dir_fd, F_DUPFD_CLOEXEC, 0)));
    size_t cpu_count = (size_t)machine_counters(switcher->machine)->cpu_count;
    SwitchJob *job = TRY_ALLOC(malloc(sizeof(*job) + cpu_count * sizeof(job->disabled[0])));
    *job = (SwitchJob){
        .job = {.run = run_switch, .finish = finish_switch, .destroy = destroy_switch},
        .switcher = switcher,
        .change = change,
        .only_stores = only_stores,
        .dir_fd = take_fd(&dir_fd),
    };
    job_queue_push(&switcher->waiting, &job->job);
    start_next(switcher);
    return 0;
}

int counter_switcher_submit(CounterSwitcher *switcher, CounterSwitch change)
{
    return submit(switcher, change, false);
}

static void on_stored_again(UNUSED const CounterSwitch *change, int result,
                            UNUSED const Error *error)
{
    if (result < 0)
        log_warning(result, "cannot store the disabled counters again: %m");
}

void counter_switcher_store_again(CounterSwitcher *switcher)
{
    on_stored_again(NULL, submit(switcher, (CounterSwitch){.done = on_stored_again}, true), NULL);
}

static void cancel(const SwitchJob *job)
{
    job->change.done(&job->change, -ESHUTDOWN, &(Error){"the daemon has stopped"});
}

void counter_switcher_free(CounterSwitcher *switcher)
{
    if (!switcher)
        return;
    if (switcher->current)
        cancel(switcher->current);
    for (Job *job; (job = job_queue_pop(&switcher->waiting)); destroy_switch(job))
        cancel(CONTAINER_OF(job, SwitchJob, job));
    loop_pool_deinit(&switcher->pool);
    free(switcher);
}

DEFINE_CLEANUP(CounterSwitcher, counter_switcher_free)

int counter_switcher_new(CounterSwitcher **out, sd_event *loop, Machine *machine, int state_dir_fd,
                         Error *error)
{
    CLEANUP(counter_switcher_freep)
    CounterSwitcher *switcher = TRY_ALLOC(malloc(sizeof(*switcher)));
    *switcher = (CounterSwitcher){.machine = machine, .state_dir_fd = state_dir_fd};
    if (state_dir_fd >= 0)
        TRY(counter_state_load(machine_counters(machine), state_dir_fd, error));
    TRY(loop_pool_init(&switcher->pool, loop, "counters", 1));
    *out = TAKE(switcher);
    return 0;
}

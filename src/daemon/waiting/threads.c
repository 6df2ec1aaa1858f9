#include "daemon/waiting/threads.h"

#include <string.h>

#include "common/base/clock.h"
#include "daemon/waiting/stack-copier.h"

/* Leaves half of a pass's copies to the threads that have moved. */
enum { REPEATS_MAX = STACK_COPIES_MAX / 2 };

typedef struct KnownThread {
    pid_t pid, tid;
    uint64_t start_time;
    uint64_t run_delay_ns; /* that has been reported */
    uint64_t last_scan;    /* that saw it */
    bool is_alive;         /* as far as the passes have told */
    bool awaits_repeat;
    bool is_spared;
} KnownThread;

typedef struct Scan {
    Threads *threads;
    Pass *pass;
} Scan;

void threads_deinit(Threads *threads)
{
    MAP_FOREACH (KnownThread, thread, &threads->by_id)
        free(thread);
    map_deinit(&threads->by_id);
    VEC_DEINIT(&threads->repeats);
}

static int end_thread(Pass *pass, KnownThread *thread)
{
    return TAKE(thread->is_alive) ? pass_add_end(pass, thread->pid, thread->tid) : 0;
}

static int add_thread(Threads *threads, pid_t tid, KnownThread **out)
{
    AUTO_FREE KnownThread *thread = TRY_ALLOC(calloc(1, sizeof(*thread)));
    thread->tid = tid;
    TRY(map_put(&threads->by_id, (uint64_t)tid, thread));
    *out = TAKE(thread);
    return 0;
}

/* A pass can miss a thread. One that has waited longer than a new one could have is not new. */
static bool may_be_new(const Threads *threads, const TaskRecord *record)
{
    return threads->last_pass_ns != 0 &&
           record->run_delay_ns <= monotonic_ns() - threads->last_pass_ns;
}

static int report(const Scan *scan, KnownThread *thread, const TaskRecord *record)
{
    if (record->state == STATE_ZOMBIE)
        return end_thread(scan->pass, thread);
    if (thread->start_time != record->start_time || thread->pid != record->pid)
        TRY(end_thread(scan->pass, thread)); /* its id has gone to another */
    if (!thread->is_alive) {
        thread->run_delay_ns = may_be_new(scan->threads, record) ? 0 : record->run_delay_ns;
        thread->is_spared = false;
    }

    uint64_t delay_ns = MAX(record->run_delay_ns, thread->run_delay_ns) - thread->run_delay_ns;
    thread->run_delay_ns += delay_ns;
    thread->pid = record->pid;
    thread->start_time = record->start_time;
    thread->is_alive = true;
    TaskSamplerPlan plan = *scan->threads->plan;
    if (thread->is_spared)
        plan.stack_copy_bytes = 0;
    return pass_add_record(scan->pass, &plan, record, delay_ns);
}

static int visit(void *context, pid_t tid, const TaskRecord *record)
{
    const Scan *scan = context;
    Threads *threads = scan->threads;
    KnownThread *thread = map_get(&threads->by_id, (uint64_t)tid);
    if (!thread && !record) { /* a failed scan lost its record */
        threads->source->repeat(threads->source, tid);
        return 0;
    }
    if (!thread)
        TRY(add_thread(threads, tid, &thread));
    thread->last_scan = threads->scans;
    return record ? report(scan, thread, record) : 0;
}

static int sweep(Threads *threads, Pass *pass)
{
    TaskSource *source = threads->source;
    MAP_FOREACH (KnownThread, thread, &threads->by_id) {
        if (thread->last_scan != threads->scans) {
            TRY(end_thread(pass, thread));
            source->forget(source, thread->tid);
            free(map_remove(&threads->by_id, (uint64_t)thread->tid));
            continue;
        }
        pass->public.thread_count += thread->is_alive;
    }
    return 0;
}

static void ask_for_repeats(Threads *threads)
{
    U32Vec *tids = &threads->repeats;
    size_t count = MIN(tids->count, REPEATS_MAX);
    for (size_t i = 0; i < count; i++) {
        KnownThread *thread = map_get(&threads->by_id, tids->items[i]);
        if (thread && TAKE(thread->awaits_repeat))
            threads->source->repeat(threads->source, thread->tid);
    }
    tids->count -= count;
    if (tids->count > 0)
        memmove(tids->items, tids->items + count, tids->count * sizeof(*tids->items));
}

int threads_scan(Threads *threads, Pass *pass)
{
    ask_for_repeats(threads);
    threads->scans++;
    int r = threads->source->scan(threads->source, visit, &(Scan){threads, pass});
    if (r == 0)
        r = sweep(threads, pass);
    pass->public.has_every_thread = threads->has_failed;
    threads->has_failed = r < 0;
    if (r == 0)
        threads->last_pass_ns = pass->public.time_ns;
    else
        MAP_FOREACH (KnownThread, thread, &threads->by_id)
            threads->source->repeat(threads->source, thread->tid);
    return r;
}

void threads_repeat(Threads *threads, pid_t tid)
{
    KnownThread *thread = map_get(&threads->by_id, (uint64_t)tid);
    if (thread && !thread->awaits_repeat)
        thread->awaits_repeat = VEC_PUSH(&threads->repeats, (uint32_t)tid) == 0;
}

void threads_spare(Threads *threads, pid_t tid, bool is_spared)
{
    KnownThread *thread = map_get(&threads->by_id, (uint64_t)tid);
    if (thread)
        thread->is_spared = is_spared;
}

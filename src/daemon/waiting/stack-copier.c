#include "daemon/waiting/stack-copier.h"

#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>

#include "daemon/scripts/process-walk.h"
#include "daemon/settings/recording-options.h"

#define GRACE_NS (100 * NS_PER_MS) /* for the copies under way, at the end */
enum { THREADS_MAX = 16 };         /* with so many hung, samples have their registers alone */

/* Later threads get their script frames in another pass, so that this one has its copies in time.
 */
#define WALKS_DEADLINE_NS (COPY_DEADLINE_NS / 2)

typedef struct Copy {
    SampleData *data; /* only for the mailbox's owner, and only while the job has its pass */
    pid_t tid;
    WalkThread thread;
    bool has_registers;
    RunCheck run_check;
    uint8_t *bytes;
    size_t size;
    ScriptStack *script;
} Copy;

typedef struct CopyJob {
    Job job;
    StackCopier *copier;
    Pass *pass; /* NULL once abandoned */
    pid_t pid;
    ProcessPlan plan; /* its id is 0 if the process has none */
    uint64_t walks_end_ns;
    uint32_t copy_bytes;
    int run_check_fd;
    VEC(Copy) copies;
    uint64_t cost_ns;
} CopyJob;

static bool has_run(const CopyJob *job, const Copy *copy)
{
    return job->run_check_fd >= 0 ? bpf_thread_has_run(job->run_check_fd, &copy->run_check)
                                  : proc_thread_has_run(job->pid, copy->tid, &copy->run_check);
}

/*
 * glibc and musl put a thread's control block at the top of its stack, and what follows is often
 * another thread's stack. The main thread's may lie anywhere.
 */
static size_t bytes_to_copy(const CopyJob *job, const WalkThread *thread)
{
    uint64_t below_control_block = thread->thread_pointer - thread->stack_pointer;
    return thread->is_main || below_control_block == 0 ? job->copy_bytes
                                                       : MIN(below_control_block, job->copy_bytes);
}

/* The kernel ends the copy at the first page that it cannot read. */
static void copy_stack(const CopyJob *job, Copy *copy)
{
    uint8_t room[STACK_COPY_MAX_BYTES];
    struct iovec to = {room, bytes_to_copy(job, &copy->thread)};
    struct iovec from = {(void *)copy->thread.stack_pointer, to.iov_len};
    ssize_t size = process_vm_readv(copy->tid, &to, 1, &from, 1, 0);
    copy->bytes = size > 0 ? malloc((size_t)size) : NULL;
    if (copy->bytes)
        memcpy(copy->bytes, room, copy->size = (size_t)size);
}

static void walk_script(const CopyJob *job, ProcessWalk *walk, Copy *copy)
{
    if (copy->thread.tid == 0)
        copy->thread.tid = (uint32_t)proc_thread_own_id(job->pid, copy->tid);
    copy->script = process_walk_thread(walk, copy->tid, &copy->thread);
}

static void copy_thread(const CopyJob *job, ProcessWalk *walk, Copy *copy)
{
    if (copy->has_registers)
        copy_stack(job, copy);
    if (walk && monotonic_ns() < job->walks_end_ns)
        walk_script(job, walk, copy);
    if ((copy->bytes || copy->script) && has_run(job, copy)) {
        free(TAKE(copy->bytes));
        free(TAKE(copy->script));
        copy->size = 0;
    }
}

static void run_job(Job *base)
{
    CopyJob *job = CONTAINER_OF(base, CopyJob, job);
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    CLEANUP(process_walk_freep)
    ProcessWalk *walk = job->plan.id != 0 ? process_walk_new(&job->plan) : NULL;
    VEC_FOREACH (copy, &job->copies)
        copy_thread(job, walk, copy);
    job->cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static WalkHint *hint_of(StackCopier *copier, pid_t tid)
{
    return &copier->hints[(uint32_t)tid % ARRAY_LEN(copier->hints)];
}

/* A copy that failed is not tried again, unless the thread moves. */
static void finish_job(Job *base)
{
    CopyJob *job = CONTAINER_OF(base, CopyJob, job);
    map_remove(&job->copier->jobs, (uint64_t)job->pid);
    Pass *pass = job->pass;
    if (!pass)
        return;
    VEC_FOREACH (copy, &job->copies) {
        Sample *sample = &pass->samples.items[copy->data->index].sample;
        sample->stack = copy->data->stack = TAKE(copy->bytes);
        sample->stack_bytes = copy->size;
        if (copy->script && copy->script->frame_count > 0)
            *hint_of(job->copier, copy->tid) = (WalkHint){copy->tid, copy->thread.hint};
        copy->data->lacks_stack = false;
        sample->script = copy->data->script = TAKE(copy->script);
        pass->bytes += copy->size + (sample->script ? script_stack_bytes(sample->script) : 0);
    }
    pass->cost_ns += job->cost_ns;
    pass->copy_jobs--;
}

static void destroy_job(Job *base)
{
    CopyJob *job = CONTAINER_OF(base, CopyJob, job);
    VEC_FOREACH (copy, &job->copies) {
        free(copy->bytes);
        free(copy->script);
    }
    VEC_DEINIT(&job->copies);
    free(job);
}

int stack_copier_init(StackCopier *copier, const TaskSamplerPlan *plan, const TaskSource *source,
                      Mailbox *mailbox)
{
    *copier = (StackCopier){.copy_bytes = MIN(plan->stack_copy_bytes, STACK_COPY_MAX_BYTES),
                            .plans = plan->plans,
                            .run_check_fd = -1};
    TRY(pool_new(&copier->pool, "stack-copier", THREADS_MAX, mailbox));
    if (source->run_check_fd >= 0)
        copier->run_check_fd = TRY(SYS(fcntl(source->run_check_fd, F_DUPFD_CLOEXEC, 0)));
    return 0;
}

/* A job that hangs keeps the descriptor, for good. */
void stack_copier_deinit(StackCopier *copier)
{
    if (copier->pool && pool_free(copier->pool, GRACE_NS))
        closep(&copier->run_check_fd);
    map_deinit(&copier->jobs);
}

/* Returns NULL if the process has a job from an earlier pass. A new job goes to `new_jobs`. */
static CopyJob *get_job(StackCopier *copier, Pass *pass, pid_t pid, JobQueue *new_jobs)
{
    CopyJob *job = map_get(&copier->jobs, (uint64_t)pid);
    if (job)
        return job->pass == pass ? job : NULL;
    job = malloc(sizeof(*job));
    if (!job || map_put(&copier->jobs, (uint64_t)pid, job) < 0) {
        free(job);
        return NULL;
    }
    *job = (CopyJob){{run_job, finish_job, destroy_job, .quiet = true},
                     copier,
                     pass,
                     pid,
                     .walks_end_ns = pass->public.time_ns + WALKS_DEADLINE_NS,
                     .copy_bytes = copier->copy_bytes,
                     .run_check_fd = copier->run_check_fd};
    plan_table_get(copier->plans, pid, &job->plan);
    job_queue_push(new_jobs, &job->job);
    pass->copy_jobs++;
    return job;
}

void stack_copier_start(StackCopier *copier, Pass *pass, size_t room_bytes)
{
    size_t left = MIN(STACK_COPIES_MAX, room_bytes / MAX(copier->copy_bytes, 1));
    JobQueue new_jobs = {0};
    /* Where not all fit, each pass starts with other threads. */
    copier->rotation = pass->data.count > left ? copier->rotation + left : 0;
    for (size_t i = 0; i < pass->data.count && left > 0; i++) {
        SampleData *data = pass->data.items[(copier->rotation + i) % pass->data.count];
        const Sample *sample = &pass->samples.items[data->index].sample;
        if (!data->lacks_stack || data->memory_is_locked)
            continue;
        CopyJob *job = get_job(copier, pass, sample->pid, &new_jobs);
        Copy copy = {data, sample->tid, data->thread, sample->registers != NULL,
                     .run_check = data->run_check};
        if (hint_of(copier, copy.tid)->tid == copy.tid)
            copy.thread.hint = hint_of(copier, copy.tid)->value;
        if (job && VEC_PUSH(&job->copies, copy) == 0)
            left--;
    }
    if (new_jobs.last)
        new_jobs.last->quiet = false;
    pool_submit_all(copier->pool, &new_jobs);
}

void stack_copier_abandon(StackCopier *copier, Pass *pass)
{
    MAP_FOREACH (CopyJob, job, &copier->jobs)
        if (job->pass == pass)
            job->pass = NULL;
    pass->copy_jobs = 0;
}

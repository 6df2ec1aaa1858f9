/*
 * A task iterator that writes a TaskRecord for each thread that has moved since the pass before,
 * and a TaskHeader for each other. It cannot sleep. It needs Linux 5.15, for the user's registers.
 *
 * The kernel shows it the threads in the pid namespace of the daemon, and in those below.
 */
#include "daemon/bpf/user-thread.h"
#include "daemon/waiting/bpf/files.h"

char program_license[] SEC("license") = "Dual BSD/GPL";

/* By thread id. The daemon removes the threads that have ended. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, TASK_MARKS_MAX);
    __type(key, int32_t);
    __type(value, TaskMark);
} marks SEC(".maps");

/* NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): libbpf's macro covers every size */

/* It is an int in old kernels and a byte in new ones, and this macro reads either. */
static bool is_on_cpu(const struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD(task, on_cpu);
}

static bool is_frozen(const struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD(task, frozen);
}

static bool is_in_iowait(const struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD(task, in_iowait);
}

/* NOLINTEND(clang-analyzer-core.uninitialized.Assign) */

/* The thread's id in the daemon's namespace, or 0 if it is outside. */
static int32_t id_of(const struct task_struct *task)
{
    uint64_t level = bpf_get_current_task_btf()->thread_pid->level;
    if (level == 0)
        return task->pid;
    const struct pid *pid = task->thread_pid;
    int32_t id = 0;
    if (pid->level >= level)
        bpf_probe_read_kernel(&id, sizeof(id),
                              (const void *)BPF_CORE_READ(task, thread_pid) +
                                  bpf_core_field_offset(struct pid, numbers) +
                                  level * bpf_core_type_size(struct upid));
    return id;
}

static bool is_marked(const struct task_struct *task)
{
    int32_t tid = id_of(task);
    const TaskMark *mark = bpf_map_lookup_elem(&marks, &tid);
    return mark && mark->start_time == task->start_time;
}

/*
 * A thread stays followed once it has a mark, even as an orphan. Threads come in the order of their
 * ids, so one whose id has wrapped around is found a pass later than its parent.
 */
static bool is_followed(const struct task_struct *task)
{
    return query.pid == 0 || id_of(task->group_leader) == query.pid ||
           is_marked(task->group_leader) || is_marked(task->real_parent);
}

/* Without CONFIG_FAIR_GROUP_SCHED nothing leads there. */
static const struct rq *run_queue_of(const struct task_struct *task)
{
    return bpf_core_field_exists(task->se.cfs_rq) ? BPF_CORE_READ(task, se.cfs_rq, rq) : 0;
}

static bool was_displaced_by_us(const struct task_struct *task)
{
    const struct task_struct *self = bpf_get_current_task_btf();
    return task->sched_info.last_queued == self->sched_info.last_arrival &&
           run_queue_of(task) == run_queue_of(self);
}

static char state_of(const struct task_struct *task)
{
    unsigned state = task->__state;
    if (task->exit_state != 0)
        return STATE_ZOMBIE;
    if (is_on_cpu(task))
        return STATE_ON_CPU;
    if (state & (TASK_STOPPED | TASK_TRACED | TASK_FROZEN))
        return 'T';
    if (state & (TASK_NOLOAD | TASK_PARKED))
        return 'I';
    if (state & TASK_UNINTERRUPTIBLE)
        return 'D';
    if (state & TASK_INTERRUPTIBLE)
        return is_frozen(task) ? 'T' : 'S';
    return was_displaced_by_us(task) ? STATE_ON_CPU : STATE_RUNNABLE;
}

/*
 * The kernel adds a wait to run_delay when it ends, so the one under way is added here. The run
 * queue's clock may be behind, which only leaves more for the next pass.
 */
static uint64_t run_delay_of(const struct task_struct *task)
{
    uint64_t delay_ns = *(const volatile unsigned long long *)&task->sched_info.run_delay;
    uint64_t queued_ns = *(const volatile unsigned long long *)&task->sched_info.last_queued;
    if (queued_ns == 0 || task->__state != 0)
        return delay_ns;
    const struct rq *queue = run_queue_of(task);
    uint64_t now_ns = BPF_CORE_READ(queue, clock);
    return delay_ns + (now_ns > queued_ns ? now_ns - queued_ns : 0);
}

/* A reader of the process's memory would queue behind a writer, even one that is itself waiting. */
static bool memory_is_locked(const struct task_struct *task)
{
    const struct mm_struct *memory = BPF_CORE_READ(task, mm);
    return bpf_core_field_exists(memory->mmap_lock.count) &&
           BPF_CORE_READ(memory, mmap_lock.count.counter) &
               (RWSEM_WRITER_LOCKED | RWSEM_FLAG_WAITERS);
}

static void describe_call(const struct task_struct *task, uint64_t stack_top)
{
    const uint8_t positions[] = {PT_ARGUMENTS};
#pragma unroll
    for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
        record.arguments[i] = record.registers[positions[i]];

    uint64_t number = (uint32_t)record.syscall;
    barrier_var(number); /* or clang checks one copy and uses another, which Linux 6.1 rejects */
    if (number >= SYSCALL_NUMBERS || record.state == STATE_RUNNABLE)
        return;
    uint8_t source = query.file_sources[number];
    if (source == FILE_FROM_FD)
        describe_file((uint64_t)file_of(task, record.arguments[0]));
    else if (source == FILE_FROM_POLL)
        describe_poll(as_number(task), stack_top);
    else if (source == FILE_FROM_LOOKUP)
        describe_lookup(task);
}

static bool has_name_of_worker(const struct task_struct *task)
{
    static const char prefix[] = "perfsnap";
    char name[sizeof(prefix) - 1];
    bpf_core_read(name, sizeof(name), &task->comm);
    for (uint32_t i = 0; i < sizeof(name); i++)
        if (name[i] != prefix[i])
            return false;
    return true;
}

/* As in recording/waiters.c, which leaves their sleep out. */
static bool is_own(const struct task_struct *task)
{
    return query.own_pid != 0 && (record.pid == query.own_pid ||
                                  (id_of(task->real_parent->group_leader) == query.own_pid &&
                                   has_name_of_worker(task->group_leader)));
}

static void clear_wait(void)
{
    record.is_kernel_thread = record.has_registers = false;
    record.registers[PT_PC] = record.frame_count = 0;
    record.syscall = SYSCALL_NUMBER_NONE;
    __builtin_memset(&record.file, 0, __builtin_offsetof(TaskFile, name));
}

static void describe_wait(struct task_struct *task)
{
    long bytes = bpf_get_task_stack(task, record.frames, sizeof(record.frames), 0);
    record.frame_count = bytes > 0 ? (uint64_t)bytes / sizeof(record.frames[0]) : 0;
    record.in_iowait = is_in_iowait(task);
    record.memory_is_locked = memory_is_locked(task);

    /* The workers of io_uring and vhost belong to a process, but never run its code. */
    uint64_t saved = as_number((void *)bpf_task_pt_regs(task));
    bpf_probe_read_kernel(record.registers, sizeof(record.registers), (void *)saved);
    record.is_kernel_thread = task->flags & PF_KTHREAD || record.registers[PT_PC] == 0;
    record.has_registers = !record.is_kernel_thread;
    if (record.is_kernel_thread)
        return;
    record.thread_pointer = thread_pointer_of(task);
    record.own_tid = own_id_of(task);
    record.syscall = (int32_t)record.registers[PT_SYSCALL];
    if (record.syscall != SYSCALL_NUMBER_NONE && PT_IS_32_BIT(record.registers[PT_MODE]))
        record.syscall = SYSCALL_NUMBER_UNKNOWN;
    describe_call(task, saved);
}

static void describe_thread(struct task_struct *task, const TaskMark *mark)
{
    record.pid = id_of(task->group_leader);
    record.state = (char)mark->state;
    record.start_time = mark->start_time;
    record.run_delay_ns = run_delay_of(task);
    record.cgroup_id = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
    record.cgroup_set = mark->cgroups;
    if (record.state == STATE_ON_CPU || record.state == STATE_ZOMBIE)
        return;
    record.run_check = (RunCheck){as_number(task), mark->switches};
    clear_wait();
    if (record.state != 'S' || !is_own(task))
        describe_wait(task);
    if (is_on_cpu(task) || task->nvcsw + task->nivcsw != mark->switches)
        record.state = STATE_ON_CPU; /* it ran while it was read */
}

static bool has_moved(const TaskMark *before, const TaskMark *now)
{
    return !before || now->state == STATE_ON_CPU || now->state == STATE_RUNNABLE ||
           now->state != before->state || now->switches != before->switches ||
           now->start_time != before->start_time || now->cgroups != before->cgroups;
}

SEC("iter/task")
int sample_tasks(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || !(is_followed(task) || is_marked(task)))
        return 0;
    TaskHeader header = {.tid = id_of(task)};
    TaskMark mark = {.start_time = task->start_time,
                     .switches = task->nvcsw + task->nivcsw,
                     .cgroups = (uint64_t)BPF_CORE_READ(task, cgroups),
                     .state = state_of(task)};
    if (!has_moved(bpf_map_lookup_elem(&marks, &header.tid), &mark)) {
        bpf_seq_write(context->meta->seq, &header, sizeof(header));
        return 0;
    }

    record.header = (TaskHeader){header.tid, true};
    describe_thread(task, &mark);
    mark.state = (uint8_t)record.state;
    /* If the kernel's buffer is full, the program runs again for the same thread. */
    if (bpf_seq_write(context->meta->seq, &record, sizeof(record)) == 0)
        bpf_map_update_elem(&marks, &header.tid, &mark, BPF_ANY);
    return 0;
}

/*
 * It is attached to nothing: the daemon calls it once it has copied a thread's stack. A thread that
 * has been freed meanwhile is safe to read, and does not match, as it ran in order to end.
 */
SEC("raw_tp")
int has_run(const RunCheck *check)
{
    const struct task_struct *task = (void *)check->task_address;
    return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) ||
           BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw) != check->switches;
}

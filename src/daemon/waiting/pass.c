#include "daemon/waiting/pass.h"

#include <string.h>

#include "daemon/scripts/walk-registers.h"
#include "daemon/waiting/syscalls.h"
#include "daemon/waiting/target.h"

void pass_free(Pass *pass)
{
    VEC_FOREACH (data, &pass->data) {
        free((*data)->stack);
        free((*data)->script);
        free(*data);
    }
    VEC_DEINIT(&pass->data);
    VEC_DEINIT(&pass->samples);
    free(pass);
}

static TaskState task_state_of(char letter)
{
    switch (letter) {
    case STATE_RUNNABLE:
        return TASK_STATE_RUNNABLE;
    case 'D':
        return TASK_STATE_UNINTERRUPTIBLE;
    case 'I':
        return TASK_STATE_IDLE;
    case 'T':
        return TASK_STATE_STOPPED;
    default:
        return TASK_STATE_SLEEPING;
    }
}

static WaitState wait_state_of(const TaskRecord *record)
{
    WaitState state = {.task = task_state_of(record->state),
                       .file_type = target_type(&record->file),
                       .flags = (record->is_kernel_thread ? WAIT_OF_KERNEL_THREAD : 0) |
                                (record->in_iowait ? WAIT_IN_IOWAIT : 0) |
                                (record->file.awaits_room ? WAIT_TO_WRITE : 0)};
    syscall_classify(record->syscall, record->arguments, &state);
    return state;
}

/* In the order of the architecture's `sample_mask`. */
static void set_registers(const TaskRecord *record, SampleData *data, Sample *sample)
{
#ifdef __x86_64__
    /* ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15 */
    static const uint8_t positions[] = {10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0};
    for (size_t i = 0; i < ARRAY_LEN(positions); i++)
        data->registers[i] = record->registers[positions[i]];
#else
    memcpy(data->registers, record->registers, sizeof(data->registers));
#endif
    sample->registers = data->registers;
    sample->is_64_bit = !PT_IS_32_BIT(record->registers[PT_MODE]);
}

/* Lays the frames out as perf does, whose first is an instruction and no return address. */
static void set_chain(const TaskRecord *record, SampleData *data, Sample *sample)
{
    size_t count = MIN(record->frame_count, TASK_FRAMES_MAX);
    if (count > 0) {
        data->chain[0] = (uint64_t)PERF_CONTEXT_KERNEL;
        memcpy(&data->chain[1], record->frames, count * sizeof(*record->frames));
        sample->mode = PERF_RECORD_MISC_KERNEL;
        sample->address = --data->chain[1];
        sample->chain = data->chain;
        sample->chain_length = 1 + count;
        sample->chain_is_full = count == TASK_FRAMES_MAX;
    } else if (!record->is_kernel_thread && record->registers[PT_PC] != 0) {
        sample->mode = PERF_RECORD_MISC_USER;
        sample->address = record->registers[PT_PC];
        sample->chain_is_full = !record->has_registers;
    }
}

/* The unwinder needs the registers, but a walker may do without them. */
static bool has_stack_to_copy(const TaskSamplerPlan *plan, const TaskRecord *record)
{
    if (record->pid == plan->own_pid && record->state == 'S')
        return false;
    ProcessPlan unused;
    return record->has_registers || plan_table_get(plan->plans, record->pid, &unused);
}

static int add_wait(Pass *pass, const TaskSamplerPlan *plan, const TaskRecord *record,
                    TaskSample *out)
{
    CLEANUP(buffer_deinit) Buffer on = {0};
    if (plan->wants_targets)
        target_append_name(&record->file, &on);
    TRY(buffer_status(&on));
    TRY(VEC_RESERVE(&pass->data, 1));
    SampleData *data = TRY_ALLOC(malloc(sizeof(*data) + on.size + 1));
    *data =
        (SampleData){.index = pass->samples.count,
                     .lacks_stack = plan->stack_copy_bytes > 0 && has_stack_to_copy(plan, record),
                     .memory_is_locked = record->memory_is_locked,
                     .thread = {.thread_pointer = record->thread_pointer,
                                .tid = (uint32_t)record->own_tid,
                                .is_main = record->header.tid == record->pid},
                     .run_check = record->run_check};
    walk_thread_set_registers(&data->thread, record->registers);
    pass->data.items[pass->data.count++] = data;
    pass->bytes += sizeof(*data) + on.size;

    out->on = memcpy(data->on, buffer_text(&on), on.size + 1);
    out->state = wait_state_of(record);
    set_chain(record, data, &out->sample);
    if (record->has_registers)
        set_registers(record, data, &out->sample);
    return 0;
}

static TaskSample blank_sample(const Pass *pass, pid_t pid, pid_t tid)
{
    return (TaskSample){.sample = {.time_ns = pass->public.time_ns, .pid = pid, .tid = tid},
                        .on = ""};
}

static int add_sample(Pass *pass, const TaskSample *sample)
{
    TRY(VEC_PUSH(&pass->samples, *sample));
    pass->bytes += sizeof(*sample);
    pass->public.samples = pass->samples.items;
    pass->public.count = pass->samples.count;
    return 0;
}

int pass_add_record(Pass *pass, const TaskSamplerPlan *plan, const TaskRecord *record,
                    uint64_t run_delay_ns)
{
    TaskSample sample = blank_sample(pass, record->pid, record->header.tid);
    sample.sample.cgroup_id = record->cgroup_id;
    sample.cgroup_set = record->cgroup_set;
    sample.run_delay_ns = run_delay_ns;
    sample.on_cpu = record->state == STATE_ON_CPU;
    if (!sample.on_cpu)
        TRY(add_wait(pass, plan, record, &sample));
    return add_sample(pass, &sample);
}

int pass_add_end(Pass *pass, pid_t pid, pid_t tid)
{
    TaskSample sample = blank_sample(pass, pid, tid);
    sample.ended = true;
    return add_sample(pass, &sample);
}

/*
 * Runs at each sample, and writes a WalkRecord if the process has a plan. It always lets the
 * sample through. It needs Linux 6.1, to use a hash map that grows in an NMI.
 */
#include "common/runtime/walk.h"
#include "daemon/bpf/pid-namespace.h"
#include "daemon/bpf/user-thread.h"
#include "daemon/scripts/walk-record.h"
#include "daemon/scripts/walk-registers.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

enum {
    KEEP_SAMPLE = 1,
    FORKS_MAX = 3, /* generations that inherit a plan before the daemon has seen them */
    HINTS = 4096,  /* threads that share a slot only search more often */
    FRAME_RECORD_BYTES = 16,
};

const volatile WalkQuery query SEC(".rodata.query");

/* By pid. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, PLANS_MAX);
    __type(key, int32_t);
    __type(value, ProcessPlan);
} plans SEC(".maps");

/* The daemon sets its size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

typedef struct Scratch {
    uint64_t registers[PT_WORDS];
    WalkThread thread;
    ScriptWalk walk;
    uint64_t frame_record, outermost_address;

    WalkRecord record;
    uint64_t stack[SCRIPT_STACK_ROOM_BYTES / sizeof(uint64_t) + WALK_FRAME_SPS_MAX];
} Scratch;

/* Too large for BPF's stack. The kernel runs one such program at a time on a CPU. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, Scratch);
} scratch SEC(".maps");

typedef struct Hint {
    uint64_t thread, value;
} Hint;

Hint hints[HINTS];

typedef struct Walking {
    const WalkPlan *plan;
    Scratch *scratch;
} Walking;

static __always_inline bool walk_read(__attribute__((unused)) const WalkThread *thread,
                                      uint64_t address, void *out, uint32_t size)
{
    return bpf_probe_read_user(out, size, (const void *)address) == 0;
}

/* It is attached to nothing. The daemon runs it once, as itself. */
SEC("raw_tp")
int note_daemon(void)
{
    note_our_namespace((const void *)bpf_get_current_task());
    return 0;
}

/* A process that has not called exec since its fork has its parent's memory, and so its plan. */
static const ProcessPlan *find_plan(const struct task_struct *task)
{
    for (int i = 0; i <= FORKS_MAX; i++) {
        const struct task_struct *leader = task->group_leader;
        int32_t pid = our_level == 0 ? leader->pid : id_in_our_namespace(leader);
        const ProcessPlan *plan = bpf_map_lookup_elem(&plans, &pid);
        if (plan || !(leader->flags & PF_FORKNOEXEC))
            return plan;
        task = leader->real_parent;
    }
    return 0;
}

/* The registers are the user's, whether or not the sample was taken in the kernel. */
static bool describe_thread(struct task_struct *task, Scratch *out)
{
    bpf_probe_read_kernel(out->registers, sizeof(out->registers), (void *)bpf_task_pt_regs(task));
    walk_thread_set_registers(&out->thread, out->registers);
    out->thread.thread_pointer = thread_pointer_of(task);
    out->thread.tid = own_id_of(task);
    out->thread.is_main = task->pid == task->group_leader->pid;
    return out->registers[PT_PC] != 0 && !PT_IS_32_BIT(out->registers[PT_MODE]);
}

static long take_step(__attribute__((unused)) uint32_t index, const Walking *walking)
{
    Scratch *out = walking->scratch;
    return !walk_advance(walking->plan, &out->thread, &out->walk, (ScriptStack *)out->stack,
                         query.max_frames);
}

static void walk_stack(const struct task_struct *task, const ProcessPlan *plan, Scratch *out)
{
    Hint *hint = &hints[(uint32_t)task->pid % HINTS];
    uint64_t thread = task->start_time ^ plan->id;
    out->thread.hint = hint->thread == thread ? hint->value : 0;
    walk_start(&out->walk, (ScriptStack *)out->stack, plan->id);
    bpf_loop(WALK_MAX_STEPS, take_step, &(Walking){&plan->walk, out}, 0);
    *hint = (Hint){thread, out->thread.hint};
}

/* Follows the frame pointers as the kernel does for the chain, which lacks their addresses. */
static long add_frame_sp(uint32_t index, const Walking *walking)
{
    Scratch *out = walking->scratch;
    ScriptStack *stack = (ScriptStack *)out->stack;
    uint64_t record = out->frame_record;
    uint64_t frame_sp = index == 0 ? out->thread.stack_pointer : record + FRAME_RECORD_BYTES;
    if (index > 0 && (!walk_read(0, record, &out->frame_record, sizeof(record)) ||
                      record < out->thread.stack_pointer))
        return 1;

    uint64_t word = script_stack_bytes(stack) / sizeof(uint64_t);
    barrier_var(word);
    if (word >= sizeof(out->stack) / sizeof(uint64_t))
        return 1;
    out->stack[word] = frame_sp;
    stack->frame_sp_count++;
    return frame_sp > out->outermost_address;
}

/* The unwinder finds the stack pointers within the copy of the stack, so mostly none are needed. */
static void add_frame_sps(Scratch *out)
{
    const ScriptStack *stack = (ScriptStack *)out->stack;
    uint64_t last = (uint64_t)stack->frame_count - 1;
    barrier_var(last);
    if (!query.has_chains || last >= SCRIPT_STACK_MAX_FRAMES)
        return;
    uint64_t address = stack->frames[last].stack_address;
    out->outermost_address = address != 0 ? address : UINT64_MAX;
    out->frame_record = out->thread.frame_pointer;
    if (out->outermost_address >= out->thread.stack_pointer + query.stack_copy_bytes)
        bpf_loop(WALK_FRAME_SPS_MAX, add_frame_sp, &(Walking){0, out}, 0);
}

static void describe_sample(const struct bpf_perf_event_data_kern *sample, WalkRecord *out)
{
    const struct perf_event *event = BPF_CORE_READ(sample, event);
    event = BPF_CORE_READ(event, parent) ?: event;
    out->event_id = BPF_CORE_READ(event, id);
    const struct perf_buffer *buffer = BPF_CORE_READ(event, rb);
    out->ring_position = BPF_CORE_READ(buffer, head.a.counter);
    out->time_ns = bpf_ktime_get_ns();
}

static uint64_t wakeup_flag(void)
{
    bool is_filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= query.wakeup_bytes;
    return is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

SEC("perf_event")
int walk_sample(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const ProcessPlan *plan = task->mm ? find_plan(task) : 0;
    Scratch *out = plan ? bpf_map_lookup_elem(&scratch, &(uint32_t){0}) : 0;
    if (!out || !describe_thread(task, out))
        return KEEP_SAMPLE;

    walk_stack(task, plan, out);
    const ScriptStack *stack = (ScriptStack *)out->stack;
    if (script_stack_is_empty(stack))
        return KEEP_SAMPLE;
    add_frame_sps(out);
    describe_sample((const void *)as_number(context), &out->record);
    uint64_t wakeup = wakeup_flag();
    uint64_t bytes = script_stack_bytes(stack);
    barrier_var(bytes);
    if (bytes <= sizeof(out->stack))
        bpf_ringbuf_output(&ring, &out->record, sizeof(out->record) + bytes, wakeup);
    return KEEP_SAMPLE;
}

/*
 * Writes an ExecRecord when a process has called exec, and another when it exits. It wakes nobody.
 * It keeps to what Linux 5.10 has, and so reads tasks through bpf_probe_read_kernel().
 */
#include "daemon/bpf/pid-namespace.h"
#include "daemon/processes/exec-record.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile ExecQuery query SEC(".rodata.query");

/* The daemon sets its size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

typedef struct LongRecord {
    ExecRecord record;
    char arguments[EXEC_ARGUMENTS_MAX_BYTES];
} LongRecord;

/* Too large for BPF's stack. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, LongRecord);
} scratch SEC(".maps");

/* The daemon's root folder. The pointer is only ever compared. */
const void *our_root;

/* It is attached to nothing. The daemon runs it once, as itself. */
SEC("raw_tp")
int note_daemon(void)
{
    const struct task_struct *task = (const void *)bpf_get_current_task();
    note_our_namespace(task);
    our_root = BPF_CORE_READ(task, fs, root.dentry);
    return 0;
}

/* The id of a main thread in the daemon's namespace, or 0 if it is outside. */
static int32_t pid_of(const struct task_struct *task)
{
    return our_level == 0 ? (int32_t)bpf_get_current_pid_tgid() : id_in_our_namespace(task);
}

static bool describe(const struct task_struct *task, ExecRecord *record)
{
    const struct cred *credentials = BPF_CORE_READ(task, real_cred);
    record->time_ns = bpf_ktime_get_ns();
    record->pid = pid_of(task);
    record->uid = BPF_CORE_READ(credentials, euid.val);
    record->is_set_id = record->uid != (uint32_t)bpf_get_current_uid_gid();
    record->has_our_root = BPF_CORE_READ(task, fs, root.dentry) == our_root;
    bpf_get_current_comm(record->name, sizeof(record->name));
    return record->pid != 0;
}

/* The exec has just written them, so they are in memory. Returns how many bytes it has copied. */
static uint64_t copy_arguments(const struct task_struct *task, char *out)
{
    if (query.argument_bytes == 0)
        return 0;
    const struct mm_struct *memory = BPF_CORE_READ(task, mm);
    uint64_t start = BPF_CORE_READ(memory, arg_start);
    uint64_t bytes = BPF_CORE_READ(memory, arg_end) - start;
    if (bytes > query.argument_bytes)
        bytes = query.argument_bytes;
    return bpf_probe_read_user(out, bytes, (const void *)start) == 0 ? bytes : 0;
}

SEC("raw_tp/sched_process_exec")
int note_exec(void)
{
    const struct task_struct *task = (const void *)bpf_get_current_task();
    LongRecord *out = bpf_map_lookup_elem(&scratch, &(uint32_t){0});
    if (out && describe(task, &out->record))
        bpf_ringbuf_output(&ring, out, sizeof(out->record) + copy_arguments(task, out->arguments),
                           BPF_RB_NO_WAKEUP);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int note_exit(void)
{
    uint64_t ids = bpf_get_current_pid_tgid();
    if (ids >> 32 != (uint32_t)ids)
        return 0;
    ExecRecord record;
    __builtin_memset(&record, 0, sizeof(record)); /* the verifier looks at the padding too */
    record.is_exit = true;
    if (describe((const void *)bpf_get_current_task(), &record))
        bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP);
    return 0;
}

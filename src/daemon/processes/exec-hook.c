#include "daemon/processes/exec-hook.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "common/base/log.h"
#include "daemon/bpf/loader.h"
#include "daemon/jobs/cpu-meter.h"
#include "daemon/processes/exec-record.h"

/*
 * The side-band rings wake their reader after some 100 processes a CPU, and hold 300. This holds as
 * many, or with arguments as many whose arguments take 700 bytes.
 */
#define RING_BYTES_PER_CPU (32 * KIB)
#define RING_MIN_BYTES (256 * KIB)
#define RING_MAX_BYTES (2 * MIB)
enum { RING_FACTOR_FOR_ARGUMENTS = 8 };

extern const BpfProgram exec_hook_program;

struct ExecHook {
    ExecHookPlan plan;
    struct bpf_object *object;
    struct bpf_link *at_exec, *at_exit;
    struct ring_buffer *ring;
    size_t ring_bytes;
    size_t drained_bytes; /* in this round */
};

static size_t ring_bytes_for(const ExecHookPlan *plan)
{
    size_t wanted_bytes = RING_BYTES_PER_CPU * (size_t)get_nprocs_conf();
    size_t bytes = RING_MIN_BYTES;
    while (bytes < wanted_bytes && bytes < RING_MAX_BYTES)
        bytes *= 2;
    return plan->argument_bytes > 0 ? bytes * RING_FACTOR_FOR_ARGUMENTS : bytes;
}

/* A negative result ends the round, which processes that keep coming would otherwise prolong. */
static int take_record(void *context, void *data, size_t size)
{
    ExecHook *hook = context;
    const ExecRecord *record = data;
    ProcessReading reading = {
        .kind = record->is_exit ? READING_AT_EXIT : READING_AT_EXEC,
        .time_ns = record->time_ns,
        .pid = record->pid,
        .uid = record->uid,
        .has_our_root = record->has_our_root,
        .is_set_id = record->is_set_id,
    };
    memcpy(reading.name, record->name, sizeof(reading.name));
    if (size > sizeof(*record))
        buffer_append(&reading.arguments, record + 1, size - sizeof(*record));
    hook->plan.sink(hook->plan.context, &reading);

    hook->drained_bytes += (BPF_RINGBUF_HDR_SZ + size + 7) / 8 * 8;
    return hook->drained_bytes < hook->ring_bytes ? 0 : -ENOBUFS;
}

static int attach(const ExecHook *hook, const char *name, struct bpf_link **out)
{
    const struct bpf_program *program = bpf_object__find_program_by_name(hook->object, name);
    cpu_meter_add_program(bpf_program__fd(program));
    *out = bpf_program__attach(program);
    return *out ? 0 : negative_errno();
}

static int load(ExecHook *hook)
{
    ExecQuery query = {(uint32_t)MIN(hook->plan.argument_bytes, EXEC_ARGUMENTS_MAX_BYTES)};
    TRY(bpf_loader_open(&exec_hook_program, &query, sizeof(query), &hook->object));
    struct bpf_map *ring = bpf_object__find_map_by_name(hook->object, "ring");
    TRY(bpf_map__set_max_entries(ring, (uint32_t)hook->ring_bytes));
    TRY(bpf_object__load(hook->object));
    hook->ring = ring_buffer__new(bpf_map__fd(ring), take_record, hook, NULL);
    if (!hook->ring)
        return negative_errno();

    LIBBPF_OPTS(bpf_test_run_opts, once);
    const struct bpf_program *first = bpf_object__find_program_by_name(hook->object, "note_daemon");
    TRY(bpf_prog_test_run_opts(bpf_program__fd(first), &once));
    TRY(attach(hook, "note_exec", &hook->at_exec));
    return attach(hook, "note_exit", &hook->at_exit);
}

int exec_hook_new(const ExecHookPlan *plan, ExecHook **out, Error *error)
{
    TRY(bpf_loader_check(error));
    ExecHook *hook = TRY_ALLOC(malloc(sizeof(*hook)));
    *hook = (ExecHook){.plan = *plan, .ring_bytes = ring_bytes_for(plan)};
    int r = load(hook);
    if (r < 0) {
        exec_hook_free(hook);
        return bpf_loader_explain(r, "5.10", error);
    }
    *out = hook;
    return 0;
}

void exec_hook_free(ExecHook *hook)
{
    if (!hook)
        return;
    bpf_link__destroy(hook->at_exec);
    bpf_link__destroy(hook->at_exit);
    ring_buffer__free(hook->ring);
    for (struct bpf_program *program = NULL;
         hook->object && (program = bpf_object__next_program(hook->object, program));)
        cpu_meter_remove_program(bpf_program__fd(program));
    bpf_object__close(hook->object);
    free(hook);
}

void exec_hook_drain(ExecHook *hook)
{
    hook->drained_bytes = 0;
    ring_buffer__consume(hook->ring);
    size_t longest_bytes = BPF_RINGBUF_HDR_SZ + sizeof(ExecRecord) + hook->plan.argument_bytes;
    if (hook->drained_bytes + longest_bytes >= hook->ring_bytes)
        log_warning(0, "processes started faster than they were noted; some may lack their users");
}

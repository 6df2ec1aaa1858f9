#include "daemon/scripts/walk-hook.h"

#include <bpf/bpf.h>

#include "daemon/bpf/loader.h"
#include "daemon/jobs/cpu-meter.h"

#define LINUX_VERSION "6.1"
#define RECORD_MAX_BYTES                                                                           \
    (BPF_RINGBUF_HDR_SZ + sizeof(WalkRecord) + sizeof(ScriptStack) +                               \
     SCRIPT_STACK_MAX_FRAMES * sizeof(ScriptFrame) + WALK_FRAME_SPS_MAX * sizeof(uint64_t))

extern const BpfProgram walk_hook_program;

struct WalkHook {
    struct bpf_object *object;
    int plans_fd;
    struct ring_buffer *ring;
    size_t ring_bytes;

    /* Of the drain under way. */
    Buffer *out;
    size_t drained_bytes;
};

/* It is written out, as libbpf takes milliseconds to probe the kernel before it loads an object. */
static int load_stub(WalkStub *stub)
{
    stub->map_fd = TRY(bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "walk_hook", sizeof(uint32_t),
                                      sizeof(uint32_t), 1, NULL));
    /* bpf_tail_call(context, map, 0); return 1; */
    const struct bpf_insn code[] = {
        {BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, .imm = stub->map_fd},
        {0},
        {BPF_ALU64 | BPF_MOV, BPF_REG_3, .imm = 0},
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call},
        {BPF_ALU64 | BPF_MOV, BPF_REG_0, .imm = 1},
        {BPF_JMP | BPF_EXIT, .imm = 0},
    };
    stub->program_fd = TRY(bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "walk_stub", "Dual BSD/GPL",
                                         code, ARRAY_LEN(code), NULL));
    cpu_meter_add_program(stub->program_fd); /* the time of a tail call counts as its caller's */
    return 0;
}

int walk_stub_open(WalkStub *stub, Error *error)
{
    TRY(bpf_loader_check(error));
    int r = load_stub(stub);
    return r < 0 ? bpf_loader_explain(r, LINUX_VERSION, error) : 0;
}

void walk_stub_close(WalkStub *stub)
{
    cpu_meter_remove_program(stub->program_fd);
    closep(&stub->program_fd);
    closep(&stub->map_fd);
}

/* A negative result ends the drain, which samples that keep coming would otherwise prolong. */
static int take_record(void *context, void *data, size_t size)
{
    WalkHook *hook = context;
    buffer_append(hook->out, data, size);
    hook->drained_bytes += BPF_RINGBUF_HDR_SZ + size;
    return hook->drained_bytes < hook->ring_bytes ? 0 : -ENOBUFS;
}

static int program_fd(const WalkHook *hook, const char *name)
{
    return bpf_program__fd(bpf_object__find_program_by_name(hook->object, name));
}

static int load(WalkHook *hook, const WalkQuery *query)
{
    TRY(bpf_loader_open(&walk_hook_program, query, sizeof(*query), &hook->object));
    struct bpf_map *ring = bpf_object__find_map_by_name(hook->object, "ring");
    TRY(bpf_map__set_max_entries(ring, (uint32_t)hook->ring_bytes));
    TRY(bpf_object__load(hook->object));
    hook->plans_fd = TRY(bpf_object__find_map_fd_by_name(hook->object, "plans"));
    hook->ring = ring_buffer__new(bpf_map__fd(ring), take_record, hook, NULL);
    if (!hook->ring)
        return negative_errno();
    LIBBPF_OPTS(bpf_test_run_opts, once);
    return bpf_prog_test_run_opts(program_fd(hook, "note_daemon"), &once);
}

int walk_hook_new(const WalkQuery *query, size_t ring_bytes, WalkHook **out, Error *error)
{
    WalkHook *hook = TRY_ALLOC(malloc(sizeof(*hook)));
    *hook = (WalkHook){.ring_bytes = ring_bytes};
    int r = load(hook, query);
    if (r < 0) {
        walk_hook_free(hook);
        return bpf_loader_explain(r, LINUX_VERSION, error);
    }
    *out = hook;
    return 0;
}

void walk_hook_free(WalkHook *hook)
{
    if (!hook)
        return;
    ring_buffer__free(hook->ring);
    bpf_object__close(hook->object);
    free(hook);
}

int walk_hook_attach(WalkHook *hook, const WalkStub *stub)
{
    int fd = program_fd(hook, "walk_sample");
    return bpf_map_update_elem(stub->map_fd, &(uint32_t){0}, &fd, BPF_ANY);
}

int walk_hook_fd(const WalkHook *hook)
{
    return bpf_object__find_map_fd_by_name(hook->object, "ring");
}

int walk_hook_set_plan(WalkHook *hook, pid_t pid, const ProcessPlan *plan)
{
    return plan ? bpf_map_update_elem(hook->plans_fd, &pid, plan, BPF_ANY)
                : bpf_map_delete_elem(hook->plans_fd, &pid);
}

bool walk_hook_drain(WalkHook *hook, Buffer *out)
{
    hook->out = out;
    hook->drained_bytes = 0;
    ring_buffer__consume(hook->ring);
    return hook->drained_bytes + RECORD_MAX_BYTES < hook->ring_bytes;
}

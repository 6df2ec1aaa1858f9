/* The input is a ring's content. It goes all the way to stacks, with no file opened. */
#include "common/unwind/architecture.h"
#include "daemon/rings/merge.h"
#include "daemon/stacks/resolve.h"
#include "fuzz.h"

enum { RING_BYTES = 8192 };

typedef struct World {
    Processes processes;
    OffsetTable *offsets;
} World;

static void handle(World *world, Ring *ring, const struct perf_event_header *record)
{

    SidebandRecord sideband;
    if (record->type != PERF_RECORD_SAMPLE) {
        if (record_decode_sideband(record, &sideband) == 0)
            processes_apply(&world->processes, &sideband);
        return;
    }

    Sample sample;
    if (record_decode_sample(record, &ring->layout, &sample) < 0)
        return;
    ProcessImage *image = processes_get(&world->processes, sample.pid);
    UnwindContext unwind = {
        .processes = &world->processes,
        .image = image,
        .maps = image->maps,
        .kernel_code = world->processes.kernel_code,
        .offsets = world->offsets,
        .call_graph = CALL_GRAPH_DWARF,
    };
    CallStack stack;
    stack_resolve(&unwind, &sample, &stack);
    for (uint32_t i = 0; i < stack.depth; i++)
        if (stack.frames[i] >= world->offsets->all.count)
            abort();
    if (stack.depth == 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size = MIN(size, (size_t)RING_BYTES) & ~(size_t)7;
    uint64_t words[RING_BYTES / sizeof(uint64_t)] = {0};
    struct perf_event_mmap_page control = {0};
    Ring ring = {
        .layout = {RECORD_BASE_FIELDS | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CGROUP,
                   0, architecture_native()->sample.count, PERF_MAX_STACK_DEPTH},
        .control = &control,
        .data = (uint8_t *)words,
        .data_bytes = RING_BYTES,
        .tail = RING_BYTES - 200, /* so that records wrap */
    };
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)words)[(ring.tail + i) % RING_BYTES] = data[i];
    control.data_head = ring.tail + size;

    World world = {.processes.files.max_bytes = MIB};
    if (offset_table_new(&world.offsets) < 0)
        abort();
    RingMerge merge;
    Ring *rings[] = {&ring}, *from;
    ring_merge_init(&merge, rings, 1, UINT64_MAX);
    for (const struct perf_event_header *record; (record = ring_merge_next(&merge, &from));)
        handle(&world, from, record);
    if (ring.tail != control.data_head)
        abort();
    world.processes.files.now_ns = UINT64_MAX / 2;
    processes_sweep(&world.processes);
    processes_deinit(&world.processes);
    offset_table_unref(world.offsets);
    if (processes_bytes(&world.processes) != 0)
        abort();
    return 0;
}

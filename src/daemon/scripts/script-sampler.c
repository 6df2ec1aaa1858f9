#include "daemon/scripts/script-sampler.h"

#include <sys/sysinfo.h>

#include "common/base/log.h"
#include "daemon/rings/ring-sizes.h"

/* The ring is made for records of this size, which is that of some 40 frames. */
#define RECORD_USUAL_BYTES (2 * KIB)
#define RING_MIN_BYTES (512 * KIB)
#define RING_MAX_BYTES (16 * MIB)
enum { UNKNOWN_RATE_HZ = 4000 };

/* A round starts when the first part of the ring is full. The rest is for a reader that is late. */
enum { RING_PARTS = 4 };
enum { BATCHED_RING_MS = RING_READER_DELAY_MS * RING_PARTS / (RING_PARTS - 1) };
enum { CLIENT_RING_MS = 200 }; /* two of its rounds */

/* A sample reaches its ring within microseconds of its record, unless a hypervisor steps in. */
#define RECORD_GRACE_NS (20 * NS_PER_MS)

#define LOAD_GRACE_NS (2 * NS_PER_S) /* for a load that is under way at the end */

int script_sampler_init(ScriptSampler *sampler, Mailbox *mailbox)
{
    TRY(pool_new(&sampler->pool, "walk-hook", 1, mailbox));
    return plan_table_new(&sampler->plans);
}

void script_sampler_deinit(ScriptSampler *sampler)
{
    pool_free(sampler->pool, LOAD_GRACE_NS);
    walk_stub_close(&sampler->stub);
    walk_hook_free(sampler->hook);
    walk_records_deinit(&sampler->records);
    plan_table_unref(sampler->plans);
}

int script_sampler_open_stub(ScriptSampler *sampler)
{
    const RecordingOptions *options = sampler->options;
    if (options->runtimes == 0 || walk_stub_open(&sampler->stub, &sampler->problem) < 0)
        return -1;
    if (options->on_exec)
        script_sampler_prepare(sampler);
    return sampler->stub.program_fd;
}

/* Loading the hook */

typedef struct LoadJob {
    Job job;
    ScriptSampler *sampler; /* for `finish` alone */
    WalkQuery query;
    uint64_t samples_per_cpu; /* that the ring is to hold */
    WalkHook *hook;
    int result;
    Error error;
} LoadJob;

static size_t ring_bytes_for(uint64_t samples)
{
    size_t bytes = RING_MIN_BYTES;
    while (bytes < samples * RECORD_USUAL_BYTES && bytes < RING_MAX_BYTES)
        bytes *= 2;
    return bytes;
}

static void run_load(Job *job)
{
    LoadJob *load = CONTAINER_OF(job, LoadJob, job);
    size_t ring_bytes = ring_bytes_for(load->samples_per_cpu * (uint64_t)get_nprocs_conf());
    load->query.wakeup_bytes = (uint32_t)(ring_bytes / RING_PARTS);
    load->result = walk_hook_new(&load->query, ring_bytes, &load->hook, &load->error);
}

static void finish_load(Job *job)
{
    LoadJob *load = CONTAINER_OF(job, LoadJob, job);
    ScriptSampler *sampler = load->sampler;
    sampler->is_loading_hook = false;
    int r = load->result < 0 ? load->result : walk_hook_attach(load->hook, &sampler->stub);
    if (r < 0) {
        error_format(&sampler->problem, r, "%s", error_text(&load->error, r));
        log_warning(r, "samples on a CPU have no script frames: %s", sampler->problem.text);
        return;
    }
    sampler->hook = TAKE(load->hook);
    MAP_FOREACH (PlanEntry, entry, &sampler->plans->entries)
        (void)walk_hook_set_plan(sampler->hook, entry->pid, &entry->plan);
}

static void destroy_load(Job *job)
{
    LoadJob *load = CONTAINER_OF(job, LoadJob, job);
    walk_hook_free(load->hook);
    free(load);
}

static uint64_t samples_to_hold(const RecordingOptions *options)
{
    uint64_t ring_ms = options->policy->batches_wakeups ? BATCHED_RING_MS : CLIENT_RING_MS;
    return (options->frequency_hz ?: UNKNOWN_RATE_HZ) * ring_ms / 1000;
}

static WalkQuery query_for(const RecordingOptions *options)
{
    if (options->call_graph == CALL_GRAPH_NONE)
        return (WalkQuery){.max_frames = 1};
    return (WalkQuery){
        .max_frames = SCRIPT_STACK_MAX_FRAMES,
        .stack_copy_bytes = options->call_graph == CALL_GRAPH_DWARF ? options->stack_copy_bytes : 0,
        .has_chains = true,
    };
}

void script_sampler_prepare(ScriptSampler *sampler)
{
    if (sampler->has_tried_hook || sampler->stub.program_fd < 0)
        return;
    LoadJob *load = malloc(sizeof(*load));
    if (!load)
        return;
    *load = (LoadJob){
        .job = {.run = run_load, .finish = finish_load, .destroy = destroy_load},
        .sampler = sampler,
        .query = query_for(sampler->options),
        .samples_per_cpu = samples_to_hold(sampler->options),
    };
    sampler->has_tried_hook = sampler->is_loading_hook = true;
    pool_submit(sampler->pool, &load->job);
}

/* Plans */

/* Gives the walkers the plan of the image that now has this pid, or none. */
static int publish(ScriptSampler *sampler, pid_t pid)
{
    const ProcessImage *image = processes_find(sampler->processes, pid);
    const ProcessPlan *plan = image && image->ended_ns == 0 ? image->plan : NULL;
    const PlanEntry *known = map_get(&sampler->plans->entries, (uint32_t)pid);
    if ((known ? known->plan.id : 0) == (plan ? plan->id : 0))
        return 0;
    int r = plan_table_set(sampler->plans, pid, plan);
    if (sampler->hook)
        (void)walk_hook_set_plan(sampler->hook, pid, r == 0 ? plan : NULL);
    return r;
}

int script_sampler_set_plan(ScriptSampler *sampler, ProcessImage *image, const WalkPlan *plan)
{
    free(TAKE(image->plan));
    if (plan && plan->kind != WALK_KIND_NONE) {
        image->plan = TRY_ALLOC(malloc(sizeof(*image->plan)));
        *image->plan = (ProcessPlan){hash_bytes(plan, sizeof(*plan)) | 1, *plan};
        script_sampler_prepare(sampler);
    }
    return publish(sampler, image->pid);
}

void script_sampler_follow(ScriptSampler *sampler, const SidebandRecord *record)
{
    bool is_fork = record->kind == SIDEBAND_FORK && record->pid != record->parent_pid;
    if (is_fork || record->kind == SIDEBAND_EXEC)
        (void)publish(sampler, record->pid);
}

void script_sampler_sweep(ScriptSampler *sampler)
{
    MAP_FOREACH (PlanEntry, entry, &sampler->plans->entries)
        (void)publish(sampler, entry->pid);
}

/* Records */

void script_sampler_drain(ScriptSampler *sampler, uint64_t now_ns)
{
    if (!sampler->hook)
        return;
    bool had_room = walk_hook_drain(sampler->hook, &sampler->records.bytes);
    if (!had_room && !sampler->has_lost_records)
        log_warning(0, "script frames came faster than they were read; some samples lack them");
    sampler->has_lost_records |= !had_room;
    walk_records_renew(&sampler->records, sampler->kept_from_ns);
    sampler->kept_from_ns = now_ns - RECORD_GRACE_NS;
}

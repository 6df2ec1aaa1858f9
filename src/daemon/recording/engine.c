#include "daemon/recording/engine.h"

#include "daemon/processes/opener.h"
#include "daemon/rings/merge.h"

/*
 * Each wake-up costs more than the few samples that it finds, so the always-on recording is lazy.
 */
#define REST_PROMPT_NS (100 * NS_PER_MS)

/* While processes come and go, and their files must be opened. */
#define REST_LAZY_NS (250 * NS_PER_MS)

#define REST_IDLE_NS (700 * NS_PER_MS)

/* Names are asked for on the beat, and spooled a round later. */
#define BEAT_NS (1900 * NS_PER_MS)

#define SWEEP_NS (900 * NS_PER_MS)

/* Rules are asked for in batches, until a sample has waited so long, or so much waits. */
#define RULES_PROMPT_NS (15 * NS_PER_MS)
#define RULES_LAZY_NS (700 * NS_PER_MS)
#define RULES_URGENT_NS (WAIT_MAX_NS * 6 / 10)
#define RULES_URGENT_BYTES (2 * MIB)

#define CLOCK_JUMP_NS (20 * NS_PER_MS) /* less is the noise of reading two clocks */
#define OPENERS_GRACE_NS (200 * NS_PER_MS)
enum { OPENERS_MAX = 64 }; /* with this many stalled, new files go without names */

int engine_init(Engine *engine, LedgerPlan plan)
{
    const RecordingOptions *options = plan.options;
    Processes *processes = &engine->processes;
    *engine = (Engine){
        .options = options,
        .processes = {.files.max_bytes = options->memory_bytes / 2, .stale_ns = monotonic_ns()},
        .scanner = {.processes = processes,
                    .cgroups = &engine->cgroups,
                    .root_pid = options->pid,
                    .wants_processes = true},
        .intake = {.options = options,
                   .processes = processes,
                   .cgroups = &engine->cgroups,
                   .stats = &engine->stats},
    };
    TRY(mailbox_new(&engine->mailbox));
    TRY(pool_new(&engine->openers, "open", OPENERS_MAX, engine->mailbox));
    engine->scanner.pool = engine->openers;
    TRY(symbolizer_client_init(&engine->client, &processes->files, &options->debug_directories,
                               engine->mailbox));

    plan.files = &processes->files;
    plan.client = &engine->client;
    plan.stats = &engine->stats;
    return ledger_init(&engine->ledger, &plan, engine->mailbox);
}

void engine_deinit(Engine *engine)
{
    pool_free(engine->openers, OPENERS_GRACE_NS);
    symbolizer_client_deinit(&engine->client);
    intake_deinit(&engine->intake);
    ledger_deinit(&engine->ledger);
    mailbox_free(engine->mailbox);
    proc_scanner_deinit(&engine->scanner);
    cgroups_deinit(&engine->cgroups);
    processes_deinit(&engine->processes);
    VEC_FOREACH (ring, &engine->rings)
        ring_free(*ring);
    VEC_DEINIT(&engine->rings);
}

void engine_skip_survey(Engine *engine)
{
    engine->scanner.wants_processes = false;
    engine->surveyed = true;
}

/* From here on, and until the round is over, anything may have happened unseen. */
static void doubt_everything(Engine *engine)
{
    processes_mark_stale(&engine->processes, monotonic_ns());
    engine->scanner.wants_processes = true;
}

int engine_add_ring(Engine *engine, Ring *ring)
{
    TRY(VEC_RESERVE(&engine->rings, 1));
    if (ring->label.event != RING_SIDEBAND)
        ring->meter = TRY(ledger_add_meter(&engine->ledger, ring->label));
    else if (engine->surveyed)
        doubt_everything(engine); /* its CPU has been running for a moment */

    VEC_FOREACH (known, &engine->rings)
        (*known)->replaced |=
            (*known)->label.event == ring->label.event && (*known)->label.cpu == ring->label.cpu;
    return VEC_PUSH(&engine->rings, ring);
}

Ring *engine_take_ring(Engine *engine, bool all)
{
    VEC_FOREACH (slot, &engine->rings) {
        Ring *ring = *slot;
        if (all || (ring->replaced && ring->tail == ring->head)) {
            *slot = engine->rings.items[--engine->rings.count];
            return ring;
        }
    }
    return NULL;
}

static void handle_sideband(Engine *engine, Ring *ring, const SidebandRecord *sideband)
{
    Window *window = engine->ledger.open;
    switch (sideband->kind) {
    case SIDEBAND_NONE:
        break;
    case SIDEBAND_LOST:
        ring->lost_by_records += sideband->number;
        break;
    case SIDEBAND_THROTTLE:
        if (window && ring->label.event != RING_SIDEBAND) {
            window->meters.items[ring->meter].throttled++;
            engine->stats.events[ring->label.event].throttled++;
        }
        break;
    case SIDEBAND_CGROUP:
        if (engine->cgroups.records_hold)
            cgroups_add(&engine->cgroups, sideband->number, sideband->name);
        break;
    default:
        engine->saw_change = true;
        processes_apply(&engine->processes, sideband);
        if (window && (sideband->kind == SIDEBAND_COMM || sideband->kind == SIDEBAND_MMAP))
            intake_follow(&engine->intake, window, sideband->pid, sideband->tid);
    }
}

static void handle_record(void *context, Ring *ring, const struct perf_event_header *record)
{
    Engine *engine = context;
    bool has_samples = ring->label.event != RING_SIDEBAND;
    Sample sample;
    SidebandRecord sideband;
    if (record->type != PERF_RECORD_SAMPLE && record_decode_sideband(record, &sideband) == 0)
        handle_sideband(engine, ring, &sideband);
    else if (record->type == PERF_RECORD_SAMPLE && has_samples && engine->ledger.open &&
             record_decode_sample(record, &ring->layout, &sample) == 0)
        intake_take(&engine->intake, engine->ledger.open, ring->meter, &sample);
    else
        ring->unreadable++;

    /* The kernel tells of a loss only after it, when the samples in between would be misnamed. */
    if (!has_samples && ring->was_full && ring->tail + record->size == ring->head) {
        engine->saw_loss = true;
        doubt_everything(engine);
    }
}

static void count_losses(Engine *engine, Ring *ring)
{
    if (ring->label.event == RING_SIDEBAND) {
        uint64_t lost = ring_take_lost(ring);
        engine->stats.lost_sideband += lost;
        engine->saw_loss |= lost > 0;
    } else if (engine->ledger.open) {
        uint64_t lost = ring_take_lost(ring);
        engine->ledger.open->meters.items[ring->meter].lost += lost;
        engine->stats.events[ring->label.event].lost += lost;
    }
}

static void read_clocks(Engine *engine)
{
    uint64_t epoch_ns = clock_epoch_ns(CLOCK_MONOTONIC);
    engine->now_ns = engine->processes.files.now_ns = monotonic_ns();

    /* The two clocks run at one pace, so that windows meet exactly unless one was set. */
    uint64_t *known_ns = &engine->processes.epoch_ns;
    if (epoch_ns - *known_ns + CLOCK_JUMP_NS > 2 * CLOCK_JUMP_NS)
        *known_ns = epoch_ns;
}

/* The rest of the cap is for the samples that wait, and for tables as they grow. */
static void weigh_memory(Engine *engine)
{
    size_t cap_bytes = engine->options->memory_bytes;
    size_t bytes = processes_bytes(&engine->processes) + ledger_bytes(&engine->ledger);
    engine->stats.memory_bytes = bytes + engine->intake.waiting_bytes;
    engine->intake.reduction = REDUCED_NOTHING;
    if (bytes > cap_bytes / 2)
        engine->intake.reduction = bytes > cap_bytes / 4 * 3 ? REDUCED_DETAIL : REDUCED_STACKS;
}

static void keep_surveying(Engine *engine)
{
    ProcScanner *scanner = &engine->scanner;
    scanner->wants_processes |= TAKE(engine->intake.wants_survey);
    if (engine->intake.unknown_cgroup_id != 0)
        scanner->wanted_cgroup_id = TAKE(engine->intake.unknown_cgroup_id);
    engine->just_surveyed = proc_scanner_advance(scanner, engine->now_ns);
    engine->surveyed |= engine->just_surveyed;
}

void engine_drain(Engine *engine)
{
    read_clocks(engine);
    weigh_memory(engine);

    engine->saw_change = engine->saw_loss = false;
    merge_rings(engine->rings.items, engine->rings.count, engine->now_ns, handle_record, engine);
    VEC_FOREACH (ring, &engine->rings)
        count_losses(engine, *ring);
    if (engine->saw_loss)
        doubt_everything(engine);
    keep_surveying(engine);
}

static bool is_in_a_hurry(const Engine *engine)
{
    uint64_t since_ns = intake_waiting_since_ns(&engine->intake);
    return !engine->options->policy->batches_wakeups || ledger_is_closing(&engine->ledger) ||
           (since_ns != 0 && engine->now_ns - since_ns > RULES_URGENT_NS) ||
           engine->intake.waiting_bytes > RULES_URGENT_BYTES;
}

static void serve_waiting_samples(Engine *engine)
{
    RequestQueue *queue = &engine->client.rules;
    bool answered = TAKE(queue->answered);
    intake_retry(&engine->intake, engine->now_ns, answered || engine->just_surveyed);

    bool hurry = is_in_a_hurry(engine);
    uint64_t pause_ns = hurry ? RULES_PROMPT_NS : RULES_LAZY_NS;
    if (queue->requests > 0 || !engine->intake.oldest ||
        engine->now_ns - engine->rules_asked_ns < pause_ns)
        return;
    engine->rules_asked_ns = engine->now_ns;
    for (Window *window = engine->ledger.oldest; window; window = window->newer)
        symbolizer_client_ask_rules(&engine->client, window->sites, !hurry);
}

static void keep_the_beat(Engine *engine)
{
    if (TAKE(engine->spool_due))
        ledger_spool(&engine->ledger, engine->now_ns);
    if (engine->ledger.open && engine->now_ns >= engine->next_beat_ns) {
        engine->next_beat_ns = engine->now_ns + BEAT_NS;
        engine->intake.beat++;
        symbolizer_client_ask_names(&engine->client, engine->ledger.open->sites, true);
        engine->spool_due = true;
    }
}

static void sweep(Engine *engine)
{
    if (engine->now_ns < engine->next_sweep_ns)
        return;
    engine->next_sweep_ns = engine->now_ns + SWEEP_NS;
    if (!proc_scanner_is_busy(&engine->scanner))
        processes_sweep(&engine->processes);
    files_sweep(&engine->processes.files, symbolizer_client_forget, &engine->client);
}

void engine_follow_up(Engine *engine)
{
    serve_waiting_samples(engine);
    open_wanted_files(&engine->processes, engine->openers,
                      !engine->intake.oldest || !is_in_a_hurry(engine));
    engine->opens_wait = pool_tend(engine->openers);
    keep_the_beat(engine);
    ledger_advance(&engine->ledger, engine->now_ns);
    sweep(engine);

    engine->stats.processes = engine->processes.programs.entries.count;
    engine->stats.files = engine->processes.files.open_count;
    engine->stats.last_round_ns = engine->now_ns;
}

uint64_t engine_rest_ns(const Engine *engine)
{
    if (is_in_a_hurry(engine) && engine->intake.oldest && engine->client.rules.requests == 0)
        return RULES_PROMPT_NS;
    if (engine->opens_wait)
        return POOL_STALL_NS;
    if (is_in_a_hurry(engine) || engine->scanner.wants_processes)
        return REST_PROMPT_NS;
    return engine->saw_change || engine->intake.oldest ? REST_LAZY_NS : REST_IDLE_NS;
}

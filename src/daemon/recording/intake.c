#include "daemon/recording/intake.h"

#include <malloc.h>

#include "daemon/processes/filter.h"
#include "daemon/stacks/unwinder.h"

#define WAITING_MAX_BYTES (32 * MIB) /* or a quarter of the memory cap */
#define TRIM_AFTER_BYTES (8 * MIB)

/* Ids that no Program or Task reaches. */
#define EXCLUDED_ID ((uint64_t)INT64_MAX)
#define OVERFLOW_ID (EXCLUDED_ID - 1)

typedef struct Entry {
    Window *window;
    size_t meter;
    Program *program;
    Maps *maps, *kernel_code;
    Sample sample;
    uint32_t awaited_site; /* whose rule it lacks */
} Entry;

struct Waiting {
    Waiting *newer;
    Entry entry; /* with references to its program and maps */
    bool in_doubt;
    uint64_t since_ns;
    size_t bytes;
    uint64_t words[]; /* the chain, the registers and the stack */
};

static bool is_excluded(const Intake *intake, Program *program)
{
    if (program->filtered_revision != program->revision) {
        program->filtered_revision = program->revision;
        program->excluded =
            filter_excludes(&intake->options->include, &intake->options->exclude, program);
    }
    return program->excluded;
}

static bool is_in_doubt(const Intake *intake, const Program *program)
{
    return program->ended_ns == 0 && !processes_trusts(intake->processes, program);
}

/* systemd forks first and moves the child afterwards, and no record tells of that. */
static void follow_cgroup(Intake *intake, Program *program, uint64_t id)
{
    if (id == program->cgroup_id || id == 0 || !intake->cgroups->ids_hold || program->pid <= 0)
        return;
    const char *path = cgroups_path(intake->cgroups, id);
    if (!path)
        intake->unknown_cgroup_id = id;
    else
        program->cgroup_id = id;
    if (path || program->cgroup)
        program_set_text(program, &program->cgroup, path, path ? strlen(path) : 0);
}

static void lose(Intake *intake, Window *window, size_t meter)
{
    Meter *loser = &window->meters.items[meter];
    loser->lost++;
    intake->stats->events[loser->label.event].lost++;
}

static int count_as(Intake *intake, const Entry *entry, Program *program, Task *task,
                    const CallStack *stack)
{
    Window *window = entry->window;
    RingLabel label = window->meters.items[entry->meter].label;
    RowKey key = {.task = task->id,
                  .event = label.event,
                  .cpu = intake->options->separate_cpu ? label.cpu : CPU_ANY};
    if (intake->reduction == REDUCED_NOTHING)
        key.second_plus_one =
            (uint32_t)((MAX(entry->sample.time_ns, window->start_ns) - window->start_ns) /
                       NS_PER_S) +
            1;
    TRY(window_tell_of(window, program, task));
    TRY(window_count(window, entry->meter, &key, stack, entry->sample.period));

    window->reduction = MAX(window->reduction, intake->reduction);
    intake->stats->events[label.event].samples++;
    intake->stats->reduced_samples += intake->reduction != REDUCED_NOTHING;
    intake->stats->user_stacks += stack->has_user_frames;
    intake->stats->truncated_stacks += stack->has_user_frames && stack->truncated;
    return 0;
}

static int count_as_placeholder(Intake *intake, const Entry *entry, uint32_t site, CallStack *stack)
{
    bool excluded = site == OFFSET_EXCLUDED;
    struct Placeholder *placeholder = excluded ? &intake->excluded : &intake->overflow;
    if (placeholder->task.id == 0) {
        placeholder->program.id = placeholder->task.id = excluded ? EXCLUDED_ID : OVERFLOW_ID;
        program_rename_task(&placeholder->program, &placeholder->task,
                            excluded ? NAME_EXCLUDED : NAME_OVERFLOW, 0);
    }
    stack->depth = 1;
    stack->sites[0] = site;
    stack->truncated = stack->has_user_frames = false;
    return count_as(intake, entry, &placeholder->program, &placeholder->task, stack);
}

/* Returns -EAGAIN for a sample that should wait, which it does only if it `may_wait`. */
static int count(Intake *intake, Entry *entry, bool may_wait)
{
    CallStack stack;
    if (is_excluded(intake, entry->program))
        return count_as_placeholder(intake, entry, OFFSET_EXCLUDED, &stack);
    Task *task = processes_get_task(intake->processes, entry->program, entry->sample.tid);
    if (!task)
        return -ENOMEM;
    if (intake->reduction == REDUCED_DETAIL && task->told.window != entry->window->id)
        return count_as_placeholder(intake, entry, OFFSET_OVERFLOW, &stack);

    UnwindContext context = {
        .processes = intake->processes,
        .program = entry->program,
        .maps = entry->maps,
        .kernel_code = entry->kernel_code,
        .sites = entry->window->sites,
        .beat = intake->beat,
        .call_graph = intake->options->call_graph,
        .reduction = intake->reduction,
    };
    stack_resolve(&context, &entry->sample, &stack);
    entry->awaited_site = stack.awaited_site;
    return stack.needs_rule && may_wait ? -EAGAIN
                                        : count_as(intake, entry, entry->program, task, &stack);
}

static const void *keep(uint64_t **room, const void *data, size_t size)
{
    if (!data)
        return NULL;
    const void *copy = memcpy(*room, data, size);
    *room += size / sizeof(**room);
    return copy;
}

static int make_wait(Intake *intake, const Entry *entry, bool in_doubt)
{
    const Sample *sample = &entry->sample;
    size_t chain_bytes = sample->chain_length * sizeof(uint64_t);
    size_t register_bytes =
        sample->registers ? __builtin_popcountll(unwind_register_mask()) * sizeof(uint64_t) : 0;
    size_t bytes = sizeof(Waiting) + chain_bytes + register_bytes + sample->stack_bytes;
    bool fits =
        intake->waiting_bytes + bytes <= MIN(WAITING_MAX_BYTES, intake->options->memory_bytes / 4);
    Waiting *waiting = fits ? malloc(bytes) : NULL;
    if (!waiting)
        return -ENOMEM;

    *waiting = (Waiting){.entry = *entry,
                         .in_doubt = in_doubt,
                         .since_ns = intake->processes->files.now_ns,
                         .bytes = bytes};
    uint64_t *room = waiting->words;
    waiting->entry.sample.chain = keep(&room, sample->chain, chain_bytes);
    waiting->entry.sample.registers = keep(&room, sample->registers, register_bytes);
    waiting->entry.sample.stack = keep(&room, sample->stack, sample->stack_bytes);
    entry->program->references++;
    maps_ref(entry->maps);
    maps_ref(entry->kernel_code);
    entry->window->waiting_samples++;

    *(intake->oldest ? &intake->newest->newer : &intake->oldest) = waiting;
    intake->newest = waiting;
    intake->waiting_bytes += bytes;
    intake->waiting_peak_bytes = MAX(intake->waiting_peak_bytes, intake->waiting_bytes);
    return 0;
}

static void free_waiting(Intake *intake, Waiting *waiting)
{
    waiting->entry.window->waiting_samples--;
    maps_unref(waiting->entry.maps, &intake->processes->files);
    maps_unref(waiting->entry.kernel_code, &intake->processes->files);
    processes_unref(intake->processes, waiting->entry.program);
    intake->waiting_bytes -= waiting->bytes;
    free(waiting);
}

void intake_deinit(Intake *intake)
{
    for (Waiting *waiting; (waiting = intake->oldest);) {
        intake->oldest = waiting->newer;
        free_waiting(intake, waiting);
    }
}

void intake_take(Intake *intake, Window *window, size_t meter, const Sample *sample)
{
    Program *program = processes_get(intake->processes, sample->pid);
    if (!program) {
        lose(intake, window, meter);
        return;
    }
    follow_cgroup(intake, program, sample->cgroup_id);

    Entry entry = {
        .window = window,
        .meter = meter,
        .program = program,
        .maps = program->maps,
        .kernel_code = intake->processes->kernel_code,
        .sample = *sample,
        .awaited_site = OFFSET_UNMAPPED,
    };
    bool in_doubt = is_in_doubt(intake, program);
    intake->wants_survey |= in_doubt;
    int r = in_doubt ? -EAGAIN : count(intake, &entry, true);
    if (r == -EAGAIN && make_wait(intake, &entry, in_doubt) < 0) {
        if (in_doubt)
            entry.maps = NULL;
        r = count(intake, &entry, false);
    }
    if (r < 0 && r != -EAGAIN)
        lose(intake, window, meter);
}

/* Moves a sample to what the scan found in its pid. Returns false if that has yet to come. */
static bool settle_doubt(Intake *intake, Waiting *waiting)
{
    Entry *entry = &waiting->entry;
    if (is_in_doubt(intake, entry->program))
        return false;
    Program *found = processes_find(intake->processes, entry->sample.pid);
    if (found && found->born_ns <= entry->sample.time_ns) {
        found->references++;
        processes_unref(intake->processes, entry->program);
        entry->program = found;
    }
    maps_unref(entry->maps, &intake->processes->files);
    entry->maps = maps_ref(entry->program->maps);

    /* It has gone unseen. Only randomized addresses are sure to have been of no other program. */
    if (!processes_trusts(intake->processes, entry->program))
        entry->program->fixed_from_ns = UINT64_MAX;
    waiting->in_doubt = false;
    return true;
}

/* Whether the sample is done with. */
static bool retry(Intake *intake, Waiting *waiting, bool may_wait)
{
    Entry *entry = &waiting->entry;
    if (may_wait && entry->window->sites->all.items[entry->awaited_site].rule_asked)
        return false;
    if (waiting->in_doubt && !settle_doubt(intake, waiting)) {
        if (may_wait)
            return false;
        maps_unref(TAKE(entry->maps), &intake->processes->files);
    }
    int r = count(intake, entry, may_wait);
    if (r < 0 && r != -EAGAIN)
        lose(intake, entry->window, entry->meter);
    return r != -EAGAIN;
}

void intake_retry(Intake *intake, uint64_t now_ns, bool hopeful)
{
    uint64_t max_ns = intake->options->policy->max_pending_ns;
    Waiting *last_kept = NULL;
    for (Waiting **link = &intake->oldest, *waiting; (waiting = *link);) {
        bool may_wait = now_ns - waiting->since_ns < max_ns;
        if (may_wait && !hopeful)
            return;
        if (retry(intake, waiting, may_wait)) {
            *link = waiting->newer;
            free_waiting(intake, waiting);
        } else {
            last_kept = waiting;
            link = &waiting->newer;
        }
    }
    intake->newest = last_kept;

    /* A burst, as at the start, would otherwise stay resident. */
    if (intake->waiting_peak_bytes - intake->waiting_bytes > TRIM_AFTER_BYTES) {
        intake->waiting_peak_bytes = intake->waiting_bytes;
        malloc_trim(0);
    }
}

uint64_t intake_waiting_since_ns(const Intake *intake)
{
    return intake->oldest ? intake->oldest->since_ns : 0;
}

void intake_follow(Intake *intake, Window *window, pid_t pid, pid_t tid)
{
    Program *program = processes_find(intake->processes, pid);
    if (!program || program->told.window != window->id || is_excluded(intake, program))
        return;
    Task *task = map_get(&program->tasks, (uint32_t)tid);
    if (task)
        window_tell_of(window, program, task);
}

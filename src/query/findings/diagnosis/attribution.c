#include "query/findings/diagnosis/attribution.h"

#include "common/base/cgroup-pattern.h"
#include "export/formats/display-name.h"
#include "query/findings/diagnosis/breakdown.h"
#include "query/findings/series/read-series.h"
#include "query/findings/series/sample-series.h"

#define MOST 0.55       /* of a rise; clear of a half, so that of two equal callees neither wins */
#define RISEN_SHARE 0.2 /* of a program's rate; less is no rise, unless the anomaly is its own */
#define VANISHED_SHARE 0.1 /* of its former rate, below which a build or a process has gone */
#define LEADING_SHARE 0.25 /* of a cgroup's CPU time or its rise, below which none is named */
#define FAULTING_CORES 0.1 /* on page faults, which tie a program to a shortage around it */

enum { SAMPLES_MIN = 4 }; /* fewer name no function */

typedef struct StackDiff {
    const SeriesSet *set;
    const Anomaly *anomaly;
    Phase phase;
    Breakdown breakdown;
    bool has_risen;
} StackDiff;

static void stack_diff_deinit(StackDiff *diff)
{
    breakdown_deinit(&diff->breakdown);
}

/* Which samples count */

static bool is_of_waits(const Anomaly *anomaly)
{
    return anomaly_is(anomaly, MEASURE_WAITING) && anomaly->key.wait != WAIT_CPU;
}

static bool faults_a_page(const Profile *profile, const ProfileEntry *entry)
{
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    for (uint32_t i = 0; i < stack->depth; i++) {
        Frame frame = location_frame(&profile->catalog, profile_frames(profile, stack)[i], 0);
        const char *name = profile_text(profile, frame.name);
        if (frame.kind == FRAME_KERNEL && (strstr(name, "page_fault") || strstr(name, "mm_fault")))
            return true;
    }
    return false;
}

static bool is_concerned(const StackDiff *diff, const Profile *profile, const ProfileEntry *entry)
{
    const SeriesKey *key = &diff->anomaly->key;
    const Process *process = profile_process_of(profile, entry);
    const char *cgroup = profile_text(profile, entry->key.cgroup);
    const char *name = series_text(diff->set, key->name);
    bool in_cgroup = text_equal(cgroup, series_text(diff->set, key->cgroup));
    bool of_program = in_cgroup && text_equal(program_name(profile, process), name);
    switch (key->measure) {
    case MEASURE_WAITING:
        return key->wait == WAIT_CPU ? !of_program : of_program && entry->key.wait == key->wait;
    case MEASURE_CGROUP_CPU:
        return in_cgroup;
    case MEASURE_STARTS: {
        StringId parent = process->lineage.ancestor ?: process->lineage.parent;
        return in_cgroup && text_equal(profile_text(profile, parent), name);
    }
    case MEASURE_CPU:
        return of_program;
    case MEASURE_RESIDENT:
        return of_program && faults_a_page(profile, entry);
    default:
        return cgroup_is_within(cgroup, series_text(diff->set, key->cgroup)) &&
               (key->measure == MEASURE_THROTTLED || faults_a_page(profile, entry));
    }
}

static int add_profile(void *context, UNUSED const char *path, Profile *profile)
{
    StackDiff *diff = context;
    uint32_t event = is_of_waits(diff->anomaly) ? 0 : profile_cpu_event(profile);
    if (event >= profile->events.count)
        return 0;
    for (uint32_t i = 0; i < profile->sources.count; i++)
        if (profile_has_sampled(profile, i, event))
            diff->breakdown.observed[diff->phase] += span_seconds(
                (Span){profile->sources.items[i].start_ns, profile->sources.items[i].end_ns});
    VEC_FOREACH (entry, &profile->entries)
        if (entry->key.event == event && is_concerned(diff, profile, entry))
            TRY(breakdown_add(&diff->breakdown, diff->phase, profile, entry));
    return 0;
}

/* A shallow copy that has the same sources, and no filter of processes or stacks. */
static Selection whole_host(const Selection *selection)
{
    return (Selection){.paths = selection->paths,
                       .daemon_folder = selection->daemon_folder,
                       .history_folder = selection->history_folder,
                       .spools = selection->spools,
                       .events = selection->events,
                       .labels = selection->labels,
                       .without_idle = true,
                       .without_runtime = selection->without_runtime};
}

static int read_phases(const Selection *selection, StackDiff *diff, Error *error)
{
    const Anomaly *anomaly = diff->anomaly;
    Selection part = anomaly->key.wait == WAIT_CPU ? whole_host(selection) : *selection;
    char *host = (char *)series_text(diff->set, anomaly->key.host);
    part.hosts = (TextList){.items = &host, .count = 1};
    part.all_kinds = false;
    part.kind = is_of_waits(anomaly) ? SAMPLE_WAITING : SAMPLE_ON_CPU;
    diff->phase = PHASE_HIGH;
    TRY(read_part_again(&part, anomaly->high, add_profile, diff, error));

    /* A leak faults pages in at the same rate all along, so there is nothing to take away. */
    if (anomaly->low.end_ns == 0 ||
        (anomaly_is_of_memory(anomaly) && anomaly->shape == SHAPE_DRIFT))
        return 0;
    diff->phase = PHASE_LOW;
    return read_part_again(&part, anomaly->low, add_profile, diff, error);
}

/* What they show */

static double size_of(const StackDiff *diff, const Item *item)
{
    return breakdown_rate(&diff->breakdown, item, PHASE_HIGH) -
           (diff->has_risen ? breakdown_rate(&diff->breakdown, item, PHASE_LOW) : 0);
}

static bool belongs_to(const StackDiff *diff, const Item *item, ItemKind kind, const Item *owner)
{
    return item->key.kind == kind &&
           (!owner || &diff->breakdown.items.items[item->key.of] == owner);
}

static const Item *largest(const StackDiff *diff, ItemKind kind, const Item *owner)
{
    const Item *best = NULL;
    VEC_FOREACH (item, &diff->breakdown.items)
        if (belongs_to(diff, item, kind, owner) && item->samples > 0 &&
            (!best || size_of(diff, item) > size_of(diff, best)))
            best = item;
    return best;
}

/* The largest, if it has most of its owner's size. */
static StringId name_of_most(const StackDiff *diff, ItemKind kind, const Item *owner)
{
    const Item *item = largest(diff, kind, owner);
    return item && size_of(diff, item) >= MOST * size_of(diff, owner) ? item->key.name : 0;
}

static bool is_deeper(const Item *a, const Item *b)
{
    if (a->ownership != b->ownership)
        return a->ownership > b->ownership;
    return a->height / a->seconds[PHASE_HIGH] < b->height / b->seconds[PHASE_HIGH];
}

/*
 * A function of the system counts only if it is within three frames of the innermost, which leaves
 * out those that start a thread.
 */
static const Item *deepest_function(const StackDiff *diff, const Item *program)
{
    const Item *best = NULL;
    VEC_FOREACH (item, &diff->breakdown.items) {
        if (!belongs_to(diff, item, ITEM_FUNCTION, program) || item->samples < SAMPLES_MIN ||
            size_of(diff, item) < MOST * size_of(diff, program) ||
            (item->ownership == OWNED_BY_SYSTEM && item->height > 3 * item->seconds[PHASE_HIGH]))
            continue;
        if (!best || is_deeper(item, best))
            best = item;
    }
    return best;
}

static void name_function(const StackDiff *diff, const Item *program, Attribution *out)
{
    const Item *function = deepest_function(diff, program);
    if (!function)
        return;
    const Item *line = largest(diff, ITEM_LINE, function);
    out->function = function->key.name;
    out->share = MIN(size_of(diff, function) / size_of(diff, program), 1);
    out->function_before = breakdown_rate(&diff->breakdown, function, PHASE_LOW);
    out->function_during = breakdown_rate(&diff->breakdown, function, PHASE_HIGH);
    out->caller = name_of_most(diff, ITEM_CALLER, function);
    out->file = line->key.name;
    out->line = line->key.detail;
}

/* Whether an item that had samples in the quiet time has next to none now. */
static bool has_vanished(const Breakdown *breakdown, const Item *item)
{
    return breakdown_rate(breakdown, item, PHASE_HIGH) <
           VANISHED_SHARE * breakdown_rate(breakdown, item, PHASE_LOW);
}

/* Whether another build of the same module has vanished. It also takes an ITEM_ADDRESS. */
static bool replaces_a_build(const Breakdown *breakdown, const Item *build)
{
    VEC_FOREACH (old, &breakdown->items)
        if (old->key.kind == build->key.kind && old->key.of == build->key.of &&
            old->key.name == build->key.name && has_vanished(breakdown, old))
            return true;
    return false;
}

static void name_build(const StackDiff *diff, const Item *program, Attribution *out)
{
    const Breakdown *breakdown = &diff->breakdown;
    double new_rate = 0, vanished_seconds = 0;
    size_t processes = 0;
    VEC_FOREACH (item, &breakdown->items) {
        if (belongs_to(diff, item, ITEM_PROCESS, program) && has_vanished(breakdown, item)) {
            vanished_seconds += item->seconds[PHASE_LOW];
            processes++;
        }
        double rate = breakdown_rate(breakdown, item, PHASE_HIGH);
        if (belongs_to(diff, item, ITEM_BUILD, program) && rate > new_rate &&
            breakdown_rate(breakdown, item, PHASE_LOW) < VANISHED_SHARE * rate &&
            replaces_a_build(breakdown, item)) {
            new_rate = rate;
            out->module = item->key.name;
            out->build_id = item->key.detail;
        }
    }
    /* A program whose processes each do under a second's work is always being started. */
    out->was_restarted = processes > 0 && vanished_seconds >= (double)processes &&
                         vanished_seconds >= (1 - VANISHED_SHARE) * program->seconds[PHASE_LOW];
}

/* The module in which functions of a restarted program have moved, or 0. */
static StringId moved_module(const StackDiff *diff, const Item *program)
{
    const Breakdown *breakdown = &diff->breakdown;
    VEC_FOREACH (item, &breakdown->items)
        if (item->key.kind == ITEM_ADDRESS && item->samples >= SAMPLES_MIN &&
            item->seconds[PHASE_LOW] == 0 &&
            belongs_to(diff, &breakdown->items.items[item->key.of], ITEM_FUNCTION, program) &&
            replaces_a_build(breakdown, item))
            return item->key.name;
    return 0;
}

/* A program's share of the size of all programs. Those whose use fell are left out. */
static double share_of_all(const StackDiff *diff, const Item *program)
{
    double all = 0;
    VEC_FOREACH (item, &diff->breakdown.items)
        if (item->key.kind == ITEM_PROGRAM)
            all += MAX(size_of(diff, item), 0);
    return size_of(diff, program) / all;
}

/*
 * Some program is always the largest, which does not make it the cause of a cgroup's or a machine's
 * trouble. Every program faults a few pages in, and memory may be taken by one that is not sampled.
 */
static bool is_implicated(const StackDiff *diff, const Item *program)
{
    const Anomaly *anomaly = diff->anomaly;
    if (anomaly_is(anomaly, MEASURE_THROTTLED) || anomaly_is(anomaly, MEASURE_CGROUP_CPU))
        return share_of_all(diff, program) >= LEADING_SHARE;
    if (!anomaly_is_of_memory(anomaly) || anomaly_is(anomaly, MEASURE_RESIDENT))
        return true;
    bool is_its_cgroup = anomaly->key.cgroup && program->key.detail == anomaly->key.cgroup;
    return program->samples >= SAMPLES_MIN && share_of_all(diff, program) >= MOST &&
           (is_its_cgroup || (diff->has_risen && size_of(diff, program) >= FAULTING_CORES));
}

int attribution_read(const Selection *selection, SeriesSet *set, const Anomaly *anomaly,
                     Attribution *out, Error *error)
{
    BudgetLevel level = MAX(series_budget_level(set, anomaly->key.host, anomaly->low),
                            series_budget_level(set, anomaly->key.host, anomaly->high));
    if (level >= BUDGET_NO_CALLERS && anomaly_is_of_memory(anomaly))
        return 0; /* a page fault is known by its callers */
    CLEANUP(stack_diff_deinit)
    StackDiff diff = {set, anomaly, .breakdown = {&set->strings, .budget_level = level},
                      .has_risen = true};
    TRY(read_phases(selection, &diff, error));
    const Breakdown *breakdown = &diff.breakdown;
    const Item *program = largest(&diff, ITEM_PROGRAM, NULL);
    if (!program)
        return 0;
    double least = anomaly_is(anomaly, MEASURE_CPU) || is_of_waits(anomaly) ? 0 : RISEN_SHARE;
    diff.has_risen =
        breakdown->observed[PHASE_LOW] > 0 &&
        size_of(&diff, program) > least * breakdown_rate(breakdown, program, PHASE_HIGH);
    program = largest(&diff, ITEM_PROGRAM, NULL);
    if (!is_implicated(&diff, program))
        return 0;
    *out = (Attribution){
        program->key.name, program->key.detail, breakdown_rate(breakdown, program, PHASE_LOW),
        breakdown_rate(breakdown, program, PHASE_HIGH), .has_risen = diff.has_risen};
    name_function(&diff, program, out);
    out->on = name_of_most(&diff, ITEM_TARGET, program);
    if (anomaly->low.start_ns < anomaly->high.start_ns)
        name_build(&diff, program, out);
    if (out->was_restarted && !out->module)
        out->module = moved_module(&diff, program);
    return 0;
}

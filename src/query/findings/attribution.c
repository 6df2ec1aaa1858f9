#include "query/findings/attribution.h"

#include "export/formats/display-name.h"
#include "query/findings/causes.h"
#include "query/findings/sample-series.h"
#include "query/findings/survey.h"
#include "query/findings/tally.h"

#define MOST 0.55       /* of a rise; clear of a half, so that of two equal callees neither wins */
#define RISEN_SHARE 0.2 /* of a program's rate; less is no rise, unless the episode is its own */
#define VANISHED_SHARE 0.1 /* of its former rate, below which a build or a process has gone */

enum { SAMPLES_MIN = 4 }; /* fewer name no function */

typedef struct Reading {
    const SeriesSet *set;
    const Episode *episode;
    Phase phase;
    Tally tally;
    bool has_risen;
} Reading;

static void reading_deinit(Reading *reading)
{
    tally_deinit(&reading->tally);
}

/* Which samples count */

static bool is_of_waits(const Episode *episode)
{
    return episode_is(episode, MEASURE_WAITING) && episode->key.wait != WAIT_CPU;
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

static bool is_concerned(const Reading *reading, const Profile *profile, const ProfileEntry *entry)
{
    const SeriesKey *key = &reading->episode->key;
    const Process *process = profile_process_of(profile, entry);
    const char *cgroup = profile_text(profile, entry->key.cgroup);
    const char *name = series_text(reading->set, key->name);
    bool in_cgroup = text_equal(cgroup, series_text(reading->set, key->cgroup));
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
        return cgroup_is_within(cgroup, series_text(reading->set, key->cgroup)) &&
               (key->measure == MEASURE_THROTTLED || faults_a_page(profile, entry));
    }
}

static int add_profile(void *context, UNUSED const char *path, Profile *profile)
{
    Reading *reading = context;
    uint32_t event = is_of_waits(reading->episode) ? 0 : profile_cpu_event(profile);
    if (event >= profile->events.count)
        return 0;
    for (uint32_t i = 0; i < profile->sources.count; i++)
        if (profile_has_sampled(profile, i, event))
            reading->tally.observed[reading->phase] += span_seconds(
                (Span){profile->sources.items[i].start_ns, profile->sources.items[i].end_ns});
    VEC_FOREACH (entry, &profile->entries)
        if (entry->key.event == event && is_concerned(reading, profile, entry))
            TRY(tally_add(&reading->tally, reading->phase, profile, entry));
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

static int read_phases(const Selection *selection, Reading *reading, Error *error)
{
    const Episode *episode = reading->episode;
    Selection part = episode->key.wait == WAIT_CPU ? whole_host(selection) : *selection;
    char *host = (char *)series_text(reading->set, episode->key.host);
    part.hosts = (TextList){.items = &host, .count = 1};
    part.all_kinds = false;
    part.kind = is_of_waits(episode) ? SAMPLE_WAITING : SAMPLE_ON_CPU;
    reading->phase = PHASE_HIGH;
    TRY(survey_read_again(&part, episode->high, add_profile, reading, error));

    /* A leak faults pages in at the same rate all along, so there is nothing to take away. */
    if (episode->low.end_ns == 0 ||
        (episode_is_of_memory(episode) && episode->shape == SHAPE_DRIFT))
        return 0;
    reading->phase = PHASE_LOW;
    return survey_read_again(&part, episode->low, add_profile, reading, error);
}

/* What they show */

static double size_of(const Reading *reading, const Item *item)
{
    return tally_rate(&reading->tally, item, PHASE_HIGH) -
           (reading->has_risen ? tally_rate(&reading->tally, item, PHASE_LOW) : 0);
}

static bool belongs_to(const Reading *reading, const Item *item, ItemKind kind, const Item *owner)
{
    return item->key.kind == kind && (!owner || &reading->tally.items.items[item->key.of] == owner);
}

static const Item *largest(const Reading *reading, ItemKind kind, const Item *owner)
{
    const Item *best = NULL;
    VEC_FOREACH (item, &reading->tally.items)
        if (belongs_to(reading, item, kind, owner) && item->samples > 0 &&
            (!best || size_of(reading, item) > size_of(reading, best)))
            best = item;
    return best;
}

/* The largest, if it has most of its owner's size. */
static StringId name_of_most(const Reading *reading, ItemKind kind, const Item *owner)
{
    const Item *item = largest(reading, kind, owner);
    return item && size_of(reading, item) >= MOST * size_of(reading, owner) ? item->key.name : 0;
}

static bool is_deeper(const Item *a, const Item *b)
{
    if (a->ownership != b->ownership)
        return a->ownership > b->ownership;
    return a->height / a->seconds[PHASE_HIGH] < b->height / b->seconds[PHASE_HIGH];
}

/* A system's function stands in only if it is near the work, unlike those that start a thread. */
static const Item *deepest_function(const Reading *reading, const Item *program)
{
    const Item *best = NULL;
    VEC_FOREACH (item, &reading->tally.items) {
        if (!belongs_to(reading, item, ITEM_FUNCTION, program) || item->samples < SAMPLES_MIN ||
            size_of(reading, item) < MOST * size_of(reading, program) ||
            (item->ownership == OWNED_BY_SYSTEM && item->height > 3 * item->seconds[PHASE_HIGH]))
            continue;
        if (!best || is_deeper(item, best))
            best = item;
    }
    return best;
}

static void name_function(const Reading *reading, const Item *program, Attribution *out)
{
    const Item *function = deepest_function(reading, program);
    if (!function)
        return;
    const Item *line = largest(reading, ITEM_LINE, function);
    out->function = function->key.name;
    out->share = MIN(size_of(reading, function) / size_of(reading, program), 1);
    out->caller = name_of_most(reading, ITEM_CALLER, function);
    out->file = line->key.name;
    out->line = line->key.detail;
}

/* Whether an item that had samples in the quiet time has next to none now. */
static bool has_vanished(const Tally *tally, const Item *item)
{
    return tally_rate(tally, item, PHASE_HIGH) <
           VANISHED_SHARE * tally_rate(tally, item, PHASE_LOW);
}

static bool replaces_a_build(const Tally *tally, const Item *build)
{
    VEC_FOREACH (old, &tally->items)
        if (old->key.kind == ITEM_BUILD && old->key.of == build->key.of &&
            old->key.name == build->key.name && has_vanished(tally, old))
            return true;
    return false;
}

static void name_build(const Reading *reading, const Item *program, Attribution *out)
{
    const Tally *tally = &reading->tally;
    double new_rate = 0, vanished_seconds = 0;
    size_t processes = 0;
    VEC_FOREACH (item, &tally->items) {
        if (belongs_to(reading, item, ITEM_PROCESS, program) && has_vanished(tally, item)) {
            vanished_seconds += item->seconds[PHASE_LOW];
            processes++;
        }
        double rate = tally_rate(tally, item, PHASE_HIGH);
        if (belongs_to(reading, item, ITEM_BUILD, program) && rate > new_rate &&
            tally_rate(tally, item, PHASE_LOW) < VANISHED_SHARE * rate &&
            replaces_a_build(tally, item)) {
            new_rate = rate;
            out->module = item->key.name;
            out->build_id = item->key.detail;
        }
    }
    /* A program whose processes each do under a second's work is always being started. */
    out->was_restarted = processes > 0 && vanished_seconds >= (double)processes &&
                         vanished_seconds >= (1 - VANISHED_SHARE) * program->seconds[PHASE_LOW];
}

int attribution_read(const Selection *selection, SeriesSet *set, const Episode *episode,
                     Attribution *out, Error *error)
{
    CLEANUP(reading_deinit) Reading reading = {set, episode, .tally = {&set->strings}, true};
    TRY(read_phases(selection, &reading, error));
    const Tally *tally = &reading.tally;
    const Item *program = largest(&reading, ITEM_PROGRAM, NULL);
    if (!program)
        return 0;
    double least = episode_is(episode, MEASURE_CPU) || is_of_waits(episode) ? 0 : RISEN_SHARE;
    reading.has_risen = tally->observed[PHASE_LOW] > 0 &&
                        size_of(&reading, program) > least * tally_rate(tally, program, PHASE_HIGH);
    program = largest(&reading, ITEM_PROGRAM, NULL);
    *out =
        (Attribution){program->key.name, program->key.detail, tally_rate(tally, program, PHASE_LOW),
                      tally_rate(tally, program, PHASE_HIGH), .has_risen = reading.has_risen};
    name_function(&reading, program, out);
    out->on = name_of_most(&reading, ITEM_TARGET, program);
    if (episode->low.start_ns < episode->high.start_ns)
        name_build(&reading, program, out);
    return 0;
}

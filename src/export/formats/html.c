/* Writes the page around its data, whose shape page/data.js describes. */
#include "export/formats/html.h"

#include <inttypes.h>
#include <math.h>

#include "common/base/text.h"
#include "common/profile/loss.h"
#include "common/profile/seconds.h"
#include "export/formats/call-tree.h"
#include "export/formats/display-name.h"
#include "export/formats/page.h"

/*
 * Up to an hour, a step is one second. Longer spans get longer steps, so that the file stays small.
 */
enum { TIMELINE_STEPS_MAX = 3660 };

/* Clean text holds no control character. Without `<`, no name can end the script element. */
static void put_text(Buffer *out, const char *text)
{
    buffer_append_byte(out, '"');
    for (; *text; text++) {
        if (strchr("\"\\<", *text))
            buffer_printf(out, "\\u%04x", *text);
        else
            buffer_append_byte(out, *text);
    }
    buffer_append_byte(out, '"');
}

/* Writes `"key":[...],` by running the statements for each `item` of a VEC. */
#define WRITE_LIST(stream, key, item, vec, ...)                                                    \
    do {                                                                                           \
        buffer_append_text(&(stream)->buffer, "\"" key "\":[");                                    \
        VEC_FOREACH (item, vec) {                                                                  \
            buffer_append_text(&(stream)->buffer, item == (vec)->items ? "" : ",");                \
            __VA_ARGS__;                                                                           \
            TRY(output_stream_drain(stream));                                                      \
        }                                                                                          \
        buffer_append_text(&(stream)->buffer, "],\n");                                             \
    } while (0)

#define WRITE_NUMBERS(stream, key, item, vec, number)                                              \
    WRITE_LIST(stream, key, item, vec,                                                             \
               buffer_printf(&(stream)->buffer, "%" PRIu64, (uint64_t)(number)))

static void put_function(Buffer *out, const CallTree *tree, const TreeFunction *function)
{
    buffer_append_byte(out, '[');
    put_text(out, strings_get(&tree->strings, function->name));
    buffer_append_byte(out, ',');
    put_text(out, basename(strings_get(&tree->strings, function->module)));
    buffer_printf(out, ",%d]", function->kind);
}

static int write_tree(const CallTree *tree, OutputStream *stream)
{
    WRITE_LIST(stream, "functions", function, &tree->functions,
               put_function(&stream->buffer, tree, function));
    WRITE_NUMBERS(stream, "nodeFunctions", node, &tree->nodes, node->function);
    WRITE_NUMBERS(stream, "parentGaps", node, &tree->nodes,
                  (uint32_t)(node - tree->nodes.items) - node->parent);
    return 0;
}

static void put_source(Buffer *out, const Profile *profile, const Source *source)
{
    buffer_append_text(out, "{\"host\":");
    put_text(out, profile_text(profile, source->host));
    buffer_printf(out, ",\"startMs\":%" PRIu64 ",\"endMs\":%" PRIu64 ",\"reduced\":%s",
                  source->start_ns / NS_PER_MS, source->end_ns / NS_PER_MS,
                  source->reduced == REDUCED_NOTHING ? "false" : "true");
    buffer_append_text(out, ",\"cpusWithoutCounter\":");
    put_text(out, profile_text(profile, source->cpus_without_counter));

    const char *separator = "";
    buffer_append_text(out, ",\"events\":[");
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (!profile_has_sampled(profile, (uint32_t)(source - profile->sources.items), event))
            continue;
        buffer_printf(out, "%s%" PRIu32, separator, event);
        separator = ",";
    }
    buffer_append_text(out, "]}");
}

static void put_event(Buffer *out, const Profile *profile, const ProfileEvent *event)
{
    uint64_t lost = 0;
    VEC_FOREACH (cpu, &profile->cpus)
        lost += &profile->events.items[cpu->event] == event ? cpu->lost : 0;
    uint64_t stalled_ns = 0;
    VEC_FOREACH (loss, &profile->losses)
        if (loss->stalled && &profile->events.items[loss->key.event] == event)
            stalled_ns += loss_duration_ns(profile, loss);
    bool clock = event_counts_time(profile, event);
    buffer_append_text(out, "{\"name\":");
    put_text(out, profile_text(profile, event->name));
    buffer_printf(out, ",\"clock\":%s,\"lost\":%" PRIu64 ",\"stalledMs\":%" PRIu64 "}",
                  clock ? "true" : "false", lost, stalled_ns / NS_PER_MS);
}

static void put_process(Buffer *out, const Profile *profile, const Process *process)
{
    buffer_append_byte(out, '[');
    put_text(out, program_name(profile, process));
    buffer_printf(out, ",%" PRIu32 ",%" PRIu32 "]", process->pid, process->source);
}

static int write_header(const Profile *profile, OutputStream *stream)
{
    Buffer *out = &stream->buffer;
    WRITE_LIST(stream, "sources", source, &profile->sources, put_source(out, profile, source));
    WRITE_LIST(stream, "events", event, &profile->events, put_event(out, profile, event));
    WRITE_LIST(stream, "processes", process, &profile->processes,
               put_process(out, profile, process));
    return 0;
}

static int write_rows(const Profile *profile, const U32Vec *leaves, OutputStream *stream)
{
    WRITE_NUMBERS(stream, "rowNodes", leaf, leaves, *leaf);
    WRITE_NUMBERS(stream, "rowEvents", entry, &profile->entries, entry->key.event);
    WRITE_NUMBERS(stream, "rowProcesses", entry, &profile->entries,
                  profile->threads.items[entry->key.thread].process);
    WRITE_NUMBERS(stream, "rowSamples", entry, &profile->entries, entry->count.samples);
    WRITE_NUMBERS(stream, "rowWeights", entry, &profile->entries, entry->count.weight);
    return 0;
}

/* The samples of one row in one step of the timeline, and the weight that it missed there. */
typedef struct StepCount {
    uint32_t row, step;
    Count count;
} StepCount;

typedef struct StepCounts {
    uint32_t step_seconds;
    VEC(StepCount) list;
    U64Vec missed; /* by row, also at unknown times */
} StepCounts;

static void step_counts_deinit(StepCounts *steps)
{
    VEC_DEINIT(&steps->list);
    VEC_DEINIT(&steps->missed);
}

static int compare_step_counts(const void *left, const void *right)
{
    const StepCount *a = left, *b = right;
    return COMPARE(a->row, b->row) ?: COMPARE(a->step, b->step);
}

static int add_missed(void *context, const Loss *loss, uint32_t row, uint64_t weight)
{
    StepCounts *steps = context;
    steps->missed.items[row] += weight;
    if (loss->key.second == SECOND_UNKNOWN || weight == 0)
        return 0;
    return VEC_PUSH(&steps->list,
                    (StepCount){row, loss->key.second / steps->step_seconds, {.missed = weight}});
}

static int gather_step_counts(const Profile *profile, StepCounts *steps)
{
    VEC_FOREACH (bucket, &profile->buckets)
        TRY(VEC_PUSH(&steps->list, (StepCount){bucket->entry, bucket->second / steps->step_seconds,
                                               bucket->count}));
    if (profile->losses.count > 0)
        TRY(VEC_EXTEND(&steps->missed, profile->entries.count));
    TRY(loss_share_out(profile, add_missed, steps));
    VEC_SORT(&steps->list, compare_step_counts);

    size_t kept = 0;
    VEC_FOREACH (step, &steps->list) {
        if (kept > 0 && compare_step_counts(&steps->list.items[kept - 1], step) == 0)
            count_add(&steps->list.items[kept - 1].count, step->count);
        else
            steps->list.items[kept++] = *step;
    }
    steps->list.count = kept;
    return 0;
}

/* What a step count weighs beyond its even share of its row. It is mostly 0, which is short. */
static int64_t extra_weight(const Profile *profile, const StepCount *step)
{
    Count row = profile->entries.items[step->row].count;
    return (int64_t)(step->count.weight + step->count.missed -
                     share_of(row.weight, step->count.samples, row.samples));
}

static int write_step_counts(const Profile *profile, uint32_t step_seconds, OutputStream *stream)
{
    CLEANUP(step_counts_deinit) StepCounts steps = {.step_seconds = step_seconds};
    TRY(gather_step_counts(profile, &steps));
    WRITE_NUMBERS(stream, "rowMissed", missed, &steps.missed, *missed);
    WRITE_NUMBERS(stream, "stepRowGaps", step, &steps.list,
                  step->row - (step == steps.list.items ? 0 : step[-1].row));
    WRITE_NUMBERS(stream, "stepNumbers", step, &steps.list, step->step);
    WRITE_NUMBERS(stream, "stepSamples", step, &steps.list, step->count.samples);

    while (steps.list.count > 0 &&
           extra_weight(profile, &steps.list.items[steps.list.count - 1]) == 0)
        steps.list.count--;
    WRITE_LIST(stream, "stepExtras", step, &steps.list,
               buffer_printf(&stream->buffer, "%" PRId64, extra_weight(profile, step)));
    return 0;
}

static int write_side(const HtmlSide *side, CallTree *tree, OutputStream *stream)
{
    const Profile *profile = side->profile;
    AUTO_VEC U32Vec leaves = {0};
    TRY(call_tree_add(tree, profile, &leaves));
    uint32_t step_seconds = seconds_at(profile, profile->end_ns) / TIMELINE_STEPS_MAX + 1;

    buffer_append_byte(&stream->buffer, '{');
    TRY(write_header(profile, stream));
    TRY(write_rows(profile, &leaves, stream));
    TRY(write_step_counts(profile, step_seconds, stream));
    buffer_printf(&stream->buffer,
                  "\"startMs\":%" PRIu64 ",\"endMs\":%" PRIu64 ",\"stepSeconds\":%" PRIu32
                  ",\"factor\":%.17g}",
                  profile->start_ns / NS_PER_MS, profile->end_ns / NS_PER_MS, step_seconds,
                  isfinite(side->factor) ? side->factor : 0);
    return 0;
}

static int write_page(const HtmlSide *sides, size_t count, const char *event, const char *per,
                      OutputStream *stream)
{
    CLEANUP(call_tree_deinit) CallTree tree = {0};
    tree.identity = count > 1 ? TREE_BY_SOURCE : TREE_BY_MODULE;

    buffer_append_text(&stream->buffer, PAGE_BEFORE_DATA "{\"sides\":[");
    for (size_t i = 0; i < count; i++) {
        TRY(write_side(&sides[i], &tree, stream));
        buffer_append_text(&stream->buffer, i + 1 < count ? "," : "],\n");
    }
    TRY(write_tree(&tree, stream));
    buffer_append_text(&stream->buffer, "\"event\":");
    put_text(&stream->buffer, event);
    buffer_append_text(&stream->buffer, ",\"per\":");
    put_text(&stream->buffer, per);
    buffer_append_text(&stream->buffer, "}" PAGE_AFTER_DATA);
    return output_stream_drain(stream);
}

int html_write(const Profile *profile, OutputStream *stream)
{
    return write_page(&(HtmlSide){profile, 1}, 1, "", "", stream);
}

int html_write_difference(const HtmlDifference *difference, OutputStream *stream)
{
    HtmlSide sides[] = {difference->before, difference->after};
    return write_page(sides, ARRAY_LEN(sides), difference->event ?: "", difference->per, stream);
}

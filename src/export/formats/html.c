/* Writes the page around its data, whose shape page/data.js describes. */
#include "export/formats/html.h"

#include <inttypes.h>
#include <math.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "export/formats/call-tree.h"
#include "export/formats/naming.h"
#include "export/formats/page.h"

/* An hour is told to the second. Longer spans get longer steps, so that the file stays small. */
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
#define WRITE_LIST(outlet, key, item, vec, ...)                                                    \
    do {                                                                                           \
        buffer_append_text(&(outlet)->text, "\"" key "\":[");                                      \
        VEC_FOREACH (item, vec) {                                                                  \
            buffer_append_text(&(outlet)->text, item == (vec)->items ? "" : ",");                  \
            __VA_ARGS__;                                                                           \
            TRY(outlet_drain(outlet));                                                             \
        }                                                                                          \
        buffer_append_text(&(outlet)->text, "],\n");                                               \
    } while (0)

#define WRITE_NUMBERS(outlet, key, item, vec, number)                                              \
    WRITE_LIST(outlet, key, item, vec,                                                             \
               buffer_printf(&(outlet)->text, "%" PRIu64, (uint64_t)(number)))

static void put_function(Buffer *out, const CallTree *tree, const TreeFunction *function)
{
    buffer_append_byte(out, '[');
    put_text(out, strings_get(&tree->strings, function->name));
    buffer_append_byte(out, ',');
    put_text(out, basename(strings_get(&tree->strings, function->module)));
    buffer_printf(out, ",%d]", function->kind);
}

static int write_tree(const CallTree *tree, Outlet *outlet)
{
    WRITE_LIST(outlet, "functions", function, &tree->functions,
               put_function(&outlet->text, tree, function));
    WRITE_NUMBERS(outlet, "nodeFunctions", node, &tree->nodes, node->function);
    WRITE_NUMBERS(outlet, "parentGaps", node, &tree->nodes,
                  (uint32_t)(node - tree->nodes.items) - node->parent);
    return 0;
}

static void put_source(Buffer *out, const Profile *profile, const Source *source)
{
    buffer_append_text(out, "{\"host\":");
    put_text(out, profile_text(profile, source->host));
    buffer_printf(out, ",\"startMs\":%" PRIu64 ",\"endMs\":%" PRIu64 ",\"reduced\":%s}",
                  source->start_ns / NS_PER_MS, source->end_ns / NS_PER_MS,
                  source->reduced == REDUCED_NOTHING ? "false" : "true");
}

static void put_event(Buffer *out, const Profile *profile, const ProfileEvent *event)
{
    uint64_t lost = 0;
    VEC_FOREACH (cpu, &profile->cpus)
        lost += &profile->events.items[cpu->event] == event ? cpu->lost : 0;
    bool clock = event_counts_time(profile, event);
    buffer_append_text(out, "{\"name\":");
    put_text(out, profile_text(profile, event->name));
    buffer_printf(out, ",\"clock\":%s,\"lost\":%" PRIu64 "}", clock ? "true" : "false", lost);
}

static void put_process(Buffer *out, const Profile *profile, const Process *process)
{
    buffer_append_byte(out, '[');
    put_text(out, program_name(profile, process));
    buffer_printf(out, ",%" PRIu32 ",%" PRIu32 "]", process->pid, process->source);
}

static int write_heading(const Profile *profile, Outlet *outlet)
{
    Buffer *out = &outlet->text;
    WRITE_LIST(outlet, "sources", source, &profile->sources, put_source(out, profile, source));
    WRITE_LIST(outlet, "events", event, &profile->events, put_event(out, profile, event));
    WRITE_LIST(outlet, "processes", process, &profile->processes,
               put_process(out, profile, process));
    return 0;
}

static int write_rows(const Profile *profile, const U32Vec *leaves, Outlet *outlet)
{
    WRITE_NUMBERS(outlet, "rowNodes", leaf, leaves, *leaf);
    WRITE_NUMBERS(outlet, "rowEvents", entry, &profile->entries, entry->key.event);
    WRITE_NUMBERS(outlet, "rowProcesses", entry, &profile->entries,
                  profile->threads.items[entry->key.thread].process);
    WRITE_NUMBERS(outlet, "rowSamples", entry, &profile->entries, entry->count.samples);
    WRITE_NUMBERS(outlet, "rowWeights", entry, &profile->entries, entry->count.weight);
    return 0;
}

/* A time bucket whose time is a step of the timeline. */
typedef struct Mark {
    uint32_t row, step;
    uint64_t samples;
} Mark;

typedef VEC(Mark) Marks;

static int compare_marks(const void *left, const void *right)
{
    const Mark *a = left, *b = right;
    return COMPARE(a->row, b->row) ?: COMPARE(a->step, b->step);
}

static int gather_marks(const Profile *profile, uint64_t step_seconds, Marks *marks)
{
    VEC_FOREACH (bucket, &profile->buckets)
        TRY(VEC_PUSH(marks, (Mark){bucket->entry, bucket->second / step_seconds, bucket->samples}));
    VEC_SORT(marks, compare_marks);

    size_t kept = 0;
    VEC_FOREACH (mark, marks) {
        if (kept > 0 && compare_marks(&marks->items[kept - 1], mark) == 0)
            marks->items[kept - 1].samples += mark->samples;
        else
            marks->items[kept++] = *mark;
    }
    marks->count = kept;
    return 0;
}

static int write_marks(const Profile *profile, uint64_t step_seconds, Outlet *outlet)
{
    AUTO_VEC Marks marks = {0};
    TRY(gather_marks(profile, step_seconds, &marks));
    WRITE_NUMBERS(outlet, "markRowGaps", mark, &marks,
                  mark->row - (mark == marks.items ? 0 : mark[-1].row));
    WRITE_NUMBERS(outlet, "markSteps", mark, &marks, mark->step);
    WRITE_NUMBERS(outlet, "markSamples", mark, &marks, mark->samples);
    return 0;
}

static int write_side(const HtmlSide *side, CallTree *tree, Outlet *outlet)
{
    const Profile *profile = side->profile;
    AUTO_VEC U32Vec leaves = {0};
    TRY(call_tree_add(tree, profile, &leaves));
    uint64_t step_seconds =
        (profile->end_ns - profile->start_ns) / NS_PER_S / TIMELINE_STEPS_MAX + 1;

    buffer_append_byte(&outlet->text, '{');
    TRY(write_heading(profile, outlet));
    TRY(write_rows(profile, &leaves, outlet));
    TRY(write_marks(profile, step_seconds, outlet));
    buffer_printf(&outlet->text,
                  "\"startMs\":%" PRIu64 ",\"endMs\":%" PRIu64 ",\"stepSeconds\":%" PRIu64
                  ",\"factor\":%.17g}",
                  profile->start_ns / NS_PER_MS, profile->end_ns / NS_PER_MS, step_seconds,
                  isfinite(side->factor) ? side->factor : 0);
    return 0;
}

static int write_page(const HtmlSide *sides, size_t count, const char *event, const char *per,
                      Outlet *outlet)
{
    CLEANUP(call_tree_deinit) CallTree tree = {0};
    tree.identity = count > 1 ? TREE_BY_SOURCE : TREE_BY_MODULE;

    buffer_append_text(&outlet->text, PAGE_BEFORE_DATA "{\"sides\":[");
    for (size_t i = 0; i < count; i++) {
        TRY(write_side(&sides[i], &tree, outlet));
        buffer_append_text(&outlet->text, i + 1 < count ? "," : "],\n");
    }
    TRY(write_tree(&tree, outlet));
    buffer_append_text(&outlet->text, "\"event\":");
    put_text(&outlet->text, event);
    buffer_append_text(&outlet->text, ",\"per\":");
    put_text(&outlet->text, per);
    buffer_append_text(&outlet->text, "}" PAGE_AFTER_DATA);
    return outlet_drain(outlet);
}

int html_write(const Profile *profile, Outlet *outlet)
{
    return write_page(&(HtmlSide){profile, 1}, 1, "", "", outlet);
}

int html_write_difference(const HtmlDifference *difference, Outlet *outlet)
{
    HtmlSide sides[] = {difference->before, difference->after};
    return write_page(sides, ARRAY_LEN(sides), difference->event ?: "", difference->per, outlet);
}

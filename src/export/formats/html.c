/* Writes the page around its data, whose shape page/data.js describes. */
#include "export/formats/html.h"

#include <inttypes.h>
#include <math.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/profile/loss.h"
#include "export/formats/display-name.h"
#include "export/formats/page-json.h"
#include "export/formats/page-rows.h"
#include "export/formats/page.h"

static void put_function(Buffer *out, const TreeFunction *function)
{
    buffer_printf(out, "[%" PRIu32 ",%d,%" PRIu32 ",%" PRIu32 ",%" PRIu32 "]", function->name,
                  function->kind, function->module, function->build, function->script);
}

static int write_tree(const CallTree *tree, OutputStream *stream)
{
    WRITE_LIST(stream, "texts", text, &tree->strings.texts, put_text(&stream->buffer, *text));
    WRITE_LIST(stream, "functions", function, &tree->functions,
               put_function(&stream->buffer, function));
    WRITE_NUMBERS(stream, "lineFunctions", line, &tree->lines, line->function);
    WRITE_NUMBERS(stream, "lineFiles", line, &tree->lines, line->file);
    WRITE_NUMBERS(stream, "lineNumbers", line, &tree->lines, line->number);
    buffer_printf(&stream->buffer, "\"lacksLines\":%s,",
                  tree->detail == TREE_LINES ? "false" : "true");
    WRITE_NUMBERS(stream, "nodeLines", node, &tree->nodes, node->line);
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
    if (source->budget_level != BUDGET_FULL_DETAIL)
        buffer_printf(out, ",\"overBudget\":\"%s\"", budget_level_describe(source->budget_level));
    if (source->step_seconds > 0)
        buffer_printf(out, ",\"stepSeconds\":%" PRIu32 ",\"peakMs\":%" PRIu64, source->step_seconds,
                      source->peak_ns / NS_PER_MS);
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
    if (event->kind == SAMPLE_WAITING)
        buffer_append_text(out, ",\"waiting\":true");
    if (event->is_not_cpu) {
        buffer_append_text(out, ",\"unit\":");
        put_text(out, profile_text(profile, event->unit));
    }
    buffer_printf(out, ",\"clock\":%s,\"lost\":%" PRIu64 ",\"stalledMs\":%" PRIu64 "}",
                  clock ? "true" : "false", lost, stalled_ns / NS_PER_MS);
}

static void put_process(Buffer *out, const Profile *profile, const Process *process)
{
    buffer_append_byte(out, '[');
    put_text(out, program_name(profile, process));
    buffer_printf(out, ",%" PRId64 ",%" PRIu32 "]",
                  process_has_pid(process) ? (int64_t)process->pid : -1, process->source);
}

static void put_lacks(Buffer *out, Lacks lacks)
{
    const char *separator = "";
    buffer_append_text(out, "\"lacks\":{");
    for (const LackName *name = lack_names; name->lack; name++) {
        if (lacks & name->lack) {
            buffer_printf(out, "%s\"%s\":\"%s\"", separator, name->key, name->words);
            separator = ",";
        }
    }
    buffer_append_text(out, "},");
}

static int write_header(const Profile *profile, const PageRows *page, OutputStream *stream)
{
    Buffer *out = &stream->buffer;
    put_lacks(out, profile_lacks(profile));
    WRITE_LIST(stream, "sources", source, &profile->sources, put_source(out, profile, source));
    WRITE_LIST(stream, "events", event, &profile->events, put_event(out, profile, event));
    WRITE_LIST(stream, "processes", process, &page->processes, put_process(out, profile, process));
    return 0;
}

static int write_rows(const PageRows *page, OutputStream *stream)
{
    WRITE_NUMBERS(stream, "rowNodes", row, &page->rows, row->node);
    WRITE_NUMBERS(stream, "rowEvents", row, &page->rows, row->event);
    WRITE_NUMBERS(stream, "rowProcesses", row, &page->rows, row->process);
    WRITE_NUMBERS(stream, "rowSamples", row, &page->rows, row->count.samples);
    WRITE_NUMBERS(stream, "rowWeights", row, &page->rows, row->count.weight);

    __auto_type missing = page->rows;
    while (missing.count > 0 && missing.items[missing.count - 1].count.missed == 0)
        missing.count--;
    WRITE_NUMBERS(stream, "rowMissed", row, &missing, row->count.missed);
    return 0;
}

/* What a mark weighs beyond its even share of its row. It is mostly 0, which is short. */
static int64_t extra_weight(const PageRows *page, const Mark *mark)
{
    Count row = page->rows.items[mark->row].count;
    return (int64_t)(mark->count.weight + mark->count.missed -
                     share_of(row.weight, mark->count.samples, row.samples));
}

static int write_marks(const PageRows *page, MarkKind kind, OutputStream *stream)
{
    static const char *const keys[MARK_KINDS] = {"timed", "even", "peak"};
    MarkList marks = page->marks[kind];
    buffer_printf(&stream->buffer, "\"%s\":{", keys[kind]);
    WRITE_NUMBERS(stream, "rowGaps", mark, &marks,
                  mark->row - (mark == marks.items ? 0 : mark[-1].row));
    WRITE_NUMBERS(stream, "positions", mark, &marks, mark->position);
    WRITE_NUMBERS(stream, "samples", mark, &marks, mark->count.samples);

    AUTO_VEC U32Vec estimated = {0};
    VEC_FOREACH (mark, &marks)
        if (mark->count.missed > 0)
            TRY(VEC_PUSH(&estimated, (uint32_t)(mark - marks.items)));
    WRITE_NUMBERS(stream, "estimated", position, &estimated, *position);

    while (marks.count > 0 && extra_weight(page, &marks.items[marks.count - 1]) == 0)
        marks.count--;
    WRITE_LIST(stream, "extras", mark, &marks,
               buffer_printf(&stream->buffer, "%" PRId64, extra_weight(page, mark)));
    buffer_printf(&stream->buffer, "\"count\":%zu},\n", page->marks[kind].count);
    return 0;
}

static int write_side(const HtmlSide *side, CallTree *tree, OutputStream *stream)
{
    const Profile *profile = &side->merge->profile;
    CLEANUP(page_rows_deinit) PageRows page = {0};
    TRY(page_rows_build(profile, tree, &page));

    buffer_append_byte(&stream->buffer, '{');
    TRY(write_header(profile, &page, stream));
    TRY(write_rows(&page, stream));
    TRY(page_write_losses(profile, stream));
    for (MarkKind kind = 0; kind < MARK_KINDS; kind++)
        TRY(write_marks(&page, kind, stream));
    buffer_printf(&stream->buffer,
                  "\"startMs\":%" PRIu64 ",\"endMs\":%" PRIu64
                  ",\"thinned\":%s,\"lacksFunctions\":%s,\"factor\":%.17g}",
                  profile->start_ns / NS_PER_MS, profile->end_ns / NS_PER_MS,
                  side->merge->thinned ? "true" : "false",
                  side->merge->lacks_functions ? "true" : "false",
                  isfinite(side->factor) ? side->factor : 0);
    return 0;
}

/* Mail filters distrust a page that unpacks its code, so it does only where room is short. */
static void put_code(Buffer *out, uint64_t max_bytes)
{
    bool packed = max_bytes > 0 && max_bytes < 2 * sizeof(PAGE_AFTER_DATA);
    buffer_append_text(out, packed ? "}" PAGE_AFTER_DATA_PACKED : "}" PAGE_AFTER_DATA);
}

/* `out_tree_bytes` holds only for a stream that keeps everything in its buffer. */
static int write_page(const HtmlPage *page, TreeDetail detail, OutputStream *stream,
                      size_t *out_tree_bytes)
{
    CLEANUP(call_tree_deinit) CallTree tree = {.detail = detail};
    tree.identity = page->side_count > 1 ? TREE_BY_SOURCE : TREE_BY_MODULE;
    tree.matcher = page->verdicts.matcher;

    buffer_append_text(&stream->buffer, PAGE_BEFORE_DATA "{\"sides\":[");
    for (size_t i = 0; i < page->side_count; i++) {
        TRY(write_side(&page->sides[i], &tree, stream));
        buffer_append_text(&stream->buffer, i + 1 < page->side_count ? "," : "],\n");
    }
    size_t before_tree = stream->buffer.size;
    TRY(write_tree(&tree, stream));
    *out_tree_bytes = stream->buffer.size - before_tree;
    TRY(page_write_verdicts(&page->verdicts, &tree, stream));
    TRY(page_write_notes(&page->notes, stream));
    buffer_append_text(&stream->buffer, "\"event\":");
    put_text(&stream->buffer, page->event ?: "");
    buffer_append_text(&stream->buffer, ",\"per\":");
    put_text(&stream->buffer, page->per ?: "");
    put_code(&stream->buffer, page->sides[0].merge->page_max_bytes);
    return output_stream_drain(stream);
}

/* The larger side gives way first. Returns as bounded_merge_shrink() does. */
static int shrink(const HtmlPage *page, size_t page_bytes, size_t tree_bytes)
{
    BoundedMerge *first = page->sides[0].merge, *last = page->sides[page->side_count - 1].merge;
    bool first_is_larger = first->profile.entries.count > last->profile.entries.count;
    return bounded_merge_shrink(first_is_larger ? first : last, page_bytes, tree_bytes)
               ?: bounded_merge_shrink(first_is_larger ? last : first, page_bytes, tree_bytes);
}

int html_write(const HtmlPage *page, OutputStream *stream, Error *error)
{
    for (size_t i = 0; i < page->side_count; i++)
        TRY(bounded_merge_finish(page->sides[i].merge));
    uint64_t max_bytes = page->sides[0].merge->page_max_bytes;
    size_t tree_bytes = 0;
    if (max_bytes == 0)
        return write_page(page, TREE_LINES, stream, &tree_bytes);

    /* Lines are the first thing to give way. */
    for (TreeDetail detail = TREE_LINES;; detail = TREE_FILES) {
        CLEANUP(output_stream_deinit) OutputStream draft = {0};
        TRY(write_page(page, detail, &draft, &tree_bytes));
        size_t size = draft.buffer.size;
        if (size <= max_bytes) {
            buffer_append(&stream->buffer, draft.buffer.data, size);
            return output_stream_drain(stream);
        }
        if (detail != TREE_LINES && TRY(shrink(page, size, tree_bytes)) == 0)
            return ERROR(error, -EFBIG,
                         "its hosts and programs alone take %s; raise --max-size, or select less",
                         units_format_size(size).text);
    }
}

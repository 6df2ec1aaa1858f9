/* perfsnap annotate */
#include <inttypes.h>

#include "cli/options/selection.h"
#include "cli/options/verb.h"
#include "cli/output/coverage.h"
#include "cli/output/json.h"
#include "cli/output/progress.h"
#include "cli/output/table.h"
#include "cli/output/unmatched.h"
#include "common/base/clock.h"
#include "common/base/units.h"
#include "query/analysis/listing.h"
#include "query/selection/read.h"

typedef struct Annotate {
    Selection selection;
    const char *source_dir;
    bool whole, json;
    Annotation annotation;
    Coverage coverage;

    /* The answer, in one form or the other. */
    Terminal terminal;
    Buffer text;
    json_t *sources, *bodies;
} Annotate;

static void annotate_deinit(Annotate *annotate)
{
    selection_deinit(&annotate->selection);
    annotation_deinit(&annotate->annotation);
    coverage_deinit(&annotate->coverage);
    buffer_deinit(&annotate->text);
    json_decref(annotate->sources);
    json_decref(annotate->bodies);
}

static void add_share(const Annotation *annotation, Count count, Table *table)
{
    double share = percent_of(count.weight, cost_weight(annotation->cost));
    if (count.samples > 0)
        table_add_cell(table, "%.1f%%", share);
    else
        table_add_cell(table, "%s", "");
    table_style_cell(table, style_of_share(share));
}

static void add_origin(const Annotation *annotation, const Hotspot *spot, Table *table)
{
    if (!spot || spot->line == 0)
        table_add_cell(table, "%s", "");
    else
        table_add_cell(table, "%s:%u%s%s", basename(annotation_text(annotation, spot->file)),
                       spot->line, spot->inlined ? " " : "",
                       annotation_text(annotation, spot->inlined));
    table_style_cell(table, STYLE_DIM);
}

/* `body` is NULL for source lines. */
static int render_listing(Annotate *annotate, const Listing *listing, const Body *body)
{
    const Annotation *annotation = &annotate->annotation;
    CLEANUP(table_deinit) Table table = {0};
    table_add_column(&table, "Own", COLUMN_NUMBER);
    table_add_column(&table, "Calls", COLUMN_NUMBER);
    table_add_column(&table, body ? "Address" : "Line", COLUMN_NUMBER);
    table_add_column(&table,
                     !listing->has_text ? ""
                     : body             ? "Instruction"
                                        : "Source",
                     body ? COLUMN_NAME : COLUMN_FOLDED);
    if (body)
        table_add_column(&table, "Line", COLUMN_NAME);
    VEC_FOREACH (row, &listing->rows) {
        for (size_t i = 0; row->after_gap && i < table.columns.count; i++)
            table_add_cell(&table, "%s", i == 2 ? "..." : "");
        add_share(annotation, row->cost.own, &table);
        add_share(annotation, row->cost.calls, &table);
        table_add_cell(&table, body ? "%" PRIx64 : "%" PRIu64,
                       row->position + (body ? body->address : 0));
        table_add_cell(&table, "%s", strings_get(&listing->texts, row->text));
        if (body)
            add_origin(annotation, row->spot, &table);
    }
    return table_render(&table, &annotate->terminal, &annotate->text);
}

static json_t *count_to_json(const Coverage *coverage, Count count, uint64_t whole)
{
    json_t *object =
        json_pack("{s:o, s:I, s:f}", "samples", samples_to_json(coverage->lacks, count.samples),
                  "weight", (json_int_t)count.weight, "percent", percent_of(count.weight, whole));
    if (coverage->kind == SAMPLE_WAITING) {
        double duration_ns = (double)MAX(coverage_duration_ns(coverage), 1);
        output_json_set(&object, "seconds", json_real(count_estimate(count) / NS_PER_S));
        output_json_set(&object, "threads", json_real(count_estimate(count) / duration_ns));
    }
    return object;
}

static json_t *calls_to_json(const Coverage *coverage, Count count, uint64_t whole)
{
    return coverage->lacks & LACKS_STACKS ? json_null() : count_to_json(coverage, count, whole);
}

static json_t *listing_to_json(const Annotate *annotate, const Listing *listing, bool of_code)
{
    const Annotation *annotation = &annotate->annotation;
    json_t *array = json_array();
    uint64_t whole = cost_weight(annotation->cost);
    VEC_FOREACH (row, &listing->rows) {
        json_t *object = json_pack(
            "{s:I, s:s?, s:o, s:o}", of_code ? "offset" : "line", (json_int_t)row->position, "text",
            listing->has_text ? strings_get(&listing->texts, row->text) : NULL, "own",
            count_to_json(&annotate->coverage, row->cost.own, whole), "calls",
            calls_to_json(&annotate->coverage, row->cost.calls, whole));
        if (of_code && row->spot && row->spot->line > 0) {
            output_json_set(&object, "file",
                            json_string(annotation_text(annotation, row->spot->file)));
            output_json_set(&object, "line", json_integer(row->spot->line));
        }
        output_json_append(&array, object);
    }
    return array;
}

static int show_source(Annotate *annotate, const Hotspot *spots, size_t count)
{
    const char *path = annotation_text(&annotate->annotation, spots->file);
    CLEANUP(listing_deinit) Listing listing = {0};
    TRY(listing_of_source(path, annotate->source_dir, spots, count, &listing));
    if (annotate->json) {
        output_json_append(&annotate->sources,
                           json_pack("{s:s, s:o}", "file", path, "lines",
                                     listing_to_json(annotate, &listing, false)));
        return 0;
    }
    buffer_printf(&annotate->text, "\n%s%s\n", path,
                  listing.has_text ? "" : " is not here; --source-dir says where it is");
    return render_listing(annotate, &listing, NULL);
}

static int show_body(Annotate *annotate, const Hotspot *spots, size_t count)
{
    const Annotation *annotation = &annotate->annotation;
    const Body *body = &annotation->bodies.items[spots->body];
    const CodeModule *module = &annotation->code.modules.items[body->module];
    const char *name = annotation_text(annotation, body->name);
    CLEANUP(listing_deinit) Listing listing = {0};
    TRY(listing_of_code(body, annotation_text(annotation, body->arch), annotate->whole, spots,
                        count, &listing));
    if (annotate->json) {
        output_json_append(
            &annotate->bodies,
            json_pack("{s:s, s:s, s:s?, s:o, s:o}", "name", name, "module",
                      annotation_text(annotation, module->path), "build_id",
                      module->build_id ? annotation_text(annotation, module->build_id) : NULL,
                      "address", json_sprintf("0x%" PRIx64, body->address), "instructions",
                      listing_to_json(annotate, &listing, true)));
        return 0;
    }
    buffer_printf(&annotate->text, "\nCode of %s in ", name);
    code_index_name_module(&annotation->code, body->module, &annotate->text);
    buffer_printf(&annotate->text, ": %.1f%%\n",
                  percent_of(cost_weight(body->cost), cost_weight(annotation->cost)));
    if (!body->code && annotate->coverage.without_code > 0)
        buffer_append_text(&annotate->text, "No snapshot that is left has its bytes.\n");
    else if (!body->code && lacks_is_foreign(annotate->coverage.lacks))
        buffer_append_text(&annotate->text, "Machine code is read from snapshots alone.\n");
    else if (!listing.has_text)
        buffer_append_text(
            &annotate->text,
            body->code ? "Only x86_64 and aarch64 can be disassembled.\n"
                       : "Its bytes were not stored: see Bytes=. Kernel and JIT code never are.\n");
    return render_listing(annotate, &listing, body);
}

static int show_each(Annotate *annotate, const Hotspots *all,
                     int (*show)(Annotate *, const Hotspot *, size_t))
{
    const Hotspot *spots = all->list.items;
    bool by_file = all == &annotate->annotation.lines;
    for (size_t first = 0, end = 0; first < all->list.count; first = end) {
        while (end < all->list.count && (by_file ? spots[end].file == spots[first].file
                                                 : spots[end].body == spots[first].body))
            end++;
        TRY(show(annotate, &spots[first], end - first));
    }
    return 0;
}

static void describe(Annotate *annotate)
{
    const Annotation *annotation = &annotate->annotation;
    text_append_clean(&annotate->text, annotation->function, strlen(annotation->function));
    buffer_printf(&annotate->text, ": %.1f%% of %s in its own code",
                  percent_of(annotation->cost.own.weight, annotation->total.weight),
                  annotation_text(annotation, annotation->event));
    if (annotate->coverage.lacks & LACKS_STACKS)
        buffer_append_text(&annotate->text, "; below, that makes 100%\n");
    else
        buffer_printf(&annotate->text, ", %.1f%% in its calls; below, both make 100%%\n",
                      percent_of(annotation->cost.calls.weight, annotation->total.weight));
    coverage_describe(&annotate->coverage, &annotate->text);
    if (cost_weight(annotation->in_steps) > 0)
        buffer_printf(
            &annotate->text,
            "Note:    %.1f%% of it lies in steps, and is on no line or instruction below\n",
            percent_of(cost_weight(annotation->in_steps), cost_weight(annotation->cost)));
}

static int add_profile(void *context, UNUSED const char *path, Profile *profile)
{
    return annotation_add(context, profile);
}

/* In another program's profile, samples at offset 0 alone are those of a whole function. */
static int check_foreign_places(Annotation *annotation, Error *error)
{
    VEC_FOREACH (spot, &annotation->offsets.list)
        if (spot->offset > 0)
            return 0;
    annotation->offsets.list.count = 0;
    VEC_FOREACH (spot, &annotation->lines.list)
        if (spot->line > 0)
            return 0;
    return ERROR(error, -ENODATA,
                 "the profile has no lines or addresses in %s, which annotate needs",
                 annotation->function);
}

static int answer(Annotate *annotate, Error *error)
{
    Annotation *annotation = &annotate->annotation;
    ReadProgress progress = read_progress_start();
    annotation->is_pattern =
        selection_wanted_function(&annotate->selection, annotation->function).is_pattern;
    TRY(selection_read(&annotate->selection, &progress.observer, add_profile, annotation,
                       &annotate->coverage, error));
    if (annotation->cost.own.samples + annotation->cost.calls.samples == 0)
        return code_index_no_such_function(&annotation->code, annotation->function, error);
    annotation_finish(annotation);
    if (lacks_is_foreign(annotate->coverage.lacks))
        TRY(check_foreign_places(annotation, error));

    annotate->terminal = terminal_of(STDOUT_FILENO);
    annotate->sources = json_array();
    annotate->bodies = json_array();
    describe(annotate);
    TRY(show_each(annotate, &annotation->lines, show_source));
    TRY(show_each(annotate, &annotation->offsets, show_body));
    if (!annotate->json)
        return terminal_print(&annotate->text);
    uint64_t samples_in_steps =
        annotation->in_steps.own.samples + annotation->in_steps.calls.samples;
    // clang-format off
    return output_json(json_pack("{s:o, s:s, s:o, s:o, s:o, s:I, s:O, s:O}",
        "function", output_json_text(annotation->function),
        "event", annotation_text(annotation, annotation->event),
        "coverage", coverage_to_json(&annotate->coverage),
        "own", count_to_json(&annotate->coverage, annotation->cost.own, annotation->total.weight),
        "calls", calls_to_json(&annotate->coverage, annotation->cost.calls, annotation->total.weight),
        "samples_in_steps", (json_int_t)samples_in_steps,
        "sources", annotate->sources,
        "bodies", annotate->bodies));
    // clang-format on
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"source-dir", required_argument, NULL, 's'},
        {"all", no_argument, NULL, 'a'},
        {"json", no_argument, NULL, 'j'},
        SELECTION_OPTIONS,
        {0},
    };
    CLEANUP(annotate_deinit)
    Annotate annotate = {
        .selection = {
            .needs = NEEDS_CODE, .without_idle = true, .without_runtime = true, .one_event = true}};
    for (int option; (option = getopt_long(argc, argv, ":", options, NULL)) != -1;) {
        if (option == 's')
            annotate.source_dir = optarg;
        else if (option == 'a')
            annotate.whole = true;
        else if (option == 'j')
            annotate.json = true;
        else
            TRY_STATUS(selection_take_option(&annotate.selection, option, argv));
    }
    if (optind == argc || !*argv[optind])
        return verb_usage_error(argv[0], "annotate needs the name of a function");
    annotate.annotation.function = argv[optind++];
    TRY_STATUS(selection_take_function(&annotate.selection, annotate.annotation.function));
    TRY_STATUS(selection_take_paths(&annotate.selection, argc, argv));
    Error error = {0};
    int r = answer(&annotate, &error);
    unmatched_warn_of_read(&annotate.coverage, "");
    return verb_exit_status(r, &error) ?: coverage_exit_status(&annotate.coverage);
}

const Verb annotate_verb = {
    .name = "annotate",
    .summary = "show a function's lines and instructions, each with its share",
    .help = "Usage: perfsnap annotate [OPTION]... FUNCTION [SELECTION]\n"
            "\n"
            "Shows where in a function its samples fell, be it inlined or not. Own is what\n"
            "was sampled there, and Calls what was called from there. The instructions come\n"
            "from the snapshots, so no binary is needed. The source text comes from this\n"
            "machine. A script's function has lines and no instructions, and its Own includes\n"
            "the work that its runtime did for it, unless --native is given. With --waiting,\n"
            "Own is the waits that the function itself asked for. --wait KIND takes one kind\n"
            "of them, and \"report --waiting\" names the kinds.\n"
            "\n"
            "Options:\n"
            "  --source-dir DIR  look for the source files under this folder\n"
            "  --all             list every instruction, not only those near samples\n"
            "  --json            print JSON\n"
            "\n" SELECTION_HELP "\n"
            "Examples:\n"
            "  perfsnap annotate parse_header --since -10min\n"
            "  perfsnap annotate --waiting save_order\n"
            "  perfsnap annotate --source-dir ~/src/shop db::scan profile.xml\n",
    .run = run,
};

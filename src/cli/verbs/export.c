/* perfsnap export: merges snapshots and writes them in another format. */
#include <limits.h>
#include <stdio.h>

#include "cli/options/selection.h"
#include "cli/options/size-limit.h"
#include "cli/options/verb.h"
#include "cli/output/coverage.h"
#include "cli/output/file.h"
#include "cli/output/page-content.h"
#include "cli/output/page.h"
#include "cli/output/progress.h"
#include "cli/output/terminal.h"
#include "cli/output/unmatched.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "export/formats/csv.h"
#include "export/formats/folded.h"
#include "export/formats/opreport.h"
#include "export/formats/otlp.h"
#include "export/formats/pprof.h"
#include "export/formats/redact.h"
#include "export/xml/writer.h"
#include "query/selection/bounded-load.h"

#define FORMAT_LIST "xml, opreport, pprof, otlp, folded, csv or html"

/* The XML of this much stays well within what a reader accepts. */
#define HISTORY_MEMORY_MAX_BYTES (2048 * MIB) /* named files are exported whole */
#define MEMORY_LEAST_MAX_BYTES MIB

typedef enum Format {
    FORMAT_XML,
    FORMAT_OPREPORT,
    FORMAT_PPROF,
    FORMAT_OTLP,
    FORMAT_FOLDED,
    FORMAT_CSV,
    FORMAT_HTML,
    FORMAT_UNKNOWN,
} Format;

static const char *const format_names[] = {
    [FORMAT_XML] = "xml",   [FORMAT_OPREPORT] = "opreport", [FORMAT_PPROF] = "pprof",
    [FORMAT_OTLP] = "otlp", [FORMAT_FOLDED] = "folded",     [FORMAT_CSV] = "csv",
    [FORMAT_HTML] = "html",
};

typedef struct ExportOptions {
    Selection selection;
    Format format;
    const char *output;
    bool redact;
    bool idle_chosen, memory_chosen;
    uint64_t page_max_bytes, memory_max_bytes;
    OpreportOptions opreport;
    FoldedOptions folded;
    const char *own_option[FORMAT_UNKNOWN]; /* by format: an option given that only it takes */
} ExportOptions;

static Format format_named(const char *name)
{
    Format format = 0;
    while (format < FORMAT_UNKNOWN && strcasecmp(name, format_names[format]) != 0)
        format++;
    return format;
}

/* By its ending, as in `cpu.folded.gz`. */
static Format format_of_path(const char *path)
{
    char name[NAME_MAX + 1];
    snprintf(name, sizeof(name), "%s", basename(path));
    if (text_ends_with(name, ".gz"))
        name[strlen(name) - strlen(".gz")] = '\0';
    const char *dot = strrchr(name, '.');
    if (!dot)
        return FORMAT_UNKNOWN;
    return text_equal(dot, ".pb") ? FORMAT_PPROF : format_named(dot + 1);
}

enum {
    OPTION_REDACT = 0x100,
    OPTION_NO_IDLE,
    OPTION_BY,
    OPTION_NO_DETAILS,
    OPTION_CALL_GRAPH,
    OPTION_WEIGHTS,
    OPTION_MAX_SIZE,
    OPTION_MAX_MEMORY,
};

static int take_grouping(ExportOptions *options, const char *word)
{
    options->own_option[FORMAT_OPREPORT] = "--by";
    options->opreport.by_process = strcasecmp(word, "process") == 0;
    if (!options->opreport.by_process && strcasecmp(word, "binary") != 0)
        return verb_usage_error("export", "--by takes binary or process, not \"%s\"", word);
    return EXIT_SUCCESS;
}

static int take_option(ExportOptions *options, int option, char **argv)
{
    switch (option) {
    case 'f':
        options->format = format_named(optarg);
        if (options->format == FORMAT_UNKNOWN)
            return verb_usage_error("export", "there is no format \"%s\": use " FORMAT_LIST,
                                    optarg);
        break;
    case 'o':
        options->output = optarg;
        break;
    case OPTION_REDACT:
        options->redact = true;
        break;
    case OPTION_IDLE:
    case OPTION_NO_IDLE:
        options->idle_chosen = true;
        options->selection.without_idle = option == OPTION_NO_IDLE;
        break;
    case OPTION_BY:
        return take_grouping(options, optarg);
    case OPTION_NO_DETAILS:
        options->own_option[FORMAT_OPREPORT] = "--no-details";
        options->opreport.details = false;
        break;
    case OPTION_CALL_GRAPH:
        options->own_option[FORMAT_OPREPORT] = "--call-graph";
        options->opreport.call_graph = true;
        break;
    case OPTION_WEIGHTS:
        options->own_option[FORMAT_FOLDED] = "--weights";
        options->folded.weights = true;
        break;
    case OPTION_MAX_SIZE:
        options->own_option[FORMAT_HTML] = "--max-size";
        return size_limit_take("export", "--max-size", optarg, HTML_LEAST_MAX_BYTES,
                               &options->page_max_bytes);
    case OPTION_MAX_MEMORY:
        options->memory_chosen = true;
        return size_limit_take("export", "--max-memory", optarg, MEMORY_LEAST_MAX_BYTES,
                               &options->memory_max_bytes);
    default:
        return selection_take_option(&options->selection, option, argv);
    }
    return EXIT_SUCCESS;
}

static bool is_compressed(const ExportOptions *options)
{
    return options->format == FORMAT_PPROF || text_ends_with(options->output, ".gz");
}

static int check_options(ExportOptions *options)
{
    if (!options->output)
        return verb_usage_error("export", "export needs -o FILE, or -o - for standard output");
    if (options->format == FORMAT_UNKNOWN)
        options->format = format_of_path(options->output);
    if (options->format == FORMAT_UNKNOWN)
        return verb_usage_error("export", "export needs --format: " FORMAT_LIST);
    for (Format format = 0; format < FORMAT_UNKNOWN; format++)
        if (options->own_option[format] && format != options->format)
            return verb_usage_error("export", "%s is for --format %s", options->own_option[format],
                                    format_names[format]);
    if (options->memory_chosen && options->format == FORMAT_HTML)
        return verb_usage_error("export", "a page's memory follows --max-size, not --max-memory");
    bool binary = options->format == FORMAT_PPROF || options->format == FORMAT_OTLP;
    if (binary && text_equal(options->output, "-") && isatty(STDOUT_FILENO))
        return verb_usage_error("export", "%s is not for a terminal: name a file, or use a pipe",
                                format_names[options->format]);
    bool waiting = options->selection.kind == SAMPLE_WAITING;
    if (waiting && options->format == FORMAT_OPREPORT)
        return verb_usage_error(
            "export", "opreport's XML holds only time on a CPU; for waiting, use another format");
    options->folded.weights |= waiting; /* its samples differ too much in length to be counted */
    options->selection.all_kinds =
        (options->format == FORMAT_XML || options->format == FORMAT_HTML) && !waiting;
    options->selection.without_runtime &= options->format != FORMAT_XML;
    if (!options->idle_chosen && options->format != FORMAT_XML)
        options->selection.without_idle = options->format == FORMAT_HTML || waiting;
    if (!options->redact && (options->format == FORMAT_XML ||
                             (options->format == FORMAT_OPREPORT && options->opreport.details)))
        options->selection.needs = NEEDS_CODE;
    return EXIT_SUCCESS;
}

static void note_requirements(ExportOptions *options)
{
    Selection *selection = &options->selection;
    if (options->format == FORMAT_XML)
        selection_require(selection,
                          SNAPSHOTS_ONLY("--format xml", "record of the machine and its sampling"));
    if (options->format == FORMAT_OPREPORT)
        selection_require(selection, (Requirement){LACKS_SAMPLES, .asker = "--format opreport"});
    if (options->format == FORMAT_OTLP)
        selection_require(selection, (Requirement){LACKS_START, .asker = "--format otlp"});
    if (options->opreport.by_process)
        selection_require(selection,
                          (Requirement){LACKS_PIDS | LACKS_THREADS, .asker = "--by process"});
    if (options->opreport.call_graph)
        selection_require(selection, (Requirement){LACKS_STACKS, .asker = "--call-graph"});
}

static int parse_arguments(ExportOptions *options, int argc, char **argv)
{
    static const struct option known[] = {
        {"format", required_argument, NULL, 'f'},
        {"output", required_argument, NULL, 'o'},
        {"redact", no_argument, NULL, OPTION_REDACT},
        {"no-idle", no_argument, NULL, OPTION_NO_IDLE},
        {"by", required_argument, NULL, OPTION_BY},
        {"no-details", no_argument, NULL, OPTION_NO_DETAILS},
        {"call-graph", no_argument, NULL, OPTION_CALL_GRAPH},
        {"weights", no_argument, NULL, OPTION_WEIGHTS},
        {"max-size", required_argument, NULL, OPTION_MAX_SIZE},
        {"max-memory", required_argument, NULL, OPTION_MAX_MEMORY},
        SELECTION_OPTIONS,
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, ":f:o:", known, NULL)) != -1;)
        TRY_STATUS(take_option(options, option, argv));
    if (!options->memory_chosen && optind == argc)
        options->memory_max_bytes = HISTORY_MEMORY_MAX_BYTES;
    TRY_STATUS(check_options(options));
    note_requirements(options);
    return selection_take_paths(&options->selection, argc, argv);
}

static int write_folded(const ExportOptions *options, const Profile *profile, OutputStream *stream)
{
    FoldedOptions folded = options->folded;
    folded.event = UINT32_MAX;
    bool several = false;
    VEC_FOREACH (entry, &profile->entries) {
        several |= folded.event != UINT32_MAX && folded.event != entry->key.event;
        folded.event = MIN(folded.event, entry->key.event);
    }
    if (several)
        log_warning(0, "folded stacks hold one event, here %s; --event chooses another",
                    profile_text(profile, profile->events.items[folded.event].name));
    return folded_write(profile, &folded, stream);
}

static int write_through_stream(const ExportOptions *options, const Profile *profile, int fd)
{
    CLEANUP(output_stream_deinit) OutputStream stream = {0};
    output_stream_open(&stream, fd, is_compressed(options) ? COMPRESSION_GZIP : COMPRESSION_NONE);
    switch (options->format) {
    case FORMAT_OPREPORT:
        TRY(opreport_write(profile, &options->opreport, &stream));
        break;
    case FORMAT_PPROF:
        TRY(pprof_write(profile, &stream));
        break;
    case FORMAT_OTLP:
        TRY(otlp_write(profile, &stream));
        break;
    case FORMAT_FOLDED:
        TRY(write_folded(options, profile, &stream));
        break;
    default:
        TRY(csv_write(profile, &stream));
    }
    return output_stream_finish(&stream);
}

static int write_profile(const ExportOptions *options, const Profile *profile, int fd, Error *error)
{
    if (options->format == FORMAT_XML)
        return xml_write(profile, fd, compression_for_path(options->output), error);
    int r = write_through_stream(options, profile, fd);
    if (r == -ENODATA)
        return ERROR(
            error, r,
            "the selection has no sample, which opreport's XML cannot express; widen it or use another format");
    if (r == -EMSGSIZE)
        return ERROR(error, r, "an OTLP message holds at most 2 GB; export a shorter span");
    return r < 0 ? ERROR(error, r, "cannot write %s: %m", options->output) : 0;
}

/* On standard error, since the file may be on standard output. */
static void describe(const Coverage *coverage)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    coverage_describe(coverage, &text);
    terminal_write(stderr, buffer_text(&text));
}

static void describe_thinning(const BoundedMerge *merge)
{
    CLEANUP(buffer_deinit) Buffer note = {0};
    buffer_printf(&note,
                  "Note:    thinned to fit --max-memory, into steps of up to %s like the "
                  "history's; each program's total is exact, and so is each function's own\n",
                  units_format_span(bounded_merge_step_seconds(merge) * NS_PER_S).text);
    terminal_write(stderr, buffer_text(&note));
}

static int export_profile(const ExportOptions *options, int fd, Coverage *coverage, Error *error)
{
    CLEANUP(bounded_merge_deinit) BoundedMerge merge = {0};
    ReadProgress progress = read_progress_start();
    TRY(selection_load_within(&options->selection, options->memory_max_bytes, &progress.observer,
                              &merge, coverage, error));
    if (options->redact)
        TRY(redact_in_place(&merge.profile));
    TRY(write_profile(options, &merge.profile, fd, error));
    if (merge.thinned)
        describe_thinning(&merge);
    return 0;
}

static int export_page(const ExportOptions *options, int fd, Coverage *coverage, Error *error)
{
    CLEANUP(page_content_deinit)
    PageContent content = {
        .merge = {.page_max_bytes = options->page_max_bytes, .redact = options->redact}};
    ReadProgress progress = read_progress_start();
    TRY(page_content_load(&content, &options->selection, &progress.observer, coverage, error));
    HtmlPage page = {.sides = {{&content.merge, 1}}, .side_count = 1, .notes = content.notes};
    return page_write(&page, fd, options->output, error);
}

static int convert(const ExportOptions *options, Coverage *coverage, Error *error)
{
    CLEANUP(output_file_deinit) OutputFile file = OUTPUT_FILE_INIT;
    TRY(output_file_open(&file, options->output, 0666, error));
    TRY(options->format == FORMAT_HTML ? export_page(options, file.fd, coverage, error)
                                       : export_profile(options, file.fd, coverage, error));
    return output_file_commit(&file, error);
}

static void export_options_deinit(ExportOptions *options)
{
    selection_deinit(&options->selection);
}

static int run_export(int argc, char **argv)
{
    CLEANUP(export_options_deinit)
    ExportOptions options = {.selection.without_runtime = true,
                             .format = FORMAT_UNKNOWN,
                             .page_max_bytes = HTML_DEFAULT_MAX_BYTES,
                             .opreport.details = true};
    TRY_STATUS(parse_arguments(&options, argc, argv));

    CLEANUP(coverage_deinit) Coverage coverage = {0};
    Error error = {0};
    int r = convert(&options, &coverage, &error);
    unmatched_warn_of_read(&coverage, "");
    if (r < 0)
        return verb_exit_status(r, &error);
    describe(&coverage);
    return coverage_exit_status(&coverage);
}

const Verb export_verb = {
    .name = "export",
    .summary = "merge snapshots and convert them for other tools",
    .help = "Usage: perfsnap export [--format FORMAT] -o FILE [OPTION]... [SELECTION]\n"
            "\n"
            "Merges the selected snapshots and writes them in one format: xml (one snapshot),\n"
            "html (a page with a timeline, a flame graph and a table), pprof, otlp, folded\n"
            "(stacks for flamegraph.pl), csv, or opreport (OProfile's XML).\n"
            "\n" OTLP_VERSION_HELP "\n"
            "Options:\n"
            "  -f, --format FORMAT  xml|opreport|pprof|otlp|folded|csv|html\n"
            "                       (default: FILE's ending)\n"
            "  -o, --output FILE    where to write; - is standard output, and .gz compresses\n"
            "  --redact             leave out code, paths, addresses, hosts, users and labels\n"
            "  --no-idle            leave out the idle loop and idle waits (default in html, and\n"
            "                       with --waiting in all formats but xml)\n"
            "  --max-size SIZE      html: thin the page to this size, or none (default: 10 MB)\n"
            "  --max-memory SIZE    the others: thin what needs more, or none (default: 2G,\n"
            "                       and none where files are named)\n"
            "  --by binary|process  opreport: how to group the samples (default: binary)\n"
            "  --call-graph         opreport: add each symbol's callers and callees\n"
            "  --no-details         opreport: leave out addresses and machine code\n"
            "  --weights            folded: count nanoseconds or events, not samples\n"
            "\n" SELECTION_HELP "\n"
            "Examples:\n"
            "  perfsnap export --since -15min -o recent.html\n"
            "  perfsnap export --format pprof --unit postgresql -o cpu.pb.gz\n"
            "  perfsnap export --format folded --no-idle -o - | flamegraph.pl > cpu.svg\n"
            "  perfsnap export --waiting --unit postgresql -o waits.html\n"
            "  perfsnap export --redact --since 03:10 --until 03:15 -o ticket.xml.gz\n",
    .run = run_export,
};

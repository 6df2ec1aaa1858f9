/* perfsnap import */
#include "query/selection/import.h"

#include <strings.h>
#include <sys/stat.h>

#include "cli/daemon/folders.h"
#include "cli/options/selection.h"
#include "cli/options/verb.h"
#include "cli/output/json.h"
#include "cli/output/progress.h"
#include "common/base/clock.h"
#include "common/base/units.h"
#include "common/worker/history-protocol.h"

typedef struct Import {
    const char *folder;
    HistoryLimits limits;
    bool keep_chosen, size_chosen;
    Selection selection; /* only its paths */
    bool json;

    ImportCounts counts;
    HistoryStats stats;
} Import;

static void import_deinit(Import *import)
{
    selection_deinit(&import->selection);
}

static bool is_same_folder(const char *left, const char *right)
{
    struct stat a;
    struct stat b;
    return text_equal(left, right) || (stat(left, &a) == 0 && stat(right, &b) == 0 &&
                                       a.st_dev == b.st_dev && a.st_ino == b.st_ino);
}

/* The daemon could not write to files of ours, and would hold them to its own limits. */
static int refuse_daemon_history(const char *folder, Error *error)
{
    CLEANUP(client_deinit) Client client = CLIENT_CLOSED;
    CLEANUP(buffer_deinit) Buffer snapshots = {0};
    CLEANUP(buffer_deinit) Buffer history = {0};
    TRY(daemon_find_folders(&client, &snapshots, &history));
    if (!is_same_folder(folder, history.data))
        return 0;
    return ERROR(error, -EBUSY,
                 "%s is the daemon's own history, which only the daemon fills; import into another "
                 "folder, and read that with --history",
                 folder);
}

/* A flag that is left out must not erase what larger limits have kept. */
static void keep_last_limits(Import *import, const HistoryWriter *writer)
{
    HistoryLimits last = history_last_limits(writer);
    if (last.max_bytes == 0)
        return;
    if (!import->keep_chosen)
        import->limits.keep_ns = last.keep_ns;
    if (!import->size_chosen)
        import->limits.max_bytes = last.max_bytes;
}

static int add_to_history(Import *import, Error *error)
{
    TRY(refuse_daemon_history(import->folder, error));
    CLEANUP(file_list_deinit) FileList list = {0};
    ReadProgress progress = read_progress_start();
    TRY(file_list_find(&import->selection, &progress.observer, &list, error));
    if (list.files.count == 0)
        return ERROR(error, -ENODATA, "there is no .xml or .xml.gz file in %s",
                     buffer_text(&list.searched));

    CLEANUP(history_writer_freep) HistoryWriter *writer = NULL;
    TRY(history_writer_open(import->folder, &writer, error));
    keep_last_limits(import, writer);
    TRY(import_files(&list, writer, &import->limits, &progress.observer, &import->counts, error));
    return history_stats(writer, &import->stats, error);
}

static uint64_t start_of(const HistoryStats *stats)
{
    uint64_t start_ns = 0;
    for (size_t i = 0; i < HISTORY_STEP_SIZES; i++)
        if (stats->steps[i].start_ns > 0)
            start_ns = MIN(start_ns ?: UINT64_MAX, stats->steps[i].start_ns);
    return start_ns;
}

static int print_text(const Import *import)
{
    const ImportCounts *counts = &import->counts;
    CLEANUP(buffer_deinit) Buffer out = {0};
    buffer_printf(&out, "Imported %zu file%s; %zu there already, ", counts->added,
                  counts->added == 1 ? "" : "s", counts->known - counts->aged_out);
    if (counts->aged_out > 0)
        buffer_printf(&out, "%zu aged out before, ", counts->aged_out);
    buffer_printf(&out, "%zu left out.\n", counts->damaged);
    buffer_printf(&out, "The history takes %s", units_format_size(import->stats.bytes).text);
    if (start_of(&import->stats) > 0)
        buffer_printf(&out, ", and reaches back to %s", time_text(start_of(&import->stats)).text);
    buffer_append_text(&out, ".\n");
    if (import->stats.has_aged_out)
        buffer_append_text(&out, "What was older was erased; import it again with a larger "
                                 "--history-keep or --history-max-size to keep it.\n");
    return terminal_print(&out);
}

static int print_json(const Import *import)
{
    uint64_t start_ns = start_of(&import->stats);
    // clang-format off
    return output_json(json_pack("{s:I, s:I, s:I, s:I, s:I, s:o, s:b}",
        "imported", (json_int_t)import->counts.added,
        "skipped", (json_int_t)import->counts.known,
        "aged_out", (json_int_t)import->counts.aged_out,
        "damaged", (json_int_t)import->counts.damaged,
        "bytes", (json_int_t)import->stats.bytes,
        "start", start_ns > 0 ? output_json_time(start_ns) : json_null(),
        "erased", import->stats.has_aged_out));
    // clang-format on
}

/* As the daemon's settings of the same names are written. */
static int parse_limit(const char *text, int (*parse)(const char *, uint64_t *, Error *),
                       uint64_t *out, Error *error)
{
    *out = UINT64_MAX;
    if (strcasecmp(text, "infinity") != 0)
        TRY(parse(text, out, error));
    return *out > 0 ? 0
                    : ERROR(error, -ERANGE,
                            "a history of 0 holds nothing; for no limit, write infinity");
}

static int take_option(Import *import, int option, char **argv)
{
    Error error = {0};
    switch (option) {
    case 'H':
        import->folder = optarg;
        break;
    case 'k':
        import->keep_chosen = true;
        if (parse_limit(optarg, units_parse_span, &import->limits.keep_ns, &error) < 0)
            return verb_usage_error(argv[0], "--history-keep: %s", error.text);
        break;
    case 's':
        import->size_chosen = true;
        if (parse_limit(optarg, units_parse_size, &import->limits.max_bytes, &error) < 0)
            return verb_usage_error(argv[0], "--history-max-size: %s", error.text);
        break;
    case 'j':
        import->json = true;
        break;
    default:
        return verb_option_error(option, argv);
    }
    return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"history", required_argument, NULL, 'H'},
        {"history-keep", required_argument, NULL, 'k'},
        {"history-max-size", required_argument, NULL, 's'},
        {"json", no_argument, NULL, 'j'},
        {0},
    };
    CLEANUP(import_deinit)
    Import import = {
        .limits = {.keep_ns = HISTORY_DEFAULT_KEEP_NS, .max_bytes = HISTORY_DEFAULT_MAX_BYTES}};
    for (int option; (option = getopt_long(argc, argv, ":", options, NULL)) != -1;)
        TRY_STATUS(take_option(&import, option, argv));
    if (!import.folder || !*import.folder)
        return verb_usage_error(argv[0], "import needs --history and the folder to fill");
    if (optind == argc)
        return verb_usage_error(argv[0], "import needs a file or a folder of snapshots");
    TRY_STATUS(selection_take_paths(&import.selection, argc, argv));

    Error error = {0};
    int r = add_to_history(&import, &error);
    if (r >= 0)
        r = import.json ? print_json(&import) : print_text(&import);
    return verb_exit_status(r, &error) ?: import.counts.damaged > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const Verb import_verb = {
    .name = "import",
    .summary = "add snapshots to a history of your own",
    .help =
        "Usage: perfsnap import --history DIR [OPTION]... FILE|FOLDER...\n"
        "\n"
        "Adds snapshots of any hosts to a history, which is smaller than they are and much\n"
        "quicker to ask. It makes the history if need be, and skips what is there already.\n"
        "A history remembers its limits; the defaults are for a new one.\n"
        "\n"
        "Options:\n"
        "  --history DIR            the history to fill; not the daemon's own\n"
        "  --history-keep SPAN      recorded time to keep, not counting gaps (default: 90d)\n"
        "  --history-max-size SIZE  coarsen, and at last erase, to stay this small (default: 2G)\n"
        "                           (for no limit, either takes infinity)\n"
        "  --json                   print the summary as JSON\n"
        "\n"
        "Examples:\n"
        "  perfsnap import --history /srv/history /srv/fleet\n"
        "  perfsnap report --history /srv/history --by host --since -30d\n",
    .run = run,
};

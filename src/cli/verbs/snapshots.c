/* perfsnap snapshots */
#include <inttypes.h>
#include <sys/stat.h>

#include "cli/options/selection.h"
#include "cli/options/verb.h"
#include "cli/output/coverage.h"
#include "cli/output/json.h"
#include "cli/output/progress.h"
#include "cli/output/table.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "query/selection/read.h"

typedef struct Roster {
    bool by_process; /* then a file is listed only if it has samples of those processes */
    json_t *array;   /* NULL without --json */
    Table table;
    Coverage coverage;
} Roster;

static void roster_deinit(Roster *roster)
{
    json_decref(roster->array);
    table_deinit(&roster->table);
    coverage_deinit(&roster->coverage);
}

typedef struct Entry {
    const char *path;
    Span span;
    uint64_t size_bytes, samples, lost;
    TextList hosts, events;
} Entry;

static void entry_deinit(Entry *entry)
{
    text_list_deinit(&entry->hosts);
    text_list_deinit(&entry->events);
}

static int describe(const Profile *profile, Entry *entry)
{
    struct stat status;
    entry->size_bytes = stat(entry->path, &status) == 0 ? (uint64_t)status.st_size : 0;
    entry->span = (Span){profile->start_ns, profile->end_ns};
    VEC_FOREACH (cpu, &profile->cpus) {
        entry->samples += cpu->samples;
        entry->lost += cpu->lost;
    }
    VEC_FOREACH (source, &profile->sources)
        TRY(text_list_intern(&entry->hosts, profile_text(profile, source->host)));
    VEC_FOREACH (event, &profile->events)
        TRY(text_list_intern(&entry->events, profile_text(profile, event->name)));
    return 0;
}

static json_t *entry_to_json(const Entry *entry)
{
    // clang-format off
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:I, s:I, s:I}",
        "path", output_json_text(entry->path),
        "start", output_json_time(entry->span.start_ns),
        "end", output_json_time(entry->span.end_ns),
        "hosts", output_json_texts(&entry->hosts),
        "events", output_json_texts(&entry->events),
        "samples", (json_int_t)entry->samples,
        "lost", (json_int_t)entry->lost,
        "bytes", (json_int_t)entry->size_bytes);
    // clang-format on
}

static void add_columns(Table *table)
{
    table_add_column(table, "Start", COLUMN_TEXT);
    table_add_column(table, "Length", COLUMN_NUMBER);
    table_add_column(table, "Samples", COLUMN_NUMBER);
    table_add_column(table, "Lost", COLUMN_NUMBER);
    table_add_column(table, "Size", COLUMN_NUMBER);
    table_add_column(table, "Host", COLUMN_TEXT);
    table_add_column(table, "File", COLUMN_TEXT);
}

static void add_row(Table *table, const Entry *entry)
{
    table_add_cell(table, "%s", time_text(entry->span.start_ns).text);
    table_add_cell(table, "%s", units_format_span(entry->span.end_ns - entry->span.start_ns).text);
    table_add_cell(table, "%" PRIu64, entry->samples);
    table_add_cell(table, "%" PRIu64, entry->lost);
    table_style_cell(table, entry->lost > 0 ? STYLE_RED : STYLE_PLAIN);
    table_add_cell(table, "%s", units_format_size(entry->size_bytes).text);
    if (entry->hosts.count == 1)
        table_add_cell(table, "%s", entry->hosts.items[0]);
    else
        table_add_cell(table, "%zu hosts", entry->hosts.count);
    table_add_cell(table, "%s", entry->path);
}

static int add_file(void *context, const char *path, Profile *profile)
{
    Roster *roster = context;
    CLEANUP(entry_deinit) Entry entry = {.path = path};
    TRY(describe(profile, &entry));
    if (roster->by_process && entry.samples == 0)
        return 0;
    if (roster->array)
        return json_array_append_new(roster->array, entry_to_json(&entry)) < 0 ? -ENOMEM : 0;
    add_row(&roster->table, &entry);
    return 0;
}

static int list(Selection *selection, bool json, Roster *roster, Error *error)
{
    roster->by_process = selection->pids.count > 0 || selection->comms.count > 0 ||
                         selection->cgroups.count > 0 || selection->units.count > 0;
    if (json && !(roster->array = json_array()))
        return -ENOMEM;
    add_columns(&roster->table);
    selection->metadata_only = !roster->by_process;
    ReadProgress progress = read_progress_start();
    int r =
        selection_read(selection, &progress.observer, add_file, roster, &roster->coverage, error);
    if (r == -ENODATA)
        log_info("%s", error_text(error, r));
    else if (r < 0)
        return r;
    if (json)
        return output_json(json_pack("{s:O, s:o}", "snapshots", roster->array, "damaged",
                                     output_json_texts(&roster->coverage.damaged)));
    return r < 0 ? 0 : table_print(&roster->table);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, SELECTION_OPTIONS, {0}};
    CLEANUP(selection_deinit) Selection selection = {.whole_files = true};
    bool json = false;
    for (int option; (option = getopt_long(argc, argv, ":", options, NULL)) != -1;) {
        json |= option == 'j';
        int status = option == 'j' ? EXIT_SUCCESS : selection_take_option(&selection, option, argv);
        if (status != EXIT_SUCCESS)
            return status;
    }
    if (selection_take_paths(&selection, argc, argv) != EXIT_SUCCESS)
        return EXIT_FAILURE;

    CLEANUP(roster_deinit) Roster roster = {0};
    Error error = {0};
    int r = list(&selection, json, &roster, &error);
    return verb_exit_status(r, &error) ?: coverage_exit_status(&roster.coverage);
}

const Verb snapshots_verb = {
    .name = "snapshots",
    .summary = "list the snapshots",
    .help = "Usage: perfsnap snapshots [--json] [SELECTION]\n"
            "\n"
            "Lists the snapshots that a selection touches, oldest first. With --pid, --comm,\n"
            "--cgroup or --unit, it lists those in which such a process ran, with its samples.\n"
            "\n"
            "Options:\n"
            "  --json  print JSON\n"
            "\n" SELECTION_HELP "\n"
            "Examples:\n"
            "  perfsnap snapshots --since -10min\n"
            "  perfsnap snapshots --comm rsync --since yesterday\n",
    .run = run,
};

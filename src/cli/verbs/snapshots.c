/* perfsnap snapshots */
#include <inttypes.h>
#include <sys/stat.h>

#include "cli/options/selection.h"
#include "cli/options/verb.h"
#include "cli/output/coverage.h"
#include "cli/output/json.h"
#include "cli/output/progress.h"
#include "cli/output/table.h"
#include "cli/output/unmatched.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "query/selection/read.h"

typedef struct SnapshotList {
    bool by_process; /* then a file is listed only if it has samples of those processes */
    json_t *array;   /* NULL without --json */
    Table table;
    Coverage coverage;
} SnapshotList;

static void snapshot_list_deinit(SnapshotList *list)
{
    json_decref(list->array);
    table_deinit(&list->table);
    coverage_deinit(&list->coverage);
}

typedef struct Summary {
    const char *path;
    Span span;
    uint64_t size_bytes, samples, lost;
    TextList hosts, events;
} Summary;

static void summary_deinit(Summary *summary)
{
    text_list_deinit(&summary->hosts);
    text_list_deinit(&summary->events);
}

static int summarize(const Profile *profile, Summary *summary)
{
    struct stat status;
    summary->size_bytes = stat(summary->path, &status) == 0 ? (uint64_t)status.st_size : 0;
    summary->span = (Span){profile->start_ns, profile->end_ns};
    VEC_FOREACH (cpu, &profile->cpus) {
        summary->samples += cpu->samples;
        summary->lost += cpu->lost;
    }
    VEC_FOREACH (source, &profile->sources)
        TRY(text_list_intern(&summary->hosts, profile_text(profile, source->host)));
    VEC_FOREACH (event, &profile->events)
        TRY(text_list_intern(&summary->events, profile_text(profile, event->name)));
    return 0;
}

static json_t *summary_to_json(const Summary *summary)
{
    // clang-format off
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:I, s:I, s:I}",
        "path", output_json_text(summary->path),
        "start", output_json_time(summary->span.start_ns),
        "end", output_json_time(summary->span.end_ns),
        "hosts", output_json_texts(&summary->hosts),
        "events", output_json_texts(&summary->events),
        "samples", (json_int_t)summary->samples,
        "lost", (json_int_t)summary->lost,
        "bytes", (json_int_t)summary->size_bytes);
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

static void add_row(Table *table, const Summary *summary)
{
    table_add_cell(table, "%s", time_text(summary->span.start_ns).text);
    table_add_cell(table, "%s",
                   units_format_span(summary->span.end_ns - summary->span.start_ns).text);
    table_add_cell(table, "%" PRIu64, summary->samples);
    table_add_cell(table, "%" PRIu64, summary->lost);
    table_style_cell(table, summary->lost > 0 ? STYLE_RED : STYLE_PLAIN);
    table_add_cell(table, "%s", units_format_size(summary->size_bytes).text);
    if (summary->hosts.count == 1)
        table_add_cell(table, "%s", summary->hosts.items[0]);
    else
        table_add_cell(table, "%zu hosts", summary->hosts.count);
    table_add_cell(table, "%s", summary->path);
}

static int add_file(void *context, const char *path, Profile *profile)
{
    SnapshotList *list = context;
    CLEANUP(summary_deinit) Summary summary = {.path = path};
    TRY(summarize(profile, &summary));
    if (list->by_process && summary.samples == 0)
        return 0;
    if (list->array)
        return json_array_append_new(list->array, summary_to_json(&summary)) < 0 ? -ENOMEM : 0;
    add_row(&list->table, &summary);
    return 0;
}

static int print_snapshots(Selection *selection, bool json, SnapshotList *list, Error *error)
{
    list->by_process = selection_chooses_processes(selection) || selection->cgroups.count > 0 ||
                       selection->units.count > 0 || selection->waits != 0;
    if (json && !(list->array = json_array()))
        return -ENOMEM;
    add_columns(&list->table);
    selection->metadata_only = !list->by_process && selection->kind == SAMPLE_ON_CPU;
    ReadProgress progress = read_progress_start();
    int r = selection_read(selection, &progress.observer, add_file, list, &list->coverage, error);
    if (r == -ENODATA)
        log_info("%s", error_text(error, r));
    else if (r < 0)
        return r;
    if (json)
        return output_json(json_pack("{s:O, s:o}", "snapshots", list->array, "damaged",
                                     output_json_texts(&list->coverage.damaged)));
    return r < 0 ? 0 : table_print(&list->table);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, SELECTION_OPTIONS, {0}};
    CLEANUP(selection_deinit) Selection selection = {.files_only = true, .whole_files = true};
    bool json = false;
    for (int option; (option = getopt_long(argc, argv, ":", options, NULL)) != -1;) {
        if (option == 'j')
            json = true;
        else
            TRY_STATUS(selection_take_option(&selection, option, argv));
    }
    TRY_STATUS(selection_take_paths(&selection, argc, argv));

    CLEANUP(snapshot_list_deinit) SnapshotList list = {0};
    Error error = {0};
    int r = print_snapshots(&selection, json, &list, &error);
    unmatched_warn_of_read(&list.coverage, "");
    return verb_exit_status(r, &error) ?: coverage_exit_status(&list.coverage);
}

const Verb snapshots_verb = {
    .name = "snapshots",
    .summary = "list the snapshots",
    .help = "Usage: perfsnap snapshots [--json] [SELECTION]\n"
            "\n"
            "Lists the snapshots that a selection touches, oldest first. With --pid, --comm,\n"
            "--uid, --cgroup or --unit, it lists those in which such a process ran, with its\n"
            "samples.\n"
            "\n"
            "Options:\n"
            "  --json  print JSON\n"
            "\n" FILE_SELECTION_HELP "\n"
            "Examples:\n"
            "  perfsnap snapshots --since -10min\n"
            "  perfsnap snapshots --comm rsync --since yesterday\n",
    .run = run,
};

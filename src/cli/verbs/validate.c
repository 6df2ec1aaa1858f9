/* perfsnap validate */

#include "cli/options/selection.h"
#include "cli/options/verb.h"
#include "cli/output/json.h"
#include "cli/output/progress.h"
#include "cli/output/terminal.h"
#include "common/base/log.h"
#include "export/xml/format.h"
#include "export/xml/reader.h"
#include "query/selection/file-list.h"

static int validate_file(const SnapshotFile *file, bool *out_newer, Error *error)
{
    AUTO_CLOSE int fd = TRY(snapshot_file_open(file, error));
    CLEANUP(profile_deinit) Profile profile = {0};
    return xml_validate(fd, &profile, out_newer, error);
}

static int print_valid(const char *path, bool newer)
{
    CLEANUP(buffer_deinit) Buffer line = {0};
    text_append_clean(&line, path, strlen(path));
    buffer_append_text(&line, newer ? ": the sums hold; its format is newer than the schema, "
                                      "which is " XML_FORMAT_VERSION "\n"
                                    : ": valid\n");
    return terminal_print(&line);
}

/* Returns how many are not valid. `results` is NULL without --json. */
static int validate_all(const FileList *list, json_t *results)
{
    int invalid = (int)list->unreadable.count;
    VEC_FOREACH (file, &list->files) {
        Error error = {0};
        bool newer = false;
        int r = validate_file(file, &newer, &error);
        invalid += r < 0;
        if (r < 0)
            log_error(r, "%s: %s", file->path, error_text(&error, r));
        if (r >= 0 && !results)
            TRY(print_valid(file->path, newer));
        if (results &&
            json_array_append_new(
                results, json_pack("{s:o, s:b, s:b, s:o}", "path", output_json_text(file->path),
                                   "valid", r >= 0, "newer_format", newer, "error",
                                   r < 0 ? output_json_text(error_text(&error, r)) : json_null())) <
                0)
            return -ENOMEM;
    }
    return invalid;
}

static int validate(const Selection *selection, bool json, Error *error)
{
    CLEANUP(file_list_deinit) FileList list = {0};
    ReadProgress progress = read_progress_start();
    TRY(file_list_find(selection, &progress.observer, &list, error));
    if (list.files.count == 0)
        return ERROR(error, -ENODATA, "there is no .xml or .xml.gz file in %s",
                     selection->paths.items[0]);
    if (!json)
        return validate_all(&list, NULL);

    json_auto_t *results = json_array();
    int invalid = TRY(results ? validate_all(&list, results) : -ENOMEM);
    TRY(output_json(json_pack("{s:b, s:O}", "valid", invalid == 0, "files", results)));
    return invalid;
}

static int run(int argc, char **argv)
{
    bool json;
    TRY_STATUS(verb_take_json(argc, argv, &json));
    if (optind == argc)
        return verb_usage_error(argv[0], "validate needs a file");

    CLEANUP(selection_deinit) Selection selection = {0};
    TRY_STATUS(selection_take_paths(&selection, argc, argv));
    Error error = {0};
    int invalid = validate(&selection, json, &error);
    return invalid > 0 ? EXIT_FAILURE : verb_exit_status(invalid, &error);
}

const Verb validate_verb = {
    .name = "validate",
    .summary = "check snapshots against the schema, and check their sums",
    .help = "Usage: perfsnap validate [--json] FILE|FOLDER...\n"
            "\n"
            "Checks each file against the schema, and checks what a schema cannot: that the\n"
            "counts of every level add up, and that every frame of a stack exists. Exits with\n"
            "1 if any file is not valid. - is standard input.\n"
            "\n"
            "Options:\n"
            "  --json  print the verdicts as JSON\n"
            "\n"
            "Examples:\n"
            "  perfsnap validate profile.xml\n"
            "  perfsnap validate /var/lib/perfsnap/snapshots\n",
    .run = run,
};

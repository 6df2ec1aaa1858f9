/* perfsnap snapshot. */
#include <getopt.h>
#include <stdio.h>

#include "cli/daemon/client.h"
#include "cli/options/verb.h"
#include "common/base/text.h"
#include "export/xml/writer.h"

static int take_snapshot(const char *copy_path, Error *error)
{
    CLEANUP(output_file_deinit) OutputFile copy = OUTPUT_FILE_INIT;
    if (copy_path)
        TRY(output_file_open(&copy, copy_path, 0600, error));

    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    TRY(client_ask_once("snapshot", &reply, error));
    if (!copy_path || !text_equal(copy_path, "-"))
        puts(words_text(&reply.values, "path"));
    if (!copy_path)
        return 0;
    return client_save_xml(reply.fd, compression_for_path(copy_path) == COMPRESSION_NONE, &copy,
                           error);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'}, {0}};
    const char *copy_path = NULL;
    for (int option; (option = getopt_long(argc, argv, ":o:", options, NULL)) != -1;) {
        if (option != 'o')
            return verb_option_error(option, argv);
        copy_path = optarg;
    }
    if (optind < argc)
        return verb_usage_error(argv[0], "snapshot takes no argument; try -o %s", argv[optind]);

    Error error = {0};
    return verb_exit_status(take_snapshot(copy_path, &error), &error);
}

const Verb snapshot_verb = {
    .name = "snapshot",
    .summary = "write a snapshot now",
    .help =
        "Usage: perfsnap snapshot [-o FILE]\n\n"
        "Ends the always-on recording's window now, waits for its file, and prints the path.\n\n"
        "Options:\n"
        "  -o, --output FILE  also copy it here; plain XML unless FILE ends in .gz\n\n"
        "Examples:\n"
        "  perfsnap report \"$(perfsnap snapshot)\"\n"
        "  perfsnap snapshot -o incident.xml.gz\n",
    .run = run,
};

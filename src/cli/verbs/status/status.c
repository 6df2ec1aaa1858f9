/* perfsnap status. */
#include <getopt.h>

#include "cli/options/verb.h"
#include "cli/verbs/status/view.h"

static int print_status(bool json, Error *error)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    TRY(client_ask_once("status", &reply, error));
    CLEANUP(warnings_deinit) Warnings warnings = {0};
    TRY(warnings_find(&reply, &warnings));
    return json ? status_print_json(&reply, &warnings) : status_print_text(&reply, &warnings);
}

static int run(int argc, char **argv)
{
    bool json;
    TRY_STATUS(verb_take_json(argc, argv, &json));
    if (optind < argc)
        return verb_usage_error(argv[0], "status takes no argument");

    Error error = {0};
    return verb_exit_status(print_status(json, &error), &error);
}

const Verb status_verb = {
    .name = "status",
    .summary = "what the daemon samples, and how it is doing",
    .help = "Usage: perfsnap status [--json]\n\n"
            "Shows the events and their rates, the samples taken and lost, the daemon's own\n"
            "cost, what has no name and how to mend that, the snapshots, and how far the\n"
            "history reaches. It warns if under 90% of recent samples have whole stacks or\n"
            "names, and if MaxSize= will end the snapshots before Keep= does. Any user may\n"
            "ask; paths, programs and modules are shown only to those who may read the\n"
            "snapshots.\n\n"
            "Options:\n"
            "  --json  for scripts\n\n"
            "Examples:\n"
            "  perfsnap status\n"
            "  perfsnap status --json | jq .lost\n",
    .run = run,
};

/* perfsnap pause, resume and reload. */
#include <getopt.h>

#include "cli/daemon/client.h"
#include "cli/options/verb.h"
#include "common/base/units.h"

static int ask_quietly(const Buffer *request)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    Error error = {0};
    int r = buffer_status(request) ?: client_ask_once(request->data, &reply, &error);
    return verb_exit_status(r, &error);
}

static int run_pause(int argc, char **argv)
{
    static const struct option options[] = {{"for", required_argument, NULL, 'f'}, {0}};
    const char *span = NULL;
    for (int option; (option = getopt_long(argc, argv, ":", options, NULL)) != -1;) {
        if (option != 'f')
            return verb_option_error(option, argv);
        span = optarg;
    }
    if (optind < argc)
        return verb_usage_error(argv[0], "pause takes no argument; try --for %s", argv[optind]);

    Error error = {.text = "a pause must be longer than 0"};
    uint64_t span_ns = 0;
    if (span && (units_parse_span(span, &span_ns, &error) < 0 || span_ns == 0))
        return verb_usage_error(argv[0], "--for: %s", error.text);

    CLEANUP(buffer_deinit) Buffer request = {0};
    words_append(&request, "pause");
    if (span)
        words_append(&request, "for=%s", span);
    return ask_quietly(&request);
}

/* For a verb that is just the request of its name. */
static int run_plain(int argc, char **argv)
{
    if (argc > 1)
        return verb_usage_error(argv[0], "%s takes no argument", argv[0]);
    CLEANUP(buffer_deinit) Buffer request = {0};
    words_append(&request, "%s", argv[0]);
    return ask_quietly(&request);
}

const Verb pause_verb = {
    .name = "pause",
    .summary = "stop the always-on recording for a while",
    .help = "Usage: perfsnap pause [--for SPAN]\n\n"
            "Stops sampling, and gives the always-on recording's counters up. What was sampled\n"
            "so far becomes a snapshot. A restart of the daemon ends a pause.\n\n"
            "Options:\n"
            "  --for SPAN  resume by itself after this time\n\n"
            "Examples:\n"
            "  sudo perfsnap pause --for 10min\n",
    .run = run_pause,
};

const Verb resume_verb = {
    .name = "resume",
    .summary = "end a pause",
    .help = "Usage: perfsnap resume\n\n"
            "Starts the always-on recording again, and returns once it samples.\n\n"
            "Examples:\n"
            "  sudo perfsnap resume\n",
    .run = run_plain,
};

const Verb reload_verb = {
    .name = "reload",
    .summary = "apply changed settings",
    .help = "Usage: perfsnap reload\n\n"
            "Has the daemon read its settings again. If it refuses them, this says why and fails,\n"
            "and the old ones run on.\n\n"
            "Examples:\n"
            "  sudo perfsnap reload\n",
    .run = run_plain,
};

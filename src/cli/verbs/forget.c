/* perfsnap forget. */
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "cli/daemon/client.h"
#include "cli/options/selection.h"
#include "cli/options/verb.h"
#include "common/base/clock.h"
#include "query/selection/span-text.h"

static Span span_in(const Words *values, const char *start_key, const char *end_key)
{
    return (Span){words_number_or_zero(values, start_key), words_number_or_zero(values, end_key)};
}

/* A window ends a moment after the time that it is known by. */
static bool reaches_beyond(Span erased, Span asked)
{
    return erased.end_ns > 0 && (erased.start_ns + NS_PER_S <= asked.start_ns ||
                                 erased.end_ns >= asked.end_ns + NS_PER_S);
}

static void print_result(const Words *values, Span asked)
{
    uint64_t snapshots = words_number_or_zero(values, "snapshots");
    uint64_t spools = words_number_or_zero(values, "spools");
    Span files = span_in(values, "snapshots_start_ns", "snapshots_end_ns");
    Span history = span_in(values, "history_start_ns", "history_end_ns");
    printf("Erased %" PRIu64 " snapshot%s", snapshots, snapshots == 1 ? "" : "s");
    if (spools > 0)
        printf(" and %" PRIu64 " not yet written", spools);
    if (files.end_ns > 0)
        printf(", from %s", span_text(files).text);
    puts(".");
    if (history.end_ns > 0)
        printf("Erased from the history: %s.\n", span_text(history).text);
    else
        puts("The history had nothing of that span.");
    if (reaches_beyond(files, asked) || reaches_beyond(history, asked))
        puts(
            "That is more than the span: a snapshot, or a step of the history, can only go whole.");
}

static int forget(Span span, Error *error)
{
    char request[sizeof("forget since_ns= until_ns=") + 2 * sizeof("18446744073709551615")];
    snprintf(request, sizeof(request), "forget since_ns=%" PRIu64 " until_ns=%" PRIu64,
             span.start_ns, span.end_ns);
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    int r = client_ask_once(request, &reply, error);
    if (r < 0)
        return reply.code < 0 && reply.sentence ? ERROR(error, r, "%s", reply.sentence) : r;
    print_result(&reply.values, span);
    return 0;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"since", required_argument, NULL, OPTION_SINCE},
                                            {"until", required_argument, NULL, OPTION_UNTIL},
                                            {0}};
    CLEANUP(selection_deinit) Selection selection = {0};
    bool has_since = false;
    for (int option; (option = getopt_long(argc, argv, ":", options, NULL)) != -1;) {
        TRY_STATUS(selection_take_option(&selection, option, argv));
        has_since |= option == OPTION_SINCE;
        /* Times are whole seconds, but what has just happened must go too. */
        if (option == OPTION_UNTIL && strcasecmp(optarg, "now") == 0)
            selection.until_ns = realtime_ns();
    }
    if (optind < argc)
        return verb_usage_error(argv[0], "forget takes no argument; quote a time that has a space");
    if (!has_since || selection.until_ns == 0)
        return verb_usage_error(argv[0], "give both --since and --until, as this cannot be undone");

    Error error = {0};
    return verb_exit_status(forget((Span){selection.since_ns, selection.until_ns}, &error), &error);
}

const Verb forget_verb = {
    .name = "forget",
    .summary = "erase a span of time from the snapshots and the history",
    .help = "Usage: perfsnap forget --since TIME --until TIME\n\n"
            "Has the daemon erase a span for good. Each snapshot, and each step of the history,\n"
            "goes whole if it touches the span; the output says how far that reached. Copies\n"
            "elsewhere, and what is sampled from now on, stay.\n\n"
            "Options:\n"
            "  --since TIME  03:12, yesterday, -15min, \"2 hours ago\", 2026-12-25T03:12:00Z\n"
            "  --until TIME  up to, and not including, this second; or now\n\n"
            "Examples:\n"
            "  sudo perfsnap forget --since 03:10 --until 03:20\n"
            "  sudo perfsnap forget --since -5min --until now\n",
    .run = run,
};

/* perfsnap push: sends snapshots to a fleet's profile store. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/options/selection.h"
#include "cli/options/verb.h"
#include "cli/output/json.h"
#include "cli/verbs/push/options.h"
#include "common/base/log.h"
#include "common/base/units.h"

static int print_json(const Sender *sender, const BacklogCounts *counts)
{
    // clang-format off
    return output_json(json_pack("{so ss s{sI sI sI sI sI sI sI} s{sI sI} sI}",
        "url", output_json_text(http_address(sender->http)),
        "store", sender->store->name,
        "snapshots",
            "sent", (json_int_t)counts->sent,
            "refused", (json_int_t)counts->refused,
            "expired", (json_int_t)counts->expired,
            "damaged", (json_int_t)counts->damaged,
            "earlier", (json_int_t)counts->earlier,
            "unwanted", (json_int_t)counts->unwanted,
            "waiting", (json_int_t)counts->waiting,
        "samples",
            "sent", (json_int_t)sender->samples_sent,
            "refused", (json_int_t)sender->samples_refused,
        "requests", (json_int_t)sender->requests));
    // clang-format on
}

static void print_count(uint64_t count, const char *what)
{
    if (count > 0)
        printf("; %" PRIu64 " %s", count, what);
}

static void print_summary(const Sender *sender, const BacklogCounts *counts)
{
    printf("Sent %" PRIu64 " snapshot%s, %" PRIu64 " sample%s", counts->sent,
           counts->sent == 1 ? "" : "s", sender->samples_sent,
           sender->samples_sent == 1 ? "" : "s");
    print_count(counts->refused, "refused");
    print_count(counts->expired, "too old");
    print_count(counts->damaged, "unreadable");
    print_count(counts->waiting, "left for the next run");
    print_count(counts->unwanted, "not selected");
    print_count(counts->earlier, "dealt with before");
    puts(".");
}

static int exit_status_of(const BacklogCounts *counts)
{
    bool all_too_old = counts->expired > 0 && counts->sent == 0 && counts->earlier == 0;
    return counts->refused > 0 || counts->damaged > 0 || all_too_old ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Returns an exit status, or a negative errno. */
static int send_and_report(const PushOptions *options, Sender *sender, Error *error)
{
    BacklogCounts counts = {0};
    int r = backlog_send(sender, &options->backlog, &counts, error);
    if (r < 0 && r != -EAGAIN)
        return r;
    if (counts.expired > 0)
        log_warning(0, "left out what is older than %s; raise --max-age if the store takes it",
                    units_format_span(options->backlog.max_age_ns).text);
    if (options->json)
        TRY(print_json(sender, &counts));
    else
        print_summary(sender, &counts);
    return r < 0 ? r : exit_status_of(&counts);
}

static int push(PushOptions *options, Error *error)
{
    TRY(push_options_read_token(options, error));
    CLEANUP(http_freep) Http *http = NULL;
    int r = http_new(&options->http, &http, error);
    if (r < 0)
        return r == -EINVAL ? verb_usage_error("push", "%s", error->text) : r;
    if (options->http.token && text_after(http_address(http), "http:"))
        log_warning(0, "the token travels in the clear; use an https address");

    CLEANUP(buffer_deinit) Buffer path = {0};
    CLEANUP(ledger_deinit) Ledger ledger = LEDGER_INIT;
    TRY(push_options_ledger_path(options, http_address(http), &path, error));
    TRY(ledger_open(&ledger, path.data, error));

    Sender sender = {
        .store = options->store,
        .http = http,
        .ledger = &ledger,
        .retries = options->retries,
        .max_stacks = options->max_stacks,
        .max_bytes = options->max_bytes,
    };
    return send_and_report(options, &sender, error);
}

static int run_push(int argc, char **argv)
{
    CLEANUP(push_options_deinit) PushOptions options = {0};
    int status = push_options_parse(&options, argc, argv);
    if (status != EXIT_SUCCESS)
        return status;

    Error error = {0};
    status = push(&options, &error);
    return status < 0 ? verb_exit_status(status, &error) : status;
}

const Verb push_verb = {
    .name = "push",
    .summary = "send snapshots to Pyroscope or Parca",
    .help = "Usage: perfsnap push --url URL [OPTION]... [SELECTION]\n"
            "\n"
            "Sends the selected snapshots to a fleet's profile store, oldest first, labelled by\n"
            "host, service and Label=. It remembers what was accepted, and sends only the rest.\n"
            "perfsnap-push.timer runs it each minute, as /etc/perfsnap/push.env sets it up.\n"
            "\n"
            "Options:\n"
            "  --url URL                the store's address, with http or https\n"
            "  --store pyroscope|parca  what runs there (default: pyroscope)\n"
            "  --token-file FILE        holds a bearer token or, with --user, a password\n"
            "  --user NAME              the user for basic authentication\n"
            "  --tenant NAME            sent as X-Scope-OrgID\n"
            "  --header HEADER          one more, as \"Name: value\"; it may be repeated\n"
            "  --ca-file FILE           trust these authorities, and not the system's\n"
            "  --cert FILE              a client certificate, as PEM\n"
            "  --key FILE               its private key, unless the same file holds it\n"
            "  --max-age SPAN           skip older snapshots (default: 1h; for Parca 0, no limit)\n"
            "  --max-size SIZE          split larger profiles (default: 1M, before compression)\n"
            "  --max-samples N          split profiles with more stacks (default: 16000)\n"
            "  --retries N              how often to repeat a request at once (default: 3)\n"
            "  --timeout SPAN           for each request (default: 30s)\n"
            "  --state-dir DIR          where to remember (default: ~/.local/state/perfsnap)\n"
            "  --again                  also send what was sent or refused before\n"
            "  --scheduled              for timers: back off after failed runs, catch up gently\n"
            "  --json                   print the counts as JSON\n"
            "\n" SELECTION_HELP "\n"
            "Examples:\n"
            "  perfsnap push --url http://pyroscope.example:4040\n"
            "  perfsnap push --url https://profiles.example --tenant ops --token-file token\n"
            "  perfsnap push --store parca --url http://parca.example:7070 --since yesterday\n",
    .run = run_push,
};

/* perfsnap push: sends snapshots to a fleet's profile store. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/options/selection.h"
#include "cli/options/verb.h"
#include "cli/output/json.h"
#include "cli/output/url.h"
#include "cli/verbs/push/backlog.h"
#include "cli/verbs/push/credentials.h"
#include "cli/verbs/push/secrets.h"
#include "common/base/clock.h"
#include "common/base/disk.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "export/formats/otlp.h"

#define TENANT_HEADER "X-Scope-OrgID: "
#define AGE_UNSET UINT64_MAX

/* Pyroscope takes 4 MiB, but its rate limiter never lets more than 2 MiB through at once. */
#define DEFAULT_MAX_BYTES MIB
#define DEFAULT_TIMEOUT_NS (30 * NS_PER_S)
enum { DEFAULT_MAX_STACKS = 16000, DEFAULT_RETRIES = 3, RETRIES_MAX = 100 };

enum {
    OPTION_URL = 0x100,
    OPTION_STORE,
    OPTION_TOKEN_FILE,
    OPTION_USER,
    OPTION_TENANT,
    OPTION_HEADER,
    OPTION_CA_FILE,
    OPTION_CERT,
    OPTION_KEY,
    OPTION_STATE_DIR,
    OPTION_AGAIN,
    OPTION_SCHEDULED,
    OPTION_MAX_AGE,
    OPTION_MAX_SIZE,
    OPTION_MAX_SAMPLES,
    OPTION_NO_CONTAINER_LABELS,
    OPTION_RETRIES,
    OPTION_TIMEOUT,
    OPTION_JSON,
};

static const struct option long_options[] = {
    {"url", required_argument, NULL, OPTION_URL},
    {"store", required_argument, NULL, OPTION_STORE},
    {"token-file", required_argument, NULL, OPTION_TOKEN_FILE},
    {"user", required_argument, NULL, OPTION_USER},
    {"tenant", required_argument, NULL, OPTION_TENANT},
    {"header", required_argument, NULL, OPTION_HEADER},
    {"ca-file", required_argument, NULL, OPTION_CA_FILE},
    {"cert", required_argument, NULL, OPTION_CERT},
    {"key", required_argument, NULL, OPTION_KEY},
    {"state-dir", required_argument, NULL, OPTION_STATE_DIR},
    {"again", no_argument, NULL, OPTION_AGAIN},
    {"scheduled", no_argument, NULL, OPTION_SCHEDULED},
    {"max-age", required_argument, NULL, OPTION_MAX_AGE},
    {"max-size", required_argument, NULL, OPTION_MAX_SIZE},
    {"max-samples", required_argument, NULL, OPTION_MAX_SAMPLES},
    {"no-container-labels", no_argument, NULL, OPTION_NO_CONTAINER_LABELS},
    {"retries", required_argument, NULL, OPTION_RETRIES},
    {"timeout", required_argument, NULL, OPTION_TIMEOUT},
    {"json", no_argument, NULL, OPTION_JSON},
    SELECTION_OPTIONS,
    {0},
};

typedef struct PushOptions {
    Selection selection;
    const ProfileStore *store;
    HttpOptions http;
    TextList headers, secrets;
    Buffer token;
    const char *token_file;
    const char *state_dir;
    BacklogOptions backlog;
    uint64_t retries, max_stacks, max_bytes;
    bool without_container_labels, json;
} PushOptions;

static void push_options_deinit(PushOptions *options)
{
    selection_deinit(&options->selection);
    text_list_deinit(&options->headers);
    text_list_deinit(&options->secrets);
    buffer_deinit(&options->token);
}

static int add_header(PushOptions *options, const char *prefix, const char *text, Error *error)
{
    if (text[0] == '\0' || text[text_clean_length(text, strlen(text))] != '\0')
        return ERROR(error, -EINVAL, "it must be one line of text");
    CLEANUP(buffer_deinit) Buffer line = {0};
    buffer_printf(&line, "%s%s", prefix, text);
    TRY(buffer_status(&line));
    size_t name_length = strcspn(line.data, ": ");
    if (name_length == 0 || line.data[name_length] != ':')
        return ERROR(error, -EINVAL, "it must look like \"Name: value\"");
    return text_list_add(&options->headers, line.data);
}

static int take_store(PushOptions *options, const char *name, Error *error)
{
    static const ProfileStore *const stores[] = {&pyroscope_store, &parca_store, &otlp_store};
    for (size_t i = 0; i < ARRAY_LEN(stores); i++) {
        options->store = stores[i];
        if (strcasecmp(name, stores[i]->name) == 0)
            return 0;
    }
    return ERROR(error, -EINVAL, "it is pyroscope, parca or otlp, not \"%s\"", name);
}

static const char **text_of(PushOptions *options, int option)
{
    switch (option) {
    case OPTION_URL:
        return &options->http.url;
    case OPTION_TOKEN_FILE:
        return &options->token_file;
    case OPTION_USER:
        return &options->http.user;
    case OPTION_CA_FILE:
        return &options->http.ca_file;
    case OPTION_CERT:
        return &options->http.cert_file;
    case OPTION_KEY:
        return &options->http.key_file;
    default:
        return &options->state_dir;
    }
}

static int take_option(PushOptions *options, int option, Error *error)
{
    switch (option) {
    case OPTION_STORE:
        return take_store(options, optarg, error);
    case OPTION_TENANT:
        return add_header(options, TENANT_HEADER, optarg, error);
    case OPTION_HEADER:
        TRY(secrets_add_header(&options->secrets, optarg));
        return add_header(options, "", optarg, error);
    case OPTION_MAX_AGE:
        return units_parse_span(optarg, &options->backlog.max_age_ns, error);
    case OPTION_MAX_SIZE:
        TRY(units_parse_size(optarg, &options->max_bytes, error));
        return options->max_bytes < KIB ? ERROR(error, -ERANGE, "it must be 1K or more") : 0;
    case OPTION_MAX_SAMPLES:
        return units_parse_number(optarg, 1, UINT32_MAX, &options->max_stacks, error);
    case OPTION_RETRIES:
        return units_parse_number(optarg, 0, RETRIES_MAX, &options->retries, error);
    case OPTION_TIMEOUT:
        TRY(units_parse_span(optarg, &options->http.timeout_ns, error));
        return options->http.timeout_ns == 0 ? ERROR(error, -ERANGE, "it must be above 0") : 0;
    case OPTION_AGAIN:
        options->backlog.again = true;
        return 0;
    case OPTION_SCHEDULED:
        options->backlog.scheduled = true;
        return 0;
    case OPTION_NO_CONTAINER_LABELS:
        options->without_container_labels = true;
        return 0;
    case OPTION_JSON:
        options->json = true;
        return 0;
    default:
        *text_of(options, option) = optarg;
        return optarg[0] == '\0' ? ERROR(error, -EINVAL, "it must not be empty") : 0;
    }
}

/*
 * Without quotes, `--header Authorization: Bearer SECRET` leaves the secret among the names of
 * snapshots, where the error for a missing file would show it.
 */
static int check_next_word(int option, const char *next, Error *error)
{
    bool may_be_secret =
        option == OPTION_HEADER || option == OPTION_TOKEN_FILE || option == OPTION_USER;
    if (!may_be_secret || !next || next[0] == '-' || access(next, F_OK) == 0)
        return 0;
    return ERROR(error, -EINVAL, "the word after its value names no snapshot or folder; %s",
                 option == OPTION_HEADER ? "put the whole header in quotes"
                                         : "a token or password goes in the file of --token-file");
}

static int take_options(PushOptions *options, int argc, char **argv)
{
    for (int option, index; (option = getopt_long(argc, argv, ":", long_options, &index)) != -1;) {
        Error error = {0};
        if (option < OPTION_URL || option > OPTION_JSON) {
            TRY_STATUS(selection_take_option(&options->selection, option, argv));
            continue;
        }
        int r = take_option(options, option, &error);
        if (r >= 0)
            r = check_next_word(option, argv[optind], &error);
        if (r < 0)
            return verb_usage_error("push", "--%s: %s", long_options[index].name,
                                    error_text(&error, r));
    }
    return EXIT_SUCCESS;
}

/* The options point into themselves, so they must not be moved. Returns an exit status. */
static int parse_arguments(PushOptions *options, int argc, char **argv)
{
    *options = (PushOptions){
        .selection = {.files_only = true, .without_idle = true, .without_runtime = true},
        .store = &pyroscope_store,
        .http = {.headers = &options->headers,
                 .secrets = &options->secrets,
                 .timeout_ns = DEFAULT_TIMEOUT_NS},
        .backlog = {.selection = &options->selection, .max_age_ns = AGE_UNSET},
        .retries = DEFAULT_RETRIES,
        .max_stacks = DEFAULT_MAX_STACKS,
        .max_bytes = DEFAULT_MAX_BYTES,
    };
    TRY_STATUS(take_options(options, argc, argv));
    if (!options->http.url)
        return verb_usage_error("push", "push needs --url, the address of the store");

    options->http.path = options->store->path;
    options->backlog.scheme =
        options->without_container_labels ? SERIES_BY_SERVICE : options->store->scheme;
    if (options->backlog.max_age_ns == AGE_UNSET)
        options->backlog.max_age_ns = options->store->max_age_ns;
    int r = add_header(options, "Content-Type: ", options->store->content_type, NULL);
    if (r == 0 && options->store->content_encoding)
        r = add_header(options, "Content-Encoding: ", options->store->content_encoding, NULL);
    return verb_exit_status(r, &(Error){0})
               ?: selection_take_paths(&options->selection, argc, argv);
}

static int make_state_folder(const PushOptions *options, Buffer *out, Error *error)
{
    const char *state_home = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (options->state_dir)
        buffer_append_text(out, options->state_dir);
    else if (state_home && state_home[0] == '/')
        buffer_printf(out, "%s/perfsnap", state_home);
    else if (home && home[0] == '/')
        buffer_printf(out, "%s/.local/state/perfsnap", home);
    else
        return ERROR(error, -ENOENT, "HOME is not set; give --state-dir");
    TRY(buffer_status(out));
    int r = disk_make_folders(out->data, 0700);
    return r < 0 ? ERROR(error, r, "cannot make %s: %m; give another --state-dir", out->data) : 0;
}

/* Released state files are found by this, so what goes into it must not change. */
static void describe_destination(const PushOptions *options, const char *address, Buffer *out)
{
    const Selection *selection = &options->selection;
    buffer_printf(out, "%s\n%s\n", address, options->http.user ?: "");
    VEC_FOREACH (header, &options->headers)
        if (text_after(*header, TENANT_HEADER))
            buffer_printf(out, "%s\n", *header);

    const TextList *filters[] = {&selection->events, &selection->comms,   &selection->cgroups,
                                 &selection->units,  &selection->hosts,   &selection->labels,
                                 &selection->users,  &selection->threads, &selection->focus,
                                 &selection->ignore, &selection->modules};
    for (size_t i = 0; i < ARRAY_LEN(filters); i++)
        VEC_FOREACH (text, filters[i])
            buffer_printf(out, "%zu %s\n", i, *text);
    VEC_FOREACH (pid, &selection->pids)
        buffer_printf(out, "pid %" PRIu32 "\n", *pid);
    VEC_FOREACH (tid, &selection->tids)
        buffer_printf(out, "tid %" PRIu32 "\n", *tid);
    if (selection->kind == SAMPLE_WAITING)
        buffer_printf(out, "waiting %" PRIu32 "\n", selection->waits);
    if (!selection->without_runtime)
        buffer_append_text(out, "native\n");
    if (!selection->without_idle)
        buffer_append_text(out, "idle\n");
}

/* Each address, tenant and filter has a file of its own. This makes the folder. */
static int find_state_path(const PushOptions *options, const char *address, Buffer *out,
                           Error *error)
{
    CLEANUP(buffer_deinit) Buffer destination = {0};
    describe_destination(options, address, &destination);
    TRY(buffer_status(&destination));
    TRY(make_state_folder(options, out, error));
    buffer_printf(out, "/push-%016" PRIx64, stable_hash_bytes(destination.data, destination.size));
    return buffer_status(out);
}

static int print_json(const Sender *sender, const BacklogCounts *counts)
{
    CLEANUP(buffer_deinit) Buffer url = {0};
    url_append_masked(&url, http_address(sender->http));
    TRY(buffer_status(&url));
    // clang-format off
    return output_json(json_pack("{so ss s{sI sI sI sI sI sI sI} s{sI sI} sI}",
        "url", output_json_text(url.data),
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

static int read_token(PushOptions *options, Error *error)
{
    TRY(credentials_read_token(options->token_file, &options->token, error));
    if (options->token.size > 0)
        options->http.token = options->token.data;
    else if (options->http.user)
        return ERROR(error, -ENOKEY, "--user needs --token-file, which holds the password");
    return 0;
}

static int push(PushOptions *options, Error *error)
{
    TRY(read_token(options, error));
    CLEANUP(http_freep) Http *http = NULL;
    int r = http_new(&options->http, &http, error);
    if (r < 0)
        return r == -EINVAL ? verb_usage_error("push", "%s", error->text) : r;
    if (text_after(http_address(http), "https:"))
        TRY(credentials_check_certificate(&options->http, error));
    else if (options->http.token)
        log_warning(0, "the token travels in the clear; use an https address");

    CLEANUP(buffer_deinit) Buffer path = {0};
    CLEANUP(push_state_deinit) PushState state = PUSH_STATE_INIT;
    TRY(find_state_path(options, http_address(http), &path, error));
    TRY(push_state_open(&state, path.data, error));

    Sender sender = {
        .store = options->store,
        .http = http,
        .secrets = &options->secrets,
        .state = &state,
        .retries = options->retries,
        .max_stacks = options->max_stacks,
        .max_bytes = options->max_bytes,
    };
    return send_and_report(options, &sender, error);
}

static int run_push(int argc, char **argv)
{
    CLEANUP(push_options_deinit) PushOptions options = {0};
    int status = parse_arguments(&options, argc, argv);
    if (status != EXIT_SUCCESS)
        return status;

    Error error = {0};
    status = push(&options, &error);
    return status < 0 ? verb_exit_status(status, &error) : status;
}

const Verb push_verb = {
    .name = "push",
    .summary = "send snapshots to Pyroscope, Parca or OpenTelemetry",
    .help =
        "Usage: perfsnap push --url URL [OPTION]... [SELECTION]\n"
        "\n"
        "Sends the selected snapshots to a fleet's profile store, oldest first, labelled by\n"
        "host, service, container and Label=. It remembers what was sent, and sends the rest.\n"
        "perfsnap-push.timer runs it each minute, as /etc/perfsnap/push.env sets it up.\n"
        "With --waiting it sends waiting in place of CPU time, as a profile type of its own.\n"
        "\n" OTLP_VERSION_HELP "\n"
        "Options:\n"
        "  --url URL                the store's address, with http or https\n"
        "  --store STORE            pyroscope|parca|otlp: what runs there (default: pyroscope)\n"
        "  --token-file FILE        holds a bearer token or, with --user, a password\n"
        "  --user NAME              the user for basic authentication\n"
        "  --tenant NAME            sent as X-Scope-OrgID\n"
        "  --header HEADER          one more, as \"Name: value\"; it may be repeated\n"
        "  --ca-file FILE           trust these authorities, and not the system's\n"
        "  --cert FILE              a client certificate, as PEM\n"
        "  --key FILE               its private key, unless the same file holds it\n"
        "  --max-age SPAN           skip older snapshots (default: 1h for Pyroscope, else 0)\n"
        "  --max-size SIZE          of a request (default: 1M, before compression)\n"
        "  --max-samples N          split profiles with more stacks (default: 16000)\n"
        "  --no-container-labels    make no series for each container and pod\n"
        "  --retries N              how often to repeat a request at once (default: 3)\n"
        "  --timeout SPAN           for each request (default: 30s)\n"
        "  --state-dir DIR          where to remember (default: ~/.local/state/perfsnap)\n"
        "  --again                  also send what was sent or refused before\n"
        "  --scheduled              for timers: back off after failed runs, catch up gently\n"
        "  --json                   print the counts as JSON\n"
        "\n" FILE_SELECTION_HELP "\n"
        "Examples:\n"
        "  perfsnap push --url http://pyroscope.example:4040\n"
        "  perfsnap push --url https://profiles.example --tenant ops --token-file token\n"
        "  perfsnap push --store parca --url http://parca.example:7070 --since yesterday\n"
        "  perfsnap push --store otlp --url http://collector.example:4318\n",
    .run = run_push,
};

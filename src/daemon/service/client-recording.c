/* The requests for a client's own recording. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "daemon/archive/exporter.h"
#include "daemon/service/requests.h"
#include "daemon/service/runtime-status.h"
#include "daemon/service/service.h"
#include "daemon/service/status.h"

enum {
    /* Each has its rings, a thread, a symbolizer and up to MemoryMax= of counts. */
    RECORDINGS_PER_USER = 8,
    RECORDINGS_MAX = 16, /* but root can always have its own share */
    DEFAULT_FREQUENCY_HZ = 999,
};

typedef struct ClientExportJob ClientExportJob;

typedef struct ClientRecording {
    Service *service;
    Recording *recording;
    Request *waiting;        /* for the start, or for a window's XML */
    ClientExportJob *export; /* under way */
    uint64_t sequence;
    bool of_process, gzip, finishing;
} ClientRecording;

struct ClientExportJob {
    Job job;
    ClientRecording *owner; /* NULL once that has gone */
    int spool_fd, cancel_fd;
    bool gzip;
    int result; /* the XML's descriptor, or a negative errno */
    Error error;
};

static void client_recording_free(void *object)
{
    ClientRecording *client = object;
    if (client->export) {
        client->export->owner = NULL;
        eventfd_write(client->export->cancel_fd, 1);
    }
    if (client->waiting)
        request_finish(client->waiting, -ECANCELED);
    if (client->recording)
        recording_free(client->recording);
    client->service->client_recordings--;
    free(client);
}

static const HandleKind recording_kind = {"recording", RECORDINGS_PER_USER, client_recording_free};

static void add_counts(ClientRecording *client, Request *request)
{
    SampleTotals totals = {0};
    sample_totals_add(&totals, client->recording);
    words_append(&request->values, "samples=%" PRIu64, totals.samples);
    words_append(&request->values, "lost=%" PRIu64, totals.lost);
    words_append(&request->values, "throttled=%" PRIu64, totals.throttled);

    RecordingStats stats = {0};
    recording_get_stats(client->recording, &stats);
    if (stats.waiting.is_slowed)
        words_append(&request->values, "waiting_interval_ns=%" PRIu64, stats.waiting.interval_ns);
    if (client->of_process && stats.detached.count > 0) {
        words_append(&request->values, "detached=%" PRIu64, stats.detached.count);
        words_append(&request->values, "first_detached=%s", stats.detached.first_name);
    }
}

/* Takes over `result`, the XML or a failure. */
static void answer(ClientRecording *client, int result, const Error *error)
{
    Request *request = TAKE(client->waiting);
    add_counts(client, request);
    RecordingStats stats = {0};
    recording_get_stats(client->recording, &stats);
    runtime_status_add_problems(request, &stats.runtimes);
    request->fd = result;
    if (result < 0)
        error_format(&request->error, 0, "cannot export the recording: %s",
                     error_text(error, result));
    if (client->finishing)
        request_release(request, client);
    request_finish(request, MIN(result, 0));
}

static void run_export(Job *job)
{
    ClientExportJob *export = CONTAINER_OF(job, ClientExportJob, job);
    export->result =
        exporter_run(export->spool_fd, export->gzip, export->cancel_fd, NULL, &export->error);
}

static void finish_export(Job *job)
{
    ClientExportJob *export = CONTAINER_OF(job, ClientExportJob, job);
    if (!export->owner)
        return;
    export->owner->export = NULL;
    answer(export->owner, take_fd(&export->result), &export->error);
}

static void destroy_export(Job *job)
{
    ClientExportJob *export = CONTAINER_OF(job, ClientExportJob, job);
    closep(&export->spool_fd);
    closep(&export->cancel_fd);
    closep(&export->result);
    free(export);
}

static int start_export(ClientRecording *client, int *spool_fd)
{
    AUTO_CLOSE int cancel_fd = TRY(SYS(eventfd(0, EFD_CLOEXEC)));
    client->export = *spool_fd >= 0 ? malloc(sizeof(*client->export)) : NULL;
    if (!client->export)
        return -ENOMEM;
    *client->export = (ClientExportJob){
        .job = {.run = run_export, .finish = finish_export, .destroy = destroy_export},
        .owner = client,
        .spool_fd = take_fd(spool_fd),
        .cancel_fd = take_fd(&cancel_fd),
        .gzip = client->gzip,
        .result = -1,
    };
    loop_pool_submit(&client->service->exports, &client->export->job);
    return 0;
}

static void on_window(void *context, UNUSED uint64_t sequence, int spool_fd, UNUSED bool last)
{
    int r = start_export(context, &spool_fd);
    closep(&spool_fd);
    if (r < 0)
        answer(context, r, NULL);
}

static void on_started(void *context)
{
    ClientRecording *client = context;
    status_add_events(client->waiting, recording_event_set(client->recording), NULL,
                      BUDGET_FULL_DETAIL);
    RecordingStats stats = {0};
    recording_get_stats(client->recording, &stats);
    status_add_waiting(client->waiting, &stats.waiting);
    request_finish(TAKE(client->waiting), 0);
}

/* The labels, the filters and the bounds are the administrator's, and hold for clients too. */
static int inherit_options(const RecordingOptions *configured, RecordingOptions *out)
{
    TRY(recording_options_copy(out, configured));
    text_list_deinit(&out->events);
    out->frequency_hz = DEFAULT_FREQUENCY_HZ;
    out->period = 0;
    out->cpus = (CpuSet){0};
    out->call_graph = CALL_GRAPH_DWARF;
    out->bytes = BYTES_ALL;
    out->separate_cpu = false;
    out->command_lines = false;
    out->resource_interval_ns = 0;
    out->waiting_frequency_hz = 0;
    return 0;
}

static int apply_argument(const char *word, Settings *settings, Error *error)
{
    size_t length = strcspn(word, "=");
    char key[32];
    snprintf(key, sizeof(key), "%.*s", (int)length, word);
    const Setting *setting = setting_find(key);
    if (!setting)
        return 0;
    if (word[length + 1] == '\0')
        return ERROR(error, -EINVAL, "%s= needs a value", key);
    int r = setting_apply(setting, word + length + 1, settings, error);
    return r < 0 && r != -ENOMEM ? ERROR(error, -EINVAL, "%s=: %s", key, error->text) : r;
}

static int read_options(Request *request, Settings *settings)
{
    static const char *const keys[] = {
        "event",         "frequency",    "period", "cpus",    "call_graph",        "stack_size",
        "bytes",         "separate_cpu", "pid",    "on_exec", "waiting_frequency", "wait_targets",
        "command_lines", "runtimes",     NULL};
    RecordingOptions *options = &settings->recording;
    TRY(request_check_keys(request, keys));
    TRY(inherit_options(&request->service->settings.recording, options));
    VEC_FOREACH (word, &request->arguments)
        TRY(apply_argument(*word, settings, &request->error));
    options->wait_targets &= request->service->settings.recording.wait_targets;
    options->runtimes &= request->service->settings.recording.runtimes;
    TRY(request_pid(request, &options->pid));
    TRY(request_switch(request, "on_exec", &options->on_exec));
    if (options->on_exec && options->pid == 0)
        return ERROR(&request->error, -EINVAL, "on_exec= needs pid=");
    return settings_finish(settings, &request->error);
}

static int start_recording(ClientRecording *client, const RecordingOptions *options,
                           Request *request)
{
    char holder[64];
    snprintf(holder, sizeof(holder), "a recording by process %d of user %u", request->peer.pid,
             request->peer.uid);
    RecordingPlan plan = {
        .loop = client->service->loop,
        .machine = request->service->machine,
        .options = options,
        .holder = holder,
        .spool_dir_fd = -1,
        .sequence = client->sequence,
        .hooks = {.started = on_started, .window = on_window, .context = client},
    };
    return recording_new(&client->recording, &plan, &request->error);
}

int request_record(Request *request)
{
    Service *service = request->service;
    CLEANUP(settings_deinit) Settings settings = {0};
    TRY(read_options(request, &settings));
    if (service->client_recordings >= RECORDINGS_MAX && request->peer.uid != 0)
        return ERROR(&request->error, -EDQUOT, "%d recordings run already; try again later",
                     RECORDINGS_MAX);

    ClientRecording *client = TRY_ALLOC(malloc(sizeof(*client)));
    *client = (ClientRecording){
        .service = service, .sequence = 1, .of_process = settings.recording.pid > 0};
    service->client_recordings++;
    words_append(&request->values, "id=%d", TRY(request_hold(request, &recording_kind, client)));

    int r = start_recording(client, &settings.recording, request);
    if (r < 0) {
        request_release(request, client);
        return r;
    }
    client->waiting = request;
    return REQUEST_DEFERRED;
}

int request_progress(Request *request)
{
    void *client;
    TRY(request_find_held(request, &recording_kind, &client));
    add_counts(client, request);
    return 0;
}

static int end_window(Request *request, bool last)
{
    void *held;
    TRY(request_find_held(request, &recording_kind, &held));
    ClientRecording *client = held;
    if (request->arguments.count > 1 && !words_value(&request->arguments, "gzip"))
        return ERROR(&request->error, -EINVAL, "only gzip= may follow the id");
    TRY(request_switch(request, "gzip", &client->gzip));

    if (last)
        recording_stop(client->recording);
    else
        TRY(recording_cut(client->recording, ++client->sequence));
    client->finishing = last;
    client->waiting = request;
    return REQUEST_DEFERRED;
}

int request_take(Request *request)
{
    return end_window(request, false);
}

int request_finish_recording(Request *request)
{
    return end_window(request, true);
}

#include "daemon/service/service.h"

#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "common/base/disk.h"
#include "common/base/log.h"
#include "common/base/user-cache.h"
#include "daemon/symbolization/cache-folder.h"

struct ReloadJob {
    Job job;
    Service *service; /* not for the thread */
    const Flags *flags;
    size_t request_count; /* those that came before it began; later ones need another reading */
    bool announced;       /* to systemd */
    Settings settings;
    int code;
    Error error;
};

/* A tracefs that this user may not read says nothing against the settings. */
static int check_options(const RecordingOptions *options, Error *error)
{
    Error cause = {0};
    int r = event_set_check(options, false, &cause);
    if (r >= 0 || r == -EACCES || r == -EPERM)
        return 0;
    return ERROR(error, r, "%s", error_text(&cause, r));
}

static void choose_cache_folder(const Flags *flags, Settings *settings)
{
    char *folder = settings->recording.cache_folder;
    if (flags->mode == MODE_PRIVATE) {
        if (user_cache_path("/names", folder) == 0)
            (void)disk_make_folders(folder, 0700);
    } else if (snprintf(folder, PATH_MAX, "%s/" CACHE_FOLDER_NAME, settings->state_directory) >=
               PATH_MAX) {
        folder[0] = '\0';
    }
}

int service_load_settings(const Flags *flags, Settings *out, Error *error)
{
    TRY(flags_load_settings(flags, check_options, out, error));
    choose_cache_folder(flags, out);
    return 0;
}

/* On success it takes what `fresh` holds. */
static int apply_settings(Service *service, Settings *fresh, Error *error)
{
    Settings *old = &service->settings;
    memcpy(fresh->recording.cache_folder, old->recording.cache_folder, PATH_MAX);
    TRY(always_on_configure(service->always_on, fresh, error));

    static const char *const fixed[] = {"Socket", "StateDirectory", "Group", "LogLevel"};
    for (size_t i = 0; i < ARRAY_LEN(fixed); i++)
        if (setting_copy(setting_find(fixed[i]), fresh, old))
            log_warning(0, "the new %s= takes a restart", fixed[i]);
    settings_deinit(old);
    *old = TAKE(*fresh);
    server_set_access(service->server, old->access);
    metrics_update(service->metrics);
    return 0;
}

static void answer_requests(Service *service, size_t count, int code, const Error *error)
{
    for (size_t i = 0; i < count; i++) {
        Request **requests = service->reloads.requests.items;
        Request *request = requests[0];
        memmove(requests, requests + 1, --service->reloads.requests.count * sizeof(Request *));
        request->error = *error;
        int r = code < 0 ? code : always_on_await_start(service->always_on, request);
        if (r != REQUEST_DEFERRED)
            request_finish(request, r);
    }
}

static void run_reload(Job *base)
{
    ReloadJob *job = CONTAINER_OF(base, ReloadJob, job);
    job->code = service_load_settings(job->flags, &job->settings, &job->error);
}

static void start_next_reload(Reloads *reloads)
{
    if (reloads->under_way || !reloads->next)
        return;
    reloads->under_way = true;
    reloads->next->request_count = reloads->requests.count;
    loop_pool_submit(&reloads->pool, &TAKE(reloads->next)->job);
}

static void finish_reload(Job *base)
{
    ReloadJob *job = CONTAINER_OF(base, ReloadJob, job);
    Service *service = job->service;
    Error *error = &job->error;
    int r = job->code < 0 ? job->code : apply_settings(service, &job->settings, error);
    if (r < 0) {
        error_format(error, r, "%s; the old settings run on", error_text(error, r));
        log_error(r, "%s", error->text);
    } else {
        log_info("reloaded the settings");
    }
    answer_requests(service, job->request_count, r, error);
    if (job->announced && !service->stopping)
        sd_notify(false, "READY=1");
    service->reloads.under_way = false;
    start_next_reload(&service->reloads);
}

static void destroy_reload(Job *base)
{
    ReloadJob *job = CONTAINER_OF(base, ReloadJob, job);
    settings_deinit(&job->settings);
    free(job);
}

int service_reload(Service *service, Request *request)
{
    Reloads *reloads = &service->reloads;
    if (!reloads->next)
        reloads->next = calloc(1, sizeof(*reloads->next));
    ReloadJob *job = reloads->next;
    if (!job || (request && VEC_PUSH(&reloads->requests, request) < 0))
        return log_error(-ENOMEM, "cannot reload: %m; the old settings run on");

    job->job = (Job){.run = run_reload, .finish = finish_reload, .destroy = destroy_reload};
    job->service = service;
    job->flags = service->flags;
    if (!request && service->ready && !service->stopping) {
        job->announced = true;
        sd_notify(false, "RELOADING=1");
    }
    start_next_reload(reloads);
    return request ? request_defer_past_hang_up(request) : 0;
}

void service_cancel_reloads(Service *service)
{
    Reloads *reloads = &service->reloads;
    answer_requests(service, reloads->requests.count, -ESHUTDOWN,
                    &(Error){"the daemon has stopped"});
    VEC_DEINIT(&reloads->requests);
    free(reloads->next);
    loop_pool_deinit(&reloads->pool);
}

#include "daemon/service/metrics.h"

#include <fcntl.h>

#include "common/base/disk.h"
#include "common/base/log.h"
#include "daemon/service/service.h"
#include "daemon/service/status.h"

#define REFRESH_US 15000000 /* as often as Prometheus is usually set to ask */

struct Metrics {
    Service *service;
    LoopPool loop_pool;
    sd_event_source *timer;
    bool writing, outdated; /* a slow disk makes no queue */
    int last_code;
};

typedef struct Writing {
    Job job;
    Metrics *metrics;
    char path[PATH_MAX];
    Buffer text;
    int code;
} Writing;

static void run_writing(Job *job)
{
    Writing *writing = CONTAINER_OF(job, Writing, job);
    writing->code = disk_replace(AT_FDCWD, writing->path, &writing->text, 0644, false);
}

static void finish_writing(Job *job)
{
    Writing *writing = CONTAINER_OF(job, Writing, job);
    Metrics *metrics = writing->metrics;
    if (writing->code < 0 && writing->code != metrics->last_code)
        log_warning(writing->code, "cannot write %s: %m", writing->path);
    metrics->last_code = writing->code;
    metrics->writing = false;
    if (TAKE(metrics->outdated))
        metrics_update(metrics);
}

static void destroy_writing(Job *job)
{
    Writing *writing = CONTAINER_OF(job, Writing, job);
    buffer_deinit(&writing->text);
    free(writing);
}

static int on_timer(sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
    Metrics *metrics = context;
    const char *path = metrics->service->settings.metrics_file;
    if (path[0] == '\0')
        return 0;

    metrics->outdated = metrics->writing;
    Writing *writing = metrics->writing ? NULL : calloc(1, sizeof(*writing));
    if (writing) {
        writing->job =
            (Job){.run = run_writing, .finish = finish_writing, .destroy = destroy_writing};
        writing->metrics = metrics;
        memcpy(writing->path, path, sizeof(writing->path));
        status_format_metrics(metrics->service, &writing->text);
        metrics->writing = true;
        loop_pool_submit(&metrics->loop_pool, &writing->job);
    }
    TRY(sd_event_source_set_time_relative(source, REFRESH_US));
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

void metrics_update(Metrics *metrics)
{
    sd_event_source_set_time(metrics->timer, 0);
    sd_event_source_set_enabled(metrics->timer, SD_EVENT_ONESHOT);
}

void metrics_free(Metrics *metrics)
{
    if (!metrics)
        return;
    sd_event_source_disable_unref(metrics->timer);
    loop_pool_deinit(&metrics->loop_pool);
    free(metrics);
}

DEFINE_CLEANUP(Metrics, metrics_free)

int metrics_new(Metrics **out, Service *service)
{
    CLEANUP(metrics_freep) Metrics *metrics = calloc(1, sizeof(*metrics));
    if (!metrics)
        return -ENOMEM;
    metrics->service = service;
    TRY(loop_pool_init(&metrics->loop_pool, service->loop, "metrics", 1));
    TRY(sd_event_add_time(service->loop, &metrics->timer, CLOCK_MONOTONIC, UINT64_MAX, 0, on_timer,
                          metrics));
    *out = TAKE(metrics);
    return 0;
}

#include "daemon/service/metrics.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "common/base/disk.h"
#include "common/base/log.h"
#include "daemon/jobs/loop-pool.h"

#define REFRESH_US 15000000 /* as often as Prometheus is usually set to ask */

struct Metrics {
    const char *path;
    MetricsFormatter *format;
    void *context;
    LoopPool loop_pool;
    sd_event_source *timer;
    bool writing, outdated; /* one write at a time, so that a slow disk builds no queue */
    int last_code;
};

typedef struct WriteJob {
    Job job;
    Metrics *metrics;
    char path[PATH_MAX];
    Buffer text;
    int code;
} WriteJob;

static void run_write(Job *base)
{
    WriteJob *job = CONTAINER_OF(base, WriteJob, job);
    job->code = disk_replace(AT_FDCWD, job->path, &job->text, 0644, false);
}

static void finish_write(Job *base)
{
    WriteJob *job = CONTAINER_OF(base, WriteJob, job);
    Metrics *metrics = job->metrics;
    if (job->code < 0 && job->code != metrics->last_code)
        log_warning(job->code, "cannot write %s: %m", job->path);
    metrics->last_code = job->code;
    metrics->writing = false;
    if (TAKE(metrics->outdated))
        metrics_update(metrics);
}

static void destroy_write(Job *base)
{
    WriteJob *job = CONTAINER_OF(base, WriteJob, job);
    buffer_deinit(&job->text);
    free(job);
}

static int on_timer(sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
    Metrics *metrics = context;
    const char *path = metrics->path;
    if (path[0] == '\0')
        return 0;

    metrics->outdated = metrics->writing;
    WriteJob *job = metrics->writing ? NULL : calloc(1, sizeof(*job));
    if (job) {
        job->job = (Job){.run = run_write, .finish = finish_write, .destroy = destroy_write};
        job->metrics = metrics;
        snprintf(job->path, sizeof(job->path), "%s", path);
        metrics->format(metrics->context, &job->text);
        metrics->writing = true;
        loop_pool_submit(&metrics->loop_pool, &job->job);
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

int metrics_new(Metrics **out, sd_event *loop, const char *path, MetricsFormatter *format,
                void *context)
{
    CLEANUP(metrics_freep) Metrics *metrics = TRY_ALLOC(calloc(1, sizeof(*metrics)));
    *metrics = (Metrics){.path = path, .format = format, .context = context};
    TRY(loop_pool_init(&metrics->loop_pool, loop, "metrics", 1));
    TRY(sd_event_add_time(loop, &metrics->timer, CLOCK_MONOTONIC, UINT64_MAX, 0, on_timer,
                          metrics));
    *out = TAKE(metrics);
    return 0;
}

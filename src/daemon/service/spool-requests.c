#include "daemon/service/spool-requests.h"

#include <inttypes.h>

typedef struct OpenJob {
    Job job;
    SpoolRequests *queue; /* not for the thread */
    Spools spools;
    uint64_t after, sequence;
    int fd; /* or a negative errno */
} OpenJob;

static Request *take_oldest(SpoolRequests *queue)
{
    Request **requests = queue->requests.items;
    Request *oldest = requests[0];
    memmove(requests, requests + 1, --queue->requests.count * sizeof(Request *));
    return oldest;
}

static void run_open(Job *base)
{
    OpenJob *job = CONTAINER_OF(base, OpenJob, job);
    job->fd = spools_open_next(&job->spools, job->after, &job->sequence);
    spools_deinit(&job->spools);
}

static void finish_open(Job *base)
{
    OpenJob *job = CONTAINER_OF(base, OpenJob, job);
    Request *request = take_oldest(job->queue);
    int r = 0;
    if (job->fd >= 0) {
        words_append(&request->values, "sequence=%" PRIu64, job->sequence);
        request->fd = take_fd(&job->fd);
    } else if (job->fd != -ENOENT) {
        r = ERROR(&request->error, job->fd, "cannot open a spool: %m");
    }
    request_finish(request, r);
}

static void destroy_open(Job *base)
{
    OpenJob *job = CONTAINER_OF(base, OpenJob, job);
    spools_deinit(&job->spools);
    closep(&job->fd);
    free(job);
}

int spool_requests_add(SpoolRequests *queue, const Archive *archive, Request *request)
{
    uint64_t after = 0;
    TRY(request_check_keys(request, (const char *const[]){"after", NULL}));
    TRY(request_number(request, "after", 0, SEQUENCE_MAX, &after));

    CLEANUP(spools_deinit) Spools spools = {0};
    TRY(archive_get_spools(archive, &spools));
    TRY(VEC_RESERVE(&queue->requests, 1));
    OpenJob *job = TRY_ALLOC(malloc(sizeof(*job)));
    *job = (OpenJob){
        .job = {.run = run_open, .finish = finish_open, .destroy = destroy_open},
        .queue = queue,
        .spools = TAKE(spools),
        .after = after,
        .fd = -1,
    };
    queue->requests.items[queue->requests.count++] = request;
    loop_pool_submit(&queue->pool, &job->job);
    return request_defer_past_hang_up(request); /* so the limit on connections bounds the queue */
}

int spool_requests_init(SpoolRequests *queue, sd_event *loop)
{
    return loop_pool_init(&queue->pool, loop, "spool-open", 1);
}

void spool_requests_deinit(SpoolRequests *queue)
{
    loop_pool_deinit(&queue->pool);
    VEC_FOREACH (request, &queue->requests)
        request_finish(*request, ERROR(&(*request)->error, -ESHUTDOWN, "the daemon has stopped"));
    VEC_DEINIT(&queue->requests);
}

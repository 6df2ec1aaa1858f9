#include "daemon/service/spool-requests.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>

enum { CATCH_UP_MAX_MS = 500 }; /* then the spool is given as it is */

/* It closes its end of a pipe, which an OpenJob waits for. Either may outlive the other. */
typedef struct CaughtUpJob {
    Job job;
    int fd;
} CaughtUpJob;

typedef struct OpenJob {
    Job job;
    SpoolRequests *queue; /* not for the thread */
    Spools spools;
    uint64_t after, sequence;
    int caught_up_fd; /* or -1 */
    int fd;           /* or a negative errno */
} OpenJob;

static Request *take_oldest(SpoolRequests *queue)
{
    Request **requests = queue->requests.items;
    Request *oldest = requests[0];
    memmove(requests, requests + 1, --queue->requests.count * sizeof(Request *));
    return oldest;
}

static void run_caught_up(Job *base)
{
    closep(&CONTAINER_OF(base, CaughtUpJob, job)->fd);
}

static void destroy_caught_up(Job *base)
{
    run_caught_up(base);
    free(CONTAINER_OF(base, CaughtUpJob, job));
}

/* Returns a descriptor that hangs up once the spool has its latest names, or -1. */
static int catch_up(AlwaysOn *always_on)
{
    int ends[2];
    AUTO_FREE CaughtUpJob *job = malloc(sizeof(*job));
    if (!job || pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *job =
        (CaughtUpJob){{.run = run_caught_up, .destroy = destroy_caught_up, .quiet = true}, ends[1]};
    always_on_catch_up(always_on, &TAKE(job)->job);
    return ends[0];
}

static void run_open(Job *base)
{
    OpenJob *job = CONTAINER_OF(base, OpenJob, job);
    if (job->caught_up_fd >= 0)
        (void)poll(&(struct pollfd){.fd = job->caught_up_fd}, 1, CATCH_UP_MAX_MS);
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
    closep(&job->caught_up_fd);
    closep(&job->fd);
    free(job);
}

int spool_requests_add(SpoolRequests *queue, AlwaysOn *always_on, Request *request)
{
    uint64_t after = 0;
    TRY(request_check_keys(request, (const char *const[]){"after", NULL}));
    TRY(request_number(request, "after", 0, SEQUENCE_MAX, &after));

    CLEANUP(spools_deinit) Spools spools = {0};
    TRY(archive_get_spools(always_on_archive(always_on), &spools));
    TRY(VEC_RESERVE(&queue->requests, 1));
    OpenJob *job = TRY_ALLOC(malloc(sizeof(*job)));
    *job = (OpenJob){
        .job = {.run = run_open, .finish = finish_open, .destroy = destroy_open},
        .queue = queue,
        .spools = TAKE(spools),
        .after = after,
        /* A client starts with no `after`. The jobs run in order, so one waits for all. */
        .caught_up_fd = after == 0 && queue->requests.count == 0 ? catch_up(always_on) : -1,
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

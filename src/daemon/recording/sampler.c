#include "daemon/recording/sampler.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>

#include "daemon/recording/engine.h"

/* Sampling starts without the running processes' names if /proc takes longer than this. */
#define SURVEY_PATIENCE_NS (10 * NS_PER_S)

typedef struct WriteOff {
    uint32_t event, cpu;
    uint64_t samples;
} WriteOff;

/* An order is removed only once it is carried out, so a failure just delays it. */
typedef struct Orders {
    Ring *new_rings; /* oldest first */
    U64Vec cuts;     /* the sequence of each window to open, the first included */
    VEC(WriteOff) write_offs;
    bool renew_kernel;
    bool stop;
    bool quit;
} Orders;

struct Sampler {
    SamplerPlan plan;
    Heading heading;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* over these two */
    Orders orders;
    RecordingStats stats;

    /* The thread's own. */
    Engine engine;
    int epoll_fd;
    uint64_t created_ns;
    bool announced;
};

/* A hook's call, on its way to the owner's thread. */
typedef struct Notice {
    Job job;
    RecordingHooks hooks;
    uint64_t sequence;
    int spool_fd;
    bool last;
} Notice;

static void finish_started(Job *job)
{
    Notice *notice = CONTAINER_OF(job, Notice, job);
    notice->hooks.started(notice->hooks.context);
}

static void finish_window(Job *job)
{
    Notice *notice = CONTAINER_OF(job, Notice, job);
    notice->hooks.window(notice->hooks.context, notice->sequence, take_fd(&notice->spool_fd),
                         notice->last);
}

static void destroy_notice(Job *job)
{
    Notice *notice = CONTAINER_OF(job, Notice, job);
    closep(&notice->spool_fd);
    free(notice);
}

static int post(Sampler *sampler, Notice content)
{
    Notice *notice = malloc(sizeof(*notice));
    if (!notice)
        return -ENOMEM;
    *notice = content;
    notice->job.destroy = destroy_notice;
    notice->hooks = sampler->plan.hooks;
    mailbox_post(sampler->plan.mailbox, &notice->job);
    return 0;
}

static int deliver(void *context, uint64_t sequence, int *spool_fd, bool last)
{
    Sampler *sampler = context;
    pthread_mutex_lock(&sampler->lock);
    sampler->stats = sampler->engine.stats;
    pthread_mutex_unlock(&sampler->lock);

    TRY(post(sampler, (Notice){.job.finish = finish_window,
                               .sequence = sequence,
                               .spool_fd = *spool_fd,
                               .last = last}));
    take_fd(spool_fd);
    return 0;
}

static int watch(Sampler *sampler, int fd, uint32_t events)
{
    return SYS(
        epoll_ctl(sampler->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = events}));
}

static void take_new_rings(Sampler *sampler)
{
    for (Ring *ring;
         (ring = sampler->orders.new_rings) && engine_add_ring(&sampler->engine, ring) == 0;) {
        sampler->orders.new_rings = ring->next;
        /*
         * By edges, as the event of an ended process stays hung up. Unwatched, it is drained all
         * the same.
         */
        watch(sampler, ring->fd, EPOLLIN | EPOLLET);
    }
}

static void drop_rings(Sampler *sampler, bool all)
{
    for (Ring *ring; (ring = engine_take_ring(&sampler->engine, all));) {
        epoll_ctl(sampler->epoll_fd, EPOLL_CTL_DEL, ring->fd, NULL);
        ring_free(ring);
    }
}

/* `due` cuts were ordered before this round's horizon. */
static void cut_windows(Sampler *sampler, size_t due)
{
    Engine *engine = &sampler->engine;
    U64Vec *cuts = &sampler->orders.cuts;
    if (!engine->surveyed && engine->now_ns - sampler->created_ns < SURVEY_PATIENCE_NS)
        return;
    for (; due > 0 && ledger_cut(&engine->ledger, cuts->items[0], engine->now_ns,
                                 engine->processes.epoch_ns) == 0;
         due--)
        memmove(cuts->items, cuts->items + 1, --cuts->count * sizeof(*cuts->items));

    if (engine->ledger.open && !sampler->announced)
        sampler->announced =
            post(sampler, (Notice){.job.finish = finish_started, .spool_fd = -1}) == 0;
}

/* Returns false when it is time to quit. */
static bool work_round(Sampler *sampler)
{
    Engine *engine = &sampler->engine;
    Orders *orders = &sampler->orders;

    pthread_mutex_lock(&sampler->lock);
    take_new_rings(sampler);
    Orders before = *orders;
    orders->renew_kernel = false;
    pthread_mutex_unlock(&sampler->lock);
    if (before.quit)
        return false;

    if (before.renew_kernel)
        processes_renew_kernel(&engine->processes);
    engine_drain(engine);

    pthread_mutex_lock(&sampler->lock);
    cut_windows(sampler, before.cuts.count);
    if (engine->ledger.open) {
        VEC_FOREACH (write_off, &orders->write_offs)
            ledger_write_off(&engine->ledger, write_off->event, write_off->cpu, write_off->samples);
        orders->write_offs.count = 0;
    }
    bool stopping = before.stop && sampler->announced && orders->cuts.count == 0;
    pthread_mutex_unlock(&sampler->lock);

    if (stopping)
        ledger_stop(&engine->ledger, engine->now_ns);
    drop_rings(sampler, stopping);
    engine_follow_up(engine);

    pthread_mutex_lock(&sampler->lock);
    sampler->stats = engine->stats;
    pthread_mutex_unlock(&sampler->lock);
    return true;
}

static void *run(void *argument)
{
    Sampler *sampler = argument;
    pthread_setname_np(pthread_self(), "sampler");
    for (;;) {
        /* Before the orders are read, so that the wake-up for a later one is not swallowed. */
        mailbox_dispatch(sampler->engine.mailbox);
        if (!work_round(sampler))
            return NULL;
        struct epoll_event ready[64];
        epoll_wait(sampler->epoll_fd, ready, ARRAY_LEN(ready),
                   (int)(engine_rest_ns(&sampler->engine) / NS_PER_MS));
    }
}

DEFINE_CLEANUP(Sampler, sampler_free)

int sampler_new(Sampler **out, const SamplerPlan *plan)
{
    CLEANUP(sampler_freep) Sampler *sampler = calloc(1, sizeof(*sampler));
    if (!sampler)
        return -ENOMEM;
    sampler->plan = *plan;
    sampler->plan.spool_dir_fd = sampler->epoll_fd = -1;
    sampler->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    sampler->created_ns = sampler->stats.last_round_ns = monotonic_ns();

    if (plan->spool_dir_fd >= 0)
        sampler->plan.spool_dir_fd = TRY(SYS(fcntl(plan->spool_dir_fd, F_DUPFD_CLOEXEC, 0)));
    sampler->epoll_fd = TRY(SYS(epoll_create1(EPOLL_CLOEXEC)));
    TRY(VEC_PUSH(&sampler->orders.cuts, plan->sequence));
    TRY(engine_init(&sampler->engine, (LedgerPlan){.options = plan->options,
                                                   .heading = &sampler->heading,
                                                   .spool_dir_fd = sampler->plan.spool_dir_fd,
                                                   .deliver = deliver,
                                                   .context = sampler}));
    TRY(watch(sampler, mailbox_fd(sampler->engine.mailbox), EPOLLIN));
    *out = TAKE(sampler);
    return 0;
}

int sampler_start(Sampler *sampler, const EventInfo *events, size_t event_count)
{
    TRY(heading_init(&sampler->heading, sampler->plan.options, events, event_count));
    if (event_count == 0)
        engine_skip_survey(&sampler->engine);
    TRY(-pthread_create(&sampler->thread, NULL, run, sampler));
    sampler->has_thread = true;
    return 0;
}

static Orders *open_orders(Sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    return &sampler->orders;
}

static void send_orders(Sampler *sampler)
{
    pthread_mutex_unlock(&sampler->lock);
    mailbox_wake(sampler->engine.mailbox);
}

void sampler_free(Sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->has_thread) {
        open_orders(sampler)->quit = true;
        send_orders(sampler);
        pthread_join(sampler->thread, NULL);
    }
    engine_deinit(&sampler->engine);
    for (Ring *ring; (ring = sampler->orders.new_rings); ring_free(ring))
        sampler->orders.new_rings = ring->next;
    VEC_DEINIT(&sampler->orders.cuts);
    VEC_DEINIT(&sampler->orders.write_offs);
    heading_deinit(&sampler->heading);
    closep(&sampler->epoll_fd);
    closep(&sampler->plan.spool_dir_fd);
    pthread_mutex_destroy(&sampler->lock);
    free(sampler);
}

void sampler_add_ring(Sampler *sampler, Ring *ring)
{
    Ring **end = &open_orders(sampler)->new_rings;
    while (*end)
        end = &(*end)->next;
    *end = ring;
    send_orders(sampler);
}

void sampler_renew_kernel(Sampler *sampler)
{
    open_orders(sampler)->renew_kernel = true;
    send_orders(sampler);
}

int sampler_cut(Sampler *sampler, uint64_t next_sequence)
{
    Orders *orders = open_orders(sampler);
    int r = orders->stop ? -ESHUTDOWN : VEC_PUSH(&orders->cuts, next_sequence);
    send_orders(sampler);
    return r;
}

int sampler_count_as_lost(Sampler *sampler, uint32_t event, uint32_t cpu, uint64_t samples)
{
    Orders *orders = open_orders(sampler);
    int r =
        orders->stop ? -ESHUTDOWN : VEC_PUSH(&orders->write_offs, (WriteOff){event, cpu, samples});
    send_orders(sampler);
    return r;
}

void sampler_stop(Sampler *sampler)
{
    open_orders(sampler)->stop = true;
    send_orders(sampler);
}

void sampler_get_stats(Sampler *sampler, RecordingStats *out)
{
    pthread_mutex_lock(&sampler->lock);
    *out = sampler->stats;
    pthread_mutex_unlock(&sampler->lock);
}

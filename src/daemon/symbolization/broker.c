#include "daemon/symbolization/broker.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "common/base/index.h"
#include "common/worker/message.h"
#include "daemon/jobs/pool.h"
#include "daemon/symbolization/memory-broker.h"

struct Broker {
    _Atomic unsigned references;
    uint64_t timeout_ns;
    FileBroker files;

    pthread_mutex_t lock;  /* over the rest, and never held while anything can block */
    BrokerThread *threads; /* all that run */

    /* The request under way. */
    BrokerThread *serving; /* or NULL */
    Grant grant;
    Permitted permitted;
    uint64_t copying_ns;
};

struct BrokerThread {
    _Atomic unsigned references; /* the owner's and its own */
    Broker *broker;
    MessageSocket peer;
    MessageType overdue_reply; /* that the thread before it owed, or 0 */

    /* Under the broker's lock. */
    BrokerThread *next;
    uint64_t call_ns;       /* when the call under way began, or 0; sending a reply is no call */
    uint64_t cause;         /* the same for calls that would hang for the same reason */
    MessageType owed_reply; /* 0 for none, as while a file that was given is being closed */
    int failure;            /* it serves no further need */
};

/* One need. It owns all that it points to, as it may outlast its request. */
typedef struct Call {
    MessageType type;
    Buffer need, reply;
    FileNeed file;
    PinnedFile *pinned; /* or NULL */
    Author author, worker_author;
    Permitted permitted;
    int fd;
} Call;

static void call_deinit(Call *call)
{
    closep(&call->fd);
    pinned_file_unref(call->pinned);
    VEC_DEINIT(&call->permitted.ranges);
    buffer_deinit(&call->need);
    buffer_deinit(&call->reply);
}

static Broker *lock(Broker *broker)
{
    pthread_mutex_lock(&broker->lock);
    return broker;
}

static void unlock(Broker **broker)
{
    pthread_mutex_unlock(&(*broker)->lock);
}

static void thread_unref(BrokerThread *thread)
{
    if (--thread->references > 0)
        return;
    closep(&thread->peer.fd);
    broker_unref(thread->broker);
    free(thread);
}

static bool is_overdue(const BrokerThread *thread, uint64_t now_ns)
{
    return thread->call_ns != 0 && thread->call_ns + thread->broker->timeout_ns <= now_ns;
}

/* The reply is about to be sent, so a copy's time is now known. */
static MessageType take_owed_reply(BrokerThread *thread)
{
    if (thread->owed_reply == GIVE_MEMORY)
        thread->broker->copying_ns += monotonic_ns() - thread->call_ns;
    return TAKE(thread->owed_reply);
}

/* The thread */

static bool is_copy(const Call *call)
{
    return call->type == NEED_MEMORY || call->type == NEED_PAGES;
}

static int receive_need(const BrokerThread *thread, Call *call)
{
    TRY(message_poll(thread->peer.context, POLLIN));
    call->type = TRY(message_receive(&thread->peer, &call->need, NULL));
    if (call->type == NEED_FILE)
        return file_broker_read_need(&thread->broker->files, &call->need, &call->file);
    return is_copy(call) || call->type == STORE_RECORDS ? 0 : -EBADMSG;
}

static PinnedFile *pinned_for(const Grant *grant, const Call *call)
{
    if (is_copy(call))
        return grant->memory;
    bool is_runtimes = call->type == NEED_FILE && call->file.origin == ORIGIN_RUNTIME_FILE;
    return is_runtimes && grant->scripts ? grant->scripts : grant->pinned;
}

/* Causes differ by user, so that nobody's stalled mount or process takes all the threads. */
static uint64_t cause_of_stall(const Call *call)
{
    const PinnedFile *pinned = call->pinned;
    if (!pinned)
        return 0;
    if (is_copy(call))
        return hash_pair(NEED_MEMORY, pinned->user.uid);
    Origin origin = call->file.origin;
    if (call->type == STORE_RECORDS || origin == ORIGIN_CACHE)
        return ORIGIN_CACHE;
    uint64_t device = origin >= ORIGIN_DEBUG_DIRECTORY ? 0 : pinned->id.device;
    return hash_pair(hash_pair(origin, device), pinned->user.uid);
}

static bool too_many_stuck(const Broker *broker, uint64_t cause, uint64_t now_ns)
{
    size_t stuck = 0, stuck_same_cause = 0;
    for (const BrokerThread *thread = broker->threads; thread; thread = thread->next) {
        stuck += is_overdue(thread, now_ns);
        stuck_same_cause += is_overdue(thread, now_ns) && thread->cause == cause;
    }
    return stuck >= BROKER_STUCK_MAX || stuck_same_cause >= BROKER_STUCK_PER_CAUSE;
}

/* Returns 0 if the call is to be made, or the positive errno to reply with. */
static int begin_call(BrokerThread *thread, Call *call)
{
    CLEANUP(unlock) Broker *broker = lock(thread->broker);
    if (broker->serving != thread)
        return -EBADMSG;
    PinnedFile *pinned = pinned_for(&broker->grant, call);
    call->pinned = pinned ? pinned_file_ref(pinned) : NULL;
    call->author = broker->grant.author;
    call->worker_author = broker->grant.worker_author;
    call->permitted = TAKE(broker->permitted);

    thread->call_ns = monotonic_ns();
    thread->cause = cause_of_stall(call);
    thread->owed_reply = is_copy(call) ? GIVE_MEMORY : call->type == NEED_FILE ? GIVE_FILE : STORED;
    if (is_copy(call) && broker->copying_ns >= broker->timeout_ns)
        return ETIME; /* so a slow file system costs no more than a dead one */
    return too_many_stuck(broker, thread->cause, thread->call_ns) ? ETIMEDOUT : 0;
}

static int make_call(FileBroker *files, Call *call)
{
    if (is_copy(call))
        return memory_broker_copy(&call->permitted, call->pinned, call->type, &call->need,
                                  &call->reply);
    int r = 0;
    if (call->type == NEED_FILE) {
        TRY(file_broker_open(files, call->pinned, call->file, &call->author, &call->fd));
        r = MIN(call->fd, 0);
    } else {
        TRY(file_broker_store(files, call->pinned, author_merge(call->worker_author, call->author),
                              &call->need));
    }
    buffer_put_number(&call->reply, (uint64_t)-r);
    return 0;
}

/* Returns the type of the reply, unless the call's request has gone on without it. */
static int finish_call(BrokerThread *thread, Call *call)
{
    CLEANUP(unlock) Broker *broker = lock(thread->broker);
    TRY(thread->failure);
    broker->grant.author = call->author;
    broker->permitted = TAKE(call->permitted);
    MessageType type = take_owed_reply(thread);
    thread->call_ns = 0;
    return (int)type;
}

/* Fails if the thread has been replaced. */
static int set_call_start(BrokerThread *thread, uint64_t call_ns)
{
    CLEANUP(unlock) UNUSED Broker *broker = lock(thread->broker);
    thread->call_ns = call_ns;
    return thread->failure;
}

/* FUSE and NFS can hang in close(), so it is timed like the open, and has the same cause. */
static int close_given_file(BrokerThread *thread, Call *call)
{
    if (call->fd < 0)
        return 0;
    (void)set_call_start(thread, monotonic_ns());
    closep(&call->fd);
    return set_call_start(thread, 0);
}

static int serve_need(BrokerThread *thread)
{
    CLEANUP(call_deinit) Call call = {.fd = -1};
    TRY(receive_need(thread, &call));
    int refusal = TRY(begin_call(thread, &call));
    if (refusal)
        buffer_put_number(&call.reply, (uint64_t)refusal);
    else
        TRY(make_call(&thread->broker->files, &call));
    MessageType type = TRY(finish_call(thread, &call));
    int r = message_send(&thread->peer, type, &call.reply, MAX(call.fd, -1));
    return close_given_file(thread, &call) ?: r;
}

static int serve(BrokerThread *thread)
{
    if (thread->overdue_reply) {
        CLEANUP(buffer_deinit) Buffer reply = {0};
        buffer_put_number(&reply, ETIMEDOUT);
        TRY(message_send(&thread->peer, thread->overdue_reply, &reply, -1));
    }
    for (;;)
        TRY(serve_need(thread));
}

/* A thread that was replaced has a failure already, and leaves the socket to its successor. */
static void leave(BrokerThread *thread, int failure)
{
    CLEANUP(unlock) Broker *broker = lock(thread->broker);
    BrokerThread **link = &broker->threads;
    while (*link != thread)
        link = &(*link)->next;
    *link = thread->next;
    thread->call_ns = 0;
    if (thread->failure == 0) {
        thread->failure = failure;
        shutdown(thread->peer.fd, SHUT_RDWR);
    }
}

static void *run(void *thread)
{
    pthread_setname_np(pthread_self(), "broker");
    leave(thread, serve(thread));
    thread_unref(thread);
    return NULL;
}

/* The owner's side */

int broker_new(Broker **out, uint64_t timeout_ns)
{
    Broker *broker = TRY_ALLOC(malloc(sizeof(*broker)));
    *broker =
        (Broker){.references = 1, .timeout_ns = timeout_ns, .lock = PTHREAD_MUTEX_INITIALIZER};
    *out = broker;
    return 0;
}

void broker_unref(Broker *broker)
{
    if (!broker || --broker->references > 0)
        return;
    file_broker_deinit(&broker->files);
    pthread_mutex_destroy(&broker->lock);
    free(broker);
}

FileBroker *broker_files(Broker *broker)
{
    return &broker->files;
}

/* With the lock held. It takes `fd` if it succeeds. */
static int start_thread(Broker *broker, int *fd, MessageType overdue_reply, BrokerThread **out)
{
    AUTO_FREE BrokerThread *thread = TRY_ALLOC(malloc(sizeof(*thread)));
    *thread = (BrokerThread){.references = 2,
                             .broker = broker,
                             .peer = {*fd, message_poll, &thread->peer},
                             .overdue_reply = overdue_reply,
                             .next = broker->threads};
    TRY(thread_start_detached(run, thread));
    take_fd(fd);
    broker->references++;
    *out = broker->threads = TAKE(thread);
    return 0;
}

int broker_thread_start(Broker *broker, BrokerThread **out)
{
    int ends[2];
    TRY(SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends)));
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    CLEANUP(unlock) Broker *locked = lock(broker);
    TRY(start_thread(locked, &ours, 0, out));
    return take_fd(&theirs);
}

void broker_thread_stop(BrokerThread *thread)
{
    shutdown(thread->peer.fd, SHUT_RDWR);
    thread_unref(thread);
}

void broker_begin_request(BrokerThread *thread, const Grant *grant)
{
    CLEANUP(unlock) Broker *broker = lock(thread->broker);
    broker->serving = thread;
    broker->grant = *grant;
    broker->copying_ns = 0;
}

int broker_tend(BrokerThread **thread)
{
    BrokerThread *stuck = *thread;
    CLEANUP(unlock) Broker *broker = lock(stuck->broker);
    TRY(stuck->failure);
    if (!is_overdue(stuck, monotonic_ns()))
        return stuck->call_ns != 0;

    AUTO_CLOSE int fd = SYS(fcntl(stuck->peer.fd, F_DUPFD_CLOEXEC, 0));
    if (fd < 0 || start_thread(broker, &fd, stuck->owed_reply, thread) < 0)
        return -ETIMEDOUT;
    take_owed_reply(stuck);
    stuck->failure = -ETIMEDOUT;
    stuck->references--; /* not the last, as it has yet to leave() */
    if (broker->serving == stuck)
        broker->serving = *thread;
    return 1;
}

int broker_end_request(BrokerThread *thread, Author *out_author)
{
    CLEANUP(unlock) Broker *broker = lock(thread->broker);
    broker->serving = NULL;
    VEC_DEINIT(&broker->permitted.ranges);
    broker->permitted = (Permitted){0};
    *out_author = broker->grant.author;
    if (thread->owed_reply && thread->failure == 0)
        thread->failure = -EBADMSG; /* it did not wait for its need */
    return thread->failure;
}

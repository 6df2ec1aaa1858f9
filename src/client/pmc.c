#include "client/perfsnap/pmc.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "common/base/error.h"
#include "common/protocol/protocol.h"

struct pmc_session {
    pid_t owner;          /* a child that asked too would take its parent's replies */
    pthread_mutex_t lock; /* over the rest, and from a request to its reply */
    int fd;               /* -1 once a reply was lost, as the next could not be told from it */
    Error error;
};

#define AUTO_REPLY CLEANUP(reply_deinit)
#define AUTO_BUFFER CLEANUP(buffer_deinit)

/* Each public call ends with this, after the cleanups that might touch errno. */
static int with_errno(int r)
{
    if (r >= 0)
        return r;
    errno = -r;
    return -1;
}

static int exchange(pmc_session *session, const Buffer *request, Reply *reply)
{
    int r = buffer_status(request);
    if (r >= 0) {
        r = session->fd < 0 ? -ECONNRESET : protocol_ask(session->fd, request->data, reply);
        if (r < 0 && r != -E2BIG)
            closep(&session->fd);
    }
    if (r >= 0 && reply->code >= 0)
        return 0;
    snprintf(session->error.text, sizeof(session->error.text), "%s",
             r == -ETIMEDOUT ? "the daemon does not answer: it is stopped, hung or starved"
             : r < 0         ? strerrordesc_np(-r)
                             : reply->sentence);
    return r < 0 ? r : reply->code;
}

/* A thread that was cancelled here would leave the lock held. */
static int ask(pmc_session *session, const Buffer *request, Reply *reply)
{
    if (!session || session->owner != getpid())
        return -EBADF;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&session->lock);
    int r = exchange(session, request, reply);
    pthread_mutex_unlock(&session->lock);
    pthread_setcancelstate(cancel_state, NULL);
    return r;
}

static int open_session(pmc_session **out)
{
    AUTO_CLOSE int fd = TRY(protocol_connect(protocol_socket_path()));
    pmc_session *session = TRY_ALLOC(malloc(sizeof(*session)));
    *session =
        (pmc_session){.owner = getpid(), .lock = PTHREAD_MUTEX_INITIALIZER, .fd = take_fd(&fd)};
    *out = session;
    return 0;
}

int pmc_open(pmc_session **session)
{
    return with_errno(session ? open_session(session) : -EINVAL);
}

void pmc_close(pmc_session *session)
{
    if (!session)
        return;
    closep(&session->fd);
    free(session);
}

DEFINE_CLEANUP(pmc_session, pmc_close)

char *pmc_error(pmc_session *session, char *buffer, size_t size)
{
    if (!session || session->owner != getpid()) {
        snprintf(buffer, size, "this process has no such session");
        return buffer;
    }
    pthread_mutex_lock(&session->lock);
    snprintf(buffer, size, "%s", session->error.text);
    pthread_mutex_unlock(&session->lock);
    return buffer;
}

/* The daemon checks the numbers, as a missing privilege comes before a wrong one. */
static int switch_counter(const char *verb, int cpu, int pmc)
{
    CLEANUP(pmc_closep) pmc_session *session = NULL;
    AUTO_BUFFER Buffer request = {0};
    AUTO_REPLY Reply reply = REPLY_EMPTY;
    TRY(open_session(&session));
    buffer_printf(&request, "%s %d %d", verb, cpu, pmc);
    return ask(session, &request, &reply);
}

int pmc_enable(int cpu, int pmc)
{
    return with_errno(switch_counter("enable", cpu, pmc));
}

int pmc_disable(int cpu, int pmc)
{
    return with_errno(switch_counter("disable", cpu, pmc));
}

static int int_value(const Words *words, const char *key)
{
    uint64_t value;
    return words_number(words, key, &value) < 0 || value > INT_MAX ? -EPROTO : (int)value;
}

/* A state that a later daemon may add is one of being in use. */
static enum pmc_state state_named(const char *name)
{
    if (strcmp(name, "free") == 0)
        return PMC_STATE_FREE;
    if (strcmp(name, "disabled") == 0)
        return PMC_STATE_DISABLED;
    return strcmp(name, "stopped") == 0 ? PMC_STATE_STOPPED : PMC_STATE_RUNNING;
}

static int list(pmc_session *session, pmc_visitor *visit, void *context, int *verdict)
{
    AUTO_BUFFER Buffer request = {0};
    AUTO_REPLY Reply reply = REPLY_EMPTY;
    words_append(&request, "counters");
    TRY(ask(session, &request, &reply));
    for (size_t i = 0; i < reply.rows.count && *verdict == 0; i++) {
        const Words *row = &reply.rows.items[i];
        bool hardware = strcmp(words_text(row, "class"), "hardware") == 0;
        struct pmc_info info = {
            .cpu = TRY(int_value(row, "cpu")),
            .pmc = TRY(int_value(row, "pmc")),
            .counter_class = hardware ? PMC_CLASS_HARDWARE : PMC_CLASS_SOFTWARE,
            .state = state_named(words_text(row, "state")),
            .event = words_text(row, "event"),
            .owner = words_text(row, "owner"),
        };
        *verdict = visit(&info, context);
    }
    return 0;
}

int pmc_list(pmc_session *session, pmc_visitor *visit, void *context)
{
    int verdict = 0;
    return with_errno(visit ? list(session, visit, context, &verdict) : -EINVAL) ?: verdict;
}

static int allocate(pmc_session *session, const char *event, const char *scope, int *pmc)
{
    AUTO_BUFFER Buffer request = {0};
    AUTO_REPLY Reply reply = REPLY_EMPTY;
    buffer_printf(&request, "allocate %s", scope);
    words_append(&request, "event=%s", event ? event : "");
    if (pmc && *pmc != PMC_ANY)
        words_append(&request, "pmc=%d", *pmc);
    TRY(ask(session, &request, &reply));

    int id = TRY(int_value(&reply.values, "id"));
    if (pmc)
        *pmc = TRY(int_value(&reply.values, "pmc"));
    return id;
}

int pmc_allocate_cpu(pmc_session *session, const char *event, int cpu, int *pmc)
{
    char scope[32];
    snprintf(scope, sizeof(scope), "cpu=%d", cpu);
    return with_errno(allocate(session, event, scope, pmc));
}

int pmc_allocate_process(pmc_session *session, const char *event, pid_t pid, int *pmc)
{
    char scope[32] = "pid=self";
    if (pid != 0)
        snprintf(scope, sizeof(scope), "pid=%d", pid);
    return with_errno(allocate(session, event, scope, pmc));
}

static int ask_about(pmc_session *session, const char *verb, int id, struct pmc_reading *out)
{
    AUTO_BUFFER Buffer request = {0};
    AUTO_REPLY Reply reply = REPLY_EMPTY;
    buffer_printf(&request, "%s %d", verb, id);
    TRY(ask(session, &request, &reply));
    if (!out)
        return 0;

    struct pmc_reading reading;
    if (words_number(&reply.values, "value", &reading.value) < 0 ||
        words_number(&reply.values, "enabled", &reading.enabled_ns) < 0 ||
        words_number(&reply.values, "running", &reading.running_ns) < 0)
        return -EPROTO;
    *out = reading;
    return 0;
}

int pmc_start(pmc_session *session, int id)
{
    return with_errno(ask_about(session, "start", id, NULL));
}

int pmc_stop(pmc_session *session, int id)
{
    return with_errno(ask_about(session, "stop", id, NULL));
}

int pmc_release(pmc_session *session, int id)
{
    return with_errno(ask_about(session, "release", id, NULL));
}

int pmc_read(pmc_session *session, int id, struct pmc_reading *reading)
{
    return with_errno(reading ? ask_about(session, "read", id, reading) : -EINVAL);
}

#include "daemon/symbolization/session.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/io.h"

/*
 * A busy machine slows a sound worker down, so the first two limits do not count time in a queue.
 */
#define STALL_NS (3 * NS_PER_S)    /* asleep, as on a file system that does not answer */
#define CPU_MAX_NS (10 * NS_PER_S) /* at work on one request */
#define WALL_MAX_NS (60 * NS_PER_S)
enum { WATCH_INTERVAL_MS = 500 };

static uint64_t worker_cpu_ns(const Worker *worker)
{
    clockid_t clock;
    return clock_getcpuclockid(worker->pid, &clock) == 0 ? clock_ns(clock) : 0;
}

static bool worker_is_runnable(const Worker *worker)
{
    char path[sizeof("/proc/-2147483648/stat")], line[128];
    snprintf(path, sizeof(path), "/proc/%d/stat", worker->pid);
    return io_read_line(AT_FDCWD, path, line, sizeof(line)) == 0 && strstr(line, ") R ");
}

static void start_watch(Session *session)
{
    session->last_progress_ns = monotonic_ns();
    session->deadline_ns = session->last_progress_ns + WALL_MAX_NS;
    session->last_cpu_ns = worker_cpu_ns(&session->worker);
    session->cpu_deadline_ns = session->last_cpu_ns + CPU_MAX_NS;
}

static int check_progress(Session *session)
{
    uint64_t now_ns = monotonic_ns(), cpu_ns = worker_cpu_ns(&session->worker);
    if (cpu_ns != session->last_cpu_ns || worker_is_runnable(&session->worker))
        session->last_progress_ns = now_ns;
    session->last_cpu_ns = cpu_ns;
    if (cpu_ns > session->cpu_deadline_ns)
        return -ETIME;
    return now_ns - session->last_progress_ns > STALL_NS ? -ETIMEDOUT : 0;
}

static int wait_for_worker(void *context, short wanted)
{
    Session *session = context;
    struct pollfd events[] = {{.fd = session->peer.fd, .events = wanted},
                              {.fd = session->cancel_fd, .events = POLLIN}};
    int ready = TRY(SYS(TEMP_FAILURE_RETRY(poll(events, ARRAY_LEN(events), WATCH_INTERVAL_MS))));
    if (events[1].revents)
        return -ECANCELED;
    if (monotonic_ns() > session->deadline_ns)
        return -ETIME;
    return ready > 0 ? 0 : check_progress(session);
}

int session_open(Session *session, int cancel_fd, Error *error)
{
    int ends[2];
    TRY(SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)));
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    TRY(SYS(fcntl(ours, F_SETFL, O_NONBLOCK)));

    const int fds[] = {theirs, -1, STDERR_FILENO};
    WorkerPlan plan = {.part = PART_SYMBOLIZER, .fds = fds, .fd_count = ARRAY_LEN(fds)};
    TRY(worker_start(&session->worker, &plan, error));
    session->peer =
        (MessageSocket){.fd = take_fd(&ours), .wait = wait_for_worker, .context = session};
    session->cancel_fd = cancel_fd;
    return 0;
}

void session_close(Session *session)
{
    if (!session_is_open(session))
        return;
    worker_kill(&session->worker);
    closep(&session->peer.fd);
}

int session_tell(Session *session, MessageType type, const Buffer *body)
{
    start_watch(session);
    return message_send(&session->peer, type, body, -1);
}

int session_ask(Session *session, MessageType type, Buffer *body, Broker *broker,
                PinnedFile *pinned)
{
    TRY(session_tell(session, type, body));
    for (;;) {
        TRY(wait_for_worker(session, POLLIN));
        int reply = TRY(message_receive(&session->peer, body, NULL));
        if (reply != NEED_FILE)
            return reply == ANSWER || reply == REFUSAL ? reply : -EBADMSG;
        TRY(broker_serve(broker, pinned, body, &session->peer));
    }
}

/*
 * The daemon's end of the protocol: it starts the worker, watches each request, and keeps one bad
 * file from costing the others their names.
 *
 * A worker that fails after serving other requests may have been killed from outside, or have run
 * out of memory because of them, so the request is repeated on a fresh worker. If that fails too,
 * the file is quarantined: first it is read without its DWARF, and after a further failure not at
 * all. A stall, a malformed answer or a runtime skips the first step.
 */
#include "daemon/symbolization/symbolizer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/proc.h"
#include "common/worker/message.h"
#include "daemon/jobs/worker.h"
#include "daemon/symbolization/answer.h"
#include "daemon/symbolization/broker.h"

/* A busy machine slows a healthy worker, so the first two limits ignore time on the run queue. */
#define STALL_NS (3 * NS_PER_S)    /* asleep, as on a file system that does not answer */
#define CPU_MAX_NS (10 * NS_PER_S) /* at work on one request */
#define WALL_MAX_NS (60 * NS_PER_S)
enum { WATCH_INTERVAL_MS = 500 };

enum { QUARANTINED_MAX = 256 };                /* the oldest is released to make room */
#define QUARANTINE_NS (600 * NS_PER_S)         /* after which a stalled server may be back */
#define DWARF_QUARANTINE_NS (86400 * NS_PER_S) /* the same DWARF would only fail again */
enum { ERRNO_MAX = 4095 };

typedef enum Quarantine { QUARANTINE_NONE, QUARANTINE_DWARF, QUARANTINE_ALL } Quarantine;

typedef struct QuarantinedFile {
    FileIdentity id;
    Quarantine quarantine;
    uint64_t until_ns;
} QuarantinedFile;

typedef struct Connection {
    Worker worker; /* its pid is 0 while none runs */
    MessageSocket peer;
    BrokerThread *needs;
    Author author; /* of all that the worker has been given */
} Connection;

struct Symbolizer {
    Broker *broker;
    int cancel_fd;
    Connection for_root, for_others; /* unless `separates_root`, the second serves root too */
    bool separates_root;
    Connection *current; /* of the last request */

    /* The watchdog of the request under way. */
    uint64_t deadline_ns, cpu_deadline_ns;
    uint64_t last_cpu_ns, last_progress_ns;

    Author author;       /* of the last request's file, and of those given for it */
    FileProblem problem; /* as the worker reported it during the last request */
    _Atomic bool cancelled;
    bool warned_of_kallsyms;
    VEC(QuarantinedFile) quarantined; /* oldest first */
};

DEFINE_CLEANUP(Symbolizer, symbolizer_free)

static uint64_t worker_cpu_ns(const Worker *worker)
{
    clockid_t clock;
    return clock_getcpuclockid(worker->pid, &clock) == 0 ? clock_ns(clock) : 0;
}

static bool worker_is_runnable(const Worker *worker)
{
    ProcStat stat;
    return proc_read_stat(worker->pid, worker->pid, &stat) == 0 && stat.state == 'R';
}

static void start_watchdog(Symbolizer *symbolizer)
{
    symbolizer->last_progress_ns = monotonic_ns();
    symbolizer->deadline_ns = symbolizer->last_progress_ns + WALL_MAX_NS;
    symbolizer->last_cpu_ns = worker_cpu_ns(&symbolizer->current->worker);
    symbolizer->cpu_deadline_ns = symbolizer->last_cpu_ns + CPU_MAX_NS;
}

static int check_progress(Symbolizer *symbolizer)
{
    bool awaits_need = TRY(broker_tend(&symbolizer->current->needs));
    uint64_t now_ns = monotonic_ns(), cpu_ns = worker_cpu_ns(&symbolizer->current->worker);
    if (awaits_need || cpu_ns != symbolizer->last_cpu_ns ||
        worker_is_runnable(&symbolizer->current->worker))
        symbolizer->last_progress_ns = now_ns;
    symbolizer->last_cpu_ns = cpu_ns;
    if (cpu_ns > symbolizer->cpu_deadline_ns)
        return -ETIME;
    return now_ns - symbolizer->last_progress_ns > STALL_NS ? -ETIMEDOUT : 0;
}

static int wait_for_worker(void *context, short wanted)
{
    Symbolizer *symbolizer = context;
    struct pollfd events[] = {{.fd = symbolizer->current->peer.fd, .events = wanted},
                              {.fd = symbolizer->cancel_fd, .events = POLLIN}};
    int ready = TRY(SYS(TEMP_FAILURE_RETRY(poll(events, ARRAY_LEN(events), WATCH_INTERVAL_MS))));
    if (events[1].revents)
        return -ECANCELED;
    if (monotonic_ns() > symbolizer->deadline_ns)
        return -ETIME;
    return ready > 0 ? 0 : check_progress(symbolizer);
}

static int start_worker(Symbolizer *symbolizer, Error *error)
{
    int ends[2];
    TRY(SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)));
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    TRY(SYS(fcntl(ours, F_SETFL, O_NONBLOCK)));

    CLEANUP(broker_thread_stopp) BrokerThread *needs = NULL;
    AUTO_CLOSE int needs_fd = TRY(broker_thread_start(symbolizer->broker, &needs));

    const int fds[] = {theirs, -1, STDERR_FILENO, [NEEDS_FILENO] = needs_fd};
    WorkerPlan plan = {.part = PART_SYMBOLIZER, .fds = fds, .fd_count = ARRAY_LEN(fds)};
    TRY(worker_start(&symbolizer->current->worker, &plan, error));
    symbolizer->current->needs = TAKE(needs);
    symbolizer->current->author = AUTHOR_ROOT;
    symbolizer->current->peer =
        (MessageSocket){.fd = take_fd(&ours), .wait = wait_for_worker, .context = symbolizer};
    return 0;
}

static void stop_worker(Symbolizer *symbolizer)
{
    if (!symbolizer->current->worker.pid)
        return;
    /* A dying process hangs up a moment before it can be waited for. */
    bool hung_up = poll(&(struct pollfd){.fd = symbolizer->current->peer.fd}, 1, 0) > 0;
    if (hung_up)
        worker_release(&symbolizer->current->worker);
    else
        worker_kill(&symbolizer->current->worker);
    closep(&symbolizer->current->peer.fd);
    broker_thread_stop(TAKE(symbolizer->current->needs));
}

static void choose_worker(Symbolizer *symbolizer, const PinnedFile *pinned)
{
    bool is_roots = symbolizer->separates_root && pinned->author == AUTHOR_ROOT;
    symbolizer->current = is_roots ? &symbolizer->for_root : &symbolizer->for_others;
}

/* The author of all that the worker has read. */
static Author worker_author(const Symbolizer *symbolizer)
{
    return author_merge(symbolizer->current->author, symbolizer->author);
}

static void set_cache_access(Symbolizer *symbolizer, const PinnedFile *pinned,
                             SymbolizerRequest *request)
{
    request->author = symbolizer->author = pinned->author;
    if (!broker_files(symbolizer->broker)->cache_folder || !author_has_cache(request->author))
        request->cache_access = CACHE_NONE;
    else
        request->cache_access =
            worker_author(symbolizer) == request->author ? CACHE_WRITE : CACHE_READ;
}

/*
 * A file of root's may have led to a user's debug file. Then root's worker is no longer trusted and
 * is ended, and later requests for that file go to the other one.
 */
static void note_authors(Symbolizer *symbolizer, PinnedFile *pinned)
{
    if (symbolizer->separates_root)
        pinned->author = symbolizer->author;
    symbolizer->current->author = worker_author(symbolizer);
    if (symbolizer->current == &symbolizer->for_root && symbolizer->current->author != AUTHOR_ROOT)
        stop_worker(symbolizer);
}

static int send_request(Symbolizer *symbolizer, MessageType type, const Buffer *body)
{
    start_watchdog(symbolizer);
    return message_send(&symbolizer->current->peer, type, body, -1);
}

static int await_answer(Symbolizer *symbolizer, Buffer *body)
{
    for (;;) {
        TRY(wait_for_worker(symbolizer, POLLIN));
        int reply = TRY(message_receive(&symbolizer->current->peer, body, NULL));
        if (reply != FILE_PROBLEM)
            return reply == ANSWER || reply == REFUSAL ? reply : -EBADMSG;
        symbolizer->problem = TRY(answer_read_problem(body));
    }
}

/*
 * Replaces the request in `body` by the reply, and returns ANSWER or REFUSAL. After a failure the
 * worker must be stopped: -ETIMEDOUT means that it stalled, -ETIME that it ran for too long.
 */
static int exchange(Symbolizer *symbolizer, MessageType type, Buffer *body, const Offsets *offsets)
{
    Connection *connection = symbolizer->current;
    PinnedFile *code = type == REQUEST_RULES ? offsets->pinned : NULL;
    symbolizer->problem = PROBLEM_NONE;
    broker_begin_request(connection->needs, &(Grant){.pinned = offsets->pinned,
                                                     .scripts = offsets->scripts,
                                                     .memory = offsets->scripts ?: code,
                                                     .author = symbolizer->author,
                                                     .worker_author = connection->author});
    int r = send_request(symbolizer, type, body) ?: await_answer(symbolizer, body);
    int failure = broker_end_request(connection->needs, &symbolizer->author);
    return failure < 0 && (r >= 0 || r == -ECONNRESET) ? failure : r;
}

int symbolizer_new(Symbolizer **out, const TextList *debug_directories)
{
    CLEANUP(symbolizer_freep) Symbolizer *symbolizer = TRY_ALLOC(calloc(1, sizeof(*symbolizer)));
    symbolizer->current = &symbolizer->for_others;
    symbolizer->cancel_fd = SYS(eventfd(0, EFD_CLOEXEC));
    TRY(symbolizer->cancel_fd);
    TRY(broker_new(&symbolizer->broker, STALL_NS));
    TextList *directories = &broker_files(symbolizer->broker)->debug_directories;
    TRY(text_list_add_all(directories, debug_directories));
    TRY(text_list_add(directories, SYSTEM_DEBUG_DIRECTORY));
    *out = TAKE(symbolizer);
    return 0;
}

int symbolizer_use_cache(Symbolizer *symbolizer, const char *folder, bool separates_root)
{
    symbolizer->separates_root = separates_root && folder[0];
    if (folder[0])
        broker_files(symbolizer->broker)->cache_folder = TRY_ALLOC(strdup(folder));
    return 0;
}

void symbolizer_free(Symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    symbolizer->current = &symbolizer->for_root;
    stop_worker(symbolizer);
    symbolizer->current = &symbolizer->for_others;
    stop_worker(symbolizer);
    closep(&symbolizer->cancel_fd);
    broker_unref(symbolizer->broker);
    VEC_DEINIT(&symbolizer->quarantined);
    free(symbolizer);
}

void symbolizer_cancel(Symbolizer *symbolizer)
{
    symbolizer->cancelled = true;
    eventfd_write(symbolizer->cancel_fd, 1);
}

static Quarantine quarantine_of(const Symbolizer *symbolizer, const PinnedFile *pinned)
{
    for (size_t i = symbolizer->quarantined.count; i-- > 0;) {
        const QuarantinedFile *file = &symbolizer->quarantined.items[i];
        if (file_identity_equal(&file->id, &pinned->id))
            return monotonic_ns() < file->until_ns ? file->quarantine : QUARANTINE_NONE;
    }
    return QUARANTINE_NONE;
}

static int put_in_quarantine(Symbolizer *symbolizer, const PinnedFile *pinned,
                             Quarantine quarantine, int cause)
{
    log_warning(0, "%s %s: %s", pinned->module,
                quarantine == QUARANTINE_ALL ? "goes without names" : "goes without lines",
                cause == -ETIMEDOUT ? "reading it stalled"
                : cause == -ETIME   ? "reading it takes too long"
                                    : "the symbolizer failed on it");
    QuarantinedFile *oldest = symbolizer->quarantined.items;
    if (symbolizer->quarantined.count == QUARANTINED_MAX)
        memmove(oldest, oldest + 1, --symbolizer->quarantined.count * sizeof(*oldest));
    uint64_t span_ns = quarantine == QUARANTINE_DWARF ? DWARF_QUARANTINE_NS : QUARANTINE_NS;
    return VEC_PUSH(&symbolizer->quarantined,
                    (QuarantinedFile){pinned->id, quarantine, monotonic_ns() + span_ns});
}

/* For as many of the offsets from `first` on as one request holds. */
static SymbolizerRequest make_request(const Symbolizer *symbolizer, const Offsets *offsets,
                                      size_t first)
{
    const PinnedFile *pinned = offsets->pinned, *scripts = offsets->scripts;
    SymbolizerRequest request = {.id = pinned->id,
                                 .module = pinned->module,
                                 .path = pinned->path,
                                 .debug_directory_count =
                                     broker_files(symbolizer->broker)->debug_directories.count,
                                 .numbers = offsets->numbers ? offsets->numbers + first : NULL,
                                 .keys = offsets->keys ? offsets->keys + first : NULL,
                                 .count = MIN(offsets->count - first, (size_t)REQUEST_MAX_NUMBERS)};
    if (offsets->jit.history)
        request.jit = (JitContext){offsets->jit.history, offsets->jit.times + first};
    if (scripts)
        request.runtime =
            (RuntimeContext){scripts->id, scripts->runtime->id, scripts->runtime_mapping};
    return request;
}

static int read_refusal(Symbolizer *symbolizer, const PinnedFile *pinned, const Buffer *body)
{
    Cursor in = cursor_of(body->data, body->size);
    int code = -(int)cursor_number(&in, ERRNO_MAX);
    if (code == -ETIMEDOUT)
        TRY(put_in_quarantine(symbolizer, pinned, QUARANTINE_ALL, code));
    return code < 0 ? code : -EBADMSG;
}

static int ask(Symbolizer *symbolizer, const Offsets *offsets, MessageType type,
               SymbolizerRequest *request, Buffer *out_answer)
{
    const PinnedFile *pinned = offsets->pinned;
    for (Quarantine quarantine;
         (quarantine = quarantine_of(symbolizer, pinned)) != QUARANTINE_ALL;) {
        if (symbolizer->cancelled)
            return -ECANCELED;
        choose_worker(symbolizer, pinned);
        bool is_fresh = !symbolizer->current->worker.pid;
        Error error = {0};
        int r = is_fresh ? start_worker(symbolizer, &error) : 0;
        if (r < 0)
            return log_warning(r, "samples go without names: %s", error_text(&error, r));

        request->without_dwarf = offsets->without_dwarf || quarantine == QUARANTINE_DWARF;
        set_cache_access(symbolizer, pinned, request);
        buffer_truncate(out_answer, 0);
        symbolizer_request_write(request, out_answer);
        r = exchange(symbolizer, type, out_answer, offsets);
        note_authors(symbolizer, offsets->pinned);
        if (r >= 0)
            return r == ANSWER ? 0 : read_refusal(symbolizer, pinned, out_answer);

        stop_worker(symbolizer);
        if (r == -ECANCELED || r == -ENOMEM)
            return r;
        if (r == -ETIMEDOUT && !is_fresh)
            log_warning(0, "the symbolizer stalled, so it was ended, and another is started");
        if (is_fresh || r == -ETIME)
            TRY(put_in_quarantine(
                symbolizer, pinned,
                r == -ETIMEDOUT || offsets->scripts ? QUARANTINE_ALL : quarantine + 1, r));
    }
    return -EIO;
}

/* A process that gave a bad answer cannot be trusted with another request. */
static int check_answer(Symbolizer *symbolizer, const PinnedFile *pinned, int r)
{
    if (r == -EBADMSG) {
        stop_worker(symbolizer);
        TRY(put_in_quarantine(symbolizer, pinned, QUARANTINE_ALL, r));
    }
    return r;
}

static int name_hidden_kernel(Symbolizer *symbolizer, size_t count, Catalog *catalog,
                              uint32_t *out_locations)
{
    if (!symbolizer->warned_of_kallsyms)
        log_warning(0, "kernel samples go without names: /proc/kallsyms shows no addresses; give "
                       "perfsnapd CAP_SYSLOG and keep kernel.kptr_restrict below 2");
    symbolizer->warned_of_kallsyms = true;
    int module = TRY(catalog_add_module(catalog, MODULE_KERNEL, NULL));
    int location = TRY(catalog_add_unknown_location(catalog, module, 0));
    for (size_t i = 0; i < count; i++)
        out_locations[i] = location;
    return 0;
}

int symbolizer_name(Symbolizer *symbolizer, const Offsets *offsets, Catalog *catalog,
                    uint32_t *out_locations)
{
    const PinnedFile *pinned = offsets->pinned;
    size_t count = offsets->count;
    CLEANUP(buffer_deinit) Buffer answer = {0};
    for (size_t done = 0; done < count; done += REQUEST_MAX_NUMBERS) {
        SymbolizerRequest request = make_request(symbolizer, offsets, done);
        int r = ask(symbolizer, offsets, REQUEST_LOCATIONS, &request, &answer);
        if (r == -EPERM && pinned->id.kind == PINNED_KERNEL)
            return name_hidden_kernel(symbolizer, count, catalog, out_locations);
        TRY(r);
        TRY(check_answer(symbolizer, pinned,
                         answer_read_locations(&answer, &request, catalog, out_locations + done)));
    }
    return 0;
}

FileProblem symbolizer_problem(const Symbolizer *symbolizer, const PinnedFile *pinned, int result)
{
    Quarantine quarantine = quarantine_of(symbolizer, pinned);
    if (quarantine != QUARANTINE_NONE)
        return quarantine == QUARANTINE_ALL ? PROBLEM_FAILED : PROBLEM_FAILED_ON_DWARF;
    if (result == 0)
        return symbolizer->problem;
    bool is_refusal = symbolizer->current->worker.pid && result != -ECANCELED && result != -ENOMEM;
    if (!is_refusal || pinned->id.kind != PINNED_ELF)
        return PROBLEM_NONE;
    return result == -ENOEXEC  ? PROBLEM_NOT_ELF
           : result == -ESTALE ? PROBLEM_CHANGED
                               : PROBLEM_CANNOT_OPEN;
}

int symbolizer_find_rules(Symbolizer *symbolizer, const Offsets *offsets, UnwindRow *out_rows)
{
    const PinnedFile *pinned = offsets->pinned;
    size_t count = offsets->count;
    if (pinned->id.kind == PINNED_KERNEL) {
        for (size_t i = 0; i < count; i++)
            out_rows[i] = (UnwindRow){.rule.kind = UNWIND_NONE};
        return 0;
    }
    CLEANUP(buffer_deinit) Buffer answer = {0};
    for (size_t done = 0; done < count; done += REQUEST_MAX_NUMBERS) {
        SymbolizerRequest request = make_request(symbolizer, offsets, done);
        TRY(ask(symbolizer, offsets, REQUEST_RULES, &request, &answer));
        TRY(check_answer(symbolizer, pinned,
                         answer_read_rules(&answer, &request, out_rows + done)));
    }
    return 0;
}

int symbolizer_find_language(Symbolizer *symbolizer, PinnedFile *pinned)
{
    CLEANUP(buffer_deinit) Buffer answer = {0};
    Offsets offsets = {.pinned = pinned};
    SymbolizerRequest request = make_request(symbolizer, &offsets, 0);
    TRY(ask(symbolizer, &offsets, REQUEST_LANGUAGE, &request, &answer));
    return check_answer(symbolizer, pinned, answer_read_language(&answer));
}

int symbolizer_find_plan(Symbolizer *symbolizer, PinnedFile *scripts, WalkPlan *out, Error *error)
{
    CLEANUP(buffer_deinit) Buffer answer = {0};
    Offsets offsets = {.pinned = scripts, .scripts = scripts};
    SymbolizerRequest request = make_request(symbolizer, &offsets, 0);
    TRY(ask(symbolizer, &offsets, REQUEST_PLAN, &request, &answer));
    return check_answer(symbolizer, scripts, answer_read_plan(&answer, out, error));
}

/* Takes as many ranges as one answer can hold. Returns their bytes. */
static size_t take_ranges(const CodeRange *ranges, size_t count, SymbolizerRequest *request)
{
    size_t bytes = 0;
    for (size_t i = 0; i < MIN(count, REQUEST_MAX_NUMBERS / 2U) && bytes < MESSAGE_MAX_BYTES / 4;
         i++) {
        request->numbers[request->count++] = ranges[i].elf_address;
        request->numbers[request->count++] = ranges[i].size;
        bytes += ranges[i].size;
    }
    return bytes;
}

int symbolizer_read_codes(Symbolizer *symbolizer, PinnedFile *pinned, const CodeRange *ranges,
                          size_t count, uint8_t *out_code, bool *out_ok)
{
    if (pinned->id.kind != PINNED_ELF)
        return -ENODATA;
    CLEANUP(buffer_deinit) Buffer answer = {0};
    for (size_t done = 0; done < count;) {
        uint64_t numbers[REQUEST_MAX_NUMBERS];
        Offsets offsets = {pinned, .numbers = numbers};
        SymbolizerRequest request = make_request(symbolizer, &offsets, 0);
        size_t bytes = take_ranges(ranges + done, count - done, &request);
        TRY(ask(symbolizer, &offsets, REQUEST_CODE, &request, &answer));
        TRY(check_answer(symbolizer, pinned,
                         answer_read_code(&answer, &request, out_code, out_ok + done)));
        done += request.count / 2;
        out_code += bytes;
    }
    return 0;
}

void symbolizer_forget(Symbolizer *symbolizer, PinnedFile *pinned)
{
    choose_worker(symbolizer, pinned);
    if (!symbolizer->current->worker.pid)
        return;
    SymbolizerRequest request = make_request(symbolizer, &(Offsets){.pinned = pinned}, 0);
    CLEANUP(buffer_deinit) Buffer body = {0};
    symbolizer_request_write(&request, &body);
    if (send_request(symbolizer, REQUEST_FORGET, &body) < 0)
        stop_worker(symbolizer);
}

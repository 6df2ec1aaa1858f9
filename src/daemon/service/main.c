/* perfsnapd: starts the parts of the service, runs the event loop, and stops them. */
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "common/base/clock.h"
#include "common/base/libraries.h"
#include "common/base/log.h"
#include "config.h"
#include "daemon/service/journal.h"
#include "daemon/service/privilege.h"
#include "daemon/service/requests.h"
#include "daemon/service/service.h"
#include "daemon/service/status.h"

enum { EXPORT_THREADS = 4 }; /* one client's large recording need not hold up another's view */

#define STOP_TIMEOUT_US 80000000 /* within the 90 s that systemd allows */

#define HEAP_KEPT_BYTES (512 * KIB) /* the largest free block that an arena keeps */

static void on_started(void *context)
{
    Service *service = context;
    metrics_update(service->metrics);
    if (service->ready)
        return;
    service->ready = true;
    int r = server_listen(service->server, listener_fd(service->listener));
    if (r < 0) {
        sd_event_exit(service->loop, log_error(r, "cannot serve the socket: %m"));
        return;
    }
    log_info("version " PERFSNAP_VERSION " is listening at %s", service->settings.socket);
    sd_notify(false, "READY=1");
}

static void on_stored(void *context)
{
    Service *service = context;
    AlwaysOnStatus status;
    always_on_get_status(service->always_on, &status);
    uint64_t renewals = archive_stats(status.archive)->snapshots.renewals;
    if (renewals != service->folder_renewals)
        counter_switcher_store_again(service->switcher);
    service->folder_renewals = renewals;
    metrics_update(service->metrics);
}

static void on_ended(void *context, int code)
{
    Service *service = context;
    sd_event_exit(service->loop, code);
}

static void format_metrics(void *context, Buffer *out)
{
    status_format_metrics(context, out);
}

static void on_client_gone(Service *service)
{
    sd_event_exit(service->loop, 0);
}

static int on_hang_up(UNUSED sd_event_source *source, UNUSED const struct signalfd_siginfo *info,
                      void *context)
{
    service_reload(context, NULL);
    return 0;
}

static int on_stop_overdue(sd_event_source *source, UNUSED uint64_t now_us, UNUSED void *context)
{
    return sd_event_exit(sd_event_source_get_event(source),
                         log_error(-ETIMEDOUT, "the last snapshot takes too long; the next start "
                                               "will make it from the spool"));
}

static int on_terminate(UNUSED sd_event_source *source, UNUSED const struct signalfd_siginfo *info,
                        void *context)
{
    Service *service = context;
    if (!service->always_on)
        return sd_event_exit(service->loop, 0);
    if (service->stopping)
        return 0;
    service->stopping = true;
    sd_notify(false, "STOPPING=1");
    always_on_stop(service->always_on);
    return sd_event_add_time_relative(service->loop, NULL, CLOCK_MONOTONIC, STOP_TIMEOUT_US, 0,
                                      on_stop_overdue, NULL);
}

/* A live event loop is not enough: the sampler thread must be draining the rings too. */
static int on_watchdog(sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
    Service *service = context;
    uint64_t period_us = 0;
    if (sd_watchdog_enabled(false, &period_us) <= 0)
        return 0;

    AlwaysOnStatus status;
    always_on_get_status(service->always_on, &status);
    uint64_t round_ns = status.recording.last_round_ns;
    uint64_t timeout_ns = MAX(period_us * NS_PER_US, 2 * NS_PER_S);
    if (round_ns == 0 || monotonic_ns() - round_ns < timeout_ns)
        sd_notify(false, "WATCHDOG=1");
    else
        log_error(0, "the sampler has stalled");
    TRY(sd_event_source_set_time_relative(source, period_us / 3));
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

/*
 * Before any thread starts, so that each inherits the mask. They stay blocked after the loop has
 * gone, or a late one would end the daemon before it could say why it stops.
 */
static int watch_signals(Service *service)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        sigaddset(&blocked, numbers[i]);
        TRY(-pthread_sigmask(SIG_BLOCK, &blocked, NULL));
        bool reloads = numbers[i] == SIGHUP && service->flags->mode == MODE_SERVE;
        TRY(sd_event_add_signal(service->loop, NULL, numbers[i],
                                reloads ? on_hang_up : on_terminate, service));
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    return 0;
}

static int start_serving(Service *service, int state_fd, Error *error)
{
    TRY(privilege_reduce(error));
    TRY(machine_new(&service->machine, service->loop, error));
    TRY(counter_switcher_new(&service->switcher, service->loop, service->machine, state_fd, error));
    TRY(loop_pool_init(&service->exports, service->loop, "export", EXPORT_THREADS));
    ServerPlan plan = {
        .loop = service->loop,
        .types = request_table,
        .service = service,
        .emptied = service->flags->mode == MODE_PRIVATE ? on_client_gone : NULL,
    };
    TRY(server_new(&service->server, &plan));
    server_set_access(service->server, service->settings.access);
    return 0;
}

static int start_private(Service *service, Error *error)
{
    TRY(start_serving(service, -1, error));
    int r = SYS(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    if (r >= 0)
        r = server_adopt(service->server, r);
    return r < 0 ? ERROR(error, r, "--private needs a connected socket on standard input: %m") : 0;
}

/*
 * Once glibc has freed a large block, such as the kernel's BTF, it lets each thread's arena keep
 * twice that much at its top, where malloc_trim() does not reach. Fixed thresholds prevent that.
 */
static void limit_resident_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, HEAP_KEPT_BYTES);
    mallopt(M_TRIM_THRESHOLD, HEAP_KEPT_BYTES);
    libraries_release_pages();
}

static int start_always_on(Service *service, Error *error)
{
    limit_resident_memory();
    const Settings *settings = &service->settings;
    CLEANUP(folders_deinit) Folders folders = FOLDERS_CLOSED;
    TRY(folders_open(&folders, settings->state_directory, settings->access.use_group, error));
    TRY(listener_new(&service->listener, settings->socket, error));
    TRY(start_serving(service, folders.state_fd, error));

    AlwaysOnPlan plan = {
        .loop = service->loop,
        .machine = service->machine,
        .folders = &folders,
        .settings = settings,
        .hooks = {on_started, on_stored, on_ended, service},
    };
    TRY(loop_pool_init(&service->reloads.pool, service->loop, "settings", 1));
    TRY(spool_requests_init(&service->spool_requests, service->loop));
    TRY(metrics_new(&service->metrics, service->loop, settings->metrics_file, format_metrics,
                    service));
    TRY(always_on_new(&service->always_on, &plan, error));
    return sd_event_add_time(service->loop, &service->watchdog, CLOCK_MONOTONIC, 0, 0, on_watchdog,
                             service);
}

/* The loop has ended, so these may wait for their threads. */
static void service_deinit(Service *service)
{
    sd_event_source_disable_unref(service->watchdog);
    service_cancel_reloads(service);
    spool_requests_deinit(&service->spool_requests);
    counter_switcher_free(service->switcher);
    metrics_free(service->metrics);
    always_on_free(service->always_on);
    server_free(service->server);
    loop_pool_deinit(&service->exports);
    machine_free(service->machine);
    listener_free(service->listener);
    sd_event_unref(service->loop);
    settings_deinit(&service->settings);
}

/* Runs until a signal or a failure. It takes what `settings` holds. */
static int serve(const Flags *flags, Settings *settings, Error *error)
{
    CLEANUP(service_deinit) Service service = {.flags = flags};
    service.settings = TAKE(*settings);
    service.started_ns = clock_ns(CLOCK_BOOTTIME);
    TRY(sd_event_new(&service.loop));
    TRY(watch_signals(&service));
    TRY(flags->mode == MODE_PRIVATE ? start_private(&service, error)
                                    : start_always_on(&service, error));
    int r = sd_event_loop(service.loop);
    return r < 0 ? ERROR(error, r, "stopped after a failure: %m") : 0;
}

/* Started without standard error, the daemon would log into whichever file took its number. */
static void fill_standard_descriptors(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    closep(&fd);
}

static int run(const Flags *flags, Error *error)
{
    CLEANUP(settings_deinit) Settings settings;
    TRY(service_load_settings(flags, &settings, error));
    if (flags->mode == MODE_CHECK)
        return 0;
    journal_configure(flags->mode == MODE_PRIVATE ? MIN(settings.log_level, LOG_WARNING)
                                                  : settings.log_level);
    return serve(flags, &settings, error);
}

int main(int argc, char **argv)
{
    fill_standard_descriptors();
    CLEANUP(flags_deinit) Flags flags = {0};
    Error error = {0};
    int r = flags_parse(argc, argv, &flags, &error);
    if (r < 0) {
        log_error(r, "%s", error_text(&error, r));
        fputs("Try \"perfsnapd --help\".\n", stderr);
        return r == -ENOMEM ? EXIT_FAILURE : EXIT_USAGE;
    }

    if (flags.mode == MODE_HELP)
        flags_print_help(stdout);
    else if (flags.mode == MODE_VERSION)
        puts("perfsnapd " PERFSNAP_VERSION);
    else
        r = run(&flags, &error);
    if (r < 0)
        log_error(r, "%s%s", error.text[0] ? "" : "cannot start: ", error_text(&error, r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

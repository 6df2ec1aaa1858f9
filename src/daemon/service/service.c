#include "daemon/service/service.h"

#include <fcntl.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "config.h"
#include "daemon/service/privilege.h"
#include "daemon/service/requests.h"

enum { EXPORT_THREADS = 4 }; /* one client's large recording need not hold up another's view */

#define STOP_PATIENCE_US 80000000 /* within the 90 s that systemd allows */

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
    metrics_update(service->metrics);
}

static void on_ended(void *context, int code)
{
    Service *service = context;
    sd_event_exit(service->loop, code);
}

static void on_client_gone(Service *service)
{
    sd_event_exit(service->loop, 0);
}

static int reload(Service *service, Error *error)
{
    Settings *old = &service->settings;
    CLEANUP(settings_deinit) Settings fresh;
    TRY(flags_load_settings(service->flags, &fresh, error));
    TRY(always_on_configure(service->always_on, &fresh, error));

    static const char *const fixed[] = {"Socket", "StateDirectory", "Group", "LogLevel"};
    for (size_t i = 0; i < ARRAY_LEN(fixed); i++)
        if (setting_copy(setting_find(fixed[i]), &fresh, old))
            log_warning(0, "the new %s= takes a restart", fixed[i]);
    settings_deinit(old);
    *old = TAKE(fresh);
    server_set_access(service->server, old->access);
    metrics_update(service->metrics);
    return 0;
}

int service_reload(Service *service, Error *error)
{
    int r = reload(service, error);
    if (r < 0) {
        error_format(error, r, "%s; the old settings run on", error_text(error, r));
        return log_error(r, "%s", error->text);
    }
    log_info("reloaded the settings");
    return 0;
}

static int on_hang_up(UNUSED sd_event_source *source, UNUSED const struct signalfd_siginfo *info,
                      void *context)
{
    Service *service = context;
    bool announced = service->ready && !service->stopping;
    if (announced)
        sd_notify(false, "RELOADING=1");
    service_reload(service, &(Error){0});
    if (announced)
        sd_notify(false, "READY=1");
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
    return sd_event_add_time_relative(service->loop, NULL, CLOCK_MONOTONIC, STOP_PATIENCE_US, 0,
                                      on_stop_overdue, NULL);
}

/* The loop being alive is not enough: it is the sampler that must keep making its rounds. */
static int on_watchdog(sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
    Service *service = context;
    uint64_t period_us = 0;
    if (sd_watchdog_enabled(false, &period_us) <= 0)
        return 0;

    AlwaysOnStatus status;
    always_on_get_status(service->always_on, &status);
    uint64_t round_ns = status.recording.last_round_ns;
    uint64_t patience_ns = MAX(period_us * NS_PER_US, 2 * NS_PER_S);
    if (round_ns == 0 || monotonic_ns() - round_ns < patience_ns)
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
    TRY(machine_new(&service->machine, service->loop, state_fd, error));
    TRY(loop_pool_init(&service->exports, service->loop, "export", EXPORT_THREADS));
    ServerPlan plan = {
        .loop = service->loop,
        .types = request_table,
        .machine = service->machine,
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

static int start_always_on(Service *service, Error *error)
{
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
    TRY(metrics_new(&service->metrics, service));
    TRY(always_on_new(&service->always_on, &plan, error));
    return sd_event_add_time(service->loop, &service->watchdog, CLOCK_MONOTONIC, 0, 0, on_watchdog,
                             service);
}

static void service_deinit(Service *service)
{
    sd_event_source_disable_unref(service->watchdog);
    metrics_free(service->metrics);
    always_on_free(service->always_on);
    server_free(service->server);
    loop_pool_deinit(&service->exports);
    machine_free(service->machine);
    listener_free(service->listener);
    sd_event_unref(service->loop);
    settings_deinit(&service->settings);
}

int service_run(const Flags *flags, Settings *settings, Error *error)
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

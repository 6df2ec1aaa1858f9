/* The parts of the daemon that requests can reach, and the reloading of its settings. */
#pragma once

#include "daemon/control/listener.h"
#include "daemon/control/server.h"
#include "daemon/counters/switcher.h"
#include "daemon/jobs/loop-pool.h"
#include "daemon/service/always-on.h"
#include "daemon/service/metrics.h"
#include "daemon/service/spool-requests.h"
#include "daemon/settings/flags.h"

typedef struct ReloadJob ReloadJob;

typedef struct Reloads {
    LoopPool pool;
    bool under_way;
    ReloadJob *next;         /* one job serves all who ask while another is under way */
    VEC(Request *) requests; /* oldest first */
} Reloads;

struct Service {
    const Flags *flags;
    Settings settings;
    uint64_t started_ns; /* CLOCK_BOOTTIME */
    sd_event *loop;
    Machine *machine;
    CounterSwitcher *switcher;
    Server *server;
    LoopPool exports;         /* for clients' recordings */
    uint64_t folder_renewals; /* when the disabled counters were last stored */
    unsigned client_recordings;

    /* A private daemon has none of these. */
    Listener *listener;
    AlwaysOn *always_on;
    Metrics *metrics;
    Reloads reloads;
    SpoolRequests spool_requests;
    sd_event_source *watchdog;
    bool ready, stopping;
};

/* As flags_load_settings(), with the events and CPUs checked against this machine. It blocks. */
int service_load_settings(const Flags *flags, Settings *out, Error *error);

/*
 * Reads the settings again on another thread, applies them, and answers `request`, which is NULL
 * for SIGHUP. After a failure, which is logged, the old settings run on. Returns as a handler does.
 */
int service_reload(Service *service, Request *request);

/* Refuses the reloads that wait, once the event loop has ended. */
void service_cancel_reloads(Service *service);

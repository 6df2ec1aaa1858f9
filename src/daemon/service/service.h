/* The daemon as a whole: what its requests' handlers can reach. */
#pragma once

#include "daemon/control/listener.h"
#include "daemon/control/server.h"
#include "daemon/jobs/loop-pool.h"
#include "daemon/service/always-on.h"
#include "daemon/service/metrics.h"
#include "daemon/settings/flags.h"

struct Service {
    const Flags *flags;
    Settings settings;
    uint64_t started_ns; /* CLOCK_BOOTTIME */
    sd_event *loop;
    Machine *machine;
    Server *server;
    LoopPool exports; /* for clients' recordings */
    unsigned client_recordings;

    /* A private daemon has none of these. */
    Listener *listener;
    AlwaysOn *always_on;
    Metrics *metrics;
    sd_event_source *watchdog;
    bool ready, stopping;
};

/* Runs the daemon until it is told to stop. It takes what `settings` holds. */
int service_run(const Flags *flags, Settings *settings, Error *error);

/* Reads the settings again. After a failure, which it logs, the old ones run on. */
int service_reload(Service *service, Error *error);

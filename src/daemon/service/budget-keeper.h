/* Runs a Budget on the event loop: feeds it the CPU meter, and logs and passes on its level. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/rings/event-set.h"
#include "daemon/service/budget.h"

/* Set the first three fields, and call budget_keeper_start(). It must not move afterwards. */
typedef struct BudgetKeeper {
    Machine *machine;
    void (*level_changed)(void *context);
    void *context;

    Budget budget;
    sd_event_source *timer;
    uint64_t metered_ns; /* at the last update */
    bool has_logged_exhaustion;
} BudgetKeeper;

int budget_keeper_start(BudgetKeeper *keeper, sd_event *loop, uint64_t limit_ppb);
void budget_keeper_deinit(BudgetKeeper *keeper);

/* Call it whenever the limit or the events have changed. Their rates bound the level. */
void budget_keeper_configure(BudgetKeeper *keeper, uint64_t limit_ppb, const EventSet *events);

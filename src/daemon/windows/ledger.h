/*
 * A recording's windows: the open one, and before it those that have ended but still wait, within a
 * bound, for samples, names, code or the disk. They are delivered in order.
 */
#pragma once

#include "daemon/stacks/symbolizer-client.h"
#include "daemon/windows/stats.h"
#include "daemon/windows/window.h"

/* Takes over `*spool_fd`, or fails and is called again. */
typedef int LedgerDelivery(void *context, uint64_t sequence, int *spool_fd, bool last);

typedef struct LedgerPlan {
    const RecordingOptions *options;
    const Heading *heading;
    Files *files;
    SymbolizerClient *client;
    RecordingStats *stats;
    int spool_dir_fd;
    LedgerDelivery *deliver;
    void *context;
} LedgerPlan;

typedef struct Ledger {
    LedgerPlan plan;
    Pool *spool_pool;
    Window *oldest;
    Window *open;          /* NULL before the first and after the last */
    VEC(RingLabel) meters; /* every window has these, in this order */
    uint64_t last_id;
    uint64_t offset_table_made_ns;
    bool has_delivered;
} Ledger;

/* A failure leaves it fit for a deinit. */
int ledger_init(Ledger *ledger, const LedgerPlan *plan, Mailbox *mailbox);
void ledger_deinit(Ledger *ledger);
size_t ledger_bytes(const Ledger *ledger);

/* Returns the position of the meter for an event and CPU, or -ENOMEM. */
int ledger_add_meter(Ledger *ledger, RingLabel label);

/* Ends the open window, if there is one, and opens another. On failure nothing changes. */
int ledger_cut(Ledger *ledger, uint64_t sequence, uint64_t now_ns, uint64_t epoch_ns);

/* Ends the last window. */
void ledger_stop(Ledger *ledger, uint64_t now_ns);

/* Counts samples as lost in the open window, on the meter that comes closest. */
void ledger_write_off(Ledger *ledger, uint32_t event, uint32_t cpu, uint64_t samples);

/* Spools the open window, and asks for what it lacks. */
void ledger_spool(Ledger *ledger, uint64_t now_ns);

/* Moves the ended windows on as far as they can go, and follows up on names that have come. */
void ledger_advance(Ledger *ledger, uint64_t now_ns);

static inline bool ledger_is_closing(const Ledger *ledger)
{
    return ledger->oldest != ledger->open;
}

/* The state of a sampler's thread, and one round of its work. See sampler.h. */
#pragma once

#include "daemon/processes/proc-scanner.h"
#include "daemon/recording/intake.h"
#include "daemon/windows/ledger.h"

typedef struct Engine {
    const RecordingOptions *options;
    Mailbox *mailbox;
    Pool *openers;
    VEC(Ring *) rings;

    Processes processes;
    Cgroups cgroups;
    ProcScanner scanner;
    SymbolizerClient client;
    Intake intake;
    Ledger ledger;
    RecordingStats stats;

    uint64_t now_ns;    /* this round's horizon */
    bool surveyed;      /* at least once */
    bool just_surveyed; /* in this round */
    bool saw_change;    /* in this round */
    bool saw_loss;      /* of changes, in this round */
    bool opens_wait;    /* for a thread, perhaps behind one that has stalled */
    bool spool_due;
    uint64_t next_beat_ns, next_sweep_ns, rules_asked_ns;
} Engine;

/*
 * Takes `options`, `heading`, `spool_dir_fd`, `deliver` and `context` from the plan. A failure
 * leaves it fit for a deinit.
 */
int engine_init(Engine *engine, LedgerPlan plan);
void engine_deinit(Engine *engine);

/* For a recording that samples nothing. */
void engine_skip_survey(Engine *engine);

/*
 * A round is: dispatch the mailbox; drain the records up to now; carry out any orders; follow up.
 */
void engine_drain(Engine *engine);
void engine_follow_up(Engine *engine);

/* How long it may sleep, if nothing wakes it. */
uint64_t engine_rest_ns(const Engine *engine);

/* Takes over a ring, unless it fails. */
int engine_add_ring(Engine *engine, Ring *ring);

/*
 * Takes out a drained ring that a newer one has replaced or, with `all`, any ring. NULL if there is
 * none.
 */
Ring *engine_take_ring(Engine *engine, bool all);

/*
 * When passes are taken. Time is cut into slots, and each has one pass at a random instant, which
 * stands for the whole slot. So no periodic load can keep step with them.
 *
 * Passes have a budget of CPU time that grows with their frequency. While it is overdrawn, a slot
 * lasts until the debt is paid.
 */
#pragma once

#include "common/base/clock.h"
#include "common/base/macro.h"

#define PACER_SLOT_MAX_NS (15 * NS_PER_S)

typedef struct Pacer {
    uint64_t period_ns;
    double share; /* the budget, in cores */
    uint64_t random;
    uint64_t slot_start_ns, slot_ns;
    uint64_t due_ns; /* the instant of the next pass */
    double credit_ns;
    bool is_held_back; /* the next slots are the longest, whatever they cost */
} Pacer;

/* The first pass is due at once, in a slot of no length. */
Pacer pacer_make(uint64_t frequency_hz, uint64_t now_ns, uint64_t seed);

void pacer_charge(Pacer *pacer, uint64_t cost_ns);

/* Ends the slot, whose pass is taken at `now_ns`, and plans the next. Returns the pass's weight. */
uint64_t pacer_advance(Pacer *pacer, uint64_t now_ns);

static inline bool pacer_is_slowed(const Pacer *pacer)
{
    return pacer->slot_ns > pacer->period_ns;
}

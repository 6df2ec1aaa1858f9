#include "daemon/waiting/pacer.h"

#include "common/base/hash.h"

#define SHARE_PER_HZ 0.006 /* leaves the default of 1 Hz room for the rest, within 1% of a core */
#define SHARE_MAX 0.25
#define CREDIT_MAX_NS (100.0 * NS_PER_MS) /* allows a burst, such as the first pass */
#define DEBT_MAX_NS (60 * NS_PER_S)       /* the time that it takes to pay */

/* A pass that comes later says nothing of the time in between, as when the daemon was stopped. */
#define LATENESS_MAX_NS (1 * NS_PER_S)

Pacer pacer_make(uint64_t frequency_hz, uint64_t now_ns, uint64_t seed)
{
    return (Pacer){.period_ns = NS_PER_S / frequency_hz,
                   .share = MIN((double)frequency_hz * SHARE_PER_HZ, SHARE_MAX),
                   .random = seed,
                   .slot_start_ns = now_ns,
                   .due_ns = now_ns,
                   .credit_ns = CREDIT_MAX_NS};
}

void pacer_charge(Pacer *pacer, uint64_t cost_ns)
{
    pacer->credit_ns = MAX(pacer->credit_ns - (double)cost_ns, -pacer->share * DEBT_MAX_NS);
}

uint64_t pacer_advance(Pacer *pacer, uint64_t now_ns)
{
    uint64_t end_ns = MAX(pacer->slot_start_ns + pacer->slot_ns, now_ns);
    uint64_t weight_ns =
        pacer->slot_ns ? MIN(end_ns - pacer->slot_start_ns, pacer->slot_ns + LATENESS_MAX_NS) : 0;

    uint64_t repaid_in_ns = (uint64_t)(MAX(-pacer->credit_ns, 0) / pacer->share);
    if (pacer->is_held_back)
        repaid_in_ns = PACER_SLOT_MAX_NS;
    pacer->slot_start_ns = end_ns;
    pacer->slot_ns = MAX(pacer->period_ns, MIN(repaid_in_ns, PACER_SLOT_MAX_NS));
    pacer->due_ns = end_ns + stable_hash_pair(pacer->random++, end_ns) % pacer->slot_ns;
    pacer->credit_ns = MIN(pacer->credit_ns + pacer->share * (double)pacer->slot_ns, CREDIT_MAX_NS);
    return weight_ns;
}

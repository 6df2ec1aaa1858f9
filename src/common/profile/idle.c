/*
 * The innermost frame that is recognized decides. Seen from a pid namespace, every task outside it
 * is pid 0 too, so what is not recognized is work; but a kernel that hides its names is idle.
 */
#include "common/profile/idle.h"

#include "common/base/text.h"

/* What a frame says of its stack. */
typedef enum Evidence {
    EVIDENCE_NONE,    /* its name is hidden, or it was taken out */
    EVIDENCE_UNCLEAR, /* it is work, unless an outer frame is recognized */
    EVIDENCE_WORK,
    EVIDENCE_IDLE,
} Evidence;

static bool contains_any(const char *name, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(name, *parts))
            return true;
    return false;
}

static Evidence evidence_of(const Catalog *catalog, uint32_t location)
{
    static const char *const interrupts[] = {
        "sysvec_",       "common_interrupt", "softirq", "el1h_64_irq",
        "el1_interrupt", "handle_irq",       NULL,
    };
    static const char *const idling[] = {
        "idle", "safe_halt", "cpu_startup_entry", "cstate_enter", "cpu_suspend", NULL,
    };
    const Symbol *symbol = &catalog->symbols.items[catalog->locations.items[location].symbol];
    const char *module = catalog_text(catalog, catalog->modules.items[symbol->module].name);
    const char *name = catalog_text(catalog, symbol->name);
    if (module[0] != '[' || contains_any(name, interrupts))
        return EVIDENCE_WORK;
    if (contains_any(name, idling))
        return EVIDENCE_IDLE;
    bool hidden = !symbol->resolved && text_equal(module, MODULE_KERNEL);
    return hidden || text_equal(module, NAME_THINNED) ? EVIDENCE_NONE : EVIDENCE_UNCLEAR;
}

uint32_t idle_deciding_frame(const Profile *profile, const Stack *stack)
{
    uint32_t deciding = 0;
    Evidence best = EVIDENCE_NONE;
    for (uint32_t i = 0; i < stack->depth && best < EVIDENCE_WORK; i++) {
        Evidence evidence = evidence_of(&profile->catalog, profile_frames(profile, stack)[i]);
        if (evidence > best) {
            best = evidence;
            deciding = i;
        }
    }
    return deciding;
}

bool entry_is_idle(const Profile *profile, const ProfileEntry *entry)
{
    const Thread *thread = &profile->threads.items[entry->key.thread];
    if (profile->processes.items[thread->process].pid != 0 || thread->tid == PID_MERGED ||
        entry->key.wait != WAIT_NONE)
        return false;
    if (thread->tid == TID_IDLE)
        return true;
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    uint32_t location = profile_frames(profile, stack)[idle_deciding_frame(profile, stack)];
    Evidence evidence = evidence_of(&profile->catalog, location);
    return evidence == EVIDENCE_IDLE || evidence == EVIDENCE_NONE;
}

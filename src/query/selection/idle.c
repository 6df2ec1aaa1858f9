#include "query/selection/idle.h"

#include "common/base/text.h"

static bool contains_any(const char *name, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(name, *parts))
            return true;
    return false;
}

/*
 * The innermost frame that is recognized decides. Seen from a pid namespace, every task outside it
 * is pid 0 too, so what is not recognized is kept; but a kernel that hides its names is idle.
 */
bool entry_is_idle(const Profile *profile, const ProfileEntry *entry)
{
    static const char *const interrupts[] = {
        "sysvec_",       "common_interrupt", "softirq", "el1h_64_irq",
        "el1_interrupt", "handle_irq",       NULL,
    };
    static const char *const idling[] = {
        "idle", "safe_halt", "cpu_startup_entry", "cstate_enter", "cpu_suspend", NULL,
    };
    const Thread *thread = &profile->threads.items[entry->key.thread];
    if (profile->processes.items[thread->process].pid != 0)
        return false;

    const Catalog *catalog = &profile->catalog;
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    bool all_hidden = true;
    for (uint32_t i = 0; i < stack->depth; i++) {
        const Location *location = &catalog->locations.items[profile_frames(profile, stack)[i]];
        const Symbol *symbol = &catalog->symbols.items[location->symbol];
        const char *module = catalog_text(catalog, catalog->modules.items[symbol->module].name);
        const char *name = catalog_text(catalog, symbol->name);
        if (module[0] != '[' || contains_any(name, interrupts))
            return false;
        if (contains_any(name, idling))
            return true;
        all_hidden &= !symbol->resolved && text_equal(module, MODULE_KERNEL);
    }
    return all_hidden;
}

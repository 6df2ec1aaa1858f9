#include "common/profile/usage.h"

static uint64_t combine(Resource resource, uint64_t earlier, uint64_t later)
{
    switch (resource) {
    case RESOURCE_MEMORY_START_BYTES:
        return earlier;
    case RESOURCE_MEMORY_PEAK_BYTES:
        return MAX(earlier, later);
    case RESOURCE_MEMORY_BYTES:
    case RESOURCE_MEMORY_LIMIT_BYTES:
    case RESOURCE_CPU_LIMIT_MICROCORES:
        return later;
    default:
        return earlier + later;
    }
}

void usage_add(Usage *total, const Usage *later)
{
    for (Resource resource = 0; resource < RESOURCES; resource++) {
        if (!usage_has(later, resource))
            continue;
        uint64_t value = later->values[resource];
        if (usage_has(total, resource))
            value = combine(resource, total->values[resource], value);
        usage_set(total, resource, value);
    }
    total->end_ns = later->end_ns;
}

static uint64_t share_until(const Usage *usage, uint64_t value, uint64_t ns)
{
    return (uint64_t)((unsigned __int128)value * (ns - usage->start_ns) /
                      (usage->end_ns - usage->start_ns));
}

static uint64_t memory_at(const Usage *usage, uint64_t ns)
{
    uint64_t first = usage->values[RESOURCE_MEMORY_START_BYTES];
    uint64_t last = usage->values[RESOURCE_MEMORY_BYTES];
    return last >= first ? first + share_until(usage, last - first, ns)
                         : first - share_until(usage, first - last, ns);
}

Usage usage_within(const Usage *usage, uint64_t start_ns, uint64_t end_ns)
{
    Usage part = *usage;
    if (start_ns <= usage->start_ns && end_ns >= usage->end_ns)
        return part;
    part.start_ns = MAX(start_ns, usage->start_ns);
    part.end_ns = MIN(end_ns, usage->end_ns);
    for (Resource i = 0; resource_is_amount(i); i++)
        part.values[i] = share_until(usage, usage->values[i], part.end_ns) -
                         share_until(usage, usage->values[i], part.start_ns);
    if (!usage_has(usage, RESOURCE_MEMORY_START_BYTES) || !usage_has(usage, RESOURCE_MEMORY_BYTES))
        return part;

    /* A peak between the ends has no time, so each part keeps it. */
    uint64_t first = memory_at(usage, part.start_ns), last = memory_at(usage, part.end_ns);
    if (usage->values[RESOURCE_MEMORY_PEAK_BYTES] ==
        MAX(usage->values[RESOURCE_MEMORY_START_BYTES], usage->values[RESOURCE_MEMORY_BYTES]))
        part.values[RESOURCE_MEMORY_PEAK_BYTES] = MAX(first, last);
    part.values[RESOURCE_MEMORY_START_BYTES] = first;
    part.values[RESOURCE_MEMORY_BYTES] = last;
    return part;
}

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

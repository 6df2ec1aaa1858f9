#include "daemon/events/event.h"

const EventCode *event_code_on(const Event *event, int cpu)
{
    if (event->per_socket && !cpuset_has(&event->socket_cpus, cpu))
        return NULL;
    for (size_t i = 0; i < event->code_count; i++)
        if (!event->codes[i].core || cpuset_has(&event->codes[i].core->cpus, cpu))
            return &event->codes[i];
    return NULL;
}

bool event_is_clock(const Event *event)
{
    const struct perf_event_attr *attr = &event->codes[0].attr;
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

const char *event_source_name(EventSource source)
{
    static const char *const names[] = {
        [SOURCE_SOFTWARE] = "software", [SOURCE_HARDWARE] = "hardware",
        [SOURCE_CACHE] = "cache",       [SOURCE_LIBPFM] = "libpfm4",
        [SOURCE_SYSFS] = "sysfs",       [SOURCE_TRACEPOINT] = "tracepoint",
    };
    return names[source];
}

#include "history/encoding/format.h"

int format_read_version(Cursor *columns)
{
    const char *magic = cursor_take(columns, strlen(BLOB_MAGIC));
    int version = (int)cursor_number(columns, INT32_MAX);
    return version > 0 && memcmp(magic, BLOB_MAGIC, strlen(BLOB_MAGIC)) == 0 ? version : -EBADMSG;
}

static uint64_t unit_of(Resource resource)
{
    switch (resource) {
    case RESOURCE_CPU_NS:
    case RESOURCE_STEAL_NS:
    case RESOURCE_THROTTLED_NS:
    case RESOURCE_CPU_PRESSURE_NS:
    case RESOURCE_MEMORY_PRESSURE_NS:
    case RESOURCE_IO_PRESSURE_NS:
        return 1000;
    case RESOURCE_READ_BYTES:
    case RESOURCE_WRITTEN_BYTES:
    case RESOURCE_MEMORY_START_BYTES:
    case RESOURCE_MEMORY_PEAK_BYTES:
    case RESOURCE_MEMORY_BYTES:
        return 4096;
    default:
        return 1;
    }
}

UsageRow usage_pack(const Usage *usage, uint64_t *memory)
{
    UsageRow row = {*usage, 0};
    uint64_t *values = row.usage.values;
    for (Resource resource = 0; resource < RESOURCES; resource++) {
        if (values[resource] % unit_of(resource) == 0) {
            values[resource] /= unit_of(resource);
            row.in_units |= UINT32_C(1) << resource;
        }
    }
    uint64_t start = values[RESOURCE_MEMORY_START_BYTES], end = values[RESOURCE_MEMORY_BYTES];
    values[RESOURCE_MEMORY_START_BYTES] = zigzag(start - *memory);
    values[RESOURCE_MEMORY_BYTES] = zigzag(end - start);
    values[RESOURCE_MEMORY_PEAK_BYTES] =
        zigzag(values[RESOURCE_MEMORY_PEAK_BYTES] - MAX(start, end));
    *memory = end;
    row.usage.end_ns -= usage->start_ns;
    return row;
}

Usage usage_unpack(const UsageRow *row, uint64_t *memory)
{
    Usage usage = row->usage;
    uint64_t *values = usage.values;
    uint64_t start = *memory + unzigzag(values[RESOURCE_MEMORY_START_BYTES]);
    uint64_t end = start + unzigzag(values[RESOURCE_MEMORY_BYTES]);
    values[RESOURCE_MEMORY_START_BYTES] = start;
    values[RESOURCE_MEMORY_BYTES] = *memory = end;
    values[RESOURCE_MEMORY_PEAK_BYTES] =
        MAX(start, end) + unzigzag(values[RESOURCE_MEMORY_PEAK_BYTES]);
    for (Resource resource = 0; resource < RESOURCES; resource++)
        values[resource] *= row->in_units >> resource & 1 ? unit_of(resource) : 1;
    usage.end_ns += usage.start_ns;
    usage.known &= (UINT32_C(1) << RESOURCES) - 1; /* a later release may know more */
    return usage;
}

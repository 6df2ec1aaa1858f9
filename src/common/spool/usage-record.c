#include "common/spool/usage-record.h"

#include "common/base/clock.h"
#include "common/spool/format.h"

/* In a quiet interval, CPU time and each pressure stay below a thousandth of the time. */
enum { QUIET_TIME_SHARE = 1000 };
#define QUIET_BYTES MIB /* and I/O and the change of memory below this */

void usage_record_put(Buffer *out, const Usage *usage, const char *cgroup, uint64_t process_id)
{
    size_t start = tlv_begin(out, SPOOL_USAGE);
    BUFFER_PUT_NUMBERS(out, usage->scope, process_id, usage->start_ns / NS_PER_MS,
                       usage->end_ns / NS_PER_MS);
    buffer_put_text(out, cgroup);
    buffer_put_number(out, usage->known);
    for (Resource i = 0; i < RESOURCES; i++)
        if (usage_has(usage, i))
            buffer_put_number(out, usage->values[i]);
    tlv_end(out, start);
}

static uint64_t read_time(Cursor *in, const Profile *profile)
{
    uint64_t ns = cursor_number(in, INT64_MAX / NS_PER_MS) * NS_PER_MS;
    return MIN(MAX(ns, profile->start_ns), profile->end_ns);
}

int usage_record_read(Cursor *in, Profile *profile, Usage *out, uint64_t *out_process_id)
{
    uint32_t scope = cursor_number32(in);
    if (scope > USAGE_OF_PROCESS)
        return 0;
    *out = (Usage){.scope = scope};
    *out_process_id = cursor_number(in, UINT64_MAX);
    out->start_ns = read_time(in, profile);
    out->end_ns = read_time(in, profile);
    Cursor path = cursor_blob(in);
    if (scope != USAGE_OF_MACHINE)
        out->cgroup =
            TRY(strings_add_sized(&profile->catalog.strings, (const char *)path.next, path.left));

    uint64_t known = cursor_number(in, UINT64_MAX);
    for (Resource i = 0; i < RESOURCES; i++)
        if (known >> i & 1)
            usage_set(out, i, cursor_number(in, INT64_MAX));
    TRY(cursor_status(in));
    return out->start_ns < out->end_ns && (scope != USAGE_OF_CGROUP || out->cgroup != 0);
}

void usage_loader_deinit(UsageLoader *loader)
{
    for (size_t i = 0; i < ARRAY_LEN(loader->quiet); i++)
        VEC_DEINIT(&loader->quiet[i]);
}

static bool is_quiet(const Usage *usage)
{
    const uint64_t *values = usage->values;
    uint64_t little_ns = (usage->end_ns - usage->start_ns) / QUIET_TIME_SHARE;
    uint64_t least_memory = MIN(values[RESOURCE_MEMORY_START_BYTES], values[RESOURCE_MEMORY_BYTES]);
    return values[RESOURCE_CPU_NS] <= little_ns && values[RESOURCE_STEAL_NS] <= little_ns &&
           values[RESOURCE_CPU_PRESSURE_NS] <= little_ns &&
           values[RESOURCE_MEMORY_PRESSURE_NS] <= little_ns &&
           values[RESOURCE_IO_PRESSURE_NS] <= little_ns &&
           values[RESOURCE_THROTTLED_PERIODS] == 0 && values[RESOURCE_OOM_KILLS] == 0 &&
           values[RESOURCE_READ_BYTES] + values[RESOURCE_WRITTEN_BYTES] < QUIET_BYTES &&
           values[RESOURCE_MEMORY_PEAK_BYTES] < least_memory + QUIET_BYTES;
}

static bool continues(const Usage *last, const Usage *next)
{
    return last->end_ns == next->start_ns && last->known == next->known &&
           last->cgroup == next->cgroup &&
           last->values[RESOURCE_CPU_LIMIT_MICROCORES] ==
               next->values[RESOURCE_CPU_LIMIT_MICROCORES] &&
           last->values[RESOURCE_MEMORY_LIMIT_BYTES] == next->values[RESOURCE_MEMORY_LIMIT_BYTES];
}

int usage_loader_add(UsageLoader *loader, Profile *profile, const Usage *usage)
{
    size_t subject = usage->scope == USAGE_OF_PROCESS ? usage->process : usage->cgroup;
    TRY(VEC_EXTEND(&loader->quiet[usage->scope], subject + 1));
    uint32_t *quiet = &loader->quiet[usage->scope].items[subject];
    if (*quiet > 0 && is_quiet(usage) && continues(&profile->usage.items[*quiet - 1], usage)) {
        Usage joined = profile->usage.items[*quiet - 1];
        usage_add(&joined, usage);
        if (is_quiet(&joined)) {
            profile->usage.items[*quiet - 1] = joined;
            return 0;
        }
    }
    TRY(VEC_PUSH(&profile->usage, *usage));
    *quiet = is_quiet(usage) ? (uint32_t)profile->usage.count : 0;
    return 0;
}

#include "common/base/cpuset.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"

/* Returns the number, CPU_LIMIT for any that is too large, or -1. */
static int parse_cpu(const char **text)
{
    const char *next = *text + strspn(*text, " ");
    if (!isdigit((unsigned char)*next))
        return -1;
    int cpu = 0;
    for (; isdigit((unsigned char)*next); next++)
        cpu = MIN(cpu * 10 + (*next - '0'), CPU_LIMIT);
    *text = next + strspn(next, " ");
    return cpu;
}

int cpuset_parse(const char *text, CpuSet *out, Error *error)
{
    CpuSet set = {0};
    for (const char *next = text + strspn(text, SEPARATORS); *next;
         next += strspn(next, SEPARATORS)) {
        int first = parse_cpu(&next);
        int last = first;
        if (first >= 0 && *next == '-') {
            next++;
            last = parse_cpu(&next);
        }
        if (first < 0 || last < first)
            return ERROR(error, -EINVAL, "\"%s\" is not a list of CPUs; try 0-3,8", text);
        if (last >= CPU_LIMIT)
            return ERROR(error, -ERANGE, "\"%s\" names a CPU above %d", text, CPU_LIMIT - 1);
        for (int cpu = first; cpu <= last; cpu++)
            cpuset_add(&set, cpu);
    }
    *out = set;
    return 0;
}

void cpuset_format(const CpuSet *set, Buffer *out)
{
    const char *separator = "";
    for (int first = cpuset_next(set, 0); first >= 0; separator = ",") {
        int last = first;
        while (cpuset_has(set, last + 1))
            last++;
        buffer_printf(out, "%s%d", separator, first);
        if (last > first)
            buffer_printf(out, "-%d", last);
        first = cpuset_next(set, last + 1);
    }
}

void cpuset_add(CpuSet *set, int cpu)
{
    assert(cpu >= 0 && cpu < CPU_LIMIT);
    set->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

void cpuset_add_all(CpuSet *set, const CpuSet *other)
{
    for (size_t i = 0; i < ARRAY_LEN(set->words); i++)
        set->words[i] |= other->words[i];
}

void cpuset_remove(CpuSet *set, int cpu)
{
    assert(cpu >= 0 && cpu < CPU_LIMIT);
    set->words[cpu / 64] &= ~(UINT64_C(1) << (cpu % 64));
}

bool cpuset_has(const CpuSet *set, int cpu)
{
    return cpu >= 0 && cpu < CPU_LIMIT && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

int cpuset_count(const CpuSet *set)
{
    int count = 0;
    for (size_t i = 0; i < ARRAY_LEN(set->words); i++)
        count += __builtin_popcountll(set->words[i]);
    return count;
}

int cpuset_next(const CpuSet *set, int cpu)
{
    for (; cpu < CPU_LIMIT; cpu = (cpu / 64 + 1) * 64) {
        uint64_t rest = set->words[cpu / 64] >> (cpu % 64);
        if (rest != 0)
            return cpu + __builtin_ctzll(rest);
    }
    return -1;
}

#include "daemon/events/generic.h"

#include <stdio.h>

typedef struct Generic {
    uint32_t type;
    uint32_t config;
    const char *name;
    const char *alias;
    const char *description;
} Generic;

#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id
#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id

static const Generic generics[] = {
    {SOFTWARE(CPU_CLOCK), "cpu-clock", NULL, "Time on a CPU, by a timer that every machine has"},
    {SOFTWARE(TASK_CLOCK), "task-clock", NULL, "Time that a task spends on a CPU"},
    {SOFTWARE(PAGE_FAULTS), "page-faults", "faults", "Page faults of both kinds"},
    {SOFTWARE(PAGE_FAULTS_MIN), "minor-faults", NULL, "Page faults that needed no I/O"},
    {SOFTWARE(PAGE_FAULTS_MAJ), "major-faults", NULL, "Page faults that waited for I/O"},
    {SOFTWARE(CONTEXT_SWITCHES), "context-switches", "cs", "Switches from one task to another"},
    {SOFTWARE(CGROUP_SWITCHES), "cgroup-switches", NULL, "Switches to a task of another cgroup"},
    {SOFTWARE(CPU_MIGRATIONS), "cpu-migrations", "migrations", "Moves of a task to another CPU"},
    {SOFTWARE(ALIGNMENT_FAULTS), "alignment-faults", NULL, "Unaligned accesses that trapped"},
    {SOFTWARE(EMULATION_FAULTS), "emulation-faults", NULL, "Instructions that the kernel emulated"},
    {HARDWARE(CPU_CYCLES), "cycles", "cpu-cycles", "Cycles of the core's clock while not halted"},
    {HARDWARE(INSTRUCTIONS), "instructions", NULL, "Instructions retired"},
    {HARDWARE(CACHE_REFERENCES), "cache-references", NULL, "Cache accesses, mostly the last level"},
    {HARDWARE(CACHE_MISSES), "cache-misses", NULL, "The cache-references that missed"},
    {HARDWARE(BRANCH_INSTRUCTIONS), "branches", "branch-instructions", "Branches retired"},
    {HARDWARE(BRANCH_MISSES), "branch-misses", NULL, "Branches that were mispredicted"},
    {HARDWARE(BUS_CYCLES), "bus-cycles", NULL, "Cycles of the bus clock"},
    {HARDWARE(REF_CPU_CYCLES), "ref-cycles", NULL, "Cycles at a fixed rate while not halted"},
    {HARDWARE(STALLED_CYCLES_FRONTEND), "stalled-cycles-frontend", "idle-cycles-frontend",
     "Cycles in which fetching and decoding delivered nothing"},
    {HARDWARE(STALLED_CYCLES_BACKEND), "stalled-cycles-backend", "idle-cycles-backend",
     "Cycles in which execution could take nothing on"},
};

static const struct {
    const char *name, *description;
} caches[] = {
    [PERF_COUNT_HW_CACHE_L1D] = {"L1-dcache", "level 1 data cache"},
    [PERF_COUNT_HW_CACHE_L1I] = {"L1-icache", "level 1 instruction cache"},
    [PERF_COUNT_HW_CACHE_LL] = {"LLC", "last-level cache"},
    [PERF_COUNT_HW_CACHE_DTLB] = {"dTLB", "data TLB"},
    [PERF_COUNT_HW_CACHE_ITLB] = {"iTLB", "instruction TLB"},
    [PERF_COUNT_HW_CACHE_BPU] = {"branch", "branch predictor"},
    [PERF_COUNT_HW_CACHE_NODE] = {"node", "local memory node"},
};

/* By operation, then by result. */
static const struct {
    const char *name, *description;
} accesses[] = {
    {"loads", "Reads of"},           {"load-misses", "Reads that missed"},
    {"stores", "Writes to"},         {"store-misses", "Writes that missed"},
    {"prefetches", "Prefetches to"}, {"prefetch-misses", "Prefetches that missed"},
};

typedef struct CacheEvent {
    uint64_t config;
    char name[32];
    char description[64];
} CacheEvent;

enum { CACHE_EVENTS = ARRAY_LEN(caches) * ARRAY_LEN(accesses) };

static CacheEvent cache_event(size_t index)
{
    size_t cache = index / ARRAY_LEN(accesses);
    size_t access = index % ARRAY_LEN(accesses);
    CacheEvent event = {.config = cache | (access / 2) << 8 | (access % 2) << 16};
    snprintf(event.name, sizeof(event.name), "%s-%s", caches[cache].name, accesses[access].name);
    snprintf(event.description, sizeof(event.description), "%s the %s",
             accesses[access].description, caches[cache].description);
    return event;
}

bool generic_find(const char *name, struct perf_event_attr *attr)
{
    for (const Generic *row = generics; row < generics + ARRAY_LEN(generics); row++) {
        if (strcasecmp(name, row->name) == 0 || (row->alias && strcasecmp(name, row->alias) == 0)) {
            attr->type = row->type;
            attr->config = row->config;
            return true;
        }
    }
    for (size_t i = 0; i < CACHE_EVENTS; i++) {
        CacheEvent event = cache_event(i);
        if (strcasecmp(name, event.name) == 0) {
            attr->type = PERF_TYPE_HW_CACHE;
            attr->config = event.config;
            return true;
        }
    }
    return false;
}

int generic_visit(const NameVisitor *visitor)
{
    for (const Generic *row = generics; row < generics + ARRAY_LEN(generics); row++) {
        EventSource source = row->type == PERF_TYPE_SOFTWARE ? SOURCE_SOFTWARE : SOURCE_HARDWARE;
        TRY(visitor->visit(visitor->context, source, row->name, row->description));
        if (!row->alias)
            continue;
        char description[64];
        snprintf(description, sizeof(description), "Another name for %s", row->name);
        TRY(visitor->visit(visitor->context, source, row->alias, description));
    }
    for (size_t i = 0; i < CACHE_EVENTS; i++) {
        CacheEvent event = cache_event(i);
        TRY(visitor->visit(visitor->context, SOURCE_CACHE, event.name, event.description));
    }
    return 0;
}

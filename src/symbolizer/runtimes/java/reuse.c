#include "symbolizer/runtimes/java/reuse.h"

#include "common/base/clock.h"
#include "common/base/sort.h"
#include "common/base/text.h"

enum { OCCUPANTS_MAX = 16384 }; /* then all are forgotten, and no earlier sample gets a name */
enum { COUNTERS_MAX = 4096 };   /* a JVM has about 200 */

/* Code that has had no sample for this long is taken to be gone, and unloading to be over. */
#define RECENT_NS (5 * NS_PER_S)

/* Without counters, what is known of methods serves for about one batch of names. */
#define PRESUME_EVERY_NS (20 * NS_PER_MS)

/* A JVM that unloads a class this often is taken to have done so just before the first check. */
#define UNLOADS_OFTEN_MS UINT64_C(10000)

/* The start of an entry among the counters that jstat reads, whose form is public. */
typedef struct CounterHeader {
    uint32_t bytes, name_offset, vector_length, types, data_offset;
} CounterHeader;

enum { COUNTERS_FIRST_ENTRY = 24 }; /* where their prologue has the first entry's offset */

void reuse_deinit(Reuse *reuse)
{
    VEC_DEINIT(&reuse->occupants);
}

/* 0 if there is none, as with -XX:-UsePerfData. */
static uint64_t find_counter(const Vm *vm, const char *name)
{
    uint64_t start = vm_word(vm, vm->structs->perf_start), end = vm_word(vm, vm->structs->perf_top);
    uint64_t entry = start + vm_u32(vm, start + COUNTERS_FIRST_ENTRY);
    CounterHeader header;
    for (unsigned i = 0; i < COUNTERS_MAX && entry < end; i++, entry += header.bytes) {
        if (runtime_memory_read(vm->memory, entry, &header, sizeof(header)) < 0)
            break;
        if (text_equal(vm_text(vm, entry + header.name_offset).text, name))
            return entry + header.data_offset;
    }
    return 0;
}

static uint64_t count_unloaded(const Reuse *reuse, const Vm *vm)
{
    return vm_word(vm, reuse->counters[0]) + vm_word(vm, reuse->counters[1]);
}

static void check_first(Reuse *reuse, const Vm *vm, uint64_t now_ns)
{
    reuse->counters[0] = find_counter(vm, "java.cls.unloadedClasses");
    reuse->counters[1] = find_counter(vm, "java.cls.sharedUnloadedClasses");
    uint64_t started_ms = vm_word(vm, find_counter(vm, "sun.rt.createVmBeginTime"));
    uint64_t now_ms = (clock_epoch_ns(CLOCK_MONOTONIC) + now_ns) / NS_PER_MS;
    uint64_t count = count_unloaded(reuse, vm);
    if (started_ms != 0 && count <= (now_ms - started_ms) / UNLOADS_OFTEN_MS)
        reuse->unloaded_classes = count;
}

static bool presume_unloading(Reuse *reuse, uint64_t now_ns)
{
    if (now_ns - reuse->presumed_ns < PRESUME_EVERY_NS)
        return false;
    reuse->presumed_ns = now_ns;
    return true;
}

bool reuse_check(Reuse *reuse, const Vm *vm, uint64_t now_ns)
{
    if (!reuse->has_checked)
        check_first(reuse, vm, now_ns);
    reuse->has_checked |= runtime_memory_failure(vm->memory) == 0;
    uint64_t count = count_unloaded(reuse, vm);
    if (count <= reuse->unloaded_classes)
        return reuse->counters[0] == 0 && presume_unloading(reuse, now_ns);
    reuse->unloaded_classes = count;
    reuse->earlier_unloaded_ns = reuse->unloaded_ns;
    reuse->unloaded_ns = now_ns;
    reuse->older_compile_id = reuse->newest_compile_id;
    return true;
}

static size_t first_ending_after(const Reuse *reuse, uint64_t address)
{
    const Occupant *items = reuse->occupants.items;
    return PARTITION_POINT(i, reuse->occupants.count, items[i].range.end <= address);
}

const Occupant *reuse_find(const Reuse *reuse, uint64_t runtime_address)
{
    const Occupant *items = reuse->occupants.items;
    size_t i = first_ending_after(reuse, runtime_address);
    return i < reuse->occupants.count && items[i].range.start <= runtime_address ? &items[i] : NULL;
}

/* Puts a new occupant at `first`, in place of those that it overlaps. NULL without memory. */
static Occupant *add(Reuse *reuse, size_t first, Occupant occupant, uint64_t now_ns)
{
    bool is_older = occupant.compile_id != 0 && occupant.compile_id <= reuse->older_compile_id;
    occupant.trusted_from_ns = is_older ? reuse->earlier_unloaded_ns : reuse->unloaded_ns;
    occupant.trusted_from_ns = MAX(occupant.trusted_from_ns, reuse->forgotten_ns);
    occupant.first_seen_ns = now_ns;
    reuse->newest_compile_id = MAX(reuse->newest_compile_id, occupant.compile_id);

    size_t count = reuse->occupants.count, end = first;
    if (VEC_RESERVE(&reuse->occupants, 1) < 0)
        return NULL;
    Occupant *items = reuse->occupants.items;
    for (; end < count && items[end].range.start < occupant.range.end; end++)
        if (now_ns - items[end].seen_ns < RECENT_NS)
            occupant.trusted_from_ns = now_ns;
    memmove(&items[first + 1], &items[end], (count - end) * sizeof(*items));
    reuse->occupants.count = count + 1 - (end - first);
    items[first] = occupant;
    return &items[first];
}

/*
 * A name also serves the samples that are still to come with the same stamp. While classes are
 * being unloaded, a newcomer gets its name only after the last of those.
 */
static bool may_yet_leave(const Reuse *reuse, const Occupant *occupant, uint64_t sampled_ns,
                          uint64_t now_ns)
{
    return reuse->unloaded_ns != 0 && now_ns - reuse->unloaded_ns < RECENT_NS &&
           now_ns - occupant->first_seen_ns < RECENT_NS &&
           now_ns < sampled_ns + JIT_STAMP_MAX_MS * NS_PER_MS;
}

bool reuse_confirm(Reuse *reuse, Occupant occupant, uint64_t sampled_ns, uint64_t now_ns)
{
    if (reuse->occupants.count == OCCUPANTS_MAX) {
        reuse->occupants.count = 0;
        reuse->forgotten_ns = now_ns;
    }
    size_t first = first_ending_after(reuse, occupant.range.start);
    Occupant *known = first < reuse->occupants.count ? &reuse->occupants.items[first] : NULL;
    if (!known || known->range.start != occupant.range.start ||
        known->identity != occupant.identity)
        known = add(reuse, first, occupant, now_ns);
    if (!known)
        return false;
    known->seen_ns = now_ns;
    return known->trusted_from_ns <= sampled_ns && !may_yet_leave(reuse, known, sampled_ns, now_ns);
}

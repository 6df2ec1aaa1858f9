/*
 * The one model of a profile, from which every format is written.
 *
 * Samples are counted in entries: so many samples of an event, in a thread, with a stack. Every
 * other count is derived from the entries, so all totals agree. As in the catalog, things are
 * interned and known by position, so adding the same thing twice merges the two. All zeros is an
 * empty profile. The add functions return a position or -ENOMEM.
 */
#pragma once

#include "common/profile/budget-level.h"
#include "common/profile/catalog.h"
#include "common/profile/lacks.h"
#include "common/profile/languages.h"
#include "common/profile/usage.h"
#include "common/profile/wait.h"

#define UNIT_NANOSECONDS "nanoseconds"
#define UNIT_EVENTS "events"
#define UNIT_BYTES "bytes"
#define UNIT_COUNT "count"      /* of something that the file does not name */
#define EVENT_WAITING "waiting" /* the one event of SAMPLE_WAITING, in nanoseconds */

enum { CPU_ANY = -1 };

#define SECOND_UNKNOWN UINT32_MAX

/* No task has these ids. */
#define PID_MERGED INT32_MAX     /* the pid, and the tid, of processes that were merged */
#define TID_IDLE (INT32_MAX - 1) /* in sums, pid 0's idle loop; its work has PID_MERGED */

/* How much detail was dropped at the memory cap. Totals stay exact. */
typedef enum Reduction {
    REDUCED_NOTHING,
    REDUCED_STACKS, /* some stacks are their first frame alone, and have no seconds */
    REDUCED_DETAIL, /* some samples also went to NAME_OVERFLOW */
} Reduction;

/*
 * One unbroken span on one boot of one host. Times are since 1970, in whole milliseconds. It
 * sampled the events for which it has a CpuCount, and was paused if it has none.
 */
typedef struct Source {
    StringId host, machine_id, boot_id, kernel, arch;
    StringId cpus_without_counter; /* a list such as "1,4-5" */
    Reduction reduced;
    uint64_t start_ns, end_ns;

    /*
     * A source that the history has coarsened has a step, and its entries have their `missed`
     * weight already. Only its busiest second keeps time buckets, and that second is exact.
     */
    uint32_t step_seconds; /* or 0 */
    uint64_t peak_ns;      /* the start of that second, or 0 */

    Languages runtimes;       /* those whose scripts' frames were recorded */
    BudgetLevel budget_level; /* the highest at any time in it */
} Source;

typedef struct Label {
    uint32_t source;
    StringId key, value;
} Label;

/* What a thread was doing when it was sampled. The two kinds are never added up. */
typedef enum SampleKind { SAMPLE_ON_CPU, SAMPLE_WAITING } SampleKind;
enum { SAMPLE_KINDS = 2 };

/* An event is known by its kind, name and unit, and keeps the rate that it was first added with. */
typedef struct ProfileEvent {
    StringId name, unit;
    uint64_t frequency_hz; /* one of these two is 0 */
    uint64_t period;
    SampleKind kind; /* of all its samples */

    /* These are for the events of other programs' profiles. */
    bool lacks_samples;       /* it has weights alone; `samples` repeats them, and is never shown */
    bool is_not_cpu;          /* it measures something else, such as memory or delays */
    bool has_negative_values; /* which its entries leave out, so no answer may use it */
} ProfileEvent;

/*
 * What one counter saw. The samples of an event's CPUs add up to those of its entries. Waiting has
 * one for each source, on CPU 0.
 */
typedef struct CpuCount {
    uint32_t event, source, cpu, pmc;
    uint64_t samples, lost, throttled;
} CpuCount;

typedef struct LossKey {
    uint32_t event, source;
    uint32_t idle;   /* 1 if the CPU was in the idle task */
    uint32_t second; /* or SECOND_UNKNOWN */
} LossKey;

/* What sampling missed in one second, as samples were lost or the kernel throttled. See loss.h. */
typedef struct Loss {
    LossKey key;
    uint64_t samples; /* the CpuCounts' `lost` includes them */
    uint64_t throttled_ns;
    uint64_t weight; /* an estimate of what was lost and throttled together */
    bool stalled;    /* the samples that are left of this second stand only for themselves */
} Loss;

/* Whose a process is, and who started it. All zeros is "not known". */
typedef struct Lineage {
    uint32_t uid_plus_one; /* the effective user */
    StringId user;
    StringId parent;   /* its program's name */
    StringId ancestor; /* the nearest that is not named like a shell, if that is not the parent */
} Lineage;

/* One program in one pid. Merged processes stay apart by their lineage. */
typedef struct Process {
    uint32_t source, pid;
    StringId name, exe;
    uint64_t started_ns; /* since 1970, in whole milliseconds; 0 if not known */
    uint32_t merged;     /* with PID_MERGED, how many processes of one program it stands for */
    Lineage lineage;
    uint32_t parent_pid; /* or 0 */
    StringId arguments;  /* only on request; quoted as for a shell */

    uint32_t unsampled[SAMPLE_KINDS]; /* how many of the `merged` had no sample of that kind */
} Process;

typedef struct Thread {
    uint32_t process, tid;
    StringId name;
} Thread;

/* Locations, innermost first; there is at least one. See profile_frames(). */
typedef struct Stack {
    uint32_t first_frame;
    uint32_t depth : 31;
    uint32_t truncated : 1;
} Stack;

typedef struct Count {
    uint64_t samples;
    uint64_t weight; /* the sum of the samples' periods */
    uint64_t missed; /* its share of the Losses' weight, which a selection works out */
} Count;

typedef struct EntryKey {
    uint32_t thread, stack, event;
    int32_t cpu;     /* CPU_ANY unless CPUs are kept apart */
    StringId cgroup; /* the one that the process was in when the samples were taken */
    WaitKind wait;
    StringId on; /* what it waited on: a path, or an address and port */
} EntryKey;

typedef struct ProfileEntry {
    EntryKey key;
    Count count;
} ProfileEntry;

/*
 * Says when some of an entry's samples fell. An entry's time buckets come in no order, may repeat a
 * second, and add up to at most its count: less where times were dropped.
 */
typedef struct TimeBucket {
    uint32_t entry;
    uint32_t second; /* see seconds.h */
    Count count;
} TimeBucket;

/*
 * In sums, whose stacks have no callers: the total of the stacks that held a function, or a
 * module. Each stack counts once, however often it held it. Several may be about one function, and
 * then add up.
 */
typedef struct Cumulative {
    uint32_t thread, event;
    StringId cgroup;
    uint32_t location; /* its innermost function is the one that is meant */
    bool of_module;    /* or else its module is */
    Count count;
    WaitKind wait;
    bool serves_script; /* it is a runtime's, in stacks that hide it; see scripts.h */
} Cumulative;

typedef struct Profile {
    uint64_t start_ns, end_ns; /* since 1970, in whole milliseconds */
    bool seconds_from_start;   /* as release 1.0 counted them, until seconds_align() */
    Lacks lacks;
    Catalog catalog; /* it holds all the strings too */
    VEC(Source) sources;
    VEC(Label) labels;
    VEC(ProfileEvent) events;
    VEC(CpuCount) cpus;
    VEC(Loss) losses;
    VEC(Process) processes;
    VEC(Thread) threads;
    VEC(Stack) stacks;
    U32Vec frames;
    VEC(ProfileEntry) entries;
    VEC(TimeBucket) buckets;
    VEC(Cumulative) cumulative; /* empty, except in the history's sums */
    VEC(Usage) usage;           /* oldest first, for each machine, cgroup and process */
    Index cpu_index, loss_index, process_index, thread_index, stack_index, entry_index;
    Index cumulative_index;
} Profile;

void profile_deinit(Profile *profile);

int profile_add_event(Profile *profile, const ProfileEvent *event);

/* Adds to the counts of the same event, source and CPU, if there are any. */
int profile_add_cpu(Profile *profile, const CpuCount *cpu);

/* Adds to the loss of the same key, if there is one. */
int profile_add_loss(Profile *profile, const Loss *loss);

/* Adds to `merged` and `unsampled` of the same process, if it is there. */
int profile_add_process(Profile *profile, const Process *process);

/* A thread is known by its process and tid, and keeps the last name given. */
int profile_add_thread(Profile *profile, const Thread *thread);

int profile_add_stack(Profile *profile, const uint32_t *locations, size_t depth, bool truncated);

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __auto_type swapped_ = (a);                                                                \
        (a) = (b);                                                                                 \
        (b) = swapped_;                                                                            \
    } while (0)

/* Exchanges all the stacks of two profiles, and nothing that refers to them. */
void profile_swap_stacks(Profile *a, Profile *b);

/* Adds `count` to the entry of `key`. */
int profile_add_entry(Profile *profile, const EntryKey *key, Count count);

/* Adds to the total of the same thread, event, cgroup and code, if there is one. */
int profile_add_cumulative(Profile *profile, const Cumulative *cumulative);

/* Whether a location is NAME_THINNED, and whether a stack has lost frames to it. */
bool location_is_thinned(const Catalog *catalog, uint32_t position);
bool profile_stack_is_thinned(const Profile *profile, const Stack *stack);

/* Whether a source sampled an event or, for EVENT_ANY, any of the profile's. */
#define EVENT_ANY UINT32_MAX
bool profile_has_sampled(const Profile *profile, uint32_t source, uint32_t event);

/* Its `lacks`, and LACKS_SAMPLES if one of its events does. */
Lacks profile_lacks(const Profile *profile);

/* A text's stable_hash_bytes(), which is the same in every profile. */
uint64_t profile_hash_text(const Profile *profile, StringId id);

/* The same for every copy of a snapshot, however it was packed or named later. The history stores
 * it. */
uint64_t profile_fingerprint(const Profile *profile);

/* Of one event in one source. */
typedef struct SourceTotals {
    uint64_t samples, lost; /* of its CPUs */
    uint64_t placed;        /* the lost samples that its Losses account for */
    uint64_t throttled_ns;  /* of its Losses */
} SourceTotals;

/* Adds to `totals[source * events.count + event]`. */
void profile_sum_sources(const Profile *profile, SourceTotals *totals);

/* Sets `unsampled` of the processes that are not merged, as they are about to be. */
void profile_count_unsampled(Profile *profile);

/* What a process becomes when it is merged with others of its program. */
static inline Process process_merged(const Process *process)
{
    return (Process){process->source,
                     PID_MERGED,
                     process->name,
                     process->exe,
                     .merged = process->pid == PID_MERGED ? process->merged : 1,
                     .lineage = process->lineage,
                     .unsampled = {process->unsampled[0], process->unsampled[1]}};
}

static inline SampleKind profile_kind_of(const Profile *profile, const ProfileEntry *entry)
{
    return profile->events.items[entry->key.event].kind;
}

static inline const Process *profile_process_of(const Profile *profile, const ProfileEntry *entry)
{
    return &profile->processes.items[profile->threads.items[entry->key.thread].process];
}

static inline uint32_t profile_source_of(const Profile *profile, const ProfileEntry *entry)
{
    return profile_process_of(profile, entry)->source;
}

/* Sums without a sample give false, as they do not differ from an empty window. */
static inline bool profile_is_sums(const Profile *profile)
{
    return profile->cumulative.count > 0;
}

static inline bool entry_is_of_step(const Profile *profile, const ProfileEntry *entry)
{
    return profile->sources.items[profile_source_of(profile, entry)].step_seconds > 0;
}

static inline int profile_add_text(Profile *profile, const char *text)
{
    return strings_add(&profile->catalog.strings, text);
}

static inline const char *profile_text(const Profile *profile, StringId id)
{
    return catalog_text(&profile->catalog, id);
}

static inline const uint32_t *profile_frames(const Profile *profile, const Stack *stack)
{
    return &profile->frames.items[stack->first_frame];
}

/* The location at which an entry's samples were taken. */
static inline uint32_t profile_leaf(const Profile *profile, const ProfileEntry *entry)
{
    return profile_frames(profile, &profile->stacks.items[entry->key.stack])[0];
}

/* `value * part / whole`, rounded down and at most INT64_MAX. It is 0 if `whole` is. */
uint64_t share_of(uint64_t value, uint64_t part, uint64_t whole);

/*
 * The samples of `whole` from `first` up to `end`, with their even share of its weights. Adjacent
 * slices add up exactly.
 */
Count count_slice(Count whole, uint64_t first, uint64_t end);

static inline void count_add(Count *total, Count count)
{
    total->samples += count.samples;
    total->weight += count.weight;
    total->missed += count.missed;
}

static inline void loss_add(Loss *total, const Loss *loss)
{
    total->samples += loss->samples;
    total->throttled_ns += loss->throttled_ns;
    total->weight += loss->weight;
    total->stalled |= loss->stalled;
}

/* The weight that it would have if sampling had missed nothing. Rates are made of this. */
static inline double count_estimate(Count count)
{
    return (double)count.weight + (double)count.missed;
}

/*
 * The columns of a blob are BLOB_MAGIC, the version, and then sections (see section.h). A reader
 * skips the sections that it does not know, and an absent one has no rows. So the version changes
 * only when an older reader would give a wrong answer.
 *
 * Code is sorted by module name, address and offset, so that two minutes list it alike. Stacks are
 * sorted from the outermost frame in, which is a walk of their call tree. Entries follow the order
 * of their stacks. Where a row owns rows of another section, it only counts them.
 *
 * Waiting has its own losses, entries, time buckets and cumulative counts, and the stacks that no
 * other sample has. Those sections are stored with SECTION_OF_WAITING added to their type, so that
 * a question about one kind of sample need not decode the other.
 */
#pragma once

#include "common/profile/profile.h"
#include "history/encoding/section.h"

#define BLOB_MAGIC "PSHB"
enum { BLOB_VERSION = 1 };

/* These numbers are stored: add to the end. */
typedef enum SectionType {
    SECTION_SPAN,
    SECTION_SOURCES,
    SECTION_LABELS,
    SECTION_EVENTS,
    SECTION_CPUS,
    SECTION_LOSSES,
    SECTION_MODULES,
    SECTION_SYMBOLS,
    SECTION_LOCATIONS,
    SECTION_INLINED,
    SECTION_STACKS,
    SECTION_FRAMES,
    SECTION_PROCESSES,
    SECTION_THREADS,
    SECTION_ENTRIES,
    SECTION_BUCKETS,
    SECTION_CUMULATIVE,
    SECTION_WAITS, /* of waiting alone: a row for each entry, and then for each cumulative count */
    SECTION_USAGE,
    SECTION_USAGE_VALUES, /* a row for each of the above */
    SECTION_TYPES,
} SectionType;

enum { SECTION_OF_WAITING = 64 };

/* Moves `columns` past the magic and the version. Returns the version, or -EBADMSG. */
int format_read_version(Cursor *columns);

typedef struct ModuleRow {
    Module module;
    uint32_t symbols;
} ModuleRow;

typedef struct SymbolRow {
    Symbol symbol;
    bool named_by_address; /* it is stored without its name, which catalog_name_address() gives */
    uint32_t locations;
} SymbolRow;

typedef struct StackRow {
    uint32_t dropped; /* the inner frames of the stack before that this one lacks */
    uint32_t added;   /* its own, outermost first */
    bool truncated;
} StackRow;

/* A call site mostly calls one function, so a frame's symbol is mostly known from its caller. */
typedef struct FrameRow {
    uint64_t callee; /* 0 for the symbol that its caller called last; else 1 + its distance from the
                        caller's, in zigzag() */
    uint32_t location; /* among those of its symbol */
} FrameRow;

/* What both sides remember of a location, as ranks. Outermost frames have a caller of all zeros. */
typedef struct Caller {
    uint32_t symbol;
    uint32_t callee; /* the symbol that it called last, or 0 */
} Caller;

typedef struct ThreadRow {
    Thread thread;         /* its tid counts from its pid */
    bool named_as_process; /* then it is stored without a name */
    uint32_t first_second; /* from which its time buckets count */
} ThreadRow;

/* Samples mostly weigh the same, so a count is stored as its difference from an even weight. */
typedef struct EntryRow {
    EntryKey key; /* without a cgroup, unless it `moved` */
    bool moved;   /* its cgroup is not that of its thread's last entry */
    Count count;  /* see count_pack() */
    uint32_t buckets;
} EntryRow;

typedef struct WaitRow {
    WaitKind wait;
    StringId on;
} WaitRow;

/* The rows of one machine, cgroup or process follow each other. */
typedef struct UsageRow {
    Usage usage;       /* `end_ns` counts from the start, and memory from the level before */
    uint32_t in_units; /* a bit for each value that counts the kernel's unit, such as pages */
} UsageRow;

/* Both take and update the memory, as it is stored, at the end of the row before. */
UsageRow usage_pack(const Usage *usage, uint64_t *memory);
Usage usage_unpack(const UsageRow *row, uint64_t *memory);

/* Stores the weight as its difference from `*period` a sample, and updates `*period`. */
static inline Count count_pack(Count count, uint64_t *period)
{
    Count packed = {count.samples, zigzag(count.weight - count.samples * *period), count.missed};
    if (packed.weight != 0 && count.samples > 0)
        *period = count.weight / count.samples;
    return packed;
}

static inline Count count_unpack(Count packed, uint64_t *period)
{
    Count count = {packed.samples, unzigzag(packed.weight) + packed.samples * *period,
                   packed.missed};
    if (packed.weight != 0 && count.samples > 0)
        *period = count.weight / count.samples;
    return count;
}

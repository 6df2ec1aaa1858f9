/*
 * What a profile from another program does not say. Answers leave those things out, and say so.
 * A snapshot lacks none of them, and profiles that are merged lack what any of them does.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum Lack {
    LACKS_START = 1 << 0,    /* its `start_ns` is 0 */
    LACKS_DURATION = 1 << 1, /* its `end_ns` is its `start_ns` */
    LACKS_SECONDS = 1 << 2,  /* when each sample fell; every such profile lacks that */
    LACKS_HOST = 1 << 3,
    LACKS_PROGRAMS = 1 << 4, /* its processes have no names */
    LACKS_PIDS = 1 << 5,     /* they have PID_MERGED */
    LACKS_THREADS = 1 << 6,  /* and so have its threads */
    LACKS_CGROUPS = 1 << 7,
    LACKS_CPUS = 1 << 8,
    LACKS_STACKS = 1 << 9, /* a stack is only where the sample was taken */
    LACKS_MODULES = 1 << 10,
    LACKS_LINES = 1 << 11,
    LACKS_SAMPLES = 1 << 12, /* never a profile's, but an event's: see ProfileEvent */
    LACKS_ALL = (1 << 13) - 1,
} Lack;

typedef uint32_t Lacks; /* a set of them */

typedef struct LackName {
    Lack lack;
    const char *key, *words; /* for JSON, and for a sentence */
} LackName;

/* It ends with zeros. */
extern const LackName lack_names[];

/* Whether another program wrote it. It then has no losses, usage, users, waits or machine code. */
static inline bool lacks_is_foreign(Lacks lacks)
{
    return (lacks & LACKS_SECONDS) != 0;
}

/* A made-up host whose loads are known, sampled at random as the daemon would. */
#pragma once

#include "history/store/support.h"
#include "query/findings/findings.h"

#define SCENE_START MONDAY

/* Seconds of the scene. With `every` it repeats, and with `climbs` it rises evenly from nothing. */
typedef struct When {
    unsigned from, to, every;
    bool climbs;
} When;

/* Texts that are NULL take a default. */
typedef struct Load {
    When when; /* zeros for all the time */
    const char *program, *cgroup, *parent;

    /*
     * Outermost first. A name that starts with `libc_` is in libc, `k_` in the kernel, `py_` in a
     * script and `vm_` in its runtime.
     */
    const char *stack;
    const char *inlined; /* in the innermost function */
    const char *build_id;
    uint64_t address; /* of its functions */
    double rate;   /* cores, or waiting threads: a whole number with `when` are stuck all along */
    double wander; /* the share by which the rate swings, in waves of 40 to 200 s */
    WaitKind wait;
    const char *on;
    bool is_job;        /* its process starts with it */
    bool is_storm;      /* each of its samples is of a new process */
    double resident_mb; /* in place of samples */
    double throttled;   /* likewise: the share of its cgroup's periods */
    unsigned kills;     /* likewise, in each reading */
} Load;

enum { LOADS_MAX = 8 };

typedef struct Scene {
    unsigned seconds;
    const char *host;
    Load loads[LOADS_MAX];
    When gap;             /* whole minutes without a window */
    When losing;          /* seconds that lose 40% of their samples */
    When stalled;         /* and that lose all */
    When short_of_memory; /* the machine is under memory pressure */
    When over_budget;     /* whole minutes at `budget_level` */
    BudgetLevel budget_level;
} Scene;

/* Fills an empty profile with some of a scene's seconds. */
void scene_sample(const Scene *scene, Random *random, unsigned from, unsigned to, Profile *profile);

/* Adds the scene to a history, in windows of so many seconds, and makes its sums. */
void scene_store(const Scene *scene, unsigned window_seconds, const char *folder);

/* Seconds of the scene. */
double scene_second(uint64_t ns);

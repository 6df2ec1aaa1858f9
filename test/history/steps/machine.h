/* The windows of an invented machine, with all that steps and sums must not get wrong. */
#pragma once

#include "common/base/clock.h"
#include "common/profile/profile.h"
#include "support/unit.h"

/* Windows start in the middle of a second, which two of them therefore share. */
#define MACHINE_START_NS (UINT64_C(1772359200) * NS_PER_S + NS_PER_S / 2)
#define MACHINE_WINDOW_NS (60 * NS_PER_S)

enum {
    MACHINE_WINDOWS = 24,
    MACHINE_PAUSED = 5,     /* this window has no samples */
    MACHINE_MISSING = 9,    /* and this one should be left out, as a gap */
    MACHINE_SERVER_PID = 7, /* `server` runs throughout */
    MACHINE_COMPILERS = 6,  /* so many of `cc` start and end in each window */
};

/* Fills an empty profile, always the same for one number. Every third has losses. */
void machine_window(uint32_t number, Profile *window);

/*
 * Adds waits, lineage and usage. MACHINE_COMPILERS of `sh` only wait, and of the compilers only the
 * first does. Two of `cache` run throughout and have nothing but usage. The longest waits are on
 * MACHINE_TARGET, and most others on a target of their own.
 */
#define MACHINE_TARGET "/srv/db"
void machine_add_waits(uint32_t number, Profile *window);

/* Adds samples of `server`, in a stack of `depth` frames that no other has. */
void machine_add_spike(Profile *window, uint32_t second, uint32_t depth, uint64_t samples);

/*
 * A digest of the totals of each program, cgroup, event, innermost function and innermost function
 * of a script, and of whether they are idle or truncated. The digests of profiles add up.
 */
uint64_t digest_totals(const Profile *profile);

/* The same of the CPUs' counts, the losses, and the time that was sampled or paused. */
uint64_t digest_coverage(const Profile *profile);

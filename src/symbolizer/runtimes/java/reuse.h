/*
 * Decides whether what lies at an address now is what lay there at a sample.
 *
 * HotSpot frees nmethods and classes, and puts new ones in their places. Neither has a date. So
 * this remembers what it has been shown, and watches the JVM's count of unloaded classes. An object
 * that may have taken the place of another is trusted only for later samples.
 *
 * All zeros is the start.
 */
#pragma once

#include "common/base/vec.h"
#include "symbolizer/runtimes/java/vm-structs.h"

/* An nmethod or a class. */
typedef struct Occupant {
    AddressRange range;
    uint64_t identity;   /* tells it from another in its place */
    uint32_t compile_id; /* 0 for a class */

    uint64_t trusted_from_ns, first_seen_ns, seen_ns; /* set by reuse_confirm() */
} Occupant;

typedef struct Reuse {
    VEC(Occupant) occupants; /* sorted, and apart from each other */
    uint64_t forgotten_ns;   /* when they were last dropped for their number */

    bool has_checked;
    uint64_t counters[2]; /* the runtime addresses of the counts of unloaded classes, or 0 */
    uint64_t unloaded_classes;
    uint64_t presumed_ns; /* without counters: when an unloading was last presumed */

    /* When the count was last found changed, and the time before that. */
    uint64_t unloaded_ns, earlier_unloaded_ns;
    uint32_t newest_compile_id;
    uint32_t older_compile_id; /* the newest that was seen before the last change */
} Reuse;

void reuse_deinit(Reuse *reuse);

/* Returns whether classes may have been unloaded since the last check. The times are monotonic. */
bool reuse_check(Reuse *reuse, const Vm *vm, uint64_t now_ns);

/* The last occupant that was seen around an address, or NULL. It lasts until the next change. */
const Occupant *reuse_find(const Reuse *reuse, uint64_t runtime_address);

/* Whether `occupant` has been in its place since `sampled_ns`, as far as the checks show. */
bool reuse_confirm(Reuse *reuse, Occupant occupant, uint64_t sampled_ns, uint64_t now_ns);

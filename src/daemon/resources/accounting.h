/*
 * The files in which the kernel accounts for resources, and their parsers.
 *
 * They hold levels, and totals since the cgroup or the machine began. Those are kept in a Usage
 * too, and accounting_between() makes an interval's Usage of two.
 */
#pragma once

#include "common/base/map.h"
#include "common/profile/usage.h"

/* What the files of one cgroup, or of the machine, have said so far. */
typedef struct Totals {
    Usage usage;
    uint64_t quota_us; /* v1 has the period in another file */
    Map *disks;        /* remembers which lie on other disks; NULL takes none to */
} Totals;

typedef struct AccountingFile {
    const char *name;
    const char *controller; /* that provides it; NULL if it needs none */
    /* Leaves unknown what the text lacks. */
    void (*parse)(const char *text, Totals *totals);
    Resource depends_on; /* see accounting_skip(); RESOURCES for none */
} AccountingFile;

enum { CGROUP_FILES_MAX = 9 };

/* Each ends with a NULL name, and is read in order. The machine's files are in /proc. */
extern const AccountingFile cgroup_v1_files[], cgroup_v2_files[], machine_files[];

/*
 * Returns true if a cgroup's file need not be read, and then gives `now` what it would have said. A
 * cgroup that has never had a period has no quota, and a total stands still if the machine's does.
 */
bool accounting_skip(const AccountingFile *file, const Usage *before, const Usage *machine,
                     Totals *now);

typedef enum Baseline {
    BASELINE_PARTIAL, /* some of its files could not be read */
    BASELINE_WHOLE,   /* a total that it lacks was not being counted yet, and has started at 0 */
    BASELINE_NEW,     /* the cgroup did not exist */
} Baseline;

/* Leaves unknown a total that has no earlier value, or that has fallen. It sets no times. */
Usage accounting_between(const Usage *before, Baseline baseline, const Usage *now);

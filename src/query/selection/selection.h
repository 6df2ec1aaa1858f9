/*
 * Which snapshots a query reads, and which of their samples. An empty list selects everything. The
 * values in one list are alternatives, and a sample must match every list.
 */
#pragma once

#include "common/base/text.h"
#include "common/profile/profile.h"

typedef struct Selection {
    TextList paths;              /* files, and folders to search to any depth */
    Buffer daemon_folder;        /* searched if there are no paths */
    uint64_t since_ns, until_ns; /* since 1970; 0 for no bound */
    TextList events, comms, cgroups, units, hosts, labels;
    U32Vec pids;
    SampleKind kind;
    bool without_idle;  /* leaves out the idle loop, but not the interrupts that it served */
    bool keep_cpus;     /* keeps the idle loop where the counts by CPU would be lost without it */
    bool one_event;     /* of the selected events, takes only the first that it meets */
    bool whole_files;   /* takes all the time of each file that the span touches */
    bool metadata_only; /* reads only sources, labels, events and CPUs, which is much quicker */
} Selection;

void selection_deinit(Selection *selection);

/* These compare names. Times play no part. */
bool match_source(const Selection *selection, const Profile *profile, uint32_t source);
bool match_event(const Selection *selection, const Profile *profile, const ProfileEvent *event);
bool match_process(const Selection *selection, const Profile *profile, const Process *process);
bool match_cgroup(const Selection *selection, const char *cgroup);

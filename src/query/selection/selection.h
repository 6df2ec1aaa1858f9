/*
 * SELECTION: which snapshots a verb reads, and which of their samples. All zeros selects everything
 * in the daemon's folder. Options of one kind add up, and the kinds narrow each other.
 *
 *     static const struct option options[] = {{"json", ...}, SELECTION_OPTIONS, {0}};
 *     ...
 *         default:
 *             status = selection_take_option(&selection, option, argv);
 *     ...
 *     selection_take_paths(&selection, argc, argv);
 */
#pragma once

#include <getopt.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/profile/profile.h"
#include "query/selection/coverage.h"

typedef struct Selection {
    TextList paths;              /* files, and folders to search to any depth */
    uint64_t since_ns, until_ns; /* since 1970; 0 for no bound */
    TextList events, comms, cgroups, units, hosts, labels;
    U32Vec pids;
    bool without_idle; /* leaves out the idle loop, but not the interrupts that it served */
    bool keep_cpus;    /* but keeps it where leaving it out would lose the CPUs' numbers */
    bool one_event;    /* of the selected events, takes only the first that it meets */
    bool whole_files;  /* takes all the time of each file that the span touches */
} Selection;

enum {
    OPTION_SINCE = 0x1000, /* clear of any verb's own */
    OPTION_UNTIL,
    OPTION_EVENT,
    OPTION_PID,
    OPTION_COMM,
    OPTION_CGROUP,
    OPTION_UNIT,
    OPTION_HOST,
    OPTION_LABEL,
};

// clang-format off
#define SELECTION_OPTIONS                                                                          \
    {"since", required_argument, NULL, OPTION_SINCE},                                              \
    {"until", required_argument, NULL, OPTION_UNTIL},                                              \
    {"event", required_argument, NULL, OPTION_EVENT},                                              \
    {"pid", required_argument, NULL, OPTION_PID},                                                  \
    {"comm", required_argument, NULL, OPTION_COMM},                                                \
    {"cgroup", required_argument, NULL, OPTION_CGROUP},                                            \
    {"unit", required_argument, NULL, OPTION_UNIT},                                                \
    {"host", required_argument, NULL, OPTION_HOST},                                                \
    {"label", required_argument, NULL, OPTION_LABEL}
// clang-format on

#define SELECTION_HELP                                                                             \
    "Selection:\n"                                                                                 \
    "  FILE|FOLDER...     snapshots to read (default: the daemon's)\n"                             \
    "  --since TIME       03:12, yesterday, -15min, \"2 hours ago\", 2026-12-25T03:12:00Z\n"       \
    "  --until TIME       up to, and not including, this second\n"                                 \
    "  --event NAME       only this event\n"                                                       \
    "  --pid PID          only this process\n"                                                     \
    "  --comm NAME        only this program, by its name or its path\n"                            \
    "  --cgroup PATH      only this cgroup and those below it\n"                                   \
    "  --unit NAME        only this systemd unit\n"                                                \
    "  --host NAME        only this host\n"                                                        \
    "  --label KEY=VALUE  only snapshots with this label\n"                                        \
    "  All but the times may be repeated, and names may hold * and ?.\n"

void selection_deinit(Selection *selection);

/*
 * For whatever getopt_long() returned that the verb does not know itself. These two complain by
 * themselves, of an unknown option too, and return an exit status.
 */
int selection_take_option(Selection *selection, int option, char **argv);

/* Takes the words from `optind` on. */
int selection_take_paths(Selection *selection, int argc, char **argv);

/*
 * Gets what is selected of one file: a whole profile whose sums hold. If only some of its samples
 * are selected, their CpuCount may have CPU_ANY for a number. The visitor may change the profile or
 * TAKE() it. A negative errno ends the visit.
 */
typedef int SelectionVisitor(void *context, const char *path, Profile *profile, Error *error);

/*
 * Reads files on all cores, and visits them on the calling thread, oldest name first, each once
 * however often it was named or copied. A damaged file is named on standard error, counted in
 * `coverage` and skipped. Progress shows on a terminal. If no snapshot matches, it returns -ENODATA
 * with a sentence that says which spans exist.
 */
int selection_visit(const Selection *selection, SelectionVisitor *visitor, void *context,
                    Coverage *coverage, Error *error);

/* The same, but reads only the sources, labels, events and CPUs, which is much quicker. */
int selection_visit_headings(const Selection *selection, SelectionVisitor *visitor, void *context,
                             Coverage *coverage, Error *error);

/* As selection_visit(), merged into an empty profile. Time buckets count from the earliest start.
 */
int selection_load(const Selection *selection, Profile *profile, Coverage *coverage, Error *error);

/*
 * The options and arguments that fill a Selection.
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

#include "query/analysis/group.h"
#include "query/selection/selection.h"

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
    OPTION_HISTORY,
    OPTION_UID,
    OPTION_WAITING,
    OPTION_WAIT,
    OPTION_IDLE,
    OPTION_NATIVE,
    OPTION_TID,
    OPTION_THREAD,
    OPTION_FOCUS,
    OPTION_IGNORE,
    OPTION_MODULE,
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
    {"label", required_argument, NULL, OPTION_LABEL},                                              \
    {"uid", required_argument, NULL, OPTION_UID},                                                  \
    {"tid", required_argument, NULL, OPTION_TID},                                                  \
    {"thread", required_argument, NULL, OPTION_THREAD},                                            \
    {"focus", required_argument, NULL, OPTION_FOCUS},                                              \
    {"ignore", required_argument, NULL, OPTION_IGNORE},                                            \
    {"module", required_argument, NULL, OPTION_MODULE},                                            \
    {"waiting", no_argument, NULL, OPTION_WAITING},                                                \
    {"wait", required_argument, NULL, OPTION_WAIT},                                                \
    {"idle", no_argument, NULL, OPTION_IDLE},                                                      \
    {"native", no_argument, NULL, OPTION_NATIVE},                                                  \
    {"history", required_argument, NULL, OPTION_HISTORY}
// clang-format on

#define SELECTION_HELP SOURCE_HELP FILTER_HELP

#define SOURCE_HELP                                                                                \
    "Selection:\n"                                                                                 \
    "  FILE|FOLDER...     snapshots to read (default: all the daemon has, up to now);\n"           \
    "                     a FILE may also be pprof, folded stacks or opreport -X\n"                \
    "  --history DIR      read this history, not the daemon's\n"

/* For a verb whose Selection is `files_only`. */
#define FILE_SELECTION_HELP                                                                        \
    "Selection:\n"                                                                                 \
    "  FILE|FOLDER...     snapshots to read (default: the daemon's)\n" FILTER_HELP

#define FILTER_HELP SPAN_HELP SAMPLE_HELP STACK_HELP OWNER_HELP

#define SPAN_HELP                                                                                  \
    "  --since TIME       03:12, yesterday, -15min, \"2 hours ago\", 2026-12-25T03:12Z\n"          \
    "  --until TIME       up to, and not including, this second\n"

#define SAMPLE_HELP                                                                                \
    "  --event NAME       only this event\n"                                                       \
    "  --waiting          time off a CPU, in place of time on one\n"                               \
    "  --wait cpu|lock|disk|network|pipe|child|sleep|idle|other\n"                                 \
    "                     the same, of one kind\n"                                                 \
    "  --idle             include the idle loop, or idle waits\n"                                  \
    "  --native           show an interpreter's or VM's own functions too\n"

#define STACK_HELP                                                                                 \
    "  --focus FUNCTION   only stacks that hold it; it needs no parameters or type\n"              \
    "  --ignore FUNCTION  only stacks that do not hold it\n"                                       \
    "  --module NAME      only samples whose own frame is there, as libc or [kernel]\n"

#define OWNER_HELP                                                                                 \
    "  --pid PID          only this process\n"                                                     \
    "  --tid TID          only this thread\n"                                                      \
    "  --thread NAME      only the threads of this name\n"                                         \
    "  --comm NAME        only this program, by its name or its path\n"                            \
    "  --uid NAME|NUMBER  only this user's processes\n"                                            \
    "  --cgroup PATH      only this cgroup, container or pod, and those below it\n"                \
    "  --unit NAME        only this systemd unit\n"                                                \
    "  --host NAME        only this host\n"                                                        \
    "  --label KEY=VALUE  only what has this label\n"                                              \
    "  All but the times may be repeated, and names may hold * and ?. A time\n"                    \
    "  that the clocks repeat or skip needs its offset, as in \"02:30 +01:00\".\n"

/* These print their own errors, and return an exit status. */

/* Takes whatever getopt_long() returned that the verb does not know. */
int selection_take_option(Selection *selection, int option, char **argv);

/* After the options, takes what --by implies. */
int selection_take_grouping(Selection *selection, Grouping by, char **argv);

/* Notes a function that the verb itself is asked about. Call it before the next. */
int selection_take_function(Selection *selection, const char *text);

/* Takes the words from `optind` on as paths. If there are none, it finds the daemon's data. */
int selection_take_paths(Selection *selection, int argc, char **argv);

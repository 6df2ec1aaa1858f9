/* The options that `record` and `top` share, and the start of their recording. */
#pragma once

#include <getopt.h>

#include "cli/daemon/client.h"
#include "cli/daemon/target.h"

/* All zeros is the daemon's defaults. */
typedef struct Sampling {
    Buffer words; /* for the `record` request */
    bool whole_machine, has_frequency, has_period, has_call_graph;
    uint64_t waiting_frequency_hz; /* or 0 to sample no waiting threads */
} Sampling;

enum { SAMPLING_WAITING_HZ = 99 }; /* what --waiting asks for */

#define SAMPLING_LETTERS "e:F:c:C:g:p:a"

// clang-format off
#define SAMPLING_OPTIONS                                                                           \
    {"event", required_argument, NULL, 'e'},                                                       \
    {"frequency", required_argument, NULL, 'F'},                                                   \
    {"period", required_argument, NULL, 'c'},                                                      \
    {"cpus", required_argument, NULL, 'C'},                                                        \
    {"call-graph", required_argument, NULL, 'g'},                                                  \
    {"pid", required_argument, NULL, 'p'},                                                         \
    {"all", no_argument, NULL, 'a'}
// clang-format on

#define SAMPLING_HELP(hz)                                                                          \
    "  -e, --event NAME                what to sample; repeats (default: cpu-clock)\n"             \
    "  -F, --frequency HZ              samples a second on each CPU (default: " hz ")\n"           \
    "  -c, --period N                  one sample every N events instead\n"                        \
    "  -g, --call-graph none|fp|dwarf  how to find stacks (default: dwarf)\n"                      \
    "  -C, --cpus LIST                 only these CPUs, as in 0-3,8\n"                             \
    "  -p, --pid PID                   only this process and its children\n"                       \
    "  -a, --all                       the whole machine\n"

void sampling_deinit(Sampling *sampling);

/*
 * For whatever getopt_long() returned that the verb does not know itself. It prints its own errors,
 * also for an unknown option, and returns an exit status.
 */
int sampling_take_option(Sampling *sampling, Target *target, int option, char **argv);

/*
 * Starts to record a prepared target, through the daemon or a private one, and prints what the
 * daemon has to say of the events. Returns the recording's id.
 */
int sampling_begin(const Sampling *sampling, const Target *target, Client *client, Error *error);

/* Asks `REQUEST ID` or, with `gzip`, `REQUEST ID gzip=yes`. */
int sampling_ask(Client *client, const char *request, int id, bool gzip, Reply *reply,
                 Error *error);

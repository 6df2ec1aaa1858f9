/* perfsnap stat */
#include <getopt.h>
#include <limits.h>
#include <stdio.h>

#include "cli/daemon/target.h"
#include "cli/options/verb.h"
#include "cli/output/file.h"
#include "cli/verbs/stat/view.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/units.h"

#define INTERVAL_MIN_NS (10 * NS_PER_MS) /* below it, the reading is most of what is counted */

typedef struct Stat {
    TextList event_names;
    CpuSet cpus;
    bool whole_machine, per_cpu, json;
    uint64_t interval_ns;
    const char *output;
    Target target;
} Stat;

static void stat_deinit(Stat *stat)
{
    text_list_deinit(&stat->event_names);
    target_deinit(&stat->target);
}

static int parse_span(const char *text, uint64_t min_ns, uint64_t *out_ns, Error *error)
{
    TRY(units_parse_span(text, out_ns, error));
    if (*out_ns < min_ns)
        return ERROR(error, -ERANGE, "\"%s\" is too short; the least is %s", text,
                     units_format_span(min_ns).text);
    return 0;
}

/* -ENOENT for an option that is not one of stat's. */
static int take_option(Stat *stat, int option, Error *error)
{
    uint64_t pid;
    switch (option) {
    case 'e':
        if (optarg[0] == '\0')
            return ERROR(error, -EINVAL, "-e needs an event; \"perfsnap events\" lists them");
        return text_list_add(&stat->event_names, optarg);
    case 'C':
        stat->whole_machine = true;
        return cpuset_parse(optarg, &stat->cpus, error);
    case 'p':
        TRY(units_parse_number(optarg, 1, INT_MAX, &pid, error));
        stat->target.pid = (pid_t)pid;
        return 0;
    case 'a':
        stat->whole_machine = true;
        return 0;
    case 'A':
        stat->per_cpu = true;
        return 0;
    case 'd':
        return parse_span(optarg, NS_PER_MS, &stat->target.duration_ns, error);
    case 'I':
        return parse_span(optarg, INTERVAL_MIN_NS, &stat->interval_ns, error);
    case 'o':
        stat->output = optarg;
        return 0;
    case 'j':
        stat->json = true;
        return 0;
    default:
        return -ENOENT;
    }
}

static const char letters[] = "+:e:C:p:aAd:I:o:";
static const struct option options[] = {
    {"event", required_argument, NULL, 'e'},    {"cpus", required_argument, NULL, 'C'},
    {"pid", required_argument, NULL, 'p'},      {"all", no_argument, NULL, 'a'},
    {"per-cpu", no_argument, NULL, 'A'},        {"duration", required_argument, NULL, 'd'},
    {"interval", required_argument, NULL, 'I'}, {"output", required_argument, NULL, 'o'},
    {"json", no_argument, NULL, 'j'},           {0},
};

static int parse_arguments(Stat *stat, int argc, char **argv)
{
    Error error = {0};
    for (int option; (option = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        int r = take_option(stat, option, &error);
        if (r == -ENOENT)
            return verb_option_error(option, argv);
        if (r < 0)
            return verb_usage_error(argv[0], "%s", error_text(&error, r));
    }

    Target *target = &stat->target;
    target->command = optind < argc ? &argv[optind] : NULL;
    if (target->pid != 0 && (target->command || stat->whole_machine))
        return verb_usage_error(argv[0],
                                "-p goes with none of -a, -C and a command; -d sets how long");
    stat->whole_machine |= target->pid == 0 && !target->command;
    if (stat->per_cpu && !stat->whole_machine)
        return verb_usage_error(argv[0], "--per-cpu counts whole CPUs; add -a or -C, without -p");
    return EXIT_SUCCESS;
}

static uint64_t elapsed_ns(const Stat *stat)
{
    return monotonic_ns() - stat->target.started_ns;
}

/* Intervals keep to their grid, and those that have passed already are left out. */
static uint64_t next_report_ns(const Stat *stat)
{
    if (stat->interval_ns == 0)
        return UINT64_MAX;
    uint64_t now_ns = monotonic_ns();
    uint64_t left_ns = stat->interval_ns - (now_ns - stat->target.started_ns) % stat->interval_ns;
    return left_ns < UINT64_MAX - now_ns ? now_ns + left_ns : UINT64_MAX;
}

static int count(Stat *stat, StatEvents *events, bool on_exec, Error *error)
{
    CLEANUP(stat_view_deinit)
    StatView view = {.events = events, .per_cpu = stat->per_cpu, .json = stat->json};
    if (!on_exec)
        TRY(stat_events_start(events, error));
    TRY(target_start(&stat->target, error));
    while (TRY(target_wait(&stat->target, events->client.fd, next_report_ns(stat), error)) == 0) {
        uint64_t so_far_ns = elapsed_ns(stat);
        TRY(stat_events_read(events, error));
        TRY(stat_view_interval(&view, so_far_ns));
    }

    uint64_t total_ns = elapsed_ns(stat);
    TRY(stat_events_stop(events, error));
    TRY(stat_events_read(events, error));
    if (stat->interval_ns != 0)
        TRY(stat_view_interval(&view, total_ns));
    return stat_view_totals(&view, total_ns);
}

static void warn_of_narrowing(const StatEvents *events)
{
    VEC_FOREACH (event, &events->list) {
        if (event->user_only) {
            log_warning(0, "only user space is counted, as kernel.perf_event_paranoid is above 1; "
                           "switches and migrations happen in the kernel, and show as 0");
            return;
        }
    }
}

static int measure(Stat *stat, Error *error)
{
    TRY(target_prepare(&stat->target, error));

    /* The command has its own standard output by now. */
    CLEANUP(output_file_deinit) OutputFile file = OUTPUT_FILE_INIT;
    if (stat->output) {
        TRY(output_file_open(&file, stat->output, 0666, error));
        TRY(SYS(dup2(file.fd, STDOUT_FILENO)));
    }

    CLEANUP(stat_events_deinit) StatEvents events = STAT_EVENTS_EMPTY;
    StatScope scope = {
        .names = &stat->event_names,
        .cpus = &stat->cpus,
        .pid = stat->whole_machine ? 0 : stat->target.pid,
        .on_exec = !stat->whole_machine && stat->target.command,
    };
    TRY(stat_events_allocate(&events, &scope, error));
    warn_of_narrowing(&events);
    TRY(count(stat, &events, scope.on_exec, error));

    int r = SYS(fflush(stdout));
    if (r < 0)
        return ERROR(error, r, "cannot write the counts: %m");
    return stat->output ? output_file_commit(&file, error) : 0;
}

static int run(int argc, char **argv)
{
    CLEANUP(stat_deinit) Stat stat = {.target = TARGET_EMPTY};
    int status = parse_arguments(&stat, argc, argv);
    if (status != EXIT_SUCCESS)
        return status;

    Error error = {0};
    status = verb_exit_status(measure(&stat, &error), &error);
    int command_status = target_finish(&stat.target);
    return status == EXIT_SUCCESS || stat.target.failed_status != 0 ? command_status : status;
}

const Verb stat_verb = {
    .name = "stat",
    .summary = "count events, without sampling",
    .help =
        "Usage: perfsnap stat [OPTION]... [-- COMMAND...]\n"
        "\n"
        "Counts events in a command or a process, with its threads and children, or on the whole\n"
        "machine, until it ends, the duration has passed or Ctrl-C. A count that the kernel had\n"
        "to multiplex is scaled up and marked. With a command, the exit status is the command's.\n"
        "\n"
        "Options:\n"
        "  -e, --event EVENTS   a list with commas; repeats. The default is CPU time, switches,\n"
        "                       migrations, faults, cycles, instructions and branches\n"
        "  -p, --pid PID        count this process\n"
        "  -a, --all            count the whole machine, also while a command runs\n"
        "  -C, --cpus LIST      the same on these CPUs, such as 0-3,8\n"
        "  -A, --per-cpu        show each CPU too\n"
        "  -d, --duration SPAN  stop after this long, such as 10s\n"
        "  -I, --interval SPAN  also show the counts of each such span, such as 500ms\n"
        "  -o, --output FILE    write the counts there, apart from the command's output\n"
        "      --json           print JSON\n"
        "\n"
        "Examples:\n"
        "  perfsnap stat -- make\n"
        "  perfsnap stat -e cycles:u,instructions:u -p 812 -d 10s\n"
        "  perfsnap stat -a -A -I 1s -e context-switches\n",
    .run = run,
    .letters = letters,
    .options = options,
};

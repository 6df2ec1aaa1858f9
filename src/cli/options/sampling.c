#include "cli/options/sampling.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include "cli/options/verb.h"
#include "common/base/cpuset.h"
#include "common/base/log.h"
#include "common/base/units.h"

void sampling_deinit(Sampling *sampling)
{
    buffer_deinit(&sampling->words);
}

static int add_rate(Sampling *sampling, bool frequency, const char *value, Error *error)
{
    uint64_t number;
    TRY(units_parse_number(value, 1, frequency ? INT_MAX : INT64_MAX, &number, error));
    *(frequency ? &sampling->has_frequency : &sampling->has_period) = true;
    if (sampling->has_frequency && sampling->has_period)
        return ERROR(error, -EINVAL, "give either a frequency or a period");
    words_append(&sampling->words, "%s=%s", frequency ? "frequency" : "period", value);
    return 0;
}

static int add_call_graph(Sampling *sampling, const char *value, Error *error)
{
    if (strcasecmp(value, "none") != 0 && strcasecmp(value, "fp") != 0 &&
        strcasecmp(value, "dwarf") != 0)
        return ERROR(error, -EINVAL, "\"%s\" is not none, fp or dwarf", value);
    sampling->has_call_graph = true;
    words_append(&sampling->words, "call_graph=%s", value);
    return 0;
}

static int add_cpus(Sampling *sampling, const char *value, Error *error)
{
    if (strcasecmp(value, "all") != 0)
        TRY(cpuset_parse(value, &(CpuSet){0}, error));
    words_append(&sampling->words, "cpus=%s", value);
    return 0;
}

static int add_option(Sampling *sampling, Target *target, int option, Error *error)
{
    uint64_t pid = 0;
    switch (option) {
    case 'e':
        words_append(&sampling->words, "event=%s", optarg);
        return 0;
    case 'F':
    case 'c':
        return add_rate(sampling, option == 'F', optarg, error);
    case 'g':
        return add_call_graph(sampling, optarg, error);
    case 'C':
        return add_cpus(sampling, optarg, error);
    case 'p':
        TRY(units_parse_number(optarg, 1, INT_MAX, &pid, error));
        target->pid = (pid_t)pid;
        break;
    default:
        sampling->whole_machine = true;
    }
    if (target->pid > 0 && sampling->whole_machine)
        return ERROR(error, -EINVAL, "give either a process or the whole machine");
    return 0;
}

int sampling_take_option(Sampling *sampling, Target *target, int option, char **argv)
{
    /* perf's -g stands alone, and asks for the stacks that are the default here. */
    if (option == ':' && optopt == 'g')
        return EXIT_SUCCESS;
    if (option == 'g' && optarg[0] == '-' && optarg == argv[optind - 1]) {
        optind--;
        return EXIT_SUCCESS;
    }

    if (option == ':' || option == '?')
        return verb_option_error(option, argv);
    Error error = {0};
    if (add_option(sampling, target, option, &error) < 0)
        return verb_usage_error(argv[0], "-%c: %s", option, error.text);
    return EXIT_SUCCESS;
}

static void print_notes(const Reply *reply)
{
    const char *problem = words_value(&reply->values, "waiting_bpf_problem");
    if (problem)
        log_warning(0, "waits are read from /proc, and have no stacks: %s", problem);
    VEC_FOREACH (row, &reply->rows) {
        const char *event = words_text(row, "event");
        if (words_value(row, "note"))
            log_warning(0, "%s", words_text(row, "note"));
        if (words_text(row, "unsampled")[0] != '\0')
            log_warning(0, "%s has no counter on CPU %s", event, words_text(row, "unsampled"));
    }
}

int sampling_begin(const Sampling *sampling, const Target *target, Client *client, Error *error)
{
    bool one_process = target->pid > 0 && !sampling->whole_machine;
    CLEANUP(buffer_deinit) Buffer request = {.failed = sampling->words.failed};
    buffer_printf(&request, "record %s", buffer_text(&sampling->words));
    if (sampling->waiting_frequency_hz > 0)
        words_append(&request, "waiting_frequency=%" PRIu64, sampling->waiting_frequency_hz);
    if (one_process)
        words_append(&request, "pid=%d", target->pid);
    if (one_process && target->command)
        words_append(&request, "on_exec=yes");

    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    int r = client_begin(client, &request, one_process, &reply, error);
    if (reply.code == -EOPNOTSUPP && !sampling->has_call_graph) {
        /* Not every kernel and PMU hands out copies of the stack. */
        words_append(&request, "call_graph=fp");
        r = client_ask_words(client, &request, &reply, error);
        if (r >= 0)
            log_warning(0, "stacks cannot be unwound here, so they follow frame pointers");
    }
    TRY(r);
    print_notes(&reply);
    return (int)(words_number_or_zero(&reply.values, "id") & INT_MAX);
}

int sampling_ask(Client *client, const char *request, int id, bool gzip, Reply *reply, Error *error)
{
    char line[64];
    snprintf(line, sizeof(line), "%s %d%s", request, id, gzip ? " gzip=yes" : "");
    return client_ask(client, line, reply, error);
}

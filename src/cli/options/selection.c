#include "cli/options/selection.h"

#include "cli/daemon/folders.h"
#include "cli/daemon/spools.h"
#include "cli/options/verb.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "query/selection/look-ahead.h"
#include "query/selection/span-text.h"
#include "query/selection/time-parse.h"

static int take_time(Selection *selection, const char *text, uint64_t *bound_ns, Error *error)
{
    TRY(time_parse(text, realtime_ns(), bound_ns, error));
    if (selection->until_ns > 0 && selection->since_ns >= selection->until_ns)
        return ERROR(error, -EINVAL, "--since %s is not before --until %s",
                     time_text(selection->since_ns).text, time_text(selection->until_ns).text);
    return 0;
}

/* `812`, or a list as pgrep and pidof print one. */
static int take_ids(U32Vec *ids, const char *text, Error *error)
{
    static const char separators[] = ", \n";
    do {
        size_t size = strcspn(text, separators);
        AUTO_FREE char *word = strndup(text, size);
        uint64_t id;
        TRY(word ? units_parse_number(word, 0, UINT32_MAX, &id, error) : -ENOMEM);
        TRY(VEC_PUSH(ids, (uint32_t)id));
        text += size + strspn(text + size, separators);
    } while (*text);
    return 0;
}

static int take_name(TextList *list, const char *text, Error *error)
{
    return *text ? text_list_add(list, text) : ERROR(error, -EINVAL, "the value is empty");
}

static int take_function(Selection *selection, TextList *list, const char *text, Error *error)
{
    return *text ? selection_name_function(selection, list, text)
                 : ERROR(error, -EINVAL, "the value is empty");
}

static int take_history(Selection *selection, const char *folder, Error *error)
{
    if (selection->files_only)
        return ERROR(error, -EINVAL, "this verb works on snapshot files alone");
    if (!*folder)
        return ERROR(error, -EINVAL, "the value is empty");
    if (selection->history_folder.size > 0)
        return ERROR(error, -EINVAL, "only one history can be read at a time");
    buffer_append_text(&selection->history_folder, folder);
    return buffer_status(&selection->history_folder);
}

static int take_wait(Selection *selection, const char *name, Error *error)
{
    int kind = wait_kind_parse(name);
    if (kind < 0)
        return ERROR(error, kind,
                     "\"%s\" is not one of cpu, lock, disk, network, pipe, child, sleep, idle and "
                     "other",
                     name);
    selection->kind = SAMPLE_WAITING;
    selection->waits |= 1U << kind;
    return 0;
}

static int take_option(Selection *selection, int option, const char *value, Error *error)
{
    switch (option) {
    case OPTION_SINCE:
        return take_time(selection, value, &selection->since_ns, error);
    case OPTION_UNTIL:
        return take_time(selection, value, &selection->until_ns, error);
    case OPTION_EVENT:
        return take_name(&selection->events, value, error);
    case OPTION_PID:
        return take_ids(&selection->pids, value, error);
    case OPTION_TID:
        return take_ids(&selection->tids, value, error);
    case OPTION_THREAD:
        return take_name(&selection->threads, value, error);
    case OPTION_FOCUS:
        return take_function(selection, &selection->focus, value, error);
    case OPTION_IGNORE:
        return take_function(selection, &selection->ignore, value, error);
    case OPTION_MODULE:
        return take_name(&selection->modules, value, error);
    case OPTION_COMM:
        return take_name(&selection->comms, value, error);
    case OPTION_CGROUP:
        return take_name(&selection->cgroups, value, error);
    case OPTION_UNIT:
        return take_name(&selection->units, value, error);
    case OPTION_HOST:
        return take_name(&selection->hosts, value, error);
    case OPTION_UID:
        return take_name(&selection->users, value, error);
    case OPTION_WAITING:
        selection->kind = SAMPLE_WAITING;
        return 0;
    case OPTION_WAIT:
        return take_wait(selection, value, error);
    case OPTION_IDLE:
        selection->without_idle = false;
        return 0;
    case OPTION_NATIVE:
        selection->without_runtime = false;
        return 0;
    case OPTION_HISTORY:
        return take_history(selection, value, error);
    default:
        if (!strchr(value, '='))
            return ERROR(error, -EINVAL, "\"%s\" is not KEY=VALUE; try \"%s=*\"", value, value);
        return text_list_add(&selection->labels, value);
    }
}

int selection_take_option(Selection *selection, int option, char **argv)
{
    static const struct option known[] = {SELECTION_OPTIONS};
    for (size_t i = 0; i < ARRAY_LEN(known); i++) {
        if (known[i].val != option)
            continue;
        Error error = {0};
        int r = take_option(selection, option, optarg, &error);
        if (selection->kind == SAMPLE_WAITING && selection->events.count > 0)
            return verb_usage_error(argv[0], "--event chooses among what is sampled on a CPU, and "
                                             "does not go with --waiting or --wait");
        if (r < 0 && r != -ENOMEM)
            return verb_usage_error(argv[0], "--%s: %s", known[i].name, error_text(&error, r));
        return verb_exit_status(r, &error);
    }
    return verb_option_error(option, argv);
}

static Requirement requirement_of(Grouping by)
{
    static const Requirement requirements[] = {
        [BY_MODULE] = {LACKS_MODULES, .asker = "--by module"},
        [BY_PROCESS] = {LACKS_PIDS, .asker = "--by process"},
        [BY_THREAD] = {LACKS_THREADS, .asker = "--by thread"},
        [BY_LINE] = {LACKS_LINES, .asker = "--by line"},
        [BY_CGROUP] = {LACKS_CGROUPS, .asker = "--by cgroup"},
        [BY_CPU] = {LACKS_CPUS, .asker = "--by cpu"},
        [BY_HOST] = {LACKS_HOST, .asker = "--by host"},
        [BY_PROGRAM] = {LACKS_PROGRAMS, .asker = "--by program"},
        [BY_STACK] = {LACKS_STACKS, .asker = "--by stack"},
    };
    return by == BY_USER     ? SNAPSHOTS_ONLY("--by user", "users")
           : by == BY_PARENT ? SNAPSHOTS_ONLY("--by parent", "parents of processes")
                             : requirements[by];
}

int selection_take_grouping(Selection *selection, Grouping by, char **argv)
{
    selection_require(selection, requirement_of(by));
    selection->keep_cpus = by == BY_CPU;
    if (by == BY_CPU && selection->kind == SAMPLE_WAITING)
        return verb_usage_error(
            argv[0], "a thread that waits is on no CPU; --wait cpu shows those that wait for one");
    return by == BY_WAIT ? selection_take_option(selection, OPTION_WAITING, argv) : EXIT_SUCCESS;
}

int selection_take_function(Selection *selection, const char *text)
{
    return verb_exit_status(selection_name_function(selection, &selection->functions, text),
                            &(Error){0});
}

/* Without them the answer ends a little earlier, and its heading shows that. */
static int fetch_spools(Client *client, Selection *selection)
{
    CLEANUP(daemon_spools_deinit) DaemonSpools spools = {0};
    Error error = {0};
    int r = daemon_spools_fetch(client, &spools, &error);
    if (r < 0)
        log_warning(r, "the window under way is left out: %s", error_text(&error, r));
    VEC_FOREACH (spool, &spools)
        TRY(VEC_PUSH(&selection->spools, take_fd(&spool->fd)));
    return 0;
}

static int find_daemon_data(Selection *selection)
{
    CLEANUP(client_deinit) Client client = CLIENT_CLOSED;
    bool answers =
        TRY(daemon_find_folders(&client, &selection->daemon_folder, &selection->history_folder));
    if (selection->files_only)
        buffer_deinit(&selection->history_folder);
    return answers && !selection->files_only ? fetch_spools(&client, selection) : 0;
}

int selection_take_paths(Selection *selection, int argc, char **argv)
{
    int r = optind == argc && selection->history_folder.size == 0 ? find_daemon_data(selection) : 0;
    for (int i = optind; i < argc && r >= 0; i++)
        r = text_list_add(&selection->paths, argv[i]);
    return verb_exit_status(r < 0 ? r : selection_look_ahead(selection, selection), &(Error){0});
}

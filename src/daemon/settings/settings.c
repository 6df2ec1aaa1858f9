#include "daemon/settings/settings.h"

#include <grp.h>
#include <stdio.h>
#include <syslog.h>

#include "common/base/clock.h"
#include "common/base/units.h"
#include "common/profile/languages.h"
#include "common/protocol/protocol.h"
#include "common/worker/history-protocol.h"

enum {
    LIST_MAX_ITEMS = 256,        /* each is matched against every process, or stored in each file */
    FREQUENCY_MAX_HZ = 10000000, /* the kernel's own limit is far lower, and is applied later */
    STACK_COPY_MIN_BYTES = 512,
};

#define INTERVAL_MIN_NS (100 * NS_PER_MS) /* about what it takes to write a snapshot */
#define MEMORY_MIN_BYTES MIB

#define DEFAULT_KEEP_NS (NS_PER_S * 7 * 24 * 3600)

#define CPU_BUDGET_UNSET UINT64_MAX

static int choose(const char *value, const char *const *names, Error *error)
{
    CLEANUP(buffer_deinit) Buffer known = {0};
    for (int i = 0; names[i]; i++) {
        if (strcasecmp(value, names[i]) == 0)
            return i;
        buffer_printf(&known, "%s%s", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    }
    return ERROR(error, -EINVAL, "\"%s\" is not %s", value, buffer_text(&known));
}

static bool means_no_limit(const char *value)
{
    return strcasecmp(value, "infinity") == 0;
}

static int add_item(TextList *list, const char *value, Error *error)
{
    if (list->count == LIST_MAX_ITEMS)
        return ERROR(error, -E2BIG, "at most %d can be given", LIST_MAX_ITEMS);
    return text_list_add(list, value);
}

static int parse_path(const char *value, void *field, Error *error)
{
    if (snprintf(field, PATH_MAX, "%s", value) >= PATH_MAX)
        return ERROR(error, -ENAMETOOLONG, "a path holds at most %d bytes", PATH_MAX - 1);
    return 0;
}

static int parse_socket_path(const char *value, void *field, Error *error)
{
    struct sockaddr_un address;
    if (protocol_address(value, &address) < 0)
        return ERROR(error, -ENAMETOOLONG, "a socket's path holds at most %zu bytes",
                     sizeof(address.sun_path) - 1);
    return parse_path(value, field, error);
}

static int parse_hz(const char *value, uint64_t min, uint64_t max, uint64_t *out, Error *error)
{
    AUTO_FREE char *number = TRY_ALLOC(strdup(value));
    char *unit = strcasestr(number, "hz");
    if (unit && unit > number && unit[2] == '\0')
        *unit = '\0';
    return units_parse_number(number, min, max, out, error);
}

static int parse_waiting_frequency(const char *value, void *field, Error *error)
{
    return parse_hz(value, 0, PROTOCOL_WAITING_MAX_HZ, field, error);
}

static int parse_frequency(const char *value, void *field, Error *error)
{
    TRY(parse_hz(value, 1, FREQUENCY_MAX_HZ, field, error));
    CONTAINER_OF(field, RecordingOptions, frequency_hz)->period = 0;
    return 0;
}

static int parse_period(const char *value, void *field, Error *error)
{
    return units_parse_number(value, 1, INT64_MAX, field, error);
}

static int parse_interval(const char *value, void *field, Error *error)
{
    uint64_t *interval_ns = field;
    TRY(units_parse_span(value, interval_ns, error));
    if (*interval_ns > 0 && *interval_ns < INTERVAL_MIN_NS)
        return ERROR(error, -ERANGE, "%s is too short; give %s or more, or 0 for on request only",
                     value, units_format_span(INTERVAL_MIN_NS).text);
    return 0;
}

static int parse_resource_interval(const char *value, void *field, Error *error)
{
    uint64_t *interval_ns = field;
    TRY(units_parse_span(value, interval_ns, error));
    if (*interval_ns > 0 && (*interval_ns < INTERVAL_MIN_NS || *interval_ns > NS_PER_DAY))
        return ERROR(error, -ERANGE, "%s is not between %s and a day; 0 reads no resources", value,
                     units_format_span(INTERVAL_MIN_NS).text);
    return 0;
}

/* Some would mean "no limit" by 0 and some "keep nothing", and a wrong guess erases history. */
static int parse_limit(const char *value, int (*parse)(const char *, uint64_t *, Error *),
                       uint64_t *out, Error *error)
{
    *out = UINT64_MAX;
    if (!means_no_limit(value))
        TRY(parse(value, out, error));
    if (*out == 0)
        return ERROR(error, -ERANGE, "0 would keep nothing; for no limit, write infinity");
    return 0;
}

static int parse_keep(const char *value, void *field, Error *error)
{
    return parse_limit(value, units_parse_span, field, error);
}

static int parse_max_size(const char *value, void *field, Error *error)
{
    return parse_limit(value, units_parse_size, field, error);
}

static int parse_size(const char *value, void *field, Error *error)
{
    return units_parse_size(value, field, error);
}

static int parse_history_max_size(const char *value, void *field, Error *error)
{
    *(uint64_t *)field = UINT64_MAX;
    return means_no_limit(value) ? 0 : parse_size(value, field, error);
}

static int parse_event(const char *value, void *field, Error *error)
{
    return add_item(field, strcasecmp(value, "none") == 0 ? "none" : value, error);
}

static int parse_label(const char *value, void *field, Error *error)
{
    size_t key_length = strcspn(value, "= \t");
    const char *rest = value + key_length + strspn(value + key_length, " \t");
    if (key_length == 0 || *rest != '=')
        return ERROR(error, -EINVAL, "\"%s\" is not KEY=VALUE, as in role=db", value);
    rest += 1 + strspn(rest + 1, " \t");

    CLEANUP(buffer_deinit) Buffer label = {0};
    buffer_printf(&label, "%.*s=%s", (int)key_length, value, rest);
    TRY(buffer_status(&label));
    if (text_clean_length(label.data, label.size) < label.size)
        return ERROR(error, -EINVAL, "a label must be UTF-8 without control characters");

    TextList *labels = field;
    VEC_FOREACH (former, labels)
        if (strncmp(*former, label.data, key_length + 1) == 0) {
            free(*former);
            *former = TAKE(label.data);
            return 0;
        }
    return add_item(labels, label.data, error);
}

static int parse_pattern(const char *value, void *field, Error *error)
{
    static const char *const kinds[] = {"cgroup:", "program:"};
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        if (strncasecmp(value, kinds[i], strlen(kinds[i])) != 0)
            continue;
        const char *rest = value + strlen(kinds[i]);
        rest += strspn(rest, " \t");
        if (*rest == '\0')
            break;
        CLEANUP(buffer_deinit) Buffer pattern = {0};
        buffer_printf(&pattern, "%s%s", kinds[i], rest);
        TRY(buffer_status(&pattern));
        return add_item(field, pattern.data, error);
    }
    return ERROR(error, -EINVAL,
                 "\"%s\" is neither cgroup:PATH nor program:NAME, as in "
                 "cgroup:/system.slice/db.service or program:sshd",
                 value);
}

static int parse_folder(const char *value, void *field, Error *error)
{
    if (value[0] != '/')
        return ERROR(error, -EINVAL, "\"%s\" is not an absolute path", value);
    return add_item(field, value, error);
}

static int parse_cpus(const char *value, void *field, Error *error)
{
    return cpuset_parse(strcasecmp(value, "all") == 0 ? "" : value, field, error);
}

static int parse_call_graph(const char *value, void *field, Error *error)
{
    static const char *const names[] = {
        [CALL_GRAPH_NONE] = "none", [CALL_GRAPH_FP] = "fp", [CALL_GRAPH_DWARF] = "dwarf", NULL};
    *(CallGraph *)field = TRY(choose(value, names, error));
    return 0;
}

static int parse_bytes(const char *value, void *field, Error *error)
{
    static const char *const names[] = {
        [BYTES_NONE] = "none", [BYTES_HOT] = "hot", [BYTES_ALL] = "all", NULL};
    *(BytesPolicy *)field = TRY(choose(value, names, error));
    return 0;
}

static int parse_runtimes(const char *value, void *field, Error *error)
{
    return languages_parse(value, field, error);
}

static int parse_stack_size(const char *value, void *field, Error *error)
{
    uint64_t bytes = 0;
    TRY(units_parse_size(value, &bytes, error));
    if (bytes < STACK_COPY_MIN_BYTES || bytes > 64 * KIB)
        return ERROR(error, -ERANGE, "%s is not between %d and 64K", value, STACK_COPY_MIN_BYTES);
    *(uint32_t *)field = (uint32_t)(MIN(bytes, STACK_COPY_MAX_BYTES) / 8 * 8);
    return 0;
}

static int parse_memory(const char *value, void *field, Error *error)
{
    uint64_t bytes = 0;
    TRY(units_parse_size(value, &bytes, error));
    if (bytes < MEMORY_MIN_BYTES)
        return ERROR(error, -ERANGE, "%s is too little; give 1M or more", value);
    *(size_t *)field = bytes;
    return 0;
}

static int parse_cpu_budget(const char *value, void *field, Error *error)
{
    size_t length = strspn(value, "0123456789.");
    char *end;
    double percent = strtod(value, &end);
    const char *unit = end + strspn(end, " \t");
    if (length == 0 || end != value + length || (*unit != '\0' && !text_equal(unit, "%")))
        return ERROR(error, -EINVAL, "\"%s\" is not a percentage; try 1, 0.5%% or 0 for none",
                     value);
    if (percent > 100)
        return ERROR(error, -ERANGE, "%s is more than the whole machine, which is 100%%", value);
    *(uint64_t *)field = percent > 0 ? MAX((uint64_t)(percent * PPB_PER_PERCENT + 0.5), 1) : 0;
    return 0;
}

static int parse_switch(const char *value, void *field, Error *error)
{
    return units_parse_switch(value, field, error);
}

gid_t group_by_name(const char *name)
{
    const struct group *group = getgrnam(name);
    return group ? group->gr_gid : NO_GROUP;
}

static int parse_group(const char *value, void *field, Error *error)
{
    uint64_t group = group_by_name(value);
    if (group == NO_GROUP && units_parse_number(value, 0, NO_GROUP - 1, &group, NULL) < 0)
        return ERROR(error, -EINVAL, "there is no group \"%s\"; make it with groupadd", value);
    *(gid_t *)field = (gid_t)group;
    return 0;
}

static int parse_log_level(const char *value, void *field, Error *error)
{
    static const char *const names[] = {"err", "warning", "notice", "info", "debug", NULL};
    *(int *)field = LOG_ERR + TRY(choose(value, names, error));
    return 0;
}

#define FIELD(member) offsetof(Settings, member), sizeof(((Settings *)NULL)->member)

const Setting setting_table[] = {
    {"Event", "event", 'e', SETTING_LIST, FIELD(recording.events), parse_event, "NAME",
     "what to sample, or none; repeats (cpu-clock)"},
    {"Frequency", "frequency", 'F', SETTING_SINGLE, FIELD(recording.frequency_hz), parse_frequency,
     "HZ", "samples a second on each CPU (49)"},
    {"Period", "period", 'c', SETTING_SINGLE, FIELD(recording.period), parse_period, "N",
     "one sample every N events, in place of a frequency"},
    {"Cpus", "cpus", 'C', SETTING_SINGLE, FIELD(recording.cpus), parse_cpus, "LIST",
     "the CPUs to sample, as in 0-3,8 (all)"},
    {"CallGraph", "call-graph", 'g', SETTING_SINGLE, FIELD(recording.call_graph), parse_call_graph,
     "none|fp|dwarf", "how to find stacks (dwarf)"},
    {"StackSize", "stack-size", 0, SETTING_SINGLE, FIELD(recording.stack_copy_bytes),
     parse_stack_size, "SIZE", "how much of a stack dwarf unwinds, up to 64K (32K)"},
    {"Bytes", "bytes", 0, SETTING_SINGLE, FIELD(recording.bytes), parse_bytes, "none|hot|all",
     "whose machine code to keep (hot)"},
    {"Runtimes", "runtimes", 0, SETTING_SINGLE, FIELD(recording.runtimes), parse_runtimes, "LIST",
     "of python, java, node and php; or none (all)"},
    {"SeparateCpu", "separate-cpu", 0, SETTING_SWITCH, FIELD(recording.separate_cpu), parse_switch,
     "", "count each CPU apart at every level"},
    {"CommandLines", "command-lines", 0, SETTING_SWITCH, FIELD(recording.command_lines),
     parse_switch, "", "keep processes' arguments, which may hold secrets"},
    {"ResourceInterval", "resource-interval", 0, SETTING_SINGLE,
     FIELD(recording.resource_interval_ns), parse_resource_interval, "SPAN",
     "between readings of cgroups' figures; 0 for none (10s)"},
    {"WaitingFrequency", "waiting-frequency", 0, SETTING_SINGLE,
     FIELD(recording.waiting_frequency_hz), parse_waiting_frequency, "HZ",
     "passes a second over threads off a CPU; 0 for none (1)"},
    {"WaitTargets", "no-wait-targets", 0, SETTING_OFF_SWITCH, FIELD(recording.wait_targets),
     parse_switch, "", "leave out the paths and addresses waited on"},
    {"Label", "label", 0, SETTING_LIST, FIELD(recording.labels), parse_label, "KEY=VALUE",
     "stored in each snapshot; repeats"},
    {"Include", "include", 0, SETTING_LIST, FIELD(recording.include), parse_pattern, "PATTERN",
     "detail only for cgroup:PATH or program:NAME; repeats"},
    {"Exclude", "exclude", 0, SETTING_LIST, FIELD(recording.exclude), parse_pattern, "PATTERN",
     "no detail for cgroup:PATH or program:NAME; repeats"},
    {"DebugDirectory", "debug-dir", 0, SETTING_LIST, FIELD(recording.debug_directories),
     parse_folder, "DIR", "a further folder of debug files; repeats"},
    {"MemoryMax", "memory-max", 0, SETTING_SINGLE, FIELD(recording.memory_bytes), parse_memory,
     "SIZE", "where a recording starts to give up detail (128M)"},
    {"CpuBudget", "cpu-budget", 0, SETTING_SINGLE, FIELD(cpu_budget_ppb), parse_cpu_budget,
     "PERCENT", "of the machine; 0 for none (1, but 0 with -F or -c)"},
    {"Interval", "interval", 0, SETTING_SINGLE, FIELD(interval_ns), parse_interval, "SPAN",
     "between snapshots; 0 for on request only (60s)"},
    {"Keep", "keep", 0, SETTING_SINGLE, FIELD(retention.keep_ns), parse_keep, "SPAN",
     "how much time the snapshots keep (7d)"},
    {"MaxSize", "max-size", 0, SETTING_SINGLE, FIELD(retention.max_bytes), parse_max_size, "SIZE",
     "the most that the snapshots may take (2G)"},
    {"HistoryKeep", "history-keep", 0, SETTING_SINGLE, FIELD(history.keep_ns), parse_keep, "SPAN",
     "how much the history keeps (90d, or a shorter --keep)"},
    {"HistoryMaxSize", "history-max-size", 0, SETTING_SINGLE, FIELD(history.max_bytes),
     parse_history_max_size, "SIZE", "the most that the history may take; 0 for none (2G)"},
    {"KeepFree", "keep-free", 0, SETTING_SINGLE, FIELD(retention.keep_free_bytes), parse_size,
     "SIZE", "free space to leave on the disk (5%, at most 1G)"},
    {"Socket", "socket", 0, SETTING_PATH, FIELD(socket), parse_socket_path, "PATH",
     "the control socket (" PROTOCOL_DEFAULT_SOCKET ")"},
    {"StateDirectory", "state-dir", 0, SETTING_PATH, FIELD(state_directory), parse_path, "DIR",
     "holds snapshots/ and history/ (" PROTOCOL_DEFAULT_STATE ")"},
    {"MetricsFile", "metrics-file", 0, SETTING_PATH, FIELD(metrics_file), parse_path, "FILE",
     "keep the daemon's health here, for Prometheus"},
    {"Group", "group", 0, SETTING_SINGLE, FIELD(access.use_group), parse_group, "GROUP",
     "who may record, and read snapshots (perfsnap)"},
    {"ManageGroup", "manage-group", 0, SETTING_SINGLE, FIELD(access.manage_group), parse_group,
     "GROUP", "who, beside root, may pause, reload and disable"},
    {"LogLevel", "log-level", 0, SETTING_SINGLE, FIELD(log_level), parse_log_level, "LEVEL",
     "err, warning, notice, info or debug (info)"},
    {0},
};

void settings_init(Settings *settings)
{
    *settings = (Settings){
        .socket = PROTOCOL_DEFAULT_SOCKET,
        .state_directory = PROTOCOL_DEFAULT_STATE,
        .interval_ns = 60 * NS_PER_S,
        .retention = {.max_bytes = 2048 * MIB, .keep_free_bytes = KEEP_FREE_AUTOMATIC},
        .history = {.max_bytes = HISTORY_DEFAULT_MAX_BYTES},
        .access = {.use_group = NO_GROUP, .manage_group = NO_GROUP},
        .cpu_budget_ppb = CPU_BUDGET_UNSET,
        .log_level = LOG_INFO,
    };
    recording_options_init(&settings->recording);
    settings->recording.resource_interval_ns = 10 * NS_PER_S;
    settings->recording.waiting_frequency_hz = 1;
}

void settings_deinit(Settings *settings)
{
    recording_options_deinit(&settings->recording);
}

/* Whoever set Keep= may have promised to keep no more, and the history must not break that. */
static void finish_retention(Retention *snapshots, Retention *history)
{
    if (history->keep_ns == 0)
        history->keep_ns = MIN(snapshots->keep_ns ?: UINT64_MAX, HISTORY_DEFAULT_KEEP_NS);
    if (snapshots->keep_ns == 0)
        snapshots->keep_ns = DEFAULT_KEEP_NS;
    history->keep_free_bytes = snapshots->keep_free_bytes;
}

int settings_finish(Settings *settings, Error *error)
{
    finish_retention(&settings->retention, &settings->history);
    RecordingOptions *options = &settings->recording;
    /* Whoever chose a rate wants that rate. */
    if (settings->cpu_budget_ppb == CPU_BUDGET_UNSET)
        settings->cpu_budget_ppb =
            settings->has_frequency || options->period > 0 ? 0 : PPB_PER_PERCENT;
    if (options->period > 0)
        options->frequency_hz = 0;
    if (options->events.count == 0)
        return text_list_add(&options->events, "cpu-clock");

    for (size_t i = 0; i < options->events.count; i++) {
        if (!text_equal(options->events.items[i], "none"))
            continue;
        if (options->events.count > 1)
            return ERROR(error, -EINVAL,
                         "the event none cannot stand beside others; an empty Event= before it "
                         "clears the list");
        text_list_deinit(&options->events);
    }
    return 0;
}

const Setting *setting_find(const char *name)
{
    for (const Setting *setting = setting_table; setting->key; setting++)
        if (syntax_is_key(name, setting->key) ||
            (setting->kind != SETTING_OFF_SWITCH && syntax_is_key(name, setting->flag)))
            return setting;
    return NULL;
}

int setting_apply(const Setting *setting, const char *value, Settings *settings, Error *error)
{
    void *field = (char *)settings + setting->offset;
    if (setting->parse == parse_frequency)
        settings->has_frequency = value[0] != '\0';
    if (value[0] != '\0')
        return setting->parse(value, field, error);

    if (setting->kind == SETTING_LIST)
        text_list_deinit(field);
    Settings defaults;
    settings_init(&defaults);
    setting_copy(setting, settings, &defaults);
    return 0;
}

bool setting_copy(const Setting *setting, Settings *to, const Settings *from)
{
    char *field = (char *)to + setting->offset;
    const char *value = (const char *)from + setting->offset;
    bool changed = setting->kind == SETTING_PATH ? !text_equal(field, value)
                                                 : memcmp(field, value, setting->size) != 0;
    memcpy(field, value, setting->size);
    return changed;
}

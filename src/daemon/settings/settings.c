#include "daemon/settings/settings.h"

#include <syslog.h>

#include "common/base/clock.h"
#include "common/protocol/protocol.h"
#include "daemon/settings/values.h"

#define FIELD(member) offsetof(Settings, member), sizeof(((Settings *)NULL)->member)

const Setting setting_table[] = {
    {"Event", "event", 'e', SETTING_LIST, FIELD(recording.events), value_event, "NAME",
     "what to sample, or none; repeats (cpu-clock)"},
    {"Frequency", "frequency", 'F', SETTING_SINGLE, FIELD(recording.frequency_hz), value_frequency,
     "HZ", "samples a second on each CPU (49)"},
    {"Period", "period", 'c', SETTING_SINGLE, FIELD(recording.period), value_period, "N",
     "one sample every N events, in place of a frequency"},
    {"Cpus", "cpus", 'C', SETTING_SINGLE, FIELD(recording.cpus), value_cpus, "LIST",
     "the CPUs to sample, as in 0-3,8 (all)"},
    {"CallGraph", "call-graph", 'g', SETTING_SINGLE, FIELD(recording.call_graph), value_call_graph,
     "none|fp|dwarf", "how to find stacks (dwarf)"},
    {"StackSize", "stack-size", 0, SETTING_SINGLE, FIELD(recording.stack_copy_bytes),
     value_stack_size, "SIZE", "how much of a stack dwarf unwinds, up to 64K (32K)"},
    {"Bytes", "bytes", 0, SETTING_SINGLE, FIELD(recording.bytes), value_bytes, "none|hot|all",
     "whose machine code to keep (hot)"},
    {"SeparateCpu", "separate-cpu", 0, SETTING_SWITCH, FIELD(recording.separate_cpu), value_switch,
     "", "count each CPU apart at every level"},
    {"Label", "label", 0, SETTING_LIST, FIELD(recording.labels), value_label, "KEY=VALUE",
     "stored in each snapshot; repeats"},
    {"Include", "include", 0, SETTING_LIST, FIELD(recording.include), value_pattern, "PATTERN",
     "detail only for cgroup:PATH or program:NAME; repeats"},
    {"Exclude", "exclude", 0, SETTING_LIST, FIELD(recording.exclude), value_pattern, "PATTERN",
     "no detail for cgroup:PATH or program:NAME; repeats"},
    {"DebugDirectory", "debug-dir", 0, SETTING_LIST, FIELD(recording.debug_directories),
     value_folder, "DIR", "a further folder of debug files; repeats"},
    {"MemoryMax", "memory-max", 0, SETTING_SINGLE, FIELD(recording.memory_bytes), value_memory,
     "SIZE", "where a recording starts to give up detail (128M)"},
    {"Interval", "interval", 0, SETTING_SINGLE, FIELD(interval_ns), value_interval, "SPAN",
     "between snapshots; 0 for on request only (60s)"},
    {"Keep", "keep", 0, SETTING_SINGLE, FIELD(retention.keep_ns), value_keep, "SPAN",
     "how much history to keep (7d)"},
    {"MaxSize", "max-size", 0, SETTING_SINGLE, FIELD(retention.max_bytes), value_max_size, "SIZE",
     "the most that the snapshots may take (2G)"},
    {"KeepFree", "keep-free", 0, SETTING_SINGLE, FIELD(retention.keep_free_bytes), value_size,
     "SIZE", "free space to leave on the disk (5%, at most 1G)"},
    {"Socket", "socket", 0, SETTING_PATH, FIELD(socket), value_socket_path, "PATH",
     "the control socket (" PROTOCOL_DEFAULT_SOCKET ")"},
    {"StateDirectory", "state-dir", 0, SETTING_PATH, FIELD(state_directory), value_path, "DIR",
     "holds snapshots/ (" PROTOCOL_DEFAULT_STATE ")"},
    {"MetricsFile", "metrics-file", 0, SETTING_PATH, FIELD(metrics_file), value_path, "FILE",
     "keep the daemon's health here, for Prometheus"},
    {"Group", "group", 0, SETTING_SINGLE, FIELD(access.use_group), value_group, "GROUP",
     "who may record, and read snapshots (perfsnap)"},
    {"ManageGroup", "manage-group", 0, SETTING_SINGLE, FIELD(access.manage_group), value_group,
     "GROUP", "who, beside root, may pause, reload and disable"},
    {"LogLevel", "log-level", 0, SETTING_SINGLE, FIELD(log_level), value_log_level, "LEVEL",
     "err, warning, notice, info or debug (info)"},
    {0},
};

void settings_init(Settings *settings)
{
    *settings = (Settings){
        .socket = PROTOCOL_DEFAULT_SOCKET,
        .state_directory = PROTOCOL_DEFAULT_STATE,
        .interval_ns = 60 * NS_PER_S,
        .retention = {.keep_ns = NS_PER_S * 7 * 24 * 3600,
                      .max_bytes = 2048 * MIB,
                      .keep_free_bytes = KEEP_FREE_AUTOMATIC},
        .access = {.use_group = NO_GROUP, .manage_group = NO_GROUP},
        .log_level = LOG_INFO,
    };
    recording_options_init(&settings->recording);
}

void settings_deinit(Settings *settings)
{
    recording_options_deinit(&settings->recording);
}

int settings_finish(Settings *settings, Error *error)
{
    RecordingOptions *options = &settings->recording;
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
        if (syntax_is_key(name, setting->key) || syntax_is_key(name, setting->flag))
            return setting;
    return NULL;
}

int setting_apply(const Setting *setting, const char *value, Settings *settings, Error *error)
{
    void *field = (char *)settings + setting->offset;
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

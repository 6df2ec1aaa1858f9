/* The status as JSON. */
#include "cli/output/json.h"
#include "cli/verbs/status/view.h"
#include "common/base/clock.h"
#include "common/profile/budget-level.h"
#include "common/protocol/protocol.h"

typedef enum FieldKind {
    FIELD_NUMBER,
    FIELD_TEXT,
    FIELD_SWITCH,
    FIELD_SECONDS,
    FIELD_PERCENT,
    FIELD_TIME
} FieldKind;

typedef struct Field {
    const char *word; /* the key in the reply */
    FieldKind kind;
    const char *key; /* in JSON, if that differs */
} Field;

static const Field daemon_fields[] = {
    {"version", FIELD_TEXT, "daemon_version"},
    {.word = "pid"},
    {"state", FIELD_TEXT, NULL},
    {"paused", FIELD_SWITCH, NULL},
    {"resume_ns", FIELD_TIME, "resume_time"},
    {"uptime_ns", FIELD_SECONDS, "uptime_seconds"},
    {"cpu_ns", FIELD_SECONDS, "cpu_seconds"},
    {.word = "resident_bytes"},
    {.word = "recording_bytes"},
    {.word = "ring_bytes"},
    {"call_graph", FIELD_TEXT, NULL},
    {.word = "samples"},
    {.word = "lost"},
    {.word = "throttled"},
    {.word = "lost_changes"},
    {.word = "user_stacks"},
    {.word = "truncated_stacks"},
    {.word = "reduced_samples"},
    {.word = "unsampled_cpus"},
    {.word = "named_samples"},
    {.word = "unnamed_samples"},
    {.word = "recent_stacks"},
    {.word = "recent_truncated_stacks"},
    {.word = "recent_samples"},
    {.word = "recent_unnamed_samples"},
    {"resource_interval_ns", FIELD_SECONDS, "resource_interval_seconds"},
    {"wanted_resource_interval_ns", FIELD_SECONDS, "wanted_resource_interval_seconds"},
    {.word = "resource_cgroups"},
    {"interval_ns", FIELD_SECONDS, "interval_seconds"},
    {"next_snapshot_ns", FIELD_TIME, "next_snapshot_time"},
    {"last_snapshot_ns", FIELD_TIME, "last_snapshot_time"},
    {"history_start_ns", FIELD_TIME, "history_start_time"},
    {.word = "history_snapshots"},
    {.word = "history_bytes"},
    {"keep_ns", FIELD_SECONDS, "keep_seconds"},
    {.word = "max_size_bytes"},
    {"max_size_reach_ns", FIELD_SECONDS, "max_size_reach_seconds"},
    {.word = "memory_max_bytes"},
    {.word = "snapshots_written"},
    {.word = "snapshots_failed"},
    {.word = "snapshots_abandoned"},
    {.word = "snapshots_waiting"},
    {.word = "spool_failures"},
    {.word = "workers_killed"},
    {"last_worker_kill_ns", FIELD_TIME, "last_worker_kill_time"},
    {.word = "pinned_files"},
    {.word = "pinned_files_max"},
    {.word = "refused_files"},
    {"snapshots", FIELD_TEXT, "snapshot_folder"},
    {"last_snapshot", FIELD_TEXT, NULL},
    {"failure", FIELD_TEXT, NULL},
    {"runtimes_bpf_problem", FIELD_TEXT, NULL},
    {.word = "connections"},
    {.word = "recordings"},
    {0},
};

static const Field event_fields[] = {
    {"event", FIELD_TEXT, "name"},
    {.word = "frequency"},
    {.word = "period"},
    {.word = "current_frequency"},
    {.word = "current_period"},
    {.word = "samples"},
    {.word = "lost"},
    {.word = "throttled"},
    {"unsampled", FIELD_TEXT, NULL},
    {"note", FIELD_TEXT, NULL},
    {0},
};

static const Field waiting_fields[] = {
    {"waiting_frequency", FIELD_NUMBER, "frequency"},
    {"waiting_interval_ns", FIELD_SECONDS, "interval_seconds"},
    {"waiting_slowed", FIELD_SWITCH, "slowed"},
    {"waiting_threads", FIELD_NUMBER, "threads"},
    {"waiting_method", FIELD_TEXT, "method"},
    {"waiting_bpf_problem", FIELD_TEXT, "bpf_problem"},
    {0},
};

static const Field budget_fields[] = {
    {"cpu_budget_ppb", FIELD_PERCENT, "percent"},
    {"cpu_budget_used_ppb", FIELD_PERCENT, "used_percent"},
    {"cpu_budget_level", FIELD_NUMBER, "level"},
    {"cpu_budget_times_engaged", FIELD_NUMBER, "times_engaged"},
    {0},
};

static const Field history_fields[] = {
    {"history_store_bytes", FIELD_NUMBER, "bytes"},
    {"history_store_keep_ns", FIELD_SECONDS, "keep_seconds"},
    {"history_store_max_size_bytes", FIELD_NUMBER, "max_size_bytes"},
    {"history_store_waiting", FIELD_NUMBER, "waiting"},
    {"history_store_failures", FIELD_NUMBER, "failures"},
    {"history_store_failure", FIELD_TEXT, "failure"},
    {"history", FIELD_TEXT, "folder"},
    {0},
};

static const Field step_fields[] = {
    {.word = "step_seconds"}, {"start_ns", FIELD_TIME, "start"}, {0}};

static const Field module_fields[] = {
    {"unnamed", FIELD_TEXT, "module"}, {"build_id", FIELD_TEXT, NULL}, {.word = "samples"}, {0}};

static const Field unread_fields[] = {{"unread", FIELD_TEXT, "module"},
                                      {"cause", FIELD_TEXT, NULL},
                                      {"reason", FIELD_TEXT, NULL},
                                      {0}};

static const Field runtime_fields[] = {{"runtime", FIELD_TEXT, "name"}, {.word = "processes"}, {0}};

static const Field unread_runtime_fields[] = {{"unread_runtime", FIELD_TEXT, "runtime"},
                                              {"program", FIELD_TEXT, NULL},
                                              {"reason", FIELD_TEXT, NULL},
                                              {0}};

static json_t *field_to_json(const Field *field, const Words *words)
{
    uint64_t number = words_number_or_zero(words, field->word);
    if (!words_value(words, field->word) || (field->kind == FIELD_TIME && number == 0))
        return json_null();
    switch (field->kind) {
    case FIELD_TEXT:
        return output_json_text(words_text(words, field->word));
    case FIELD_SWITCH:
        return json_boolean(number);
    case FIELD_SECONDS:
        return json_real((double)number / (double)NS_PER_S);
    case FIELD_PERCENT:
        return json_real((double)number / PPB_PER_PERCENT);
    case FIELD_TIME:
        return output_json_time(number);
    default:
        return json_integer((json_int_t)number);
    }
}

static json_t *words_to_json(const Field *fields, const Words *words)
{
    json_t *object = json_object();
    for (const Field *field = fields; field->word; field++)
        output_json_set(&object, field->key ?: field->word, field_to_json(field, words));
    return object;
}

static json_t *module_to_json(const Words *row)
{
    CLEANUP(advice_deinit) Advice advice = status_advise(row);
    json_t *object = words_to_json(module_fields, row);
    output_json_set(&object, "advice", output_json_text(buffer_text(&advice.text)));
    return object;
}

static json_t *warning_to_json(const Warning *warning)
{
    json_t *programs = json_array();
    const Buffer *names = &warning->programs;
    for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1)
        output_json_append(&programs, output_json_text(names->data + at));
    return json_pack("{ss so so so}", "kind", warning->kind, "message",
                     output_json_text(buffer_text(&warning->message)), "programs", programs,
                     "advice", output_json_text(buffer_text(&warning->advice.text)));
}

static json_t *history_to_json(const Reply *reply)
{
    if (!words_value(&reply->values, "history_store_bytes"))
        return json_null();
    json_t *steps = json_array();
    json_t *damaged = json_array();
    json_t *newer = json_array();
    VEC_FOREACH (row, &reply->rows) {
        if (words_value(row, "step_seconds"))
            output_json_append(&steps, words_to_json(step_fields, row));
        if (words_value(row, "damaged"))
            output_json_append(&damaged, output_json_text(words_text(row, "damaged")));
        if (words_value(row, "newer"))
            output_json_append(&newer, output_json_text(words_text(row, "newer")));
    }
    json_t *history = words_to_json(history_fields, &reply->values);
    output_json_set(&history, "steps", steps);
    output_json_set(&history, "damaged", damaged);
    output_json_set(&history, "newer", newer);
    return history;
}

/* The data lines that have the key of the first field. */
static json_t *rows_to_json(const Field *fields, const Reply *reply)
{
    json_t *list = json_array();
    VEC_FOREACH (row, &reply->rows)
        if (words_value(row, fields[0].word))
            output_json_append(&list, words_to_json(fields, row));
    return list;
}

static json_t *status_to_json(const Reply *reply, const Warnings *warnings)
{
    json_t *events = json_array();
    json_t *modules = json_array();
    VEC_FOREACH (row, &reply->rows) {
        if (words_value(row, "event"))
            output_json_append(&events, words_to_json(event_fields, row));
        if (words_value(row, "unnamed"))
            output_json_append(&modules, module_to_json(row));
    }
    json_t *status = words_to_json(daemon_fields, &reply->values);
    output_json_set(&status, "events", events);
    output_json_set(&status, "waiting",
                    words_value(&reply->values, "waiting_frequency")
                        ? words_to_json(waiting_fields, &reply->values)
                        : json_null());
    output_json_set(&status, "cpu_budget",
                    words_value(&reply->values, "cpu_budget_ppb")
                        ? words_to_json(budget_fields, &reply->values)
                        : json_null());
    output_json_set(&status, "unnamed_modules", modules);
    output_json_set(&status, "unread_files", rows_to_json(unread_fields, reply));
    output_json_set(&status, "runtimes", rows_to_json(runtime_fields, reply));
    output_json_set(&status, "unread_runtimes", rows_to_json(unread_runtime_fields, reply));
    output_json_set(&status, "history_store", history_to_json(reply));

    json_t *list = json_array();
    VEC_FOREACH (warning, warnings)
        output_json_append(&list, warning_to_json(warning));
    output_json_set(&status, "warnings", list);
    return status;
}

int status_print_json(const Reply *reply, const Warnings *warnings)
{
    return output_json(status_to_json(reply, warnings));
}

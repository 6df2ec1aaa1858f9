#include "cli/verbs/status-json.h"

#include "cli/output/advice.h"
#include "common/base/clock.h"

typedef enum FieldKind {
    FIELD_NUMBER,
    FIELD_TEXT,
    FIELD_SWITCH,
    FIELD_SECONDS,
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
    {"interval_ns", FIELD_SECONDS, "interval_seconds"},
    {"next_snapshot_ns", FIELD_TIME, "next_snapshot_time"},
    {"last_snapshot_ns", FIELD_TIME, "last_snapshot_time"},
    {"history_start_ns", FIELD_TIME, "history_start_time"},
    {.word = "history_snapshots"},
    {.word = "history_bytes"},
    {.word = "snapshots_written"},
    {.word = "snapshots_failed"},
    {.word = "snapshots_abandoned"},
    {.word = "snapshots_waiting"},
    {.word = "spool_failures"},
    {"snapshots", FIELD_TEXT, "snapshot_folder"},
    {"last_snapshot", FIELD_TEXT, NULL},
    {"failure", FIELD_TEXT, NULL},
    {.word = "connections"},
    {.word = "recordings"},
    {0},
};

static const Field event_fields[] = {
    {"event", FIELD_TEXT, "name"},
    {.word = "frequency"},
    {.word = "period"},
    {.word = "samples"},
    {.word = "lost"},
    {.word = "throttled"},
    {"unsampled", FIELD_TEXT, NULL},
    {"note", FIELD_TEXT, NULL},
    {0},
};

static const Field module_fields[] = {
    {"unnamed", FIELD_TEXT, "module"}, {"build_id", FIELD_TEXT, NULL}, {.word = "samples"}, {0}};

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
    case FIELD_TIME:
        return output_json_time(number);
    default:
        return json_integer((json_int_t)number);
    }
}

static json_t *words_to_json(const Field *fields, const Words *words)
{
    json_auto_t *object = json_object();
    for (const Field *field = fields; field->word; field++)
        if (json_object_set_new(object, field->key ? field->key : field->word,
                                field_to_json(field, words)) < 0)
            return NULL;
    return TAKE(object);
}

static json_t *module_to_json(const Words *row)
{
    CLEANUP(buffer_deinit) Buffer advice = {0};
    advice_for_module(words_text(row, "unnamed"), words_text(row, "build_id"), &advice);
    json_auto_t *object = words_to_json(module_fields, row);
    if (json_object_set_new(object, "advice", output_json_text(buffer_text(&advice))) < 0)
        return NULL;
    return TAKE(object);
}

json_t *status_to_json(const Reply *reply)
{
    json_auto_t *status = words_to_json(daemon_fields, &reply->values);
    json_auto_t *events = json_array();
    json_auto_t *modules = json_array();
    VEC_FOREACH (row, &reply->rows) {
        if (words_value(row, "event") &&
            json_array_append_new(events, words_to_json(event_fields, row)) < 0)
            return NULL;
        if (words_value(row, "unnamed") && json_array_append_new(modules, module_to_json(row)) < 0)
            return NULL;
    }
    if (json_object_set(status, "events", events) < 0 ||
        json_object_set(status, "unnamed_modules", modules) < 0)
        return NULL;
    return TAKE(status);
}

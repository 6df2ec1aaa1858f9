#include "cli/output/json.h"

#include <stdio.h>

#include "common/profile/container.h"
#include "export/xml/timestamp.h"

enum { OUTPUT_VERSION = 1, REAL_DIGITS = 12 };

int output_json(json_t *object)
{
    json_auto_t *given = object;
    json_auto_t *whole = json_pack("{s:i}", "version", OUTPUT_VERSION);
    if (json_object_update(whole, given) < 0)
        return -ENOMEM;
    AUTO_FREE char *text =
        TRY_ALLOC(json_dumps(whole, JSON_INDENT(2) | JSON_REAL_PRECISION(REAL_DIGITS)));
    puts(text);
    return 0;
}

json_t *output_json_text(const char *text)
{
    CLEANUP(buffer_deinit) Buffer clean = {0};
    text_append_clean(&clean, text, strlen(text));
    return clean.failed ? NULL : json_string(buffer_text(&clean));
}

json_t *output_json_time(uint64_t ns)
{
    return json_string(timestamp_format(ns).text);
}

json_t *output_json_texts(const TextList *list)
{
    json_t *array = json_array();
    VEC_FOREACH (text, list)
        output_json_append(&array, output_json_text(*text));
    return array;
}

void output_json_append(json_t **array, json_t *value)
{
    if (json_array_append_new(*array, value) < 0)
        json_decref(TAKE(*array));
}

void output_json_set(json_t **object, const char *key, json_t *value)
{
    if (json_object_set_new(*object, key, value) < 0)
        json_decref(TAKE(*object));
}

void output_json_set_container(json_t **object, const char *cgroup)
{
    Container container = container_of_cgroup(cgroup);
    if (*container.id)
        output_json_set(object, "container_id", json_string(container.id));
    if (*container.runtime)
        output_json_set(object, "container_runtime", json_string(container.runtime));
    if (*container.pod_uid)
        output_json_set(object, "pod_uid", json_string(container.pod_uid));
}

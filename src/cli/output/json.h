/* The output of `--json`. */
#pragma once

#include <jansson.h>

#include "common/base/text.h"

/*
 * Prints an object to standard output with `"version": 1` as its first key, and takes the
 * reference. NULL, which is how jansson reports a failure, gives -ENOMEM.
 */
int output_json(json_t *object);

/* A string from any bytes, made clean. NULL without memory. */
json_t *output_json_text(const char *text);

/* `"2026-12-25T03:12:00.000Z"`. NULL without memory. */
json_t *output_json_time(uint64_t ns);

/* An array of such strings. NULL without memory. */
json_t *output_json_texts(const TextList *list);

/* These take the reference to `value`. On a failure, they free the container and set it to NULL. */
void output_json_append(json_t **array, json_t *value);
void output_json_set(json_t **object, const char *key, json_t *value);

/* Sets `container_id`, `container_runtime` and `pod_uid`, as far as a cgroup's path tells them. */
void output_json_set_container(json_t **object, const char *cgroup);

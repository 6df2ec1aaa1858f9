/* The settings files: INI, as systemd spells it and as people type it. */
#pragma once

#include "daemon/settings/settings.h"

/* Refuses an event's name with -EINVAL, so that the failure can be given its line. */
typedef int EventCheck(const char *text, Error *error);

/*
 * Applies the text of one file. `check_event` may be NULL. The sentence of a failure starts with
 * `NAME:LINE: `, and `settings` then holds the lines before it.
 */
int config_parse(const char *name, const char *text, size_t size, EventCheck *check_event,
                 Settings *settings, Error *error);

/*
 * Applies `path`, then the files in `path`.d that end in `.conf`, in the order of their names. For
 * NULL it reads DEFAULT_CONFIG, which alone may be missing.
 */
int config_load(const char *path, EventCheck *check_event, Settings *settings, Error *error);

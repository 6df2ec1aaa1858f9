/* Applies the settings files, whose syntax common/settings/syntax.h reads. */
#pragma once

#include "daemon/settings/settings.h"

/* Checks events and CPUs against the machine as they are read, so that a failure has a line. */
typedef int OptionsCheck(const RecordingOptions *options, Error *error);

/*
 * Applies the text of one file. `check` may be NULL. The sentence of a failure starts with
 * `NAME:LINE: `, and `settings` then holds the lines before it.
 */
int config_parse(const char *name, const char *text, size_t size, OptionsCheck *check,
                 Settings *settings, Error *error);

/* Applies the files that syntax_load() reads. */
int config_load(const char *path, OptionsCheck *check, Settings *settings, Error *error);

/*
 * The settings files, as keys and values: INI, as systemd spells it and as people type it. The
 * daemon gives the keys their meaning.
 */
#pragma once

#include "common/base/error.h"

#define DEFAULT_CONFIG "/etc/perfsnap/perfsnap.conf"

/* `visit` gets each line of [Daemon] as it was typed. A negative errno ends the reading. */
typedef struct SyntaxVisitor {
    int (*visit)(void *context, const char *key, const char *typed, Error *error);
    void *context;
} SyntaxVisitor;

/* Reads the text of one file. The sentence of a failure starts with `NAME:LINE: `. */
int syntax_parse(const char *name, const char *text, size_t size, const SyntaxVisitor *visitor,
                 Error *error);

/*
 * Reads `path`, then the files in `path`.d that end in `.conf`, in the order of their names. For
 * NULL it reads DEFAULT_CONFIG, which alone may be missing.
 */
int syntax_load(const char *path, const SyntaxVisitor *visitor, Error *error);

/* Whether a typed key is `name`, but for case, dashes, underscores and spaces. */
bool syntax_is_key(const char *typed, const char *name);

/* Takes a trailing comment off a typed value, and quotes around the whole of it. */
int syntax_unwrap_value(char *value, Error *error);

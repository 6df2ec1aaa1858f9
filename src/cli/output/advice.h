/* What to do about a shortcoming, in words and as a command. */
#pragma once

#include "common/base/buffer.h"
#include "common/protocol/protocol.h"

typedef struct Advice {
    Buffer text;    /* in lower case and without a full stop */
    Buffer command; /* for root's shell; it may be empty */
    bool mends;     /* false if the command is only a step on the way */
} Advice;

void advice_deinit(Advice *advice);

/* A module whose samples have no names. No text is NULL. */
typedef struct UnnamedModule {
    const char *name, *build_id;
    const char *program; /* that ran it, or "" */
    bool was_read;       /* for other samples, so the names of these merely came too late */
    bool is_under_way;   /* some samples are so new that their names may yet come */
} UnnamedModule;

/* It may search this machine's package lists for 0.2 s, so ask only about what is shown. */
void advice_for_module(const UnnamedModule *module, Advice *out);

/*
 * Gives the command that makes the daemon, whose `status` this is, use `key=value`. Where a flag of
 * the daemon would win over any file, it adds that to the text instead.
 */
void advice_change_setting(const Words *status, const char *key, const char *value, Advice *out);

/* The same for a higher MemoryMax=. */
void advice_raise_memory_cap(const Words *status, Advice *out);

/* Appends a command that runs perfsnap with these words, on the socket that this run uses. */
void advice_append_perfsnap(Buffer *out, const char *words);

/* The daemon's command line. It is kept, as its flags win over the files at each reload too. */
#pragma once

#include <stdio.h>

#include "daemon/settings/config-file.h"

typedef enum Mode { MODE_SERVE, MODE_PRIVATE, MODE_CHECK, MODE_HELP, MODE_VERSION } Mode;

typedef struct Flag {
    const Setting *setting;
    const char *value;
} Flag;

/* It points into `argv`. All zeros is no flags. */
typedef struct Flags {
    Mode mode;
    const char *config; /* NULL for the default */
    VEC(Flag) given;
} Flags;

void flags_deinit(Flags *flags);

/* Also checks the values. Any failure but -ENOMEM is wrong usage. */
int flags_parse(int argc, char **argv, Flags *out, Error *error);

void flags_print_help(FILE *out);

/*
 * Fills `out` from the defaults, the files and the flags; MODE_PRIVATE reads no file. `out` needs a
 * deinit also after a failure. It blocks.
 */
int flags_load_settings(const Flags *flags, OptionsCheck *check, Settings *out, Error *error);

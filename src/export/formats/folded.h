/* Folded stacks, as flamegraph.pl and speedscope read them: `program;main;scan 30`. */
#pragma once

#include "common/profile/profile.h"
#include "export/stream/output.h"

typedef struct FoldedOptions {
    uint32_t event; /* the format has room for one */
    bool weights;   /* in place of samples */
} FoldedOptions;

/* Writes one line for each distinct path of names. */
int folded_write(const Profile *profile, const FoldedOptions *options, OutputStream *stream);

/* Writes the command that shows a finding's evidence, in what the user selected. */
#pragma once

#include "common/base/text.h"
#include "query/findings/finding.h"

/* An option of the selection, as it was given. */
typedef struct GivenOption {
    int id;                   /* an OPTION_ value */
    const char *name, *value; /* the latter may be NULL */
} GivenOption;

typedef struct GivenSelection {
    VEC(GivenOption) options;
    const TextList *paths;
    bool has_many_hosts;
} GivenSelection;

/* Appends clean text, quoted for a shell. Its times hold in any zone. */
void evidence_append_command(const GivenSelection *given, const Finding *finding, Buffer *out);

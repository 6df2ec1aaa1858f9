/* One HTML file that needs no network: a timeline, a flame graph and a table. */
#pragma once

#include "common/profile/profile.h"
#include "export/stream/output.h"

typedef struct HtmlSide {
    const Profile *profile;
    double factor; /* turns its weights into values that compare with the other side's */
} HtmlSide;

typedef struct HtmlDifference {
    HtmlSide before, after;
    const char *event; /* the one that is shown first, or NULL */
    const char *per;   /* what the factors divide by: "second", "run" or "unit of work" */
} HtmlDifference;

int html_write(const Profile *profile, OutputStream *stream);

/* Functions match by name, and colours tell the change. */
int html_write_difference(const HtmlDifference *difference, OutputStream *stream);

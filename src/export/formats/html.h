/* One HTML file that needs no network: a timeline, a flame graph and a table. */
#pragma once

#include "common/base/error.h"
#include "export/formats/bounded-merge.h"
#include "export/formats/page-notes.h"
#include "export/formats/page-verdicts.h"
#include "export/stream/output.h"

#define HTML_DEFAULT_MAX_BYTES UINT64_C(10000000)
#define HTML_LEAST_MAX_BYTES (100 * KIB) /* the page's own code, packed, takes half of it */

typedef struct HtmlSide {
    BoundedMerge *merge; /* with all its profiles added */
    double factor;       /* turns its weights into values that compare with the other side's */
} HtmlSide;

/* With two sides, functions match by name, and colours tell the change. */
typedef struct HtmlPage {
    HtmlSide sides[2];
    size_t side_count;
    const char *event;     /* the one that is shown first, or NULL */
    const char *per;       /* what the factors divide by: "second", "run", "unit of work" or NULL */
    PageNotes notes;       /* with one side */
    PageVerdicts verdicts; /* with two */
} HtmlPage;

/*
 * Finishes the sides' merges, and shrinks them until the page is within the first one's limit.
 * Returns 0, -EFBIG with a sentence if it never is, or the errno of the stream.
 */
int html_write(const HtmlPage *page, OutputStream *stream, Error *error);

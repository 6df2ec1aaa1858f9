/* What `diff` concluded, so that its page has the same rows in the same order. */
#pragma once

#include "export/formats/call-tree.h"
#include "export/stream/output.h"

/* Whether a function's changes are more than noise. */
typedef struct PageVerdict {
    bool own_is_real, total_is_real;
} PageVerdict;

/* All zeros is none. */
typedef struct PageVerdicts {
    VEC(PageVerdict) functions;     /* in the order in which `diff` lists them */
    const FunctionMatcher *matcher; /* gives a function's position there plus one, or 0 */
    bool total_is_real;
} PageVerdicts;

/* Writes members of a JSON object. Returns 0 or the errno of the stream. */
int page_write_verdicts(const PageVerdicts *verdicts, const CallTree *tree, OutputStream *stream);

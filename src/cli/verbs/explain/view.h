/* Prints findings. Both return 0 or -ENOMEM. */
#pragma once

#include "cli/verbs/explain/evidence.h"
#include "query/findings/findings.h"

typedef struct ExplainView {
    const Findings *findings;
    const GivenSelection *given;
} ExplainView;

int explain_print_text(const ExplainView *view);
int explain_print_json(const ExplainView *view);

/* Decodes a symbolizer's answers, which a crafted file may control. A bad one is -EBADMSG. */
#pragma once

#include "common/base/error.h"
#include "common/profile/catalog.h"
#include "common/runtime/walk-plan.h"
#include "common/unwind/rule.h"
#include "common/worker/symbolizer-protocol.h"

/* Each gives as many results as the request has numbers. */
int answer_read_locations(const Buffer *answer, const SymbolizerRequest *request, Catalog *catalog,
                          uint32_t *out_locations);
int answer_read_rules(const Buffer *answer, const SymbolizerRequest *request, UnwindRow *out_rows);

/* Returns a Language. */
int answer_read_language(const Buffer *answer);

enum { PLAN_REASON_MAX_BYTES = 256 }; /* a longer one is cut */

/* Gives the plan, or fails. Only -ENOTSUP is final, and it has a reason in clean text. */
int answer_read_plan(const Buffer *answer, WalkPlan *out, Error *error);

/* Returns the FileProblem in a FILE_PROBLEM, which must be one that a symbolizer can find. */
int answer_read_problem(const Buffer *body);

/* Gives one result for each pair of numbers. */
int answer_read_code(const Buffer *answer, const SymbolizerRequest *request, uint8_t *out_code,
                     bool *out_ok);

/*
 * Load shedding: tells each part of a pipeline what to give up at a BudgetLevel. No event is
 * reopened and no window cut, so nothing goes unsampled.
 */
#pragma once

#include "daemon/recording/pipeline.h"

/* Call it before each pipeline_drain(). */
void shedding_apply(Pipeline *pipeline, BudgetLevel level);

/*
 * Load shedding: has the parts of a pipeline give up what a BudgetLevel says. No event is reopened
 * and no window cut, so nothing goes unsampled, and each sample weighs the period that it stood
 * for.
 */
#pragma once

#include "daemon/recording/pipeline.h"

/* Call it before each pipeline_drain(). */
void shedding_apply(Pipeline *pipeline, BudgetLevel level);

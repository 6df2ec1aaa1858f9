/* node 18 to 26, as an executable or libnode. Its keys are those of v8-plan.h. */
#pragma once

#include "symbolizer/runtimes/runtime.h"

extern const Runtime node_runtime;

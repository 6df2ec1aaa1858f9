/* Says an incident in a few sentences: the change, where it is, and what followed. */
#pragma once

#include "query/findings/diagnosis/diagnosis.h"

void summary_write(const Diagnosis *diagnosis, Buffer *out);

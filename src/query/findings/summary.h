/* Says an incident in a few sentences: the change, where it is, and what followed. */
#pragma once

#include "query/findings/describe.h"

void summary_write(const Dossier *dossier, Buffer *out);

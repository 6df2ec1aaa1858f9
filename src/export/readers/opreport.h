/*
 * The XML of OProfile's `opreport -X`, schema 3. Its call graph holds single calls, from which no
 * stack follows, so that is skipped.
 */
#pragma once

#include "export/readers/format.h"

extern const ForeignFormat opreport_format;

/* Reads pprof's protocol buffer, as Go, the profile stores and our own export write it. */
#pragma once

#include "export/readers/format.h"

extern const ForeignFormat pprof_format;

/* The sentences on what goes without script frames, for `status`, `doctor` and `record`. */
#pragma once

#include "common/base/text.h"
#include "common/protocol/protocol.h"

/* Appends one for each problem in a reply. Returns 0 or -ENOMEM. */
int runtime_notes_find(const Reply *reply, TextList *out);

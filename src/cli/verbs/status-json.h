/* The shape of `perfsnap status --json`. */
#pragma once

#include "cli/output/json.h"
#include "common/protocol/protocol.h"

/* From the reply to `status`. NULL without memory. */
json_t *status_to_json(const Reply *reply);

/* The machine as the daemon sees it: its CPUs as they come and go, its PMUs and its counter table.
 */
#pragma once

#include <systemd/sd-event.h>

#include "common/base/error.h"

typedef struct Machine Machine;

/* The counters' state is kept in `state_dir_fd`, which is copied; -1 keeps none. */
int machine_new(Machine **out, sd_event *loop, int state_dir_fd, Error *error);
void machine_free(Machine *machine);

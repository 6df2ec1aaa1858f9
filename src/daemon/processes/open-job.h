/* Pins the files that the process table wants, on other threads, as an open may block. */
#pragma once

#include "daemon/jobs/pool.h"
#include "daemon/processes/processes.h"

/* Submits a job to open each wanted file. A `quiet` job does not wake the mailbox's owner. */
void processes_open_wanted_files(Processes *processes, Pool *pool, bool quiet);

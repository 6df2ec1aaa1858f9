/* Opens the files that are wanted, on other threads, before their processes are gone. */
#pragma once

#include "daemon/jobs/pool.h"
#include "daemon/processes/processes.h"

/*
 * Starts a job for each wanted file. Unless they are `quiet`, their ends wake the mailbox's owner.
 */
void open_wanted_files(Processes *processes, Pool *pool, bool quiet);

/* Walks from a process up through its parents in the process table. */
#pragma once

#include "daemon/processes/processes.h"

enum { ANCESTRY_MAX = 256 }; /* reused pids can make the chain of parents a loop */

/* The pid of the nearest ancestor that is not known to have ended, or 0. */
pid_t processes_living_ancestor(const Processes *processes, const ProcessImage *image);

/* Fills in the JIT_ANCESTORS processes that an image was forked from, the parent first. */
void processes_list_ancestors(const Processes *processes, const ProcessImage *image,
                              ForkedFrom *out);

/* Completes the parents in an image's lineage, if the table has learnt of them since its fork. */
void processes_find_parents(const Processes *processes, ProcessImage *image);

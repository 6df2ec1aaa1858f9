/* What `status` says about runtimes. */
#pragma once

#include "daemon/processes/processes.h"
#include "daemon/symbolization/answer.h"

enum { UNREAD_RUNTIMES_SHOWN = 8 };

/* A program that has only native frames, and why. */
typedef struct UnreadRuntime {
    char program[TASK_NAME_BYTES];
    Language language;
    char reason[PLAN_REASON_MAX_BYTES + 1];
} UnreadRuntime;

/* All zeros is empty. */
typedef struct RuntimeStats {
    unsigned processes[LANGUAGE_COUNT]; /* that are read now */
    Error bpf_problem; /* empty unless a process has needed BPF, and it cannot be used */
    unsigned unread_count;
    UnreadRuntime unread[UNREAD_RUNTIMES_SHOWN]; /* oldest first; that one goes when full */
} RuntimeStats;

void runtime_stats_note_unread(RuntimeStats *stats, const char *program, Language language,
                               const char *reason);

/* The plans of a recording's processes, by pid. One thread changes them, and any may read them. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "common/base/map.h"
#include "daemon/scripts/walk-record.h"

typedef struct PlanEntry {
    pid_t pid;
    ProcessPlan plan;
} PlanEntry;

typedef struct PlanTable {
    _Atomic unsigned references;
    pthread_mutex_t lock;
    Map entries; /* the thread that changes them reads them without the lock */
} PlanTable;

int plan_table_new(PlanTable **out);
PlanTable *plan_table_ref(PlanTable *table); /* these two take NULL */
void plan_table_unref(PlanTable *table);

/* NULL removes the plan. */
int plan_table_set(PlanTable *table, pid_t pid, const ProcessPlan *plan);

/* Returns whether the process has a plan. It takes a NULL table. */
bool plan_table_get(PlanTable *table, pid_t pid, ProcessPlan *out);

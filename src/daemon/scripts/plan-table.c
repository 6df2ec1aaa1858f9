#include "daemon/scripts/plan-table.h"

int plan_table_new(PlanTable **out)
{
    *out = TRY_ALLOC(malloc(sizeof(**out)));
    **out = (PlanTable){.references = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    return 0;
}

PlanTable *plan_table_ref(PlanTable *table)
{
    if (table)
        table->references++;
    return table;
}

void plan_table_unref(PlanTable *table)
{
    if (!table || --table->references > 0)
        return;
    MAP_FOREACH (PlanEntry, entry, &table->entries)
        free(entry);
    map_deinit(&table->entries);
    pthread_mutex_destroy(&table->lock);
    free(table);
}

static int add_entry(PlanTable *table, pid_t pid, const ProcessPlan *plan)
{
    AUTO_FREE PlanEntry *entry = TRY_ALLOC(malloc(sizeof(*entry)));
    *entry = (PlanEntry){pid, *plan};
    TRY(map_put(&table->entries, (uint32_t)pid, entry));
    entry = NULL;
    return 0;
}

int plan_table_set(PlanTable *table, pid_t pid, const ProcessPlan *plan)
{
    pthread_mutex_lock(&table->lock);
    free(map_remove(&table->entries, (uint32_t)pid));
    int r = plan ? add_entry(table, pid, plan) : 0;
    pthread_mutex_unlock(&table->lock);
    return r;
}

bool plan_table_get(PlanTable *table, pid_t pid, ProcessPlan *out)
{
    if (!table)
        return false;
    pthread_mutex_lock(&table->lock);
    const PlanEntry *entry = map_get(&table->entries, (uint32_t)pid);
    if (entry)
        *out = entry->plan;
    pthread_mutex_unlock(&table->lock);
    return entry;
}

#include "query/analysis/main-wait.h"

#include <string.h>

void main_waits_deinit(MainWaits *waits)
{
    VEC_DEINIT(&waits->rows);
    VEC_DEINIT(&waits->targets);
    index_deinit(&waits->target_index);
}

static int find_target(MainWaits *waits, uint32_t row, WaitKind kind, StringId on)
{
    uint64_t hash = hash_pair((uint64_t)row << 32 | on, kind);
    INDEX_FOREACH (i, &waits->target_index, hash) {
        const TargetWeight *known = &waits->targets.items[i];
        if (known->row == row && known->kind == kind && known->on == on)
            return (int)i;
    }
    return INDEX_PUSH(&waits->target_index, hash, &waits->targets,
                      (TargetWeight){row, kind, on, 0});
}

/* Equal ones go by name, so that the choice does not depend on where the samples were kept. */
static bool is_heavier(const CodeIndex *code, const TargetWeight *a, const TargetWeight *b)
{
    return (COMPARE(b->weight, a->weight)
                ?: strcmp(code_index_text(code, a->on), code_index_text(code, b->on))) < 0;
}

int main_waits_add(MainWaits *waits, CodeIndex *code, uint32_t row, const ProfileEntry *entry)
{
    WaitKind kind = entry->key.wait;
    if (kind == WAIT_NONE)
        return 0;
    TRY(VEC_EXTEND(&waits->rows, (size_t)row + 1));
    waits->rows.items[row].weights[kind] += entry->count.weight;
    if (entry->key.on == 0)
        return 0;

    StringId on = TRY(code_index_string(code, entry->key.on));
    uint32_t position = TRY(find_target(waits, row, kind, on));
    TargetWeight *targets = waits->targets.items;
    targets[position].weight += entry->count.weight;
    uint32_t *heaviest = &waits->rows.items[row].heaviest[kind];
    if (*heaviest == 0 || is_heavier(code, &targets[position], &targets[*heaviest - 1]))
        *heaviest = position + 1;
    return 0;
}

MainWait main_wait_of(const MainWaits *waits, uint32_t row)
{
    MainWait wait = {0};
    if (row >= waits->rows.count)
        return wait;
    const KindWeights *kinds = &waits->rows.items[row];
    for (WaitKind kind = 0; kind < WAIT_KINDS; kind++)
        if (kinds->weights[kind] > wait.kind_weight)
            wait = (MainWait){kind, .kind_weight = kinds->weights[kind]};
    if (kinds->heaviest[wait.kind] > 0) {
        const TargetWeight *target = &waits->targets.items[kinds->heaviest[wait.kind] - 1];
        wait.on = target->on;
        wait.on_weight = target->weight;
    }
    return wait;
}

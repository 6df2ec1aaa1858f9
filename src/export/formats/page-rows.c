#include "export/formats/page-rows.h"

#include "common/profile/loss.h"

typedef struct RowBuilder {
    const Profile *profile;
    PageRows *page;
    U32Vec rows;        /* by entry */
    VEC(Count) untimed; /* by entry: what its time buckets leave */
    Index process_index, row_index;
} RowBuilder;

static void builder_deinit(RowBuilder *builder)
{
    VEC_DEINIT(&builder->rows);
    VEC_DEINIT(&builder->untimed);
    index_deinit(&builder->process_index);
    index_deinit(&builder->row_index);
}

void page_rows_deinit(PageRows *page)
{
    VEC_DEINIT(&page->processes);
    VEC_DEINIT(&page->rows);
    for (MarkKind kind = 0; kind < MARK_KINDS; kind++)
        VEC_DEINIT(&page->marks[kind]);
}

static int add_process(RowBuilder *builder, const Process *process)
{
    const Source *sources = builder->profile->sources.items;
    StringId host = sources[process->source].host;
    uint64_t hash = hash_pair(hash_pair(process->name, process->pid), host);
    INDEX_FOREACH (i, &builder->process_index, hash) {
        const Process *known = &builder->page->processes.items[i];
        if (known->name == process->name && (known->name || known->exe == process->exe) &&
            known->pid == process->pid && sources[known->source].host == host)
            return (int)i;
    }
    return INDEX_PUSH(&builder->process_index, hash, &builder->page->processes, *process);
}

static int add_row(RowBuilder *builder, PageRow row)
{
    uint64_t hash = hash_pair(hash_pair(row.node, row.event), row.process);
    INDEX_FOREACH (i, &builder->row_index, hash) {
        PageRow *known = &builder->page->rows.items[i];
        if (known->node == row.node && known->event == row.event && known->process == row.process) {
            count_add(&known->count, row.count);
            return (int)i;
        }
    }
    return INDEX_PUSH(&builder->row_index, hash, &builder->page->rows, row);
}

static int add_rows(RowBuilder *builder, CallTree *tree)
{
    const Profile *profile = builder->profile;
    TRY(call_tree_add(tree, profile, &builder->rows));
    for (size_t i = 0; i < builder->rows.count; i++) {
        const ProfileEntry *entry = &profile->entries.items[i];
        PageRow row = {builder->rows.items[i], entry->key.event, .count = entry->count};
        row.process = TRY(add_process(builder, profile_process_of(profile, entry)));
        if (!entry_is_of_step(profile, entry))
            row.count.missed = 0; /* add_missed() brings it, with its seconds */
        builder->rows.items[i] = TRY(add_row(builder, row));
    }
    return 0;
}

static int add_mark(RowBuilder *builder, MarkKind kind, uint32_t entry, uint32_t position,
                    Count count)
{
    return VEC_PUSH(&builder->page->marks[kind],
                    (Mark){builder->rows.items[entry], position, count});
}

static int add_missed(void *context, const Loss *loss, uint32_t entry, uint64_t weight)
{
    RowBuilder *builder = context;
    builder->page->rows.items[builder->rows.items[entry]].count.missed += weight;
    if (loss->key.second == SECOND_UNKNOWN || weight == 0)
        return 0;
    return add_mark(builder, MARK_TIMED, entry, loss->key.second, (Count){.missed = weight});
}

static int add_bucket(RowBuilder *builder, const TimeBucket *bucket)
{
    const Profile *profile = builder->profile;
    const ProfileEntry *entry = &profile->entries.items[bucket->entry];
    if (!entry_is_of_step(profile, entry))
        return add_mark(builder, MARK_TIMED, bucket->entry, bucket->second, bucket->count);

    uint32_t source = profile_source_of(profile, entry);
    if (profile->sources.items[source].peak_ns == 0)
        return 0;
    Count *untimed = &builder->untimed.items[bucket->entry];
    untimed->samples -= MIN(untimed->samples, bucket->count.samples);
    untimed->weight -= MIN(untimed->weight, bucket->count.weight);
    untimed->missed -= MIN(untimed->missed, bucket->count.missed);
    return add_mark(builder, MARK_PEAK, bucket->entry, source, bucket->count);
}

static int add_marks(RowBuilder *builder)
{
    const Profile *profile = builder->profile;
    VEC_FOREACH (entry, &profile->entries)
        TRY(VEC_PUSH(&builder->untimed, entry->count));
    VEC_FOREACH (bucket, &profile->buckets)
        TRY(add_bucket(builder, bucket));
    for (uint32_t i = 0; i < builder->untimed.count; i++) {
        const ProfileEntry *entry = &profile->entries.items[i];
        Count untimed = builder->untimed.items[i];
        if (entry_is_of_step(profile, entry) && (untimed.samples > 0 || untimed.missed > 0))
            TRY(add_mark(builder, MARK_EVEN, i, profile_source_of(profile, entry), untimed));
    }
    return loss_share_out(profile, add_missed, builder);
}

static int compare_marks(const void *left, const void *right)
{
    const Mark *a = left, *b = right;
    return COMPARE(a->row, b->row) ?: COMPARE(a->position, b->position);
}

static void join_marks(MarkList *marks)
{
    VEC_SORT(marks, compare_marks);
    size_t kept = 0;
    VEC_FOREACH (mark, marks) {
        if (kept > 0 && compare_marks(&marks->items[kept - 1], mark) == 0)
            count_add(&marks->items[kept - 1].count, mark->count);
        else
            marks->items[kept++] = *mark;
    }
    marks->count = kept;
}

int page_rows_build(const Profile *profile, CallTree *tree, PageRows *page)
{
    CLEANUP(builder_deinit) RowBuilder builder = {.profile = profile, .page = page};
    TRY(add_rows(&builder, tree));
    TRY(add_marks(&builder));
    for (MarkKind kind = 0; kind < MARK_KINDS; kind++)
        join_marks(&page->marks[kind]);
    return 0;
}

#include "query/analysis/row-timelines.h"

#define KEPT_MAX_BYTES (32 * MIB) /* about an hour of a busy host */

typedef struct LineMaker {
    RowTimelines *lines;
    const RankedReading *reading;
} LineMaker;

static void drop_kept(RowTimelines *lines)
{
    VEC_FOREACH (profile, &lines->kept)
        profile_deinit(profile);
    VEC_DEINIT(&lines->kept);
}

void row_timelines_deinit(RowTimelines *lines)
{
    VEC_DEINIT(&lines->rows);
    for (size_t i = 0; i < ROW_TIMELINES_MAX; i++)
        timeline_deinit(&lines->timelines[i]);
    drop_kept(lines);
}

int row_timelines_offer(RowTimelines *lines, const Selection *selection, Profile *profile)
{
    if (lines->must_read_again)
        return 0;
    lines->offered_bytes += sizeof(*profile) + catalog_bytes(&profile->catalog) +
                            VEC_BYTES(&profile->frames) + VEC_BYTES(&profile->entries) +
                            VEC_BYTES(&profile->buckets);
    if (lines->offered_bytes > KEPT_MAX_BYTES && selection_can_be_read_again(selection)) {
        lines->must_read_again = true;
        drop_kept(lines);
        return 0;
    }
    TRY(VEC_RESERVE(&lines->kept, 1));
    lines->kept.items[lines->kept.count++] = TAKE(*profile);
    return 0;
}

/* Replaces `rows` with those that an entry counts to. */
static int find_rows(const RankedReading *reading, const ProfileEntry *entry, U32Vec *rows)
{
    Ranking *ranking = reading->ranking;
    uint32_t row;
    if (ranking_is_of_code(ranking)) {
        TRY(code_index_expand(&ranking->code, entry->key.stack, rows));
        if (reading->cumulative)
            return 0;
        row = rows->items[code_index_own_position(&ranking->code, entry)];
    } else if (ranking->by == BY_CPU) {
        CpuCount cpu = {.source = profile_source_of(ranking->code.profile, entry),
                        .cpu = (uint32_t)entry->key.cpu};
        row = TRY(groups_add_cpu(&ranking->groups, &ranking->code, &cpu));
    } else {
        row = TRY(groups_add_entry(&ranking->groups, ranking->by, &ranking->code, entry));
    }
    rows->count = 0;
    return VEC_PUSH(rows, row);
}

static int add_profile(void *context, UNUSED const char *path, Profile *profile)
{
    const LineMaker *maker = context;
    const U32Vec *first_rows = &maker->lines->rows;
    size_t entries = profile->entries.count;
    AUTO_FREE bool *chosen = TRY_ALLOC(calloc(first_rows->count * entries + 1, sizeof(*chosen)));
    AUTO_VEC U32Vec rows = {0};
    TRY(code_index_begin(&maker->reading->ranking->code, profile));
    for (size_t entry = 0; entry < entries; entry++) {
        TRY(find_rows(maker->reading, &profile->entries.items[entry], &rows));
        VEC_FOREACH (row, &rows)
            for (size_t i = 0; i < first_rows->count; i++)
                chosen[i * entries + entry] |= first_rows->items[i] == *row;
    }
    for (size_t i = 0; i < first_rows->count; i++)
        TRY(timeline_add_entries(&maker->lines->timelines[i], profile, &chosen[i * entries]));
    return 0;
}

/* The first reading has named what is damaged, and the window under way has grown since. */
static int read_again(LineMaker *maker, ReadObserver *observer, Error *error)
{
    const RankedReading *reading = maker->reading;
    Selection selection = *reading->selection;
    if (reading->coverage->under_way)
        selection.until_ns = coverage_span(reading->coverage).end_ns;
    CLEANUP(coverage_deinit) Coverage coverage = {0};
    TRY(text_list_add_all(&coverage.damaged, &reading->coverage->damaged));
    return selection_read(&selection, observer, add_profile, maker, &coverage, error);
}

int row_timelines_finish(RowTimelines *lines, const RankedReading *reading, ReadObserver *observer,
                         Error *error)
{
    LineMaker maker = {lines, reading};
    TRY(ranking_sort(reading->ranking, reading->cumulative, reading->limit, &lines->rows));
    for (size_t i = 0; i < lines->rows.count; i++)
        lines->timelines[i].points_max = reading->points_max;
    if (lines->must_read_again)
        TRY(read_again(&maker, observer, error));
    VEC_FOREACH (profile, &lines->kept)
        TRY(add_profile(&maker, NULL, profile));
    for (size_t i = 0; i < lines->rows.count; i++)
        TRY(timeline_finish(&lines->timelines[i], &reading->coverage->sampled));
    return 0;
}

#include "past.h"

#include "common/base/disk.h"
#include "history/encoding/blob.h"
#include "history/store/database.h"
#include "history/store/layout.h"
#include "history/store/packing.h"
#include "history/store/reader.h"

typedef struct Day {
    Database *database;
    Contents contents;
} Day;

static void day_deinit(Day *day)
{
    database_closep(&day->database);
    contents_deinit(&day->contents);
}

static int begin_day(const char *folder, uint64_t number, Day *day, Error *error)
{
    TRY(disk_make_folders(layout_host_path(folder, MACHINE_HOST).text, 0777));
    Path path = layout_path(folder, &(StretchName){MACHINE_HOST, number}, "");
    TRY(database_create(path.text, error));
    return database_open_to_change(path.text, &day->database, error);
}

static int put_windows(Day *day, Span span, Error *error)
{
    for (uint64_t ns = span.start_ns; ns < span.end_ns; ns += NS_PER_MINUTE) {
        StoredWindow window = {.id = day->contents.windows.count + 1,
                               .span = {ns, ns + NS_PER_MINUTE},
                               .fingerprint = stable_hash_pair(ns, 0),
                               .sampled = UINT64_MAX / 3,
                               .is_recorded = true};
        TRY(database_put_window(day->database, &window, error));
        TRY(VEC_PUSH(&day->contents.windows, window));
    }
    return 0;
}

static int put_slot(Day *day, Slot slot, const Buffer *columns, Error *error)
{
    CLEANUP(profile_deinit) Profile sums = {0};
    TRY(blob_decode(columns, &sums, error));
    TRY(machine_set_time(&sums, slot.span));
    TRY(put_windows(day, slot.span, error));
    StoredPart part = {.span = slot.span,
                       .level = slot.level,
                       .is_sums = true,
                       .last_window = day->contents.windows.count};
    CLEANUP(buffer_deinit) Buffer blob = {0};
    TRY(packing_pack(&sums, &part, &blob));
    for (part.is_sums = 0; part.is_sums <= 1; part.is_sums++) {
        part.id = day->contents.parts.count + 1;
        TRY(database_put_part(day->database, &part, &blob, error));
        TRY(VEC_PUSH(&day->contents.parts, part));
    }
    return 0;
}

int past_store_hours(const char *folder, uint64_t day, const ColumnsList *hours, Error *error)
{
    CLEANUP(day_deinit) Day stored = {0};
    TRY(begin_day(folder, day, &stored, error));
    for (size_t hour = 0; hour < 24; hour++) {
        Slot slot = slot_at(LEVEL_HOUR, day * NS_PER_DAY + hour * 60 * NS_PER_MINUTE);
        TRY(put_slot(&stored, slot, &hours->items[hour % hours->count], error));
    }
    return database_commit(stored.database, &stored.contents, error);
}

int past_store_day(const char *folder, uint64_t day, const Buffer *sums, Error *error)
{
    CLEANUP(day_deinit) Day stored = {0};
    TRY(begin_day(folder, day, &stored, error));
    TRY(put_slot(&stored, slot_at(LEVEL_DAY, day * NS_PER_DAY), sums, error));
    return database_commit(stored.database, &stored.contents, error);
}

int past_load_day(const char *folder, uint64_t day, Buffer *sums, Error *error)
{
    HistoryQuery query = {.span = slot_at(LEVEL_DAY, day * NS_PER_DAY).span, .sums_suffice = true};
    CLEANUP(history_reader_freep) HistoryReader *reader = NULL;
    TRY(history_reader_open(folder, &query, &reader, error));
    if (history_part_count(reader) != 1)
        return ERROR(error, -ENODATA, "the writer has not summed a whole day");
    CLEANUP(profile_deinit) Profile profile = {0};
    TRY(history_load(reader, 0, &profile, error));
    return blob_encode(&profile, sums);
}

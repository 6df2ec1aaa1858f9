#include "support.h"

#include <ftw.h>
#include <stdio.h>

#include "common/base/hash.h"
#include "history/encoding/blob.h"

enum { FOLDERS_MAX = 64, OPEN_FOLDERS_MAX = 8, PERIOD_NS = 1000 };

static TestWindow with_defaults(TestWindow window)
{
    window.length_ns = window.length_ns ?: MINUTE;
    window.host = window.host ?: "web1";
    window.boot = window.boot ?: "boot";
    window.event = window.event ?: "cpu-clock";
    window.stacks = window.stacks ?: 4;
    return window;
}

static uint64_t stack_samples(TestWindow window, unsigned stack)
{
    return 1 + stable_hash_pair(window.start_ns, stack) % 9;
}

uint64_t window_samples(TestWindow window)
{
    uint64_t samples = 0;
    for (unsigned stack = 0; stack < with_defaults(window).stacks; stack++)
        samples += stack_samples(window, stack);
    return samples;
}

static StringId text(Profile *profile, const char *value)
{
    return (StringId)profile_add_text(profile, value);
}

static uint32_t location(Profile *profile, const char *name)
{
    Catalog *catalog = &profile->catalog;
    int module = catalog_add_module(catalog, "/bin/app", "");
    int symbol = catalog_add_symbol(
        catalog, &(Symbol){.module = (uint32_t)module, .name = text(profile, name)});
    return (uint32_t)catalog_add_location(catalog, &(Location){.symbol = (uint32_t)symbol}, NULL);
}

static void add_stack(Profile *profile, TestWindow window, unsigned stack)
{
    uint32_t frames[12] = {location(profile, "leaf")};
    for (unsigned depth = 1; depth < ARRAY_LEN(frames); depth++) {
        char name[16];
        uint64_t hash = stable_hash_pair(stable_hash_pair(window.start_ns, stack), depth);
        snprintf(name, sizeof(name), "f%u", (unsigned)(hash % 16));
        frames[depth] = location(profile, depth == ARRAY_LEN(frames) / 2 ? "outer" : name);
    }
    EntryKey key = {.stack = (uint32_t)profile_add_stack(profile, frames, ARRAY_LEN(frames), false),
                    .cpu = CPU_ANY};
    uint64_t samples = stack_samples(window, stack);
    profile_add_entry(profile, &key, (Count){.samples = samples, .weight = samples * PERIOD_NS});
}

void encode_window(TestWindow window, Buffer *columns)
{
    window = with_defaults(window);
    CLEANUP(profile_deinit)
    Profile profile = {.start_ns = window.start_ns, .end_ns = window.start_ns + window.length_ns};
    Source source = {.host = text(&profile, window.host),
                     .boot_id = text(&profile, window.boot),
                     .start_ns = profile.start_ns,
                     .end_ns = profile.end_ns,
                     .step_seconds = window.step_seconds};
    OK(VEC_PUSH(&profile.sources, source));
    OK(profile_add_event(&profile, &(ProfileEvent){.name = text(&profile, window.event),
                                                   .unit = text(&profile, UNIT_NANOSECONDS),
                                                   .period = PERIOD_NS}));
    OK(profile_add_cpu(&profile, &(CpuCount){.samples = window_samples(window)}));
    OK(profile_add_process(&profile, &(Process){.pid = 7, .name = text(&profile, "app")}));
    OK(profile_add_thread(&profile, &(Thread){.tid = 7}));
    for (unsigned stack = 0; stack < window.stacks; stack++)
        add_stack(&profile, window, stack);
    OK(blob_encode(&profile, columns));
}

static struct {
    char paths[FOLDERS_MAX][32];
    size_t count;
} folders;

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

static void remove_folders(void)
{
    for (size_t i = 0; i < folders.count; i++)
        nftw(folders.paths[i], remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS);
}

/* In memory, as thousands of fsync() calls would take minutes on a disk. */
const char *make_folder(void)
{
    ck_assert_uint_lt(folders.count, FOLDERS_MAX);
    if (folders.count == 0)
        atexit(remove_folders);
    char *path = folders.paths[folders.count++];
    snprintf(path, sizeof(folders.paths[0]), "/dev/shm/history ?%%#-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(path));
    return path;
}

void empty_folder(const char *folder)
{
    OK(nftw(folder, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS));
    OK(mkdir(folder, 0700));
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

Path stretch_path(const char *folder, uint64_t time_ns, const char *suffix)
{
    return layout_path(folder, &(StretchName){"web1", time_ns / DAY}, suffix);
}

HistoryWriter *open_writer(const char *folder)
{
    HistoryWriter *writer = NULL;
    Error error = {0};
    ck_assert_msg(history_writer_open(folder, &writer, &error) == 0, "%s", error.text);
    return writer;
}

int add_window(HistoryWriter *writer, TestWindow window, Error *error)
{
    CLEANUP(buffer_deinit) Buffer columns = {0};
    encode_window(window, &columns);
    return history_add(writer, &columns, error);
}

uint64_t add_windows(HistoryWriter *writer, TestWindow first, unsigned count)
{
    uint64_t samples = 0;
    for (TestWindow window = with_defaults(first); count-- > 0;
         window.start_ns += window.length_ns) {
        Error error = {0};
        int r = add_window(writer, window, &error);
        ck_assert_msg(r == 1, "adding gave %d: %s", r, error.text);
        samples += window_samples(window);
    }
    return samples;
}

bool holds_window(HistoryWriter *writer, TestWindow window)
{
    window = with_defaults(window);
    Span span = {window.start_ns, window.start_ns + window.length_ns};
    return OK(history_holds(writer, window.host, span, &(Error){0}));
}

void maintain(HistoryWriter *writer, HistoryLimits limits)
{
    Error error = {0};
    int r;
    while ((r = history_maintain(writer, &limits, &error)) > 0) {
    }
    ck_assert_msg(r == 0, "%s", error_text(&error, r));
}

static bool is_outer(const Profile *profile, uint32_t position)
{
    const Catalog *catalog = &profile->catalog;
    const Symbol *symbol = &catalog->symbols.items[catalog->locations.items[position].symbol];
    return text_equal(profile_text(profile, symbol->name), "outer");
}

static void count_samples(const Profile *profile, Answer *answer)
{
    VEC_FOREACH (entry, &profile->entries) {
        const Stack *stack = &profile->stacks.items[entry->key.stack];
        answer->samples += entry->count.samples;
        for (uint32_t depth = 0; depth < stack->depth; depth++)
            if (is_outer(profile, profile_frames(profile, stack)[depth]))
                answer->outer_samples += entry->count.samples;
    }
    VEC_FOREACH (total, &profile->cumulative)
        if (!total->of_module && is_outer(profile, total->location))
            answer->outer_samples += total->count.samples;
}

static void note_skipped(void *context, UNUSED const char *path, UNUSED int code,
                         const Error *error)
{
    Answer *answer = context;
    answer->skipped++;
    answer->last_skipped = *error;
}

static int ask_once(const char *folder, const HistoryQuery *query, Answer *answer, Error *error)
{
    *answer = (Answer){0};
    AUTO_READER HistoryReader *reader = NULL;
    TRY(history_reader_open(folder, query, &reader, error));
    answer->parts = history_part_count(reader);
    for (size_t i = 0; i < answer->parts; i++) {
        const HistoryPart *part = history_part(reader, i);
        answer->sums += part->is_sums;
        answer->steps += part->step_seconds > 0;
        answer->windows += part->window_count;
        CLEANUP(profile_deinit) Profile profile = {0};
        TRY(history_load(reader, i, &profile, error));
        count_samples(&profile, answer);
    }
    return 0;
}

int try_ask(const char *folder, Span span, bool sums_suffice, Answer *answer, Error *error)
{
    HistoryQuery query = {
        .span = span, .sums_suffice = sums_suffice, .skipped = note_skipped, .context = answer};
    int r;
    while ((r = ask_once(folder, &query, answer, error)) == -ESTALE) {
    }
    return r;
}

Answer ask(const char *folder, Span span, bool sums_suffice)
{
    Answer answer;
    Error error = {0};
    int r = try_ask(folder, span, sums_suffice, &answer, &error);
    ck_assert_msg(r == 0, "%s", error_text(&error, r));
    return answer;
}

void assert_samples(const char *folder, uint64_t samples)
{
    ck_assert_uint_eq(ask(folder, ALL_TIME, false).samples, samples);
    Answer summed = ask(folder, ALL_TIME, true);
    ck_assert_uint_eq(summed.samples, samples);
    ck_assert_uint_eq(summed.outer_samples, samples);
    ck_assert_uint_eq(summed.steps, 0);
}

static uint64_t walked_bytes;

static int count_entry(UNUSED const char *path, const struct stat *status, UNUSED int type)
{
    walked_bytes += (uint64_t)status->st_blocks * 512;
    return 0;
}

uint64_t folder_bytes(const char *folder)
{
    walked_bytes = 0;
    OK(ftw(folder, count_entry, OPEN_FOLDERS_MAX));
    return walked_bytes;
}

/* Compares the answers from abridged sums with those from the stacks of the same windows. */
#include "query/analysis/first-rows.h"

#include <assert.h>
#include <stdio.h>

#include "history/encoding/blob.h"
#include "history/steps/abridge.h"
#include "history/store/stretch.h"
#include "history/store/support.h"

enum { WINDOWS = 4, STACKS = 2 * ABRIDGED_FUNCTIONS, COMMON = 30, PROGRAMS = 3 };

static StringId text(Profile *profile, const char *prefix, unsigned number)
{
    char name[32];
    snprintf(name, sizeof(name), "%s%u", prefix, number);
    return OK(profile_add_text(profile, name));
}

/* Some functions have no name, some are inlined, and some have a namesake in another file. */
static uint32_t add_function(Random *random, Profile *profile, unsigned number)
{
    Catalog *catalog = &profile->catalog;
    static const char *const modules[] = {MODULE_KERNEL, "/bin/app", "[php]", "/bin/php"};
    Symbol symbol = {OK(catalog_add_module(catalog, modules[number % 4], "")),
                     text(profile, "f", number), .resolved = number % 7 != 0};
    catalog_mark_runtime(catalog, symbol.module, number % 4 == 3 ? LANGUAGE_PHP : LANGUAGE_NONE);
    symbol.file = text(profile, "file", number % 5 == 0 ? random_below(random, 2) : 0);
    Inlined inlined = {symbol.name, symbol.file, 0};
    Location location = {.inlined_count = number % 3 == 0 && random_below(random, 2)};
    if (location.inlined_count > 0)
        symbol.name = text(profile, "outer", number);
    location.symbol = OK(catalog_add_symbol(catalog, &symbol));
    return OK(catalog_add_location(catalog, &location, &inlined));
}

static void add_samples(Random *random, Profile *profile, unsigned leaf, uint64_t samples)
{
    uint32_t frames[] = {add_function(random, profile, leaf),
                         add_function(random, profile, random_below(random, COMMON))};
    EntryKey key = {.thread = random_below(random, PROGRAMS + 1),
                    .stack = OK(profile_add_stack(profile, frames, ARRAY_LEN(frames), false)),
                    .cpu = CPU_ANY,
                    .cgroup = text(profile, "/slice", random_below(random, 2))};
    OK(profile_add_entry(profile, &key, (Count){.samples = samples, .weight = 1000 * samples}));
    OK(profile_add_cpu(profile, &(CpuCount){.samples = samples}));
}

static void start_window(Profile *profile, uint64_t start_ns)
{
    *profile = (Profile){.start_ns = start_ns, .end_ns = start_ns + 5 * MINUTE};
    Source source = {text(profile, "web", 1), .start_ns = start_ns, .end_ns = profile->end_ns};
    OK(VEC_PUSH(&profile->sources, source));
    OK(profile_add_event(profile, &(ProfileEvent){.name = text(profile, "event", 0), .period = 1}));
    for (uint32_t pid = 0; pid <= PROGRAMS; pid++) {
        OK(profile_add_process(profile, &(Process){.pid = pid, .name = text(profile, "p", pid)}));
        OK(profile_add_thread(profile, &(Thread){.process = pid, .tid = pid}));
    }
}

/* It has two sums. With a `burst`, one function is the hottest of the first and rare in the other.
 */
static const char *make_history(Random *random, bool burst)
{
    const char *folder = make_folder();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    for (uint64_t window = 0; window < WINDOWS; window++) {
        CLEANUP(profile_deinit) Profile profile = {0};
        start_window(&profile, MONDAY + window * 5 * MINUTE);
        for (unsigned i = 0; i < STACKS; i++) {
            add_samples(random, &profile, COMMON + random_below(random, 2 * STACKS),
                        3 + random_below(random, 3));
            add_samples(random, &profile, random_below(random, COMMON), 1);
        }
        if (burst && (window == 0 || window == WINDOWS - 1))
            add_samples(random, &profile, 4 * STACKS + 1, window == 0 ? STACKS : 1);
        CLEANUP(buffer_deinit) Buffer columns = {0};
        OK(blob_encode(&profile, &columns));
        OK(history_add(writer, &columns, NULL));
    }
    maintain(writer, NO_LIMITS);
    return folder;
}

typedef struct Counter {
    ReadObserver observer;
    unsigned readings, skipped;
} Counter;

static void count_reading(ReadObserver *observer, size_t done, size_t total)
{
    ((Counter *)observer)->readings += done == total;
}

static void count_skipped(ReadObserver *observer, UNUSED const char *path, UNUSED int code,
                          UNUSED const Error *error)
{
    ((Counter *)observer)->skipped++;
}

typedef struct Question {
    Grouping by;
    FirstRows rows;
    const char *comm, *cgroup;
    bool with_idle, native;
} Question;

static void describe_row(const Ranking *ranking, uint32_t position, Buffer *out)
{
    const RankRow *row = &ranking->rows.items[position];
    buffer_printf(out, "%ju %ju %ju %ju %ju ", row->own.samples, row->own.weight,
                  row->cumulative.samples, row->cumulative.weight, row->processes);
    if (ranking_is_of_code(ranking)) {
        const CodeKey *key = &ranking->code.keys.items[position];
        code_index_name_module(&ranking->code, key->module, out);
        buffer_printf(out, " %s %s\n", ranking_text(ranking, key->name),
                      ranking_text(ranking, key->file));
    } else {
        const Group *group = &ranking->groups.list.items[position];
        buffer_printf(out, "%s %s\n", ranking_text(ranking, group->name),
                      ranking_text(ranking, group->cgroup));
    }
}

static int add_profile(void *ranking, UNUSED const char *path, Profile *profile)
{
    return ranking_add(ranking, profile);
}

static Counter answer(const char *folder, Question question, Needs needs, Buffer *out)
{
    CLEANUP(selection_deinit)
    Selection selection = {
        .needs = needs, .without_idle = !question.with_idle, .without_runtime = !question.native};
    buffer_append_text(&selection.history_folder, folder);
    if (question.comm)
        OK(text_list_add(&selection.comms, question.comm));
    if (question.cgroup)
        OK(text_list_add(&selection.cgroups, question.cgroup));

    Counter counter = {.observer = {count_reading, count_skipped}};
    CLEANUP(ranking_freep) Ranking *ranking = NULL;
    CLEANUP(coverage_deinit) Coverage coverage = {0};
    if (needs == NEEDS_SUMS) {
        CLEANUP(resource_table_deinit) ResourceTable resources = {0};
        OK(first_rows_read(&selection, question.rows, &counter.observer, &ranking, &resources,
                           &coverage, NULL));
    } else {
        OK(ranking_new(question.by, NULL, &ranking));
        OK(selection_read(&selection, &counter.observer, add_profile, ranking, &coverage, NULL));
    }
    AUTO_VEC U32Vec rows = {0};
    OK(ranking_sort(ranking, question.rows.cumulative, question.rows.limit, &rows));
    ck_assert_uint_gt(rows.count, 0);
    buffer_printf(out, "%ju %ju %ju %d\n", coverage.samples, coverage.unnamed.samples,
                  coverage.idle, ranking->has_kernel_names);
    VEC_FOREACH (row, &rows)
        describe_row(ranking, *row, out);
    return counter;
}

static Counter assert_exact(const char *folder, Question question)
{
    CLEANUP(buffer_deinit) Buffer expected = {0}, actual = {0};
    answer(folder, question, NEEDS_STACKS, &expected);
    Needs needs = question.by == BY_SYMBOL ? NEEDS_SUMS : NEEDS_MODULE_SUMS;
    Counter counter = answer(folder, question, needs, &actual);
    ck_assert_msg(text_equal(actual.data, expected.data), "%.1500s\nis not\n%.1500s", actual.data,
                  expected.data);
    return counter;
}

START_TEST(the_first_rows_are_exact_at_any_limit)
{
    Random random = random_seeded();
    const char *folder = make_history(&random, false);
    ck_assert_uint_eq(assert_exact(folder, (Question){.rows.limit = COMMON / 2}).readings, 1);
    ck_assert_uint_eq(assert_exact(folder, (Question){.rows.limit = STACKS}).readings, 2);
    ck_assert_uint_eq(assert_exact(folder, (Question){.rows.limit = 0}).readings, 1);
    for (size_t limit = COMMON; limit < STACKS; limit *= 3) {
        FirstRows rows = {random_below(&random, 2), limit + random_below(&random, COMMON)};
        assert_exact(folder, (Question){.rows = rows,
                                        .with_idle = random_below(&random, 2),
                                        .native = limit / COMMON % 4 == 1});
    }
}
END_TEST

START_TEST(a_function_that_some_sums_left_out_gets_their_samples_too)
{
    Random random = random_seeded();
    const char *folder = make_history(&random, true);
    Question question = {.rows.limit = 3, .with_idle = true};
    ck_assert_uint_eq(assert_exact(folder, question).readings, 2);
}
END_TEST

START_TEST(programs_cgroups_and_modules_are_exact_and_can_be_selected)
{
    Random random = random_seeded();
    const char *folder = make_history(&random, false);
    assert_exact(folder, (Question){BY_PROGRAM, .cgroup = "/slice1"});
    assert_exact(folder, (Question){BY_CGROUP, .with_idle = true});
    assert_exact(folder, (Question){BY_MODULE, .comm = "p2"});
    assert_exact(folder, (Question){BY_MODULE, .native = true});
    assert_exact(folder, (Question){BY_SYMBOL, .rows.limit = 3, .comm = "p2"});
    assert_exact(folder, (Question){BY_SYMBOL, .rows.limit = 3, .cgroup = "/slice1"});
}
END_TEST

/* Changes the last byte of the abridged forms of the first sums. */
static void damage_sums(const char *folder)
{
    CLEANUP(stretch_deinit) Stretch stretch = {.path = stretch_path(folder, MONDAY, "")};
    OK(database_read_contents(stretch.path.text, &stretch.contents, NULL));
    StoredPart *sums = stretch.contents.parts.items;
    assert(sums);
    while (!sums->is_sums)
        sums++;
    ck_assert_uint_gt(sums->abridged_bytes, 0);
    CLEANUP(database_closep) Database *database = NULL;
    OK(database_open_to_change(stretch.path.text, &database, NULL));
    CLEANUP(buffer_deinit) Buffer blob = {0};
    OK(database_read_blob(database, sums, &blob, NULL));
    blob.data[sums->abridged_bytes - 1] ^= 1;
    OK(database_put_part(database, sums, &blob, NULL));
    OK(database_commit(database, &stretch.contents, NULL));
}

START_TEST(damaged_sums_are_named_once_and_their_windows_answer)
{
    Random random = random_seeded();
    const char *folder = make_history(&random, false);
    damage_sums(folder);
    Counter counter = assert_exact(folder, (Question){.rows.limit = STACKS});
    ck_assert_uint_eq(counter.readings, 2);
    ck_assert_uint_eq(counter.skipped, 1);
}
END_TEST

UNIT_TESTS(the_first_rows_are_exact_at_any_limit,
           a_function_that_some_sums_left_out_gets_their_samples_too,
           programs_cgroups_and_modules_are_exact_and_can_be_selected,
           damaged_sums_are_named_once_and_their_windows_answer)

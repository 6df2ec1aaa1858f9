/* Asks a history and the snapshots that it was made of the same random questions. */
#include <fcntl.h>
#include <stdio.h>

#include "export/xml/random-profile.h"
#include "export/xml/writer.h"
#include "history/store/stretch.h"
#include "history/store/support.h"
#include "query/analysis/ranking.h"
#include "query/analysis/timeline.h"
#include "query/selection/import.h"
#include "query/selection/read.h"

enum { WINDOWS = 40, ENTRIES = 24, QUESTIONS = 60 };

static void ignore_progress(UNUSED ReadObserver *observer, UNUSED size_t done, UNUSED size_t total)
{
}

static void fail_on_skip(UNUSED ReadObserver *observer, const char *path, int code,
                         const Error *error)
{
    ck_abort_msg("%s: %s", path, error_text(error, code));
}

#define OBSERVER (&(ReadObserver){ignore_progress, fail_on_skip})

/* The same windows in two forms. */
typedef struct Recording {
    const char *snapshots, *history;
    Span spans[WINDOWS];
} Recording;

/* A function without a file joins the first of its namesakes that is read, so all get one. */
static void give_files(Profile *profile)
{
    StringId file = OK(profile_add_text(profile, "/src/main"));
    VEC_FOREACH (symbol, &profile->catalog.symbols)
        symbol->file = symbol->file ?: file;
    VEC_FOREACH (inlined, &profile->catalog.inlined)
        inlined->file = inlined->file ?: file;
}

static void lose_samples(Random *random, Profile *profile)
{
    CpuCount *cpu = &profile->cpus.items[0];
    cpu->lost = 1 + random_below(random, 5);
    LossKey key = {.event = cpu->event, .second = random_below(random, RANDOM_SECONDS)};
    OK(profile_add_loss(profile, &(Loss){key, cpu->lost, .weight = 1000000 * cpu->lost}));
}

static Span write_snapshot(Random *random, const char *folder, uint64_t window)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    random_profile(random, window, ENTRIES, &profile);
    give_files(&profile);
    if (random_below(random, 4) == 0)
        lose_samples(random, &profile);
    SnapshotName name = {profile.start_ns / NS_PER_S, profile.end_ns / NS_PER_S, "", window + 1};
    snprintf(name.host, sizeof(name.host), "web%d", random_below(random, 4) == 0 ? 2 : 1);
    profile.sources.items[0].host = OK(profile_add_text(&profile, name.host));

    Path path =
        path_with_suffix(path_with_suffix(folder, "/").text, snapshot_name_format(&name).text);
    AUTO_CLOSE int fd = OK(open(path.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    OK(xml_write(&profile, fd, COMPRESSION_GZIP, NULL));
    return (Span){profile.start_ns, profile.end_ns};
}

/* Imports the snapshots that start before a time. */
static ImportCounts import(const Recording *recording, uint64_t until_ns, HistoryLimits limits)
{
    CLEANUP(selection_deinit) Selection selection = {.until_ns = until_ns};
    OK(text_list_add(&selection.paths, recording->snapshots));
    CLEANUP(file_list_deinit) FileList list = {0};
    OK(file_list_find(&selection, OBSERVER, &list, NULL));
    AUTO_WRITER HistoryWriter *writer = open_writer(recording->history);
    ImportCounts counts = {0};
    OK(import_files(&list, writer, &limits, OBSERVER, &counts, NULL));
    return counts;
}

/* Most windows follow each other, and some lie minutes, hours or half a day apart. */
static Recording record(Random *random)
{
    static const uint64_t strides[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 20, 20, 60, 300, 4000};
    Recording recording = {make_folder(), make_folder(), {{0}}};
    uint64_t window = 0;
    for (size_t i = 0; i < WINDOWS; i++) {
        recording.spans[i] = write_snapshot(random, recording.snapshots, window);
        window += strides[random_below(random, ARRAY_LEN(strides))];
    }
    return recording;
}

/* Coarsens the oldest windows of each day, and some of their steps again. */
static void age(Random *random, const Recording *recording)
{
    AUTO_VEC HistoryFileList files = {0};
    OK(layout_list(recording->history, NULL, NULL, &files, NULL));
    VEC_FOREACH (file, &files) {
        CLEANUP(stretch_deinit)
        Stretch stretch = {.path = layout_path(recording->history, &file->name, "")};
        OK(database_read_contents(stretch.path.text, &stretch.contents, NULL));
        for (unsigned round = 1; round <= LEVEL_COUNT; round++) {
            Slot slot;
            if (contents_find_coarsenable(&stretch.contents,
                                          random_below(random, round) % LEVEL_DAY, &slot))
                OK(stretch_coarsen(&stretch, slot, ENTRIES / 4, NULL));
        }
    }
    AUTO_WRITER HistoryWriter *writer = open_writer(recording->history);
    maintain(writer, NO_LIMITS);
}

typedef struct Question {
    Grouping by;
    Span span;
    const char *event, *host, *cgroup, *comm;
    bool has_timeline;
} Question;

static const char *sometimes(Random *random, const char *value)
{
    return random_below(random, 4) == 0 ? value : NULL;
}

static Question random_question(Random *random, const Recording *recording)
{
    size_t first = random_below(random, WINDOWS);
    size_t last = first + random_below(random, WINDOWS - first);
    Question question = {.by = random_below(random, BY_PROGRAM + 1),
                         .span = {recording->spans[first].start_ns, recording->spans[last].end_ns}};
    question.span.start_ns += random_below(random, RANDOM_SECONDS / 2) * NS_PER_S;
    question.span.end_ns -= random_below(random, RANDOM_SECONDS / 2) * NS_PER_S;
    question.event = random_below(random, 2) ? "a" : "b";
    question.host = sometimes(random, "web1");
    question.cgroup = sometimes(random, "/a.service");
    question.comm = sometimes(random, "*a*");
    question.has_timeline = random_below(random, 4) == 0;
    return question;
}

/* Digests in which order plays no part, and what the answer says of itself. */
typedef struct Figures {
    uint64_t own, cumulative, seconds;
    uint64_t samples, lost, missed, duration_ns, files;
    uint32_t step_seconds;
    uint64_t thinned;
} Figures;

typedef struct Asker {
    Ranking *ranking;
    Timeline timeline;
} Asker;

static void asker_deinit(Asker *asker)
{
    ranking_free(asker->ranking);
    timeline_deinit(&asker->timeline);
}

static int add_profile(void *context, UNUSED const char *path, Profile *profile)
{
    Asker *asker = context;
    TRY(ranking_add(asker->ranking, profile));
    return timeline_add(&asker->timeline, profile);
}

static uint64_t mix_text(uint64_t hash, const Ranking *ranking, StringId id)
{
    const char *text = ranking_text(ranking, id);
    return hash_pair(hash, hash_bytes(text, strlen(text)));
}

static uint64_t hash_row(const Ranking *ranking, size_t row)
{
    if (ranking_is_of_code(ranking)) {
        const CodeKey *key = &ranking->code.keys.items[row];
        uint64_t hash = mix_text(key->line, ranking, ranking->code.modules.items[key->module].path);
        const char *file = basename(ranking_text(ranking, key->file));
        hash = hash_pair(hash, hash_bytes(file, strlen(file)));
        return mix_text(hash, ranking, key->name);
    }
    const Group *group = &ranking->groups.list.items[row];
    uint64_t hash = hash_pair(hash_pair(group->pid, group->tid), (uint64_t)group->cpu);
    hash = mix_text(mix_text(hash, ranking, group->host), ranking, group->cgroup);
    return mix_text(hash, ranking, group->name);
}

static uint64_t digest(uint64_t hash, Count count)
{
    return hash * count.samples + hash_pair(hash, 1) * count.weight;
}

static void add_if_given(TextList *list, const char *value)
{
    if (value)
        OK(text_list_add(list, value));
}

/* Either folder may be NULL. */
static Figures ask_of(const Question *question, const char *snapshots, const char *history)
{
    Needs sums = question->by == BY_SYMBOL ? NEEDS_SUMS : NEEDS_MODULE_SUMS;
    bool sums_suffice = grouping_is_summed(question->by, SAMPLE_ON_CPU) && !question->has_timeline;
    CLEANUP(selection_deinit)
    Selection selection = {.needs = sums_suffice ? sums : NEEDS_STACKS,
                           .since_ns = question->span.start_ns,
                           .until_ns = question->span.end_ns};
    add_if_given(&selection.paths, snapshots);
    add_if_given(&selection.events, question->event);
    add_if_given(&selection.hosts, question->host);
    add_if_given(&selection.cgroups, question->cgroup);
    add_if_given(&selection.comms, question->comm);
    buffer_append_text(&selection.history_folder, history ?: "");

    CLEANUP(asker_deinit) Asker asker = {0};
    OK(ranking_new(question->by, NULL, &asker.ranking));
    CLEANUP(coverage_deinit) Coverage coverage = {0};
    int r = selection_read(&selection, OBSERVER, add_profile, &asker, &coverage, NULL);
    ck_assert(r == 0 || r == -ENODATA);

    Figures figures = {.samples = coverage.samples,
                       .lost = coverage.lost,
                       .missed = coverage.total.missed,
                       .duration_ns = coverage_duration_ns(&coverage),
                       .files = coverage.files,
                       .step_seconds = coverage.step_seconds,
                       .thinned = coverage.thinned};
    for (size_t i = 0; i < asker.ranking->rows.count; i++) {
        const RankRow *row = &asker.ranking->rows.items[i];
        if (row->own.samples + row->cumulative.samples == 0)
            continue;
        figures.own += digest(hash_row(asker.ranking, i), row->own);
        figures.cumulative += digest(hash_row(asker.ranking, i), row->cumulative);
    }
    VEC_FOREACH (point, &asker.timeline.points)
        figures.seconds +=
            question->has_timeline ? digest(hash_pair(0, point->second), point->count) : 0;
    return figures;
}

static void assert_same_totals(Figures actual, Figures expected)
{
    ck_assert_uint_eq(actual.samples, expected.samples);
    ck_assert_uint_eq(actual.lost, expected.lost);
    ck_assert_double_eq_tol(actual.missed, expected.missed,
                            WINDOWS * ENTRIES); /* shares are rounded */
    ck_assert_uint_eq(actual.duration_ns, expected.duration_ns);
    ck_assert_uint_eq(actual.files, expected.files);
    ck_assert_uint_eq(actual.own, expected.own);
}

/* Asks the history, and with it `snapshots` unless that is NULL. */
static void assert_exact_answers(Random *random, const Recording *recording, const char *snapshots)
{
    uint64_t samples = 0;
    for (int i = 0; i < QUESTIONS; i++) {
        Question question = random_question(random, recording);
        Figures expected = ask_of(&question, recording->snapshots, NULL);
        Figures actual = ask_of(&question, snapshots, recording->history);
        assert_same_totals(actual, expected);
        ck_assert_uint_eq(actual.cumulative, expected.cumulative);
        ck_assert_uint_eq(actual.seconds, expected.seconds);
        ck_assert_uint_eq(actual.step_seconds + actual.thinned, 0);
        samples += actual.samples;
    }
    ck_assert_uint_gt(samples, 0);
}

START_TEST(a_history_answers_as_its_snapshots_do)
{
    Random random = random_seeded();
    Recording recording = record(&random);
    ck_assert_uint_eq(import(&recording, 0, NO_LIMITS).added, WINDOWS);
    ck_assert_uint_gt(ask(recording.history, ALL_TIME, true).sums, 0);
    assert_exact_answers(&random, &recording, NULL);
}
END_TEST

START_TEST(snapshots_add_what_the_history_lacks_and_nothing_counts_twice)
{
    Random random = random_seeded();
    Recording recording = record(&random);
    ck_assert_uint_eq(import(&recording, recording.spans[WINDOWS / 2].start_ns, NO_LIMITS).added,
                      WINDOWS / 2);
    assert_exact_answers(&random, &recording, recording.snapshots);
    ck_assert_uint_eq(import(&recording, 0, NO_LIMITS).known, WINDOWS / 2);
}
END_TEST

START_TEST(no_answer_is_thinned_while_its_snapshots_remain)
{
    Random random = random_seeded();
    Recording recording = record(&random);
    import(&recording, 0, NO_LIMITS);
    age(&random, &recording);
    assert_exact_answers(&random, &recording, recording.snapshots);
}
END_TEST

START_TEST(totals_stay_exact_after_ageing)
{
    Random random = random_seeded();
    Recording recording = record(&random);
    import(&recording, 0, NO_LIMITS);
    age(&random, &recording);
    for (int i = 0; i < QUESTIONS; i++) {
        Question question = random_question(&random, &recording);
        question.span = (Span){0};
        if (!grouping_is_summed(question.by, SAMPLE_ON_CPU))
            continue;
        Figures expected = ask_of(&question, recording.snapshots, NULL);
        Figures actual = ask_of(&question, NULL, recording.history);
        assert_same_totals(actual, expected);
        ck_assert(actual.cumulative == expected.cumulative || actual.thinned > 0);
        if (question.has_timeline && !question.host)
            ck_assert_uint_ge(actual.step_seconds, 600);
    }
}
END_TEST

START_TEST(neighbouring_spans_part_a_steps_samples_exactly)
{
    Random random = random_seeded();
    Recording recording = record(&random);
    import(&recording, 0, NO_LIMITS);
    age(&random, &recording);
    for (int i = 0; i < QUESTIONS / 4; i++) {
        Question early = random_question(&random, &recording);
        Question late = early;
        Question whole = early;
        early.span = (Span){0, whole.span.start_ns};
        late.span = (Span){whole.span.start_ns, 0};
        whole.span = (Span){0};
        ck_assert_uint_eq(ask_of(&early, NULL, recording.history).samples +
                              ask_of(&late, NULL, recording.history).samples,
                          ask_of(&whole, recording.snapshots, NULL).samples);
    }
}
END_TEST

static int forget_the_last_window(void *context, UNUSED const char *path, UNUSED Profile *profile)
{
    const Recording *recording = TAKE(*(const Recording **)context);
    if (recording) {
        AUTO_WRITER HistoryWriter *writer = open_writer(recording->history);
        OK(history_forget(writer, recording->spans[WINDOWS - 1], &(Span){0}, NULL));
    }
    return 0;
}

START_TEST(a_question_starts_again_if_the_writer_takes_away_what_it_meant_to_read)
{
    Random random = random_seeded();
    Recording recording = record(&random);
    import(&recording, 0, NO_LIMITS);
    CLEANUP(selection_deinit) Selection selection = {0};
    buffer_append_text(&selection.history_folder, recording.history);
    CLEANUP(coverage_deinit) Coverage coverage = {0};
    const Recording *pending = &recording;
    ck_assert_int_eq(
        selection_read(&selection, OBSERVER, forget_the_last_window, &pending, &coverage, NULL),
        -ERESTART);
}
END_TEST

static int prune_all(void *context, UNUSED const char *path, UNUSED Profile *profile)
{
    VEC_FOREACH (file, &((FileList *)context)->files)
        unlink(file->path);
    return 0;
}

START_TEST(a_question_starts_again_if_snapshots_that_stood_for_a_step_are_pruned)
{
    enum { MORE_THAN_STAY_OPEN = 120 };
    Random random = random_seeded();
    Recording recording = {make_folder(), make_folder(), {{0}}};
    for (uint64_t window = 0; window < MORE_THAN_STAY_OPEN; window++)
        write_snapshot(&random, recording.snapshots, window);
    import(&recording, 0, NO_LIMITS);
    for (int i = 0; i < 4; i++)
        age(&random, &recording);

    CLEANUP(selection_deinit) Selection selection = {0};
    OK(text_list_add(&selection.paths, recording.snapshots));
    buffer_append_text(&selection.history_folder, recording.history);
    CLEANUP(file_list_deinit) FileList list = {0};
    OK(file_list_find(&selection, OBSERVER, &list, NULL));
    CLEANUP(coverage_deinit) Coverage coverage = {0};
    ck_assert_int_eq(selection_read(&selection, OBSERVER, prune_all, &list, &coverage, NULL),
                     -ERESTART);
}
END_TEST

UNIT_TESTS(a_history_answers_as_its_snapshots_do,
           snapshots_add_what_the_history_lacks_and_nothing_counts_twice,
           no_answer_is_thinned_while_its_snapshots_remain, totals_stay_exact_after_ageing,
           neighbouring_spans_part_a_steps_samples_exactly,
           a_question_starts_again_if_the_writer_takes_away_what_it_meant_to_read,
           a_question_starts_again_if_snapshots_that_stood_for_a_step_are_pruned)

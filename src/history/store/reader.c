#include "history/store/reader.h"

#include "history/steps/abridge.h"
#include "history/store/stretch.h"

#define MISPLACED_REMEDY "move it back, or if it is a copy, out of the history"

enum { LOAD_TRIES = 20 }; /* each ends early only if the writer changes that very stretch */

typedef struct ChosenPart {
    HistoryPart public;
    StoredPart stored, reference;
    size_t first_window;
} ChosenPart;

struct HistoryReader {
    VEC(ChosenPart) parts;
    VEC(HistoryWindow) windows;
    TextList texts; /* the parts' hosts and paths */
    bool without_functions;
    uint32_t skipped_kinds;
    const FunctionList *whole_functions;
};

void history_reader_free(HistoryReader *reader)
{
    if (!reader)
        return;
    VEC_DEINIT(&reader->parts);
    VEC_DEINIT(&reader->windows);
    text_list_deinit(&reader->texts);
    free(reader);
}

static int list_files(const char *folder, const HistoryQuery *query, HistoryFileList *files,
                      Error *error)
{
    TRY(layout_check_folder(folder, error));
    TRY(layout_list(folder, query->wants_host, query->context, files, error));
    VEC_FOREACH (file, files) {
        if (!file->failure || !query->skipped)
            continue;
        Path path = layout_host_path(folder, file->name.host);
        Error cause = {0};
        error_format(&cause, file->failure, "cannot read %s: %m", path.text);
        query->skipped(query->context, path.text, file->failure, &cause);
    }
    return 0;
}

static bool is_stretch(const HistoryFile *file)
{
    return !file->failure && !file->suffix[0];
}

/* A stretch's other files follow it in the list. */
static bool is_marked_long(const HistoryFileList *files, const HistoryFile *file)
{
    for (const HistoryFile *next = file + 1;
         next < files->items + files->count && stretch_name_compare(&next->name, &file->name) == 0;
         next++)
        if (text_equal(next->suffix, SUFFIX_LONG))
            return true;
    return false;
}

static bool may_overlap(const HistoryFileList *files, const HistoryFile *file, Span span)
{
    return file->name.day * NS_PER_DAY < span.end_ns &&
           (span.start_ns < stretch_usual_end_ns(&file->name) || is_marked_long(files, file));
}

/* Leaves the contents empty if the stretch is skipped, or has just been erased. */
static int read_or_skip(const HistoryQuery *query, Stretch *stretch, Error *error)
{
    Error cause = {0};
    int r = database_read_contents(stretch->path.text, &stretch->contents, &cause);
    if (r == -ENOMEM)
        return ERROR(error, r, "%s", error_text(&cause, r));
    if (r < 0 && r != -ENOENT && query->skipped)
        query->skipped(query->context, stretch->path.text, r, &cause);
    return 0;
}

/* A stretch under another name is most likely a copy, whose windows would count twice. */
static bool skip_if_misdated(const HistoryQuery *query, const Stretch *stretch, uint64_t day)
{
    const StoredWindowList *windows = &stretch->contents.windows;
    if (windows->count == 0 || windows->items[0].span.start_ns / NS_PER_DAY == day)
        return false;
    Error cause = {0};
    error_format(&cause, -EBADMSG, "%s holds another day than its name says; " MISPLACED_REMEDY,
                 stretch->path.text);
    if (query->skipped)
        query->skipped(query->context, stretch->path.text, -EBADMSG, &cause);
    return true;
}

/* Likewise, but only a blob tells its host. */
static int check_host(const HistoryPart *part, const Profile *profile, Error *error)
{
    VEC_FOREACH (source, &profile->sources)
        if (!text_equal(profile_text(profile, source->host), part->host))
            return ERROR(error, -EBADMSG, "%s belongs to the host \"%s\"; " MISPLACED_REMEDY,
                         part->path, profile_text(profile, source->host));
    return 0;
}

static uint32_t coarsest_step_under(const Contents *contents, const StoredPart *sums)
{
    uint64_t level = LEVEL_WINDOW;
    VEC_FOREACH (part, &contents->parts)
        if (!part->is_sums && spans_overlap(part->span, sums->span))
            level = MAX(level, part->level);
    return level_seconds(level);
}

static int add_part(HistoryReader *reader, const Contents *contents, const StoredPart *stored)
{
    char **texts = &reader->texts.items[reader->texts.count - 2];
    ChosenPart part = {
        .public = {.host = texts[0],
                   .path = texts[1],
                   .span = stored->span,
                   .step_seconds = stored->is_sums ? 0 : level_seconds(stored->level),
                   .summed_step_seconds =
                       stored->is_sums ? coarsest_step_under(contents, stored) : 0,
                   .is_sums = stored->is_sums},
        .stored = *stored,
        .first_window = reader->windows.count,
    };
    const StoredPart *reference =
        stored->reference ? contents_find_part(contents, stored->reference) : NULL;
    if (reference)
        part.reference = *reference;
    PART_FOREACH_WINDOW (window, contents, stored)
        TRY(VEC_PUSH(&reader->windows,
                     (HistoryWindow){window->span, window->fingerprint, window->sampled}));
    part.public.window_count = reader->windows.count - part.first_window;
    return VEC_PUSH(&reader->parts, part);
}

static int add_stretch(HistoryReader *reader, const char *folder, const StretchName *name,
                       const HistoryQuery *query, Error *error)
{
    CLEANUP(stretch_deinit) Stretch stretch = {.path = layout_path(folder, name, "")};
    TRY(read_or_skip(query, &stretch, error));
    if (skip_if_misdated(query, &stretch, name->day))
        return 0;
    AUTO_VEC StoredPartList parts = {0};
    TRY(query->sums_suffice && query->smallest_sums
            ? contents_cover_span_finely(&stretch.contents, query->span, &parts)
            : contents_cover_span(&stretch.contents, query->span, query->sums_suffice, &parts));
    TRY(text_list_add(&reader->texts, name->host));
    TRY(text_list_add(&reader->texts, stretch.path.text));
    VEC_FOREACH (part, &parts)
        TRY(add_part(reader, &stretch.contents, part));
    return 0;
}

static int compare_parts(const void *left, const void *right)
{
    const ChosenPart *a = left, *b = right;
    return COMPARE(a->stored.span.start_ns, b->stored.span.start_ns)
               ?: COMPARE(a->first_window, b->first_window);
}

int history_reader_open(const char *folder, const HistoryQuery *query, HistoryReader **out,
                        Error *error)
{
    AUTO_VEC HistoryFileList files = {0};
    TRY(list_files(folder, query, &files, error));
    CLEANUP(history_reader_freep) HistoryReader *reader = TRY_ALLOC(calloc(1, sizeof(*reader)));
    reader->without_functions = query->without_functions;
    reader->skipped_kinds = query->skipped_kinds;
    reader->whole_functions = query->whole_functions;
    VEC_FOREACH (file, &files)
        if (is_stretch(file) && may_overlap(&files, file, query->span))
            TRY(add_stretch(reader, folder, &file->name, query, error));

    VEC_SORT(&reader->parts, compare_parts);
    VEC_FOREACH (part, &reader->parts)
        part->public.windows = &reader->windows.items[part->first_window];
    *out = TAKE(reader);
    return 0;
}

size_t history_part_count(const HistoryReader *reader)
{
    return reader->parts.count;
}

const HistoryPart *history_part(const HistoryReader *reader, size_t position)
{
    return &reader->parts.items[position].public;
}

/* Returns 1 if its stretch still lists the part just as it was. */
static int is_current(const ChosenPart *part, Error *error)
{
    CLEANUP(contents_deinit) Contents contents = {0};
    int r = database_read_contents(part->public.path, &contents, error);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    const StoredPart *now = contents_find_part(&contents, part->stored.id);
    return now && memcmp(now, &part->stored, sizeof(*now)) == 0;
}

/* Whole sums are abridged anew, as a question's memory would grow with all their functions. */
static int load_with_functions(const HistoryReader *reader, const ChosenPart *part,
                               Profile *profile, Error *error)
{
    const FunctionList *wanted = reader->whole_functions;
    TRY(stretch_load_abridged(part->public.path, &part->stored, FORM_WITHOUT_PROGRAMS,
                              reader->skipped_kinds, profile, error));
    if (!TRY(abridged_may_lack(profile, wanted)))
        return 0;
    profile_deinit(profile);
    *profile = (Profile){0};
    TRY(stretch_load(part->public.path, &part->stored, NULL, reader->skipped_kinds, profile,
                     error));
    CLEANUP(abridger_freep) Abridger *abridger = NULL;
    TRY(abridger_new(profile, &abridger));
    return abridger_drop_programs(abridger, wanted);
}

static int load_once(const HistoryReader *reader, const ChosenPart *part, Profile *profile,
                     Error *error)
{
    const char *path = part->public.path;
    if (part->stored.abridged_bytes > 0 && reader->without_functions)
        return stretch_load_abridged(path, &part->stored, FORM_WITHOUT_FUNCTIONS,
                                     reader->skipped_kinds, profile, error);
    if (part->stored.abridged_bytes > 0 && reader->whole_functions)
        return load_with_functions(reader, part, profile, error);
    return stretch_load(path, &part->stored, part->reference.id ? &part->reference : NULL,
                        reader->skipped_kinds, profile, error);
}

int history_load(HistoryReader *reader, size_t position, Profile *profile, Error *error)
{
    const ChosenPart *part = &reader->parts.items[position];
    const char *path = part->public.path;
    for (int tries = 0; tries < LOAD_TRIES; tries++) {
        uint64_t state = database_state(path);
        int r = load_once(reader, part, profile, error);
        if (r >= 0)
            return check_host(&part->public, profile, error);
        profile_deinit(profile);
        *profile = (Profile){0};

        Error cause = {0};
        int current = is_current(part, &cause);
        if (current < 0)
            return ERROR(error, current, "%s", error_text(&cause, current));
        if (!current)
            break;
        if (tries > 0 && database_state(path) == state)
            return r;
    }
    return ERROR(error, -ESTALE, "%s changed while it was read; try again", path);
}

int history_spans(const char *folder, SpanList *spans, Error *error)
{
    HistoryQuery all = {0};
    AUTO_VEC HistoryFileList files = {0};
    TRY(list_files(folder, &all, &files, error));
    VEC_FOREACH (file, &files) {
        if (!is_stretch(file))
            continue;
        CLEANUP(stretch_deinit) Stretch stretch = {.path = layout_path(folder, &file->name, "")};
        TRY(read_or_skip(&all, &stretch, error));
        VEC_FOREACH (window, &stretch.contents.windows)
            if (!window->is_erased)
                TRY(span_list_add(spans, window->span));
    }
    return 0;
}

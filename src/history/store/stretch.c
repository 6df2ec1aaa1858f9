#include "history/store/stretch.h"

#include "history/encoding/blob.h"
#include "history/steps/coarsen.h"
#include "history/steps/sums.h"

#define AUTO_BUFFER CLEANUP(buffer_deinit)
#define AUTO_DATABASE CLEANUP(database_closep)
#define AUTO_PROFILE CLEANUP(profile_deinit)

static int name_stretch(const char *path, int code, Error *error)
{
    if (code == -EBADMSG)
        return ERROR(error, code, "%s is damaged: %s", path, error ? error_text(error, code) : "");
    if (code == -EPROTONOSUPPORT)
        return ERROR(error, code, "%s is from a newer release of perfsnap; upgrade to read it",
                     path);
    return code;
}

/* `shared` has the columns of the part's reference, or is NULL. */
static int read_part(const char *path, const StoredPart *part, const Buffer *shared,
                     Buffer *columns, Error *error)
{
    AUTO_BUFFER Buffer blob = {0};
    AUTO_DATABASE Database *database = NULL;
    TRY(database_open_to_read(path, &database, error));
    TRY(database_read_blob(database, part, &blob, error));
    int r = part->abridged_bytes > 0 ? packing_unpack(&blob, FORM_WHOLE, columns, error)
                                     : blob_decompress(&blob, shared, columns, error);
    return name_stretch(path, r, error);
}

static int read_columns(const char *path, const StoredPart *part, const StoredPart *reference,
                        Buffer *columns, Error *error)
{
    AUTO_BUFFER Buffer shared = {0};
    if (reference)
        TRY(read_part(path, reference, NULL, &shared, error));
    return read_part(path, part, reference ? &shared : NULL, columns, error);
}

int stretch_load(const char *path, const StoredPart *part, const StoredPart *reference,
                 uint32_t skipped_kinds, Profile *profile, Error *error)
{
    AUTO_BUFFER Buffer columns = {0};
    TRY(read_columns(path, part, reference, &columns, error));
    return name_stretch(path, blob_decode_without(&columns, skipped_kinds, profile, error), error);
}

int stretch_load_abridged(const char *path, const StoredPart *part, Form form,
                          uint32_t skipped_kinds, Profile *profile, Error *error)
{
    AUTO_DATABASE Database *database = NULL;
    TRY(database_open_to_read(path, &database, error));
    AUTO_BUFFER Buffer blob = {0}, columns = {0};
    TRY(database_read_abridged(database, part, &blob, error));
    TRY(name_stretch(path, packing_unpack(&blob, form, &columns, error), error));
    return name_stretch(path, blob_decode_without(&columns, skipped_kinds, profile, error), error);
}

static const StoredPart *reference_of(const Stretch *stretch, const StoredPart *part)
{
    return part->reference ? contents_find_part(&stretch->contents, part->reference) : NULL;
}

/* The last reference that was read, which most windows of a slot share. All zeros is none. */
typedef struct Reference {
    uint64_t id;
    Buffer columns;
} Reference;

static void reference_deinit(Reference *reference)
{
    buffer_deinit(&reference->columns);
}

static int load(const Stretch *stretch, const StoredPart *part, Reference *last, Profile *profile,
                Error *error)
{
    const char *path = stretch->path.text;
    const StoredPart *reference = reference_of(stretch, part);
    if (reference && reference->id != last->id) {
        buffer_truncate(&last->columns, 0);
        TRY(read_part(path, reference, NULL, &last->columns, error));
        last->id = reference->id;
    }
    AUTO_BUFFER Buffer columns = {0};
    TRY(read_part(path, part, reference ? &last->columns : NULL, &columns, error));
    return name_stretch(path, blob_decode(&columns, profile, error), error);
}

static int add_part(Stretch *stretch, Database *database, StoredPart part, const Buffer *blob,
                    Error *error)
{
    part.id = 1;
    VEC_FOREACH (other, &stretch->contents.parts)
        part.id = MAX(part.id, other->id + 1);
    TRY(database_put_part(database, &part, blob, error));
    return VEC_PUSH(&stretch->contents.parts, part);
}

static int remove_parts(Stretch *stretch, Database *database, const StoredPartList *removed,
                        Error *error)
{
    StoredPartList *parts = &stretch->contents.parts;
    VEC_FOREACH (part, removed) {
        TRY(database_remove_part(database, part->id, error));
        size_t i = (size_t)(contents_find_part(&stretch->contents, part->id) - parts->items);
        memmove(&parts->items[i], &parts->items[i + 1], (--parts->count - i) * sizeof(*part));
    }
    return 0;
}

static int commit(Stretch *stretch, Database *database, Error *error)
{
    contents_sort(&stretch->contents);
    return database_commit(database, &stretch->contents, error);
}

/* The windows of 10 minutes are compressed against the first to enter, and coarsened with it. */
static const StoredPart *choose_reference(const Contents *contents, uint64_t start_ns)
{
    Slot slot = slot_at(LEVEL_TEN_MINUTES, start_ns);
    VEC_FOREACH (part, &contents->parts)
        if (part->level == LEVEL_WINDOW && !part->reference && slot_has(slot, part->span.start_ns))
            return part;
    return NULL;
}

int stretch_add(Stretch *stretch, StoredWindow window, const Buffer *columns, Error *error)
{
    const StoredWindow *last = contents_last_entered(&stretch->contents);
    window.id = last ? last->id + 1 : 1;
    StoredPart part = {.span = window.span, .level = LEVEL_WINDOW, .last_window = window.id};

    AUTO_BUFFER Buffer shared = {0}, blob = {0};
    const StoredPart *reference = choose_reference(&stretch->contents, window.span.start_ns);
    if (reference) {
        part.reference = reference->id;
        TRY(read_columns(stretch->path.text, reference, NULL, &shared, error));
    }
    TRY(blob_compress(columns, reference ? &shared : NULL, &blob));

    AUTO_DATABASE Database *database = NULL;
    TRY(database_open_to_change(stretch->path.text, &database, error));
    TRY(database_put_window(database, &window, error));
    TRY(VEC_PUSH(&stretch->contents.windows, window));
    TRY(add_part(stretch, database, part, &blob, error));
    return commit(stretch, database, error);
}

/* It never gives -EBADMSG, which would have a sound stretch set aside. */
static int pack(const Stretch *stretch, Profile *profile, StoredPart *part, Buffer *blob,
                Error *error)
{
    int r = packing_pack(profile, part, blob);
    if (r < 0)
        return ERROR(error, r == -EBADMSG ? -EINVAL : r, "cannot merge the profiles in %s: %m",
                     stretch->path.text);
    return 0;
}

/* The row of a step or sums that holds all of a slot. */
static StoredPart describe_slot(const Contents *contents, Slot slot, bool is_sums)
{
    StoredPart whole = {.level = slot.level, .is_sums = is_sums};
    VEC_FOREACH (part, &contents->parts) {
        if (!part->is_sums && slot_has(slot, part->span.start_ns)) {
            whole.span = span_hull(whole.span, part->span);
            whole.last_window = MAX(whole.last_window, part->last_window);
        }
    }
    return whole;
}

static int make_sums(const Stretch *stretch, const StoredPartList *parts, StoredPart *row,
                     Buffer *blob, Error *error)
{
    CLEANUP(sums_freep) Sums *sums = NULL;
    TRY(sums_new(&sums));
    CLEANUP(reference_deinit) Reference reference = {0};
    VEC_FOREACH (part, parts) {
        AUTO_PROFILE Profile profile = {0};
        TRY(load(stretch, part, &reference, &profile, error));
        TRY(sums_add(sums, &profile));
    }
    AUTO_PROFILE Profile whole = {0};
    TRY(sums_finish(sums, &whole));
    return pack(stretch, &whole, row, blob, error);
}

static int make_step(const Stretch *stretch, Slot slot, size_t stacks_max, StoredPart *row,
                     Buffer *blob, Error *error)
{
    AUTO_VEC StoredPartList parts = {0};
    TRY(contents_cover_slot(&stretch->contents, slot, false, &parts));
    CLEANUP(coarsener_freep) Coarsener *coarsener = NULL;
    TRY(coarsener_new(level_seconds(slot.level), stacks_max, &coarsener));
    CLEANUP(reference_deinit) Reference reference = {0};
    VEC_FOREACH (part, &parts) {
        AUTO_PROFILE Profile profile = {0};
        TRY(load(stretch, part, &reference, &profile, error));
        TRY(coarsener_add(coarsener, &profile));
    }
    AUTO_PROFILE Profile step = {0};
    TRY(coarsener_finish(coarsener, &step));
    return pack(stretch, &step, row, blob, error);
}

static bool is_sums_of(const StoredPart *part, Slot slot)
{
    return part->is_sums && part->level == slot.level && slot_has(slot, part->span.start_ns);
}

int stretch_sum(Stretch *stretch, Slot slot, Error *error)
{
    AUTO_VEC StoredPartList parts = {0}, outdated = {0};
    TRY(contents_cover_slot(&stretch->contents, slot, true, &parts));
    AUTO_BUFFER Buffer blob = {0};
    StoredPart sums = describe_slot(&stretch->contents, slot, true);
    TRY(make_sums(stretch, &parts, &sums, &blob, error));
    VEC_FOREACH (part, &parts)
        if (is_sums_of(part, slot))
            TRY(VEC_PUSH(&outdated, *part));

    AUTO_DATABASE Database *database = NULL;
    TRY(database_open_to_change(stretch->path.text, &database, error));
    TRY(add_part(stretch, database, sums, &blob, error));
    TRY(remove_parts(stretch, database, &outdated, error));
    return commit(stretch, database, error);
}

/*
 * Whether a new step makes a part needless. Larger sums that lack one of its windows go too, as
 * that window could no longer be read beside them.
 */
static bool is_replaced(const StoredPart *part, Slot slot, const StoredPart *step)
{
    if (part->level > slot.level)
        return part->last_window < step->last_window &&
               slot_has(slot_at(part->level, part->span.start_ns), slot.span.start_ns);
    return slot_has(slot, part->span.start_ns) && !is_sums_of(part, slot);
}

/* Sums the slot and writes the step in one transaction, so that the two hold the same windows. */
int stretch_coarsen(Stretch *stretch, Slot slot, size_t stacks_max, Error *error)
{
    StoredPart step = describe_slot(&stretch->contents, slot, false), sums = step;
    sums.is_sums = true;
    AUTO_VEC StoredPartList summed = {0}, replaced = {0};
    TRY(contents_cover_slot(&stretch->contents, slot, true, &summed));
    bool has_sums = summed.count == 1 && is_sums_of(&summed.items[0], slot);
    VEC_FOREACH (part, &stretch->contents.parts)
        if (is_replaced(part, slot, &step) || (!has_sums && is_sums_of(part, slot)))
            TRY(VEC_PUSH(&replaced, *part));

    AUTO_BUFFER Buffer step_blob = {0}, sums_blob = {0};
    TRY(make_step(stretch, slot, stacks_max, &step, &step_blob, error));
    if (!has_sums)
        TRY(make_sums(stretch, &summed, &sums, &sums_blob, error));

    AUTO_DATABASE Database *database = NULL;
    TRY(database_open_to_change(stretch->path.text, &database, error));
    TRY(remove_parts(stretch, database, &replaced, error));
    TRY(add_part(stretch, database, step, &step_blob, error));
    if (!has_sums)
        TRY(add_part(stretch, database, sums, &sums_blob, error));
    return commit(stretch, database, error);
}

/* Stores a window anew, so that it no longer needs its reference. */
static int detach(Stretch *stretch, Database *database, StoredPart *part,
                  const StoredPart *reference, Error *error)
{
    AUTO_BUFFER Buffer columns = {0}, blob = {0};
    TRY(read_columns(stretch->path.text, part, reference, &columns, error));
    TRY(blob_compress(&columns, NULL, &blob));
    part->reference = 0;
    return database_put_part(database, part, &blob, error);
}

static bool holds_any(const Contents *contents, const StoredPart *part, const bool *marked)
{
    PART_FOREACH_WINDOW (window, contents, part)
        if (marked[window - contents->windows.items])
            return true;
    return false;
}

int stretch_erase(Stretch *stretch, const StoredPartList *parts, Error *error)
{
    Contents *contents = &stretch->contents;
    AUTO_FREE bool *marked = TRY_ALLOC(calloc(contents->windows.count + 1, sizeof(*marked)));
    VEC_FOREACH (part, parts)
        PART_FOREACH_WINDOW (window, contents, part)
            marked[window - contents->windows.items] = true;

    AUTO_DATABASE Database *database = NULL;
    TRY(database_open_to_change(stretch->path.text, &database, error));
    AUTO_VEC StoredPartList removed = {0};
    VEC_FOREACH (part, &contents->parts) {
        const StoredPart *reference = reference_of(stretch, part);
        if (holds_any(contents, part, marked))
            TRY(VEC_PUSH(&removed, *part));
        else if (reference && holds_any(contents, reference, marked))
            TRY(detach(stretch, database, part, reference, error));
    }
    TRY(remove_parts(stretch, database, &removed, error));
    VEC_FOREACH (window, &contents->windows) {
        if (marked[window - contents->windows.items]) {
            window->is_erased = true;
            TRY(database_put_window(database, window, error));
        }
    }
    return commit(stretch, database, error);
}

int stretch_verify(const Stretch *stretch, uint64_t *position, uint64_t max_bytes, Error *error)
{
    const StoredPartList *parts = &stretch->contents.parts;
    AUTO_DATABASE Database *database = NULL;
    TRY(database_open_to_read(stretch->path.text, &database, error));
    AUTO_BUFFER Buffer blob = {0};
    for (uint64_t bytes = 0; *position < parts->count && bytes < max_bytes; bytes += blob.size) {
        buffer_truncate(&blob, 0);
        TRY(database_read_blob(database, &parts->items[(*position)++], &blob, error));
    }
    return *position < parts->count;
}

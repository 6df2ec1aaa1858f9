#include "cli/verbs/push/state.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/output/file.h"
#include "common/base/clock.h"
#include "common/base/disk.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define MAGIC "perfsnap-push "
#define FIRST_LINE MAGIC "2\n"
#define FIRST_LINE_1 MAGIC "1\n"

enum { LINE_MAX_BYTES = 200 }; /* room for a status and seven numbers */

static const char *const status_names[] = {
    [PUSH_BEGUN] = "begun",     [PUSH_SENT] = "sent",       [PUSH_REFUSED] = "refused",
    [PUSH_EXPIRED] = "expired", [PUSH_DAMAGED] = "damaged",
};

void push_state_deinit(PushState *state)
{
    VEC_DEINIT(&state->records);
    index_deinit(&state->index);
    buffer_deinit(&state->path);
    closep(&state->fd);
    closep(&state->lock_fd);
}

static PushRecord *find_record(const PushState *state, uint64_t key)
{
    INDEX_FOREACH (i, &state->index, hash_pair(key, 0))
        if (state->records.items[i].key == key)
            return &state->records.items[i];
    return NULL;
}

static int keep_record(PushState *state, const PushRecord *record)
{
    PushRecord *known = find_record(state, record->key);
    if (known)
        *known = *record;
    else
        TRY(INDEX_PUSH(&state->index, hash_pair(record->key, 0), &state->records, *record));
    return 0;
}

/* Reads a space and a number. After a failure `*text` is NULL. */
static uint64_t take_number(const char **text, int base)
{
    const char *start = TAKE(*text);
    if (!start || start[0] != ' ' || !isxdigit((uint8_t)start[1]))
        return 0;
    char *end;
    uint64_t number = strtoull(start + 1, &end, base);
    *text = end > start + 1 ? end : NULL;
    return number;
}

static int parse_backoff(PushState *state, const char *rest)
{
    Backoff backoff;
    backoff.failures = take_number(&rest, 10);
    backoff.until_s = take_number(&rest, 10);
    if (!rest || *rest != '\0')
        return -EBADMSG;
    state->backoff = backoff;
    return 0;
}

static int parse_line(PushState *state, const char *line)
{
    if (text_after(line, "wait"))
        return parse_backoff(state, text_after(line, "wait"));

    PushRecord record = {0};
    const char *rest = NULL;
    for (PushStatus status = 0; !rest && status < ARRAY_LEN(status_names); status++) {
        rest = text_after(line, status_names[status]);
        record.status = status;
    }
    record.key = take_number(&rest, 16);
    record.updated_s = take_number(&rest, 10);
    record.done = take_number(&rest, 10);
    record.pieces = take_number(&rest, 10);
    record.faults = take_number(&rest, 10);
    uint64_t scheme = SERIES_OF_RELEASE_1_0;
    if (state->version > 1) {
        record.max_stacks = take_number(&rest, 10);
        scheme = take_number(&rest, 10);
    }
    if (!rest || *rest != '\0' || scheme > SERIES_SCHEME_MAX)
        return -EBADMSG;
    record.scheme = scheme;
    return keep_record(state, &record);
}

int push_state_parse(PushState *state, const char *text, size_t size)
{
    size_t start = strlen(FIRST_LINE);
    if (size < start || memcmp(text, MAGIC, strlen(MAGIC)) != 0)
        return -EBADMSG;
    state->version = memcmp(text, FIRST_LINE_1, start) == 0 ? 1 : 2;
    if (state->version != 1 && memcmp(text, FIRST_LINE, start) != 0)
        return isdigit((uint8_t)text[strlen(MAGIC)]) ? -EPROTONOSUPPORT : -EBADMSG;

    for (size_t length; start < size; start += length + 1) {
        const char *end = memchr(text + start, '\n', size - start);
        length = end ? (size_t)(end - text) - start : size - start;
        char line[LINE_MAX_BYTES] = "";
        if (end && length < sizeof(line))
            memcpy(line, text + start, length);

        int r = parse_line(state, line);
        if (r == -ENOMEM)
            return r;
        state->lines++;
        state->damaged_lines += r < 0;
    }
    return 0;
}

static void format_record(Buffer *out, const PushRecord *record)
{
    buffer_printf(out, "%s %016" PRIx64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64,
                  status_names[record->status], record->key, record->updated_s, record->done,
                  record->pieces, record->faults);
    buffer_printf(out, " %" PRIu64 " %u\n", record->max_stacks, record->scheme);
}

static void format_backoff(Buffer *out, Backoff backoff)
{
    buffer_printf(out, "wait %" PRIu64 " %" PRIu64 "\n", backoff.failures, backoff.until_s);
}

static uint64_t now_s(void)
{
    return realtime_ns() / NS_PER_S;
}

static bool is_kept(const PushRecord *record, uint64_t now)
{
    return record->looked_up || record->updated_s + PUSH_STATE_KEEP_S > now;
}

/* Writes the records that are still kept at `now`. A `now` of 0 keeps all. */
static int rewrite(PushState *state, uint64_t now, Error *error)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    buffer_append_text(&text, FIRST_LINE);
    format_backoff(&text, state->backoff);
    VEC_FOREACH (record, &state->records)
        if (is_kept(record, now))
            format_record(&text, record);
    TRY(buffer_status(&text));

    CLEANUP(output_file_deinit) OutputFile file = OUTPUT_FILE_INIT;
    TRY(output_file_open(&file, state->path.data, 0600, error));
    int r = io_write_all(file.fd, text.data, text.size);
    if (r < 0)
        return ERROR(error, r, "cannot write %s: %m", state->path.data);
    return output_file_commit(&file, error);
}

static int lock(PushState *state, Error *error)
{
    CLEANUP(buffer_deinit) Buffer path = {0};
    buffer_printf(&path, "%s.lock", state->path.data);
    TRY(buffer_status(&path));
    int r = state->lock_fd = disk_lock(AT_FDCWD, path.data);
    if (r == -EWOULDBLOCK)
        return ERROR(error, -EBUSY, "another push is sending there; wait for it to end");
    return r < 0 ? ERROR(error, r, "cannot lock %s: %m; check --state-dir", path.data) : 0;
}

static int set_aside(const char *path)
{
    CLEANUP(buffer_deinit) Buffer aside = {0};
    buffer_printf(&aside, "%s.damaged", path);
    TRY(buffer_status(&aside));
    TRY(SYS(rename(path, aside.data)));
    log_warning(0, "set aside as %s what is no record of pushes; snapshots may be sent twice",
                aside.data);
    return 0;
}

static int load(PushState *state, Error *error)
{
    const char *path = state->path.data;
    CLEANUP(buffer_deinit) Buffer text = {0};
    int r = io_read_file(AT_FDCWD, path, PUSH_STATE_MAX_BYTES, &text);
    if (r >= 0)
        r = push_state_parse(state, buffer_text(&text), text.size);
    if (r == -EBADMSG)
        r = set_aside(path) ?: -ENOENT;
    if (r == -EPROTONOSUPPORT)
        return ERROR(error, r, "a newer perfsnap wrote %s; use that one, or remove the file", path);
    if (r < 0 && r != -ENOENT)
        return ERROR(error, r, "cannot read %s: %m", path);

    if (state->damaged_lines > 0)
        log_warning(0, "%s has %zu damaged lines; what they noted will be sent again", path,
                    state->damaged_lines);
    bool appendable = r != -ENOENT && state->damaged_lines == 0 && state->version > 1;
    return appendable ? 0 : rewrite(state, 0, error);
}

int push_state_open(PushState *state, const char *path, Error *error)
{
    buffer_append_text(&state->path, path);
    TRY(buffer_status(&state->path));
    TRY(lock(state, error));
    TRY(load(state, error));
    state->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return state->fd < 0 ? ERROR(error, negative_errno(), "cannot write %s: %m", path) : 0;
}

PushRecord push_state_get(PushState *state, uint64_t key)
{
    PushRecord *record = find_record(state, key);
    if (!record)
        return (PushRecord){.key = key};
    record->looked_up = true;
    return *record;
}

static int append(PushState *state, const Buffer *line, Error *error)
{
    TRY(buffer_status(line));
    state->lines++;
    int r = io_write_all(state->fd, line->data, line->size);
    return r < 0 ? ERROR(error, r, "cannot write %s: %m", state->path.data) : 0;
}

int push_state_put(PushState *state, const PushRecord *record, Error *error)
{
    PushRecord updated = *record;
    updated.updated_s = now_s();
    TRY(keep_record(state, &updated));
    CLEANUP(buffer_deinit) Buffer line = {0};
    format_record(&line, &updated);
    return append(state, &line, error);
}

int push_state_put_backoff(PushState *state, Backoff backoff, Error *error)
{
    state->backoff = backoff;
    CLEANUP(buffer_deinit) Buffer line = {0};
    format_backoff(&line, backoff);
    return append(state, &line, error);
}

int push_state_finish(PushState *state, Error *error)
{
    uint64_t now = now_s();
    size_t kept = 1;
    VEC_FOREACH (record, &state->records)
        kept += is_kept(record, now);
    if (state->lines > 2 * kept)
        return rewrite(state, now, error);
    int r = SYS(fdatasync(state->fd));
    return r < 0 ? ERROR(error, r, "cannot write %s: %m", state->path.data) : 0;
}

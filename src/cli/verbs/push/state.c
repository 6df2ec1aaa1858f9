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
#define FIRST_LINE MAGIC "1\n"

enum { LINE_MAX_BYTES = 160 }; /* room for a state and five numbers */

static const char *const state_names[] = {
    [ENTRY_BEGUN] = "begun",     [ENTRY_SENT] = "sent",       [ENTRY_REFUSED] = "refused",
    [ENTRY_EXPIRED] = "expired", [ENTRY_DAMAGED] = "damaged",
};

void ledger_deinit(Ledger *ledger)
{
    VEC_DEINIT(&ledger->entries);
    index_deinit(&ledger->index);
    buffer_deinit(&ledger->path);
    closep(&ledger->fd);
    closep(&ledger->lock_fd);
}

static LedgerEntry *find_entry(const Ledger *ledger, uint64_t key)
{
    INDEX_FOREACH (i, &ledger->index, hash_pair(key, 0))
        if (ledger->entries.items[i].key == key)
            return &ledger->entries.items[i];
    return NULL;
}

static int keep_entry(Ledger *ledger, const LedgerEntry *entry)
{
    LedgerEntry *known = find_entry(ledger, entry->key);
    if (known)
        *known = *entry;
    else
        TRY(INDEX_PUSH(&ledger->index, hash_pair(entry->key, 0), &ledger->entries, *entry));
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

static int parse_backoff(Ledger *ledger, const char *rest)
{
    Backoff backoff;
    backoff.failures = take_number(&rest, 10);
    backoff.until_s = take_number(&rest, 10);
    if (!rest || *rest != '\0')
        return -EBADMSG;
    ledger->backoff = backoff;
    return 0;
}

static int parse_line(Ledger *ledger, const char *line)
{
    if (text_after(line, "wait"))
        return parse_backoff(ledger, text_after(line, "wait"));

    LedgerEntry entry = {0};
    const char *rest = NULL;
    for (EntryState state = 0; !rest && state < ARRAY_LEN(state_names); state++) {
        rest = text_after(line, state_names[state]);
        entry.state = state;
    }
    entry.key = take_number(&rest, 16);
    entry.noted_s = take_number(&rest, 10);
    entry.done = take_number(&rest, 10);
    entry.pieces = take_number(&rest, 10);
    entry.faults = take_number(&rest, 10);
    return rest && *rest == '\0' ? keep_entry(ledger, &entry) : -EBADMSG;
}

int ledger_parse(Ledger *ledger, const char *text, size_t size)
{
    size_t start = strlen(FIRST_LINE);
    if (size < start || memcmp(text, MAGIC, strlen(MAGIC)) != 0)
        return -EBADMSG;
    if (memcmp(text, FIRST_LINE, start) != 0)
        return isdigit((uint8_t)text[strlen(MAGIC)]) ? -EPROTONOSUPPORT : -EBADMSG;

    for (size_t length; start < size; start += length + 1) {
        const char *end = memchr(text + start, '\n', size - start);
        length = end ? (size_t)(end - text) - start : size - start;
        char line[LINE_MAX_BYTES] = "";
        if (end && length < sizeof(line))
            memcpy(line, text + start, length);

        int r = parse_line(ledger, line);
        if (r == -ENOMEM)
            return r;
        ledger->lines++;
        ledger->damaged_lines += r < 0;
    }
    return 0;
}

static void format_entry(Buffer *out, const LedgerEntry *entry)
{
    buffer_printf(out, "%s %016" PRIx64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
                  state_names[entry->state], entry->key, entry->noted_s, entry->done, entry->pieces,
                  entry->faults);
}

static void format_backoff(Buffer *out, Backoff backoff)
{
    buffer_printf(out, "wait %" PRIu64 " %" PRIu64 "\n", backoff.failures, backoff.until_s);
}

static uint64_t now_s(void)
{
    return realtime_ns() / NS_PER_S;
}

static bool is_alive(const LedgerEntry *entry, uint64_t now)
{
    return entry->asked || entry->noted_s + LEDGER_KEEP_S > now;
}

/* Writes the entries that are alive at `now`, which at 0 are all. */
static int rewrite(Ledger *ledger, uint64_t now, Error *error)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    buffer_append_text(&text, FIRST_LINE);
    format_backoff(&text, ledger->backoff);
    VEC_FOREACH (entry, &ledger->entries)
        if (is_alive(entry, now))
            format_entry(&text, entry);
    TRY(buffer_status(&text));

    CLEANUP(output_file_deinit) OutputFile file = OUTPUT_FILE_INIT;
    TRY(output_file_open(&file, ledger->path.data, 0600, error));
    int r = io_write_all(file.fd, text.data, text.size);
    if (r < 0)
        return ERROR(error, r, "cannot write %s: %m", ledger->path.data);
    return output_file_commit(&file, error);
}

static int lock(Ledger *ledger, Error *error)
{
    CLEANUP(buffer_deinit) Buffer path = {0};
    buffer_printf(&path, "%s.lock", ledger->path.data);
    TRY(buffer_status(&path));
    int r = ledger->lock_fd = disk_lock(AT_FDCWD, path.data);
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

static int load(Ledger *ledger, Error *error)
{
    const char *path = ledger->path.data;
    CLEANUP(buffer_deinit) Buffer text = {0};
    int r = io_read_file(AT_FDCWD, path, LEDGER_MAX_BYTES, &text);
    if (r >= 0)
        r = ledger_parse(ledger, buffer_text(&text), text.size);
    if (r == -EBADMSG)
        r = set_aside(path) ?: -ENOENT;
    if (r == -EPROTONOSUPPORT)
        return ERROR(error, r, "a newer perfsnap wrote %s; use that one, or remove the file", path);
    if (r < 0 && r != -ENOENT)
        return ERROR(error, r, "cannot read %s: %m", path);

    if (ledger->damaged_lines > 0)
        log_warning(0, "%s has %zu damaged lines; what they noted will be sent again", path,
                    ledger->damaged_lines);
    return r == -ENOENT || ledger->damaged_lines > 0 ? rewrite(ledger, 0, error) : 0;
}

int ledger_open(Ledger *ledger, const char *path, Error *error)
{
    buffer_append_text(&ledger->path, path);
    TRY(buffer_status(&ledger->path));
    TRY(lock(ledger, error));
    TRY(load(ledger, error));
    ledger->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return ledger->fd < 0 ? ERROR(error, negative_errno(), "cannot write %s: %m", path) : 0;
}

LedgerEntry ledger_get(Ledger *ledger, uint64_t key)
{
    LedgerEntry *entry = find_entry(ledger, key);
    if (!entry)
        return (LedgerEntry){.key = key};
    entry->asked = true;
    return *entry;
}

static int append(Ledger *ledger, const Buffer *line, Error *error)
{
    TRY(buffer_status(line));
    ledger->lines++;
    int r = io_write_all(ledger->fd, line->data, line->size);
    return r < 0 ? ERROR(error, r, "cannot write %s: %m", ledger->path.data) : 0;
}

int ledger_put(Ledger *ledger, const LedgerEntry *entry, Error *error)
{
    LedgerEntry noted = *entry;
    noted.noted_s = now_s();
    TRY(keep_entry(ledger, &noted));
    CLEANUP(buffer_deinit) Buffer line = {0};
    format_entry(&line, &noted);
    return append(ledger, &line, error);
}

int ledger_put_backoff(Ledger *ledger, Backoff backoff, Error *error)
{
    ledger->backoff = backoff;
    CLEANUP(buffer_deinit) Buffer line = {0};
    format_backoff(&line, backoff);
    return append(ledger, &line, error);
}

int ledger_finish(Ledger *ledger, Error *error)
{
    uint64_t now = now_s();
    size_t alive = 1;
    VEC_FOREACH (entry, &ledger->entries)
        alive += is_alive(entry, now);
    if (ledger->lines > 2 * alive)
        return rewrite(ledger, now, error);
    int r = SYS(fdatasync(ledger->fd));
    return r < 0 ? ERROR(error, r, "cannot write %s: %m", ledger->path.data) : 0;
}

#include "history/store/database.h"

#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/disk.h"
#include "common/base/hash.h"
#include "history/store/layout.h"

#define APPLICATION_ID 0x70736e70 /* "psnp" */
#define VERSION 1 /* raise it with the blobs' too, so that no older writer touches the file */

#define QUOTE(token) #token
#define TEXT_OF(macro) QUOTE(macro)

enum {
    READ_TRIES = 200, /* a change takes milliseconds, and the next one is seldom near */
    READ_PAUSE_US = 5000,
    COLUMNS_MAX = sizeof(StoredPart) / sizeof(uint64_t),
};

/* clang-format off */
static const char schema[] =
    "PRAGMA page_size = 4096;"
    "PRAGMA auto_vacuum = FULL;"
    "PRAGMA application_id = " TEXT_OF(APPLICATION_ID) ";"
    "PRAGMA user_version = " TEXT_OF(VERSION) ";"
    "CREATE TABLE windows (id INTEGER PRIMARY KEY, start_ns, end_ns, fingerprint, sampled,"
    " is_recorded, is_erased);"
    "CREATE TABLE parts (id INTEGER PRIMARY KEY, start_ns, end_ns, level, is_sums, last_window,"
    " reference, bytes, checksum, abridged_bytes, abridged_checksum);"
    "CREATE TABLE blobs (id INTEGER PRIMARY KEY, data);"
    "CREATE TABLE contents (checksum);"
    "INSERT INTO contents VALUES (0);";
/* clang-format on */

struct Database {
    sqlite3 *sqlite;
    sqlite3_stmt *select_blob; /* or NULL; it takes longer to prepare than to run */
    bool only_selects;         /* so SQL that fails shows that a table is not as it should be */
    char path[];
};

DEFINE_CLEANUP(sqlite3_stmt, sqlite3_finalize)
DEFINE_CLEANUP(sqlite3_stmt, sqlite3_reset)
DEFINE_CLEANUP(sqlite3_blob, sqlite3_blob_close)
#define AUTO_STATEMENT CLEANUP(sqlite3_finalizep)

static int damaged(const Database *database, const char *cause, Error *error)
{
    return ERROR(error, -EBADMSG, "%s is damaged: %s", database->path, cause);
}

/* Turns SQLite's result into 0 or a negative errno. */
static int check(const Database *database, int result, Error *error)
{
    int code;
    switch (result == SQLITE_IOERR_CORRUPTFS ? SQLITE_CORRUPT : result & 0xff) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
        return 0;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return damaged(database, sqlite3_errmsg(database->sqlite), error);
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
    case SQLITE_TOOBIG:
        if (database->only_selects)
            return damaged(database, sqlite3_errmsg(database->sqlite), error);
        return ERROR(error, -EIO, "cannot use %s: %s", database->path,
                     sqlite3_errmsg(database->sqlite));
    case SQLITE_NOMEM:
        code = -ENOMEM;
        break;
    case SQLITE_FULL:
        code = -ENOSPC;
        break;
    case SQLITE_READONLY:
        code = -EACCES;
        break;
    case SQLITE_IOERR: /* SQLite does not keep the errno of a commit */
        code = errno == ENOSPC || errno == EDQUOT || errno == EFBIG ? -errno : -EIO;
        break;
    default:
        code = -sqlite3_system_errno(database->sqlite) ?: -EIO;
    }
    /* Where SQLite cannot make a file it tries to read one, and tells only of that failure. */
    if (code == -ENOENT && access(database->path, F_OK) == 0)
        return ERROR(error, -EIO, "cannot make a file beside %s; is its disk out of inodes?",
                     database->path);
    return ERROR(error, code, "cannot use %s: %m", database->path);
}

static int execute(Database *database, const char *sql, Error *error)
{
    return check(database, sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL), error);
}

/* `row` is `bytes` of 64-bit numbers, which become the first parameters. */
static int prepare(Database *database, const char *sql, const void *row, size_t bytes,
                   sqlite3_stmt **out, Error *error)
{
    TRY(check(database, sqlite3_prepare_v2(database->sqlite, sql, -1, out, NULL), error));
    for (size_t i = 0; i < bytes / sizeof(int64_t); i++) {
        int64_t value;
        memcpy(&value, (const char *)row + i * sizeof(value), sizeof(value));
        sqlite3_bind_int64(*out, (int)i + 1, value);
    }
    return 0;
}

/* Returns 1 for a row, and 0 at the end. */
static int step(Database *database, sqlite3_stmt *statement, Error *error)
{
    int result = sqlite3_step(statement);
    TRY(check(database, result, error));
    return result == SQLITE_ROW;
}

static int execute_with(Database *database, const char *sql, const void *row, size_t bytes,
                        Error *error)
{
    AUTO_STATEMENT sqlite3_stmt *statement = NULL;
    TRY(prepare(database, sql, row, bytes, &statement, error));
    return step(database, statement, error);
}

/* The same as step(), and fills a row of 64-bit numbers. */
static int step_into(Database *database, sqlite3_stmt *statement, void *row, size_t bytes,
                     Error *error)
{
    if (!TRY(step(database, statement, error)))
        return 0;
    for (size_t i = 0; i < bytes / sizeof(int64_t); i++) {
        int64_t value = sqlite3_column_int64(statement, (int)i);
        memcpy((char *)row + i * sizeof(value), &value, sizeof(value));
    }
    return 1;
}

static int read_number(Database *database, const char *sql, uint64_t *out, Error *error)
{
    AUTO_STATEMENT sqlite3_stmt *statement = NULL;
    TRY(prepare(database, sql, NULL, 0, &statement, error));
    *out = 0;
    return step_into(database, statement, out, sizeof(*out), error);
}

void database_close(Database *database)
{
    sqlite3_finalize(database->select_blob);
    sqlite3_close(database->sqlite);
    free(database);
}

static int connect_to(const char *path, const char *options, Database **out, Error *error)
{
    CLEANUP(buffer_deinit) Buffer uri = {0};
    buffer_append_text(&uri, "file:");
    append_percent_encoded(&uri, path);
    buffer_printf(&uri, "?vfs=" DATABASE_VFS "&%s", options);
    TRY(buffer_status(&uri));

    size_t path_bytes = strlen(path) + 1;
    CLEANUP(database_closep) Database *database = TRY_ALLOC(calloc(1, sizeof(**out) + path_bytes));
    memcpy(database->path, path, path_bytes);
    database->only_selects = text_after(options, "mode=ro") != NULL;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    TRY(check(database, sqlite3_open_v2(uri.data, &database->sqlite, flags, NULL), error));
    sqlite3_extended_result_codes(database->sqlite, true);

    /* A file from elsewhere must not run SQL of its own. */
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_ENABLE_VIEW, false, NULL);
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_ENABLE_TRIGGER, false, NULL);

    /* In this mode the log's index is in memory, so there is no -shm file to share. */
    TRY(execute(database, "PRAGMA locking_mode = EXCLUSIVE", error));
    *out = TAKE(database);
    return 0;
}

bool database_has_log(const char *path)
{
    return access(path_with_suffix(path, SUFFIX_LOG).text, F_OK) == 0;
}

static int check_version(Database *database, Error *error)
{
    uint64_t application, version;
    TRY(read_number(database, "PRAGMA application_id", &application, error));
    TRY(read_number(database, "PRAGMA user_version", &version, error));
    if (application != APPLICATION_ID || version == 0)
        return damaged(database, "it lacks the header of a stretch", error);
    if (version > VERSION)
        return ERROR(error, -EPROTONOSUPPORT,
                     "%s is from a newer release of perfsnap; upgrade to read it", database->path);
    return 0;
}

int database_open_to_read(const char *path, Database **out, Error *error)
{
    /* SQLite would make a log where there is none, unless it takes the file to be immutable. */
    CLEANUP(database_closep) Database *database = NULL;
    TRY(connect_to(path, database_has_log(path) ? "mode=ro" : "mode=ro&immutable=1", &database,
                   error));
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true, NULL);
    TRY(check_version(database, error));
    *out = TAKE(database);
    return 0;
}

int database_open_to_change(const char *path, Database **out, Error *error)
{
    CLEANUP(database_closep) Database *database = NULL;
    TRY(connect_to(path, "mode=rw", &database, error));
    TRY(execute(database,
                "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
                "PRAGMA temp_store = MEMORY; BEGIN",
                error));
    *out = TAKE(database);
    return 0;
}

static uint64_t hash_row(const void *row, size_t bytes)
{
    uint64_t columns[COLUMNS_MAX], hash = bytes;
    memcpy(columns, row, bytes);
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
        hash = stable_hash_pair(hash, columns[i]);
    return hash;
}

static uint64_t hash_contents(const Contents *contents)
{
    uint64_t sum = 0;
    VEC_FOREACH (window, &contents->windows)
        sum += hash_row(window, sizeof(*window));
    VEC_FOREACH (part, &contents->parts)
        sum += hash_row(part, sizeof(*part));
    return sum;
}

static int read_windows(Database *database, StoredWindowList *windows, Error *error)
{
    AUTO_STATEMENT sqlite3_stmt *statement = NULL;
    TRY(prepare(database, "SELECT * FROM windows", NULL, 0, &statement, error));
    StoredWindow window;
    while (TRY(step_into(database, statement, &window, sizeof(window), error))) {
        if (windows->count > 0 && window.id <= windows->items[windows->count - 1].id)
            return damaged(database, "its windows are out of order", error);
        TRY(VEC_PUSH(windows, window));
    }
    return 0;
}

static int read_parts(Database *database, StoredPartList *parts, Error *error)
{
    AUTO_STATEMENT sqlite3_stmt *statement = NULL;
    TRY(prepare(database, "SELECT * FROM parts", NULL, 0, &statement, error));
    StoredPart part;
    while (TRY(step_into(database, statement, &part, sizeof(part), error))) {
        if (parts->count > 0 && part.id <= parts->items[parts->count - 1].id)
            return damaged(database, "its parts are out of order", error);
        if (part.level >= LEVEL_COUNT)
            return damaged(database, "a part has no known step", error);
        if (part.abridged_bytes > MIN(part.bytes, (uint64_t)INT_MAX))
            return damaged(database, "a part is smaller than its start", error);
        TRY(VEC_PUSH(parts, part));
    }
    return 0;
}

static int read_contents_once(const char *path, Contents *contents, Error *error)
{
    CLEANUP(database_closep) Database *database = NULL;
    TRY(database_open_to_read(path, &database, error));
    uint64_t checksum;
    TRY(read_number(database, "SELECT checksum FROM contents", &checksum, error));
    TRY(read_windows(database, &contents->windows, error));
    TRY(read_parts(database, &contents->parts, error));
    if (checksum != hash_contents(contents))
        return damaged(database, "its contents do not match their checksum", error);
    contents_sort(contents);
    return 0;
}

uint64_t database_state(const char *path)
{
    uint64_t hash = 0;
    for (int is_log = 0; is_log <= 1; is_log++) {
        struct stat status = {0};
        stat(path_with_suffix(path, is_log ? SUFFIX_LOG : "").text, &status);
        uint64_t row[] = {hash, status.st_ino, status.st_size, timespec_to_ns(status.st_mtim)};
        hash = hash_row(row, sizeof(row));
    }
    return hash;
}

int database_read_contents(const char *path, Contents *contents, Error *error)
{
    uint64_t failed_state = 0;
    for (int tries = 0; tries < READ_TRIES; tries++) {
        int r = read_contents_once(path, contents, error);
        if (r >= 0)
            return 0;
        contents_deinit(contents);
        if (r == -EPROTONOSUPPORT)
            return r;
        if (access(path, R_OK) < 0)
            return ERROR(error, negative_errno(), "cannot read %s: %m", path);

        /* A failure counts once nothing has changed since the one before it. */
        uint64_t state = database_state(path);
        if (state == failed_state)
            return r;
        failed_state = state;
        usleep(READ_PAUSE_US);
    }
    return ERROR(error, -EAGAIN, "%s keeps changing while it is read; try again", path);
}

int database_read_blob(Database *database, const StoredPart *part, Buffer *blob, Error *error)
{
    if (!database->select_blob)
        TRY(prepare(database, "SELECT data FROM blobs WHERE id = ?", NULL, 0,
                    &database->select_blob, error));
    CLEANUP(sqlite3_resetp) sqlite3_stmt *statement = database->select_blob;
    sqlite3_bind_int64(statement, 1, (int64_t)part->id);
    if (!TRY(step(database, statement, error)))
        return damaged(database, "a blob is missing", error);
    const void *data = sqlite3_column_blob(statement, 0);
    size_t size = (size_t)sqlite3_column_bytes(statement, 0);
    if (!data && sqlite3_errcode(database->sqlite) == SQLITE_NOMEM)
        return -ENOMEM;
    if (!data || size != part->bytes || stable_hash_bytes(data, size) != part->checksum)
        return damaged(database, "a blob does not match its checksum", error);
    buffer_append(blob, data, size);
    return buffer_status(blob);
}

int database_read_abridged(Database *database, const StoredPart *part, Buffer *blob, Error *error)
{
    CLEANUP(sqlite3_blob_closep) sqlite3_blob *stored = NULL;
    int result = sqlite3_blob_open(database->sqlite, "main", "blobs", "data", (int64_t)part->id,
                                   false, &stored);
    TRY(check(database, result, error));
    int size = (int)MIN(part->abridged_bytes, (uint64_t)sqlite3_blob_bytes(stored));
    void *data = TRY_ALLOC(buffer_extend(blob, (size_t)size));
    TRY(check(database, sqlite3_blob_read(stored, data, size, 0), error));
    if (stable_hash_bytes(data, (size_t)size) != part->abridged_checksum)
        return damaged(database, "a blob does not match its checksum", error);
    return 0;
}

int database_put_window(Database *database, const StoredWindow *window, Error *error)
{
    return execute_with(database, "REPLACE INTO windows VALUES (?, ?, ?, ?, ?, ?, ?)", window,
                        sizeof(*window), error);
}

int database_put_part(Database *database, StoredPart *part, const Buffer *blob, Error *error)
{
    part->bytes = blob->size;
    part->checksum = stable_hash_bytes(blob->data, blob->size);
    if (part->abridged_bytes > 0)
        part->abridged_checksum = stable_hash_bytes(blob->data, part->abridged_bytes);
    TRY(execute_with(database, "REPLACE INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", part,
                     sizeof(*part), error));

    AUTO_STATEMENT sqlite3_stmt *statement = NULL;
    TRY(prepare(database, "REPLACE INTO blobs VALUES (?, ?)", &part->id, sizeof(part->id),
                &statement, error));
    if (sqlite3_bind_blob64(statement, 2, blob->data, blob->size, SQLITE_STATIC) != SQLITE_OK)
        return ERROR(error, -EFBIG, "a profile is too large for %s", database->path);
    return step(database, statement, error);
}

int database_remove_part(Database *database, uint64_t id, Error *error)
{
    TRY(execute_with(database, "DELETE FROM parts WHERE id = ?", &id, sizeof(id), error));
    return execute_with(database, "DELETE FROM blobs WHERE id = ?", &id, sizeof(id), error);
}

int database_commit(Database *database, const Contents *contents, Error *error)
{
    uint64_t checksum = hash_contents(contents);
    TRY(execute_with(database, "UPDATE contents SET checksum = ?", &checksum, sizeof(checksum),
                     error));
    return execute(database, "COMMIT", error);
}

int database_recover(const char *path, Error *error)
{
    CLEANUP(database_closep) Database *database = NULL;
    TRY(connect_to(path, "mode=rw", &database, error));
    return execute(database, "PRAGMA wal_checkpoint(TRUNCATE)", error);
}

/* Runs `sql` on a draft, which needs no journal, and leaves it in WAL mode. */
static int finish_draft(const char *draft, const char *sql, Error *error)
{
    CLEANUP(database_closep) Database *database = NULL;
    TRY(connect_to(draft, "mode=rwc", &database, error));
    TRY(execute(database, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", error));
    TRY(execute(database, sql, error));
    return execute(database, "PRAGMA journal_mode = WAL", error);
}

static int publish(const char *draft, const char *path)
{
    TRY(disk_sync(draft));
    unlink(path_with_suffix(path, SUFFIX_LOG).text);
    TRY(SYS(rename(draft, path)));
    return disk_sync_parent(path);
}

static int copy_to_draft(const char *path, const char *draft, Error *error)
{
    TRY(database_recover(path, error));
    CLEANUP(database_closep) Database *database = NULL;
    TRY(database_open_to_read(path, &database, error));
    database->only_selects = false;
    CLEANUP(buffer_deinit) Buffer uri = {0};
    buffer_append_text(&uri, "file:");
    append_percent_encoded(&uri, draft);
    TRY(buffer_status(&uri));

    AUTO_STATEMENT sqlite3_stmt *statement = NULL;
    TRY(prepare(database, "VACUUM INTO ?", NULL, 0, &statement, error));
    sqlite3_bind_text(statement, 1, uri.data, -1, SQLITE_STATIC);
    return step(database, statement, error);
}

static int replace(const char *path, bool is_copy, Error *error)
{
    Path draft = path_with_suffix(path, SUFFIX_DRAFT);
    unlink(draft.text);
    int r = is_copy ? copy_to_draft(path, draft.text, error) : 0;
    if (r >= 0) {
        r = finish_draft(draft.text, is_copy ? "" : schema, error);
        if (r == -EBADMSG || r == -ENOENT) /* the stretch itself is neither damaged nor gone */
            r = -EIO;
    }
    if (r >= 0 && (r = publish(draft.text, path)) < 0)
        error_format(error, r, "cannot write %s: %m", path);
    if (r < 0)
        unlink(draft.text);
    return r;
}

int database_create(const char *path, Error *error)
{
    return replace(path, false, error);
}

int database_rewrite(const char *path, Error *error)
{
    return replace(path, true, error);
}

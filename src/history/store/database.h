/*
 * A stretch as an SQLite file, in WAL mode.
 *
 * Nobody takes SQLite's locks, as a reader that is stopped while it holds one would hold up the
 * writer. There is one writer, by the history's own lock. A reader may so see pages from before and
 * after a change, and checks all that it reads instead: the contents against a checksum that each
 * change writes, and a blob against the checksum in the contents. The same checks find damage.
 *
 * All of these give -EBADMSG for a damaged file and -EPROTONOSUPPORT for a newer release's.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "history/store/contents.h"

#define DATABASE_VFS "unix-none" /* the one of SQLite's that takes no locks */

typedef struct Database Database;

/* It changes nothing on the disk, and sees the last change that was committed before a crash. */
int database_open_to_read(const char *path, Database **out, Error *error);

/* Begins a transaction. The file must have been read, so that its version is known. */
int database_open_to_change(const char *path, Database **out, Error *error);

/* Drops a change that was not committed. */
void database_close(Database *database);
DEFINE_CLEANUP(Database, database_close)

/* A number that differs once anything has touched the file or its log. */
uint64_t database_state(const char *path);

/* Fills empty contents. It tries again for as long as the writer gets in its way. */
int database_read_contents(const char *path, Contents *contents, Error *error);

/* These append a part's blob, and only its first `abridged_bytes`. */
int database_read_blob(Database *database, const StoredPart *part, Buffer *blob, Error *error);
int database_read_abridged(Database *database, const StoredPart *part, Buffer *blob, Error *error);

/* Adds a row, or replaces the one of that id. */
int database_put_window(Database *database, const StoredWindow *window, Error *error);

/* Sets the part's size and checksums. */
int database_put_part(Database *database, StoredPart *part, const Buffer *blob, Error *error);
int database_remove_part(Database *database, uint64_t id, Error *error);

/* `contents` are as the change leaves them. */
int database_commit(Database *database, const Contents *contents, Error *error);

/* These put a new file in place: an empty stretch, and a copy with no trace of what was removed. */
int database_create(const char *path, Error *error);
int database_rewrite(const char *path, Error *error);

bool database_has_log(const char *path);

/*
 * Applies the log that a crash or a full disk left. Read the contents first, so that a newer
 * release's file is never changed.
 */
int database_recover(const char *path, Error *error);

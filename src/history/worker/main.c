/* perfsnap-history: does one request of the daemon. See common/worker/history-protocol.h. */
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/protocol/protocol.h"
#include "common/spool/snapshot-name.h"
#include "common/worker/history-protocol.h"
#include "common/worker/sandbox.h"
#include "history/encoding/blob.h"
#include "history/store/database.h"
#include "history/store/writer.h"

#define MEMORY_MAX_BYTES (4096 * MIB) /* as for the exporter, which holds the same profiles */
#define NAMES_MAX_BYTES (256 * MIB)   /* a million snapshots */
#define HEAP_KEPT_BYTES (32 * MIB)    /* memory that is used again costs no page faults */
#define MMAP_THRESHOLD_BYTES MIB      /* a larger array grows with no copy, and leaves no hole */
#define MAINTAIN_NS NS_PER_S          /* then new windows get their turn */

typedef struct Call {
    Words arguments;
    HistoryWriter *writer;
    Buffer rows, values; /* of the reply */
    Error error;
} Call;

static uint64_t argument(const Call *call, const char *key)
{
    return words_number_or_zero(&call->arguments, key);
}

static int maintain(Call *call)
{
    HistoryLimits limits = {argument(call, "keep_ns"), argument(call, "max_bytes"),
                            argument(call, "keep_free_bytes")};
    if (limits.keep_ns == 0 || limits.max_bytes == 0)
        return ERROR(&call->error, -EINVAL, "the request lacks its limits");
    uint64_t end_ns = monotonic_ns() + MAINTAIN_NS;
    int more = 1;
    while (more && monotonic_ns() < end_ns)
        more = TRY(history_maintain(call->writer, &limits, &call->error));
    words_append(&call->values, "more=%d", more);
    return 0;
}

static int add(Call *call)
{
    CLEANUP(buffer_deinit) Buffer columns = {0};
    TRY(io_read_to_end(STDIN_FILENO, BLOB_COLUMNS_MAX_BYTES, &columns));
    TRY(history_add_recorded(call->writer, &columns, &call->error));
    buffer_deinit(&columns);
    return words_value(&call->arguments, "maintain") ? maintain(call) : 0;
}

typedef VEC(SnapshotName) SnapshotNames;

static int read_names(SnapshotNames *names)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    TRY(io_read_to_end(STDIN_FILENO, NAMES_MAX_BYTES, &text));
    for (char *rest = text.data; rest && *rest;) {
        SnapshotName name;
        TRY(snapshot_name_parse(strsep(&rest, "\n"), &name));
        TRY(VEC_PUSH(names, name));
    }
    return 0;
}

static bool differ_only_in_sequence(const SnapshotName *a, const SnapshotName *b)
{
    return a->start_s == b->start_s && a->end_s == b->end_s && text_equal(a->host, b->host);
}

/*
 * Names do not tell the snapshots of one second apart, so if one is missing all are offered. None
 * is offered to a stretch that cannot be read.
 */
static int find_missing(Call *call)
{
    AUTO_VEC SnapshotNames names = {0};
    TRY(read_names(&names));
    for (size_t first = 0, end = 0; first < names.count; first = end) {
        const SnapshotName *name = &names.items[first];
        while (end < names.count && differ_only_in_sequence(name, &names.items[end]))
            end++;
        Span span = {name->start_s * NS_PER_S, name->end_s * NS_PER_S};
        int held = history_holds(call->writer, name->host, span, &call->error);
        if (history_is_refusal(held) || held == -EIO || (size_t)TRY(held) >= end - first)
            continue;
        for (size_t line = first; line < end; line++)
            buffer_printf(&call->rows, "* missing=%zu\n", line);
    }
    return 0;
}

static int forget(Call *call)
{
    Span span = {argument(call, "since_ns"), argument(call, "until_ns")}, erased;
    TRY(history_forget(call->writer, span, &erased, &call->error));
    words_append(&call->values, "erased_start_ns=%" PRIu64, erased.start_ns);
    words_append(&call->values, "erased_end_ns=%" PRIu64, erased.end_ns);
    return 0;
}

static void add_fault(void *context, const char *path, uint64_t bytes, bool is_newer)
{
    Buffer *rows = context;
    buffer_append_byte(rows, '*');
    words_append(rows, "%s=%s", is_newer ? "newer" : "damaged", text_after(path, "./") ?: path);
    buffer_printf(rows, " bytes=%" PRIu64 "\n", bytes);
}

static int add_summary(Call *call)
{
    HistoryStats stats;
    TRY(history_stats(call->writer, &stats, &call->error));
    words_append(&call->values, "bytes=%" PRIu64, stats.bytes);
    for (size_t i = 0; i < ARRAY_LEN(stats.steps); i++)
        if (stats.steps[i].start_ns > 0)
            buffer_printf(&call->rows, "* step_seconds=%" PRIu32 " start_ns=%" PRIu64 "\n",
                          stats.steps[i].step_seconds, stats.steps[i].start_ns);
    history_visit_faults(call->writer, add_fault, &call->rows);
    return 0;
}

static int copy_path(UNUSED sqlite3_vfs *vfs, const char *path, int size, char *out)
{
    return snprintf(out, (size_t)size, "%s", path) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

/*
 * SQLite would make each path absolute, but the folders above the history may be closed to us. The
 * copy hides the VFS of its name, which is the one that the store asks for.
 */
static void keep_paths_relative(void)
{
    static sqlite3_vfs copy;
    copy = *sqlite3_vfs_find(DATABASE_VFS);
    copy.xFullPathname = copy_path;
    sqlite3_vfs_register(&copy, true);
}

typedef int Handler(Call *call);

static Handler *find_handler(const char *name)
{
    static const struct {
        const char *name;
        Handler *handle;
    } handlers[] = {
        {"add", add}, {"maintain", maintain}, {"missing", find_missing}, {"forget", forget}};
    for (size_t i = 0; i < ARRAY_LEN(handlers); i++)
        if (text_equal(name, handlers[i].name))
            return handlers[i].handle;
    return NULL;
}

/*
 * When the daemon ends, the kernel sends SIGKILL to the owner (F_SETOWN) of this descriptor. The
 * daemon may have died before it made us the owner, so we do that too, and check that it lives.
 */
static int hold_lifeline(Error *error)
{
    if (fcntl(HISTORY_LIFELINE_FD, F_GETSIG) != SIGKILL)
        return 0; /* no daemon started it */
    TRY(SYS(fcntl(HISTORY_LIFELINE_FD, F_SETOWN, getpid())));
    bool is_closed = poll(&(struct pollfd){HISTORY_LIFELINE_FD, POLLIN, 0}, 1, 0) > 0;
    return is_closed ? ERROR(error, -EPIPE, "the daemon has ended") : 0;
}

static int serve(Handler *handle, Call *call)
{
    TRY(hold_lifeline(&call->error));
    TRY(sandbox_enter_folder(HISTORY_FOLDER_FD, MEMORY_MAX_BYTES, &call->error));
    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD); /* which spares a lock for each allocation */
    keep_paths_relative();
    CLEANUP(history_writer_freep) HistoryWriter *writer = NULL;
    TRY(history_writer_open(".", &writer, &call->error));
    call->writer = writer;
    TRY(handle(call));
    TRY(add_summary(call));
    return buffer_status(&call->rows) ?: buffer_status(&call->values);
}

/* Paths begin with "./" here, which means nothing to whoever reads the sentence. */
static void append_sentence(Buffer *out, const char *sentence)
{
    for (const char *path; (path = strstr(sentence, "./")); sentence = path + strlen("./")) {
        text_append_clean(out, sentence, (size_t)(path - sentence));
        buffer_append_text(out, path == sentence || path[-1] == ' ' ? "history/" : "./");
    }
    text_append_clean(out, sentence, strlen(sentence));
}

static int send_reply(const Call *call, int code)
{
    CLEANUP(buffer_deinit) Buffer reply = {0};
    if (code < 0) {
        const char *sentence = error_text(&call->error, code);
        buffer_printf(&reply, "ERR %s ", protocol_errno_name(code));
        append_sentence(&reply, sentence);
    } else {
        buffer_printf(&reply, "%sOK %s", buffer_text(&call->rows), buffer_text(&call->values));
    }
    buffer_append_byte(&reply, '\n');
    return buffer_status(&reply) ?: io_write_all(STDOUT_FILENO, reply.data, reply.size);
}

int main(int argc, char **argv)
{
    Handler *handle = argc > 1 ? find_handler(argv[1]) : NULL;
    if (!handle) {
        log_error(0, "perfsnapd runs this program; \"perfsnap import\" makes a history by hand");
        return EXIT_USAGE;
    }
    signal(SIGXFSZ, SIG_IGN);
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    mallopt(M_TRIM_THRESHOLD, HEAP_KEPT_BYTES);
    umask(0027);
    tzset();

    Call call = {.arguments = {.items = (const char **)argv, .count = (size_t)argc}};
    int r = serve(handle, &call);
    bool failed = send_reply(&call, r) < 0 || r < 0;
    buffer_deinit(&call.rows);
    buffer_deinit(&call.values);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

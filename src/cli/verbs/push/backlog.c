#include "cli/verbs/push/backlog.h"

#include "cli/output/progress.h"
#include "cli/output/unmatched.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "export/xml/reader.h"
#include "query/selection/file-list.h"
#include "query/selection/filter.h"

/* The longest is well within Pyroscope's hour, so that a short outage loses nothing. */
#define FIRST_BACKOFF_NS (60 * NS_PER_S)
#define LONGEST_BACKOFF_NS (10 * FIRST_BACKOFF_NS)

/* Between snapshots, so that a fleet that catches up does not bring the store down again. */
#define PACE_NS NS_PER_S

typedef struct Backlog {
    Sender *sender;
    const BacklogOptions *options;
    BacklogCounts *counts;
    bool halted; /* the remaining snapshots are counted, but not sent */
    uint64_t paced_requests;
    Unmatched unmatched;
} Backlog;

static void backlog_deinit(Backlog *backlog)
{
    unmatched_deinit(&backlog->unmatched);
}

typedef struct Snapshot {
    const SnapshotFile *file;
    uint64_t key;
    Span span;
    Profile profile;
    bool loaded;
} Snapshot;

static void snapshot_deinit(Snapshot *snapshot)
{
    profile_deinit(&snapshot->profile);
}

static int load(Snapshot *snapshot, Error *error)
{
    if (snapshot->loaded)
        return 0;
    AUTO_CLOSE int fd = TRY(snapshot_file_open(snapshot->file, error));
    TRY(xml_read(fd, &snapshot->profile, error));
    snapshot->loaded = true;
    return 0;
}

/* The daemon's names are unique, so its snapshots are known without being opened. */
static int identify(Snapshot *snapshot, Error *error)
{
    const SnapshotFile *file = snapshot->file;
    if (file->span.end_ns > 0) {
        const char *name = basename(file->path);
        snapshot->key =
            stable_hash_bytes(name, strlen(name) - (text_ends_with(name, ".gz") ? 3 : 0));
        snapshot->span = file->span;
        return 0;
    }
    TRY(load(snapshot, error));
    const Profile *profile = &snapshot->profile;
    snapshot->span = (Span){profile->start_ns, profile->end_ns};
    snapshot->key = stable_hash_pair(profile->start_ns, profile->end_ns);
    VEC_FOREACH (source, &profile->sources) {
        const char *host = profile_text(profile, source->host);
        snapshot->key = stable_hash_pair(snapshot->key, stable_hash_bytes(host, strlen(host)));
    }
    return 0;
}

static bool is_in_span(const Selection *selection, Span span)
{
    return span.end_ns >= selection->since_ns &&
           (selection->until_ns == 0 || span.start_ns < selection->until_ns);
}

static bool is_too_old(const Backlog *backlog, Span span, SeriesScheme scheme)
{
    uint64_t max_age_ns = backlog->options->max_age_ns, now_ns = realtime_ns();
    return max_age_ns > 0 && scheme_timestamp_ns(scheme, span) < now_ns - MIN(max_age_ns, now_ns);
}

static int set_status(Backlog *backlog, PushRecord *record, PushStatus status, Error *error)
{
    record->status = status;
    return push_state_put(backlog->sender->state, record, error);
}

/* A file that may be readable later gets no record. */
static int skip_snapshot(Backlog *backlog, const Snapshot *snapshot, int code, Error *error)
{
    if (code == -ENOMEM)
        return code;
    if (code == -ENOENT && snapshot->file->in_folder) { /* it was pruned during this run */
        *error = (Error){0};
        return 0;
    }
    log_error(code, "%s: skipped: %s", snapshot->file->path, error_text(error, code));
    *error = (Error){0};
    backlog->counts->damaged++;
    if (code != -EBADMSG || snapshot->key == 0)
        return 0;
    return set_status(backlog, &(PushRecord){.key = snapshot->key}, PUSH_DAMAGED, error);
}

/* A snapshot goes whole or not at all: the state file could not say which seconds were left. */
static int send_snapshot(Backlog *backlog, Snapshot *snapshot, PushRecord *record, Error *error)
{
    Selection selection = *backlog->options->selection;
    selection.since_ns = selection.until_ns = 0;
    TRY(unmatched_try(&backlog->unmatched, &snapshot->profile));
    if (!TRY(filter_apply(&selection, &snapshot->profile, &(FilterCounts){0}))) {
        backlog->counts->unwanted++;
        return set_status(backlog, record, PUSH_SENT, error);
    }
    if (backlog->options->scheduled && backlog->sender->requests > backlog->paced_requests)
        pause_ns(jittered_ns(PACE_NS));
    backlog->paced_requests = backlog->sender->requests;

    record->status = PUSH_BEGUN;
    int r = sender_send(backlog->sender, snapshot->file->path, &snapshot->profile, record, error);
    if (r < 0)
        backlog->counts->waiting++;
    else if (record->status == PUSH_SENT)
        backlog->counts->sent++;
    else
        backlog->counts->refused++;
    return r;
}

static int consider(Backlog *backlog, const SnapshotFile *file, Error *error)
{
    CLEANUP(snapshot_deinit) Snapshot snapshot = {.file = file};
    int r = identify(&snapshot, error);
    if (r < 0)
        return skip_snapshot(backlog, &snapshot, r, error);
    if (!is_in_span(backlog->options->selection, snapshot.span))
        return 0;

    PushRecord record = {.key = snapshot.key};
    if (!backlog->options->again)
        record = push_state_get(backlog->sender->state, snapshot.key);
    /* A snapshot is finished in the series that it was begun in, as `done` counts their entries. */
    if (record.done == 0)
        record.scheme = backlog->options->scheme;
    bool too_old = is_too_old(backlog, snapshot.span, record.scheme);
    bool known_too_old = too_old && record.status == PUSH_EXPIRED;
    bool finished = record.status != PUSH_BEGUN && record.status != PUSH_EXPIRED;
    if (finished || (known_too_old && backlog->options->scheduled)) {
        backlog->counts->earlier++;
        return 0;
    }
    if (too_old) {
        backlog->counts->expired++;
        return known_too_old ? 0 : set_status(backlog, &record, PUSH_EXPIRED, error);
    }
    if (backlog->halted) {
        backlog->counts->waiting++;
        return 0;
    }
    r = load(&snapshot, error);
    return r < 0 ? skip_snapshot(backlog, &snapshot, r, error)
                 : send_snapshot(backlog, &snapshot, &record, error);
}

/* A longer wait than any back-off means that the clock was set. */
static bool is_backing_off(const Backlog *backlog, Error *reason)
{
    uint64_t now_s = realtime_ns() / NS_PER_S, until_s = backlog->sender->state->backoff.until_s;
    if (!backlog->options->scheduled || until_s <= now_s ||
        until_s - now_s > LONGEST_BACKOFF_NS / NS_PER_S + 1)
        return false;
    error_format(reason, 0, "the last push failed, so the next waits another %s",
                 units_format_span((until_s - now_s) * NS_PER_S).text);
    return true;
}

static int update_backoff(Sender *sender, bool failed, Error *error)
{
    Backoff backoff = sender->state->backoff;
    if (!failed)
        return backoff.failures > 0 ? push_state_put_backoff(sender->state, (Backoff){0}, error)
                                    : 0;

    uint64_t wait_ns = MIN(FIRST_BACKOFF_NS << MIN(backoff.failures, 8), LONGEST_BACKOFF_NS);
    wait_ns = jittered_ns(wait_ns);
    wait_ns = MAX(wait_ns, MIN(sender->retry_after_ns, LONGEST_BACKOFF_NS));
    backoff = (Backoff){backoff.failures + 1, (realtime_ns() + wait_ns) / NS_PER_S};
    return push_state_put_backoff(sender->state, backoff, error);
}

int backlog_send(Sender *sender, const BacklogOptions *options, BacklogCounts *counts, Error *error)
{
    CLEANUP(file_list_deinit) FileList list = {0};
    ReadProgress progress = read_progress_start();
    Selection of_all_hosts = *options->selection; /* the others' snapshots count as unwanted */
    of_all_hosts.hosts = (TextList){0};
    TRY(file_list_find(&of_all_hosts, &progress.observer, &list, error));
    counts->damaged += list.unreadable.count;

    CLEANUP(backlog_deinit)
    Backlog backlog = {.sender = sender, .options = options, .counts = counts};
    TRY(unmatched_begin(&backlog.unmatched, options->selection));
    Error reason = {0};
    backlog.halted = is_backing_off(&backlog, &reason);
    VEC_FOREACH (file, &list.files) {
        int r = consider(&backlog, file, error);
        if (r < 0 && r != -EAGAIN)
            return r;
        if (r == -EAGAIN) {
            backlog.halted = true;
            reason = TAKE(*error);
        }
    }
    unmatched_warn(&backlog.unmatched, "");
    if (sender->requests > 0)
        TRY(update_backoff(sender, backlog.halted, error));
    TRY(push_state_finish(sender->state, error));
    return counts->waiting > 0 ? ERROR(error, -EAGAIN, "%s", reason.text) : 0;
}

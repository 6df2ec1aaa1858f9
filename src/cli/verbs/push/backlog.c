#include "cli/verbs/push/backlog.h"

#include "cli/output/progress.h"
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

typedef struct Run {
    Sender *sender;
    const BacklogOptions *options;
    BacklogCounts *counts;
    bool halted; /* the rest is only counted */
    uint64_t paced_requests;
} Run;

typedef struct Candidate {
    const SnapshotFile *file;
    uint64_t key;
    Span span;
    Profile profile;
    bool loaded;
} Candidate;

static void candidate_deinit(Candidate *candidate)
{
    profile_deinit(&candidate->profile);
}

static int load(Candidate *candidate, Error *error)
{
    if (candidate->loaded)
        return 0;
    AUTO_CLOSE int fd = TRY(snapshot_file_open(candidate->file, error));
    TRY(xml_read(fd, &candidate->profile, error));
    candidate->loaded = true;
    return 0;
}

/* The daemon's names are unique, so its snapshots are known without being opened. */
static int identify(Candidate *candidate, Error *error)
{
    const SnapshotFile *file = candidate->file;
    if (file->span.end_ns > 0) {
        const char *name = basename(file->path);
        candidate->key = hash_bytes(name, strlen(name) - (text_ends_with(name, ".gz") ? 3 : 0));
        candidate->span = file->span;
        return 0;
    }
    TRY(load(candidate, error));
    const Profile *profile = &candidate->profile;
    candidate->span = (Span){profile->start_ns, profile->end_ns};
    candidate->key = hash_pair(profile->start_ns, profile->end_ns);
    VEC_FOREACH (source, &profile->sources) {
        const char *host = profile_text(profile, source->host);
        candidate->key = hash_pair(candidate->key, hash_bytes(host, strlen(host)));
    }
    return 0;
}

static bool is_in_span(const Selection *selection, Span span)
{
    return span.end_ns >= selection->since_ns &&
           (selection->until_ns == 0 || span.start_ns < selection->until_ns);
}

static bool is_too_old(const Run *run, Span span)
{
    return run->options->max_age_ns > 0 && span.start_ns + run->options->max_age_ns < realtime_ns();
}

static int conclude(Run *run, LedgerEntry *entry, EntryState state, Error *error)
{
    entry->state = state;
    return ledger_put(run->sender->ledger, entry, error);
}

/* A file that may be readable later gets no entry. */
static int pass_over(Run *run, const Candidate *candidate, int code, Error *error)
{
    if (code == -ENOMEM)
        return code;
    if (code == -ENOENT && candidate->file->in_folder) { /* it was pruned during this run */
        *error = (Error){0};
        return 0;
    }
    log_error(code, "%s: skipped: %s", candidate->file->path, error_text(error, code));
    *error = (Error){0};
    run->counts->damaged++;
    if (code != -EBADMSG || candidate->key == 0)
        return 0;
    return conclude(run, &(LedgerEntry){.key = candidate->key}, ENTRY_DAMAGED, error);
}

/* A snapshot goes whole or not at all: the ledger could not say which seconds were left. */
static int send_snapshot(Run *run, Candidate *candidate, LedgerEntry *entry, Error *error)
{
    Selection selection = *run->options->selection;
    selection.since_ns = selection.until_ns = 0;
    if (!TRY(filter_apply(&selection, &candidate->profile, &(FilterCounts){0}))) {
        run->counts->unwanted++;
        return conclude(run, entry, ENTRY_SENT, error);
    }
    if (run->options->scheduled && run->sender->requests > run->paced_requests)
        pause_ns(jittered_ns(PACE_NS));
    run->paced_requests = run->sender->requests;

    entry->state = ENTRY_BEGUN;
    int r = sender_send(run->sender, candidate->file->path, &candidate->profile, entry, error);
    if (r < 0)
        run->counts->waiting++;
    else if (entry->state == ENTRY_SENT)
        run->counts->sent++;
    else
        run->counts->refused++;
    return r;
}

static int consider(Run *run, const SnapshotFile *file, Error *error)
{
    CLEANUP(candidate_deinit) Candidate candidate = {.file = file};
    int r = identify(&candidate, error);
    if (r < 0)
        return pass_over(run, &candidate, r, error);
    if (!is_in_span(run->options->selection, candidate.span))
        return 0;

    LedgerEntry entry = {.key = candidate.key};
    if (!run->options->again)
        entry = ledger_get(run->sender->ledger, candidate.key);
    bool too_old = is_too_old(run, candidate.span);
    bool known_too_old = too_old && entry.state == ENTRY_EXPIRED;
    bool finished = entry.state != ENTRY_BEGUN && entry.state != ENTRY_EXPIRED;
    if (finished || (known_too_old && run->options->scheduled)) {
        run->counts->earlier++;
        return 0;
    }
    if (too_old) {
        run->counts->expired++;
        return known_too_old ? 0 : conclude(run, &entry, ENTRY_EXPIRED, error);
    }
    if (run->halted) {
        run->counts->waiting++;
        return 0;
    }
    r = load(&candidate, error);
    return r < 0 ? pass_over(run, &candidate, r, error)
                 : send_snapshot(run, &candidate, &entry, error);
}

/* Whether to leave the store alone. A time further off than any back-off means a changed clock. */
static bool is_backing_off(const Run *run, Error *reason)
{
    uint64_t now_s = realtime_ns() / NS_PER_S, until_s = run->sender->ledger->backoff.until_s;
    if (!run->options->scheduled || until_s <= now_s ||
        until_s - now_s > LONGEST_BACKOFF_NS / NS_PER_S + 1)
        return false;
    error_format(reason, 0, "the last push failed, so the next waits another %s",
                 units_format_span((until_s - now_s) * NS_PER_S).text);
    return true;
}

static int note_outcome(Sender *sender, bool failed, Error *error)
{
    Backoff backoff = sender->ledger->backoff;
    if (!failed)
        return backoff.failures > 0 ? ledger_put_backoff(sender->ledger, (Backoff){0}, error) : 0;

    uint64_t wait_ns = MIN(FIRST_BACKOFF_NS << MIN(backoff.failures, 8), LONGEST_BACKOFF_NS);
    wait_ns = jittered_ns(wait_ns);
    wait_ns = MAX(wait_ns, MIN(sender->retry_after_ns, LONGEST_BACKOFF_NS));
    backoff = (Backoff){backoff.failures + 1, (realtime_ns() + wait_ns) / NS_PER_S};
    return ledger_put_backoff(sender->ledger, backoff, error);
}

int backlog_send(Sender *sender, const BacklogOptions *options, BacklogCounts *counts, Error *error)
{
    CLEANUP(file_list_deinit) FileList list = {0};
    ReadProgress progress = read_progress_start();
    TRY(file_list_find(options->selection, &progress.observer, &list, error));
    counts->damaged += list.unreadable.count;

    Run run = {.sender = sender, .options = options, .counts = counts};
    Error reason = {0};
    run.halted = is_backing_off(&run, &reason);
    VEC_FOREACH (file, &list.files) {
        int r = consider(&run, file, error);
        if (r < 0 && r != -EAGAIN)
            return r;
        if (r == -EAGAIN) {
            run.halted = true;
            reason = TAKE(*error);
        }
    }
    if (sender->requests > 0)
        TRY(note_outcome(sender, run.halted, error));
    TRY(ledger_finish(sender->ledger, error));
    return counts->waiting > 0 ? ERROR(error, -EAGAIN, "%s", reason.text) : 0;
}

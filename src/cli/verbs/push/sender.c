/*
 * A reply seldom tells which piece of a request was at fault. So a request that fails is halved
 * until one piece fails alone, and only such a piece is cut smaller or given up.
 */
#include "cli/verbs/push/sender.h"

#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

#include "cli/verbs/push/secrets.h"
#include "common/base/clock.h"
#include "common/base/log.h"

#define FIRST_PAUSE_NS NS_PER_S
#define LONGEST_PAUSE_NS (30 * NS_PER_S) /* a longer one is left to the time between runs */
#define BURST_NS (500 * NS_PER_MS) /* Pyroscope lets half a second of its rate through at once */

/* The profile that is being sent. */
typedef struct Transfer {
    Sender *sender;
    const char *path;
    const Profile *profile;
    const SeriesList *list;
    PushRecord *record;

    uint64_t max_pieces; /* of the next request */
    bool found_culprit;  /* a piece failed alone, so the next success lifts `max_pieces` */
    uint64_t retries;    /* since the last request that made progress */
    bool refused;
} Transfer;

uint64_t jittered_ns(uint64_t ns)
{
    uint64_t random;
    if (getrandom(&random, sizeof(random), GRND_NONBLOCK) != sizeof(random))
        random = hash_pair(monotonic_ns(), getpid());
    return ns - random % (ns / 2 + 1);
}

void pause_ns(uint64_t ns)
{
    struct timespec left = timespec_from_ns(ns);
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

/* A request counts against the rate from its reply on, as the store may count it that late. */
static int post_within_rate(Sender *sender, const Buffer *body, uint64_t bytes, HttpReply *reply,
                            Error *reason)
{
    uint64_t rate = sender->store->max_bytes_per_s;
    uint64_t cost_ns = rate > 0 ? bytes * NS_PER_S / rate : 0;
    uint64_t allowed_ns = monotonic_ns() + BURST_NS;
    if (sender->paid_ns + cost_ns > allowed_ns)
        pause_ns(sender->paid_ns + cost_ns - allowed_ns);

    int r = http_post(sender->http, body, reply, reason);
    sender->paid_ns = MAX(sender->paid_ns, monotonic_ns()) + cost_ns;
    return r;
}

/* Returns a PushResult, or a negative errno. */
static int post(Sender *sender, const Batch *batch, Error *reason)
{
    CLEANUP(buffer_deinit) Buffer body = {0};
    int r = sender->store->pack(batch, &body);
    if (r < 0)
        return r == -EMSGSIZE ? RESULT_TOO_LARGE : r;

    CLEANUP(http_reply_deinit) HttpReply reply = {0};
    r = post_within_rate(sender, &body, batch->bytes, &reply, reason);
    sender->requests++;
    sender->retry_after_ns = reply.retry_after_ns;
    sender->rate_limited = reply.status == 429;
    if (r == -EAGAIN || r == -EPROTO)
        return r == -EAGAIN ? RESULT_BUSY : RESULT_MISCONFIGURED;
    if (r < 0)
        return r;
    PushResult result = sender->store->classify(&reply, reason);
    secrets_mask(sender->secrets, reason);
    return (int)result;
}

static uint64_t count_samples(const Batch *batch)
{
    uint64_t samples = 0;
    VEC_FOREACH (piece, &batch->pieces)
        for (size_t i = 0; i < piece->count; i++)
            samples += piece->entries[i].count.samples;
    return samples;
}

/* Notes that the batch is never to be sent again. */
static int advance(Transfer *transfer, const Batch *batch, Error *error)
{
    PushRecord *record = transfer->record;
    VEC_FOREACH (piece, &batch->pieces) {
        record->done += piece->count;
        record->pieces++;
        if (batch_ends_series(batch, piece))
            record->pieces = record->max_stacks = 0;
    }
    transfer->retries = 0;
    return push_state_put(transfer->sender->state, record, error);
}

static int accept_batch(Transfer *transfer, const Batch *batch, const char *warning, Error *error)
{
    Sender *sender = transfer->sender;
    if (warning[0] && !sender->warned_by_store)
        log_warning(0, "%s: the store accepted it, and says: %s", transfer->path, warning);
    sender->warned_by_store |= warning[0] != '\0';
    sender->samples_sent += count_samples(batch);
    if (transfer->found_culprit)
        transfer->max_pieces = BATCH_MAX_PIECES;
    return advance(transfer, batch, error);
}

/* After RESULT_PARTIAL the store does not say which samples it kept, so all count as refused. */
static int give_up(Transfer *transfer, const Batch *batch, PushResult result, const char *reason,
                   Error *error)
{
    uint64_t samples = count_samples(batch);
    const char *service = strings_get(&batch->list->names, batch->pieces.items[0].series->service);
    log_error(0, "%s: %s%" PRIu64 " samples of %s were refused, and will not be sent again: %s",
              transfer->path, result == RESULT_PARTIAL ? "some of " : "", samples,
              batch->pieces.count == 1 ? service : "one request", reason);
    transfer->sender->samples_refused += samples;
    transfer->refused = true;
    transfer->record->faults = 0;
    return advance(transfer, batch, error);
}

static void halve_requests(Transfer *transfer, const Batch *batch)
{
    transfer->max_pieces = (batch->pieces.count + 1) / 2;
    transfer->found_culprit = false;
}

/* For a failure that some piece of the batch has caused. */
static int narrow_down(Transfer *transfer, Batch *batch, PushResult result, const char *reason,
                       Error *error)
{
    if (batch->pieces.count > 1) {
        halve_requests(transfer, batch);
        return 0;
    }
    transfer->max_pieces = 1;
    transfer->found_culprit = true;
    Piece *piece = &batch->pieces.items[0];
    if (result == RESULT_TOO_LARGE && piece->count > 1) {
        transfer->record->max_stacks = piece->count / 2;
        return push_state_put(transfer->sender->state, transfer->record, error);
    }
    if (result == RESULT_TOO_LARGE) /* asking for each stack in turn would flood the store */
        piece->count = piece->series->first + piece->series->count - transfer->record->done;
    return give_up(transfer, batch, result, reason, error);
}

/* Returns false, at once, if the next try is left to a later run. */
static bool pause_for_retry(Transfer *transfer)
{
    const Sender *sender = transfer->sender;
    if (transfer->retries == sender->retries || sender->retry_after_ns > LONGEST_PAUSE_NS)
        return false;
    uint64_t pause = MIN(FIRST_PAUSE_NS << MIN(transfer->retries, 8), LONGEST_PAUSE_NS);
    pause_ns(sender->retry_after_ns + jittered_ns(pause));
    transfer->retries++;
    return true;
}

static int handle_failure(Transfer *transfer, Batch *batch, PushResult result, const char *reason,
                          Error *error)
{
    Sender *sender = transfer->sender;
    if (result == RESULT_TOO_LARGE || result == RESULT_REFUSED)
        return narrow_down(transfer, batch, result, reason, error);
    if (result != RESULT_MISCONFIGURED && pause_for_retry(transfer)) {
        if (sender->rate_limited) /* a smaller request may fit in what others leave of the rate */
            halve_requests(transfer, batch);
        return 0;
    }
    if (result == RESULT_FAULT && transfer->record->faults + 1 >= FAULTS_MAX)
        return narrow_down(transfer, batch, result, reason, error);
    if (result == RESULT_FAULT) {
        transfer->record->faults++;
        TRY(push_state_put(sender->state, transfer->record, error));
    }
    return ERROR(error, -EAGAIN, "cannot push to %s: %s", http_address(sender->http), reason);
}

static void warn_of_labels(const Transfer *transfer, const Batch *batch)
{
    VEC_FOREACH (piece, &batch->pieces) {
        if (piece->labels.left_out == 0 || transfer->sender->warned_of_labels)
            continue;
        log_warning(0, "%s: left out %zu labels, which repeat a name or come after the first %d",
                    transfer->path, piece->labels.left_out, SERIES_LABELS_MAX);
        transfer->sender->warned_of_labels = true;
    }
}

static int send_batch(Transfer *transfer, Error *error)
{
    Sender *sender = transfer->sender;
    const PushRecord *record = transfer->record;
    CLEANUP(batch_deinit)
    Batch batch = {transfer->profile, transfer->list, .span_of = sender->store->span_of};
    TRY(batch_fill(&batch, (BatchStart){record->done, record->pieces, record->max_stacks},
                   &(BatchLimits){transfer->max_pieces, sender->max_stacks, sender->max_bytes}));
    if (sender->store->takes_labels)
        warn_of_labels(transfer, &batch);

    Error reason = {0};
    PushResult result = TRY(post(sender, &batch, &reason));
    if (result == RESULT_ACCEPTED)
        return accept_batch(transfer, &batch, reason.text, error);
    if (result == RESULT_PARTIAL || result == RESULT_REJECTED)
        return give_up(transfer, &batch, result, reason.text, error);
    return handle_failure(transfer, &batch, result, reason.text, error);
}

int sender_send(Sender *sender, const char *path, const Profile *profile, PushRecord *record,
                Error *error)
{
    CLEANUP(series_list_deinit) SeriesList list = {0};
    TRY(series_list_build(&list, profile, record->scheme));

    Transfer transfer = {sender, path, profile, &list, record, .max_pieces = BATCH_MAX_PIECES};
    while (record->done < list.entries.count)
        TRY(send_batch(&transfer, error));
    record->status = transfer.refused ? PUSH_REFUSED : PUSH_SENT;
    return push_state_put(sender->state, record, error);
}

#include "cli/verbs/push/sender.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "export/formats/pprof.h"

#define FIRST_PAUSE_NS NS_PER_S
#define LONGEST_PAUSE_NS (30 * NS_PER_S) /* a longer one is left to the time between runs */

/* The series that is being sent. */
typedef struct Transfer {
    Sender *sender;
    const char *path;
    const Profile *profile;
    const SeriesList *list;
    const Series *series;
    const SeriesLabels *labels;
    PushRecord *record;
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

static int compress_stream(OutputStream *stream, Buffer *out)
{
    AUTO_CLOSE int fd = TRY(SYS(memfd_create("pprof", MFD_CLOEXEC)));
    output_stream_open(stream, fd, COMPRESSION_GZIP);
    TRY(output_stream_finish(stream));
    TRY(SYS(lseek(fd, 0, SEEK_SET)));
    return io_read_to_end(fd, SIZE_MAX, out);
}

/* Shortens the piece until it fits, or is one stack. */
static int pack_piece(const Transfer *transfer, PprofPiece *piece, Buffer *body)
{
    CLEANUP(output_stream_deinit) OutputStream stream = {0};
    for (;; piece->count = (piece->count + 1) / 2) {
        buffer_truncate(&stream.buffer, 0);
        TRY(pprof_write_piece(transfer->profile, piece, &stream));
        if (stream.buffer.size <= transfer->sender->max_bytes || piece->count == 1)
            break;
    }
    CLEANUP(buffer_deinit) Buffer pprof = {0};
    TRY(compress_stream(&stream, &pprof));
    return transfer->sender->store->pack(transfer->labels, &pprof, body);
}

/* Returns a PushResult, or a negative errno. */
static int post(Sender *sender, const Buffer *body, Error *reason)
{
    CLEANUP(http_reply_deinit) HttpReply reply = {0};
    int r = http_post(sender->http, body, &reply, reason);
    sender->requests++;
    sender->retry_after_ns = reply.retry_after_ns;
    if (r == -EAGAIN || r == -EPROTO)
        return r == -EAGAIN ? RESULT_BUSY : RESULT_MISCONFIGURED;
    return r < 0 ? r : (int)sender->store->classify(&reply, reason);
}

static int post_with_retries(Sender *sender, const Buffer *body, Error *reason)
{
    uint64_t pause = FIRST_PAUSE_NS;
    for (uint64_t retry = 0;; retry++) {
        int result = TRY(post(sender, body, reason));
        if ((result != RESULT_BUSY && result != RESULT_FAULT) || retry == sender->retries ||
            sender->retry_after_ns > LONGEST_PAUSE_NS)
            return result;
        pause_ns(sender->retry_after_ns + jittered_ns(pause));
        pause = MIN(2 * pause, LONGEST_PAUSE_NS);
    }
}

static uint64_t entries_left(const Transfer *transfer)
{
    uint64_t end = transfer->series->first + transfer->series->count;
    return end - MIN(end, transfer->record->done);
}

/* Pyroscope takes two profiles of a series with the same millisecond for copies of one. */
static PprofPiece next_piece(const Transfer *transfer)
{
    const Source *source = &transfer->profile->sources.items[transfer->series->source];
    const PushRecord *record = transfer->record;
    return (PprofPiece){
        .entries = &transfer->list->entries.items[record->done],
        .count = MIN(entries_left(transfer), transfer->sender->max_stacks),
        .start_ns = source->start_ns + record->pieces * NS_PER_MS,
        .end_ns = source->end_ns + record->pieces * NS_PER_MS,
    };
}

/* `refusal` is NULL for a piece that was accepted. */
static int finish_piece(const Transfer *transfer, const PprofPiece *piece, const char *refusal,
                        Error *error)
{
    uint64_t samples = 0;
    for (size_t i = 0; i < piece->count; i++)
        samples += piece->entries[i].count.samples;
    *(refusal ? &transfer->sender->samples_refused : &transfer->sender->samples_sent) += samples;
    if (refusal)
        log_error(0, "%s: %" PRIu64 " samples of %s were refused, and will not be sent again: %s",
                  transfer->path, samples,
                  strings_get(&transfer->list->services, transfer->series->service), refusal);

    PushRecord *record = transfer->record;
    record->done += piece->count;
    record->pieces = entries_left(transfer) > 0 ? record->pieces + 1 : 0;
    record->faults = 0;
    return push_state_put(transfer->sender->state, record, error);
}

static int send_piece(const Transfer *transfer, Error *error)
{
    Sender *sender = transfer->sender;
    PprofPiece piece = next_piece(transfer);
    CLEANUP(buffer_deinit) Buffer body = {0};
    TRY(pack_piece(transfer, &piece, &body));

    Error reason = {0};
    PushResult result = TRY(post_with_retries(sender, &body, &reason));
    if (result == RESULT_ACCEPTED)
        return finish_piece(transfer, &piece, NULL, error);
    if (result == RESULT_TOO_LARGE && piece.count > 1) {
        sender->max_stacks = piece.count / 2;
        return 0;
    }
    if (result == RESULT_TOO_LARGE) /* asking for each stack in turn would flood the store */
        piece.count = entries_left(transfer);
    if (result == RESULT_FAULT) {
        transfer->record->faults++;
        TRY(push_state_put(sender->state, transfer->record, error));
    }
    if (result == RESULT_TOO_LARGE || result == RESULT_REFUSED ||
        (result == RESULT_FAULT && transfer->record->faults >= FAULTS_MAX))
        return finish_piece(transfer, &piece, reason.text, error);
    return ERROR(error, -EAGAIN, "cannot push to %s: %s", http_address(sender->http), reason.text);
}

static int send_series(Transfer transfer, Error *error)
{
    CLEANUP(series_labels_deinit) SeriesLabels labels = {0};
    TRY(series_labels_build(&labels, transfer.profile, transfer.list, transfer.series));
    transfer.labels = &labels;
    if (labels.left_out > 0 && !transfer.sender->warned_of_labels)
        log_warning(0, "%s: left out %zu labels, which repeat a name or come after the first %d",
                    transfer.path, labels.left_out, SERIES_LABELS_MAX);
    transfer.sender->warned_of_labels |= labels.left_out > 0;

    /* What the store said of one series' stacks need not hold for the next one's. */
    uint64_t max_stacks = transfer.sender->max_stacks;
    while (entries_left(&transfer) > 0)
        TRY(send_piece(&transfer, error));
    transfer.sender->max_stacks = max_stacks;
    return 0;
}

int sender_send(Sender *sender, const char *path, const Profile *profile, PushRecord *record,
                Error *error)
{
    CLEANUP(series_list_deinit) SeriesList list = {0};
    TRY(series_list_build(&list, profile));

    uint64_t refused_before = sender->samples_refused;
    VEC_FOREACH (series, &list.series)
        TRY(send_series((Transfer){sender, path, profile, &list, series, .record = record}, error));
    record->status = sender->samples_refused > refused_before ? PUSH_REFUSED : PUSH_SENT;
    return push_state_put(sender->state, record, error);
}

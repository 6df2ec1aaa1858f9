#include "cli/verbs/push/batch.h"

#include "export/formats/pprof.h"

static void piece_deinit(Piece *piece)
{
    series_labels_deinit(&piece->labels);
    buffer_deinit(&piece->pprof);
}

void batch_deinit(Batch *batch)
{
    VEC_FOREACH (piece, &batch->pieces)
        piece_deinit(piece);
    VEC_DEINIT(&batch->pieces);
}

bool batch_ends_series(const Batch *batch, const Piece *piece)
{
    return piece->entries + piece->count ==
           batch->list->entries.items + piece->series->first + piece->series->count;
}

/* Halves the piece until it fits, or is one stack. */
static int encode(const Profile *profile, Piece *piece, uint64_t max_bytes)
{
    for (;; piece->count = (piece->count + 1) / 2) {
        PprofPiece pprof = {piece->entries, piece->count, piece->span.start_ns, piece->span.end_ns};
        CLEANUP(output_stream_deinit) OutputStream stream = {0};
        TRY(pprof_write_piece(profile, &pprof, &stream));
        if (stream.buffer.size <= max_bytes || piece->count == 1) {
            piece->pprof = TAKE(stream.buffer);
            return 0;
        }
    }
}

static uint64_t measure_labels(const SeriesLabels *labels)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < labels->names.count; i++)
        bytes += strlen(labels->names.items[i]) + strlen(labels->values.items[i]);
    return bytes;
}

/* Returns whether there was room. */
static int add_piece(Batch *batch, const Series *series, BatchStart start,
                     const BatchLimits *limits)
{
    const Source *source = &batch->profile->sources.items[series->source];
    uint64_t max_stacks = MIN(start.max_stacks ?: UINT64_MAX, limits->max_stacks);
    CLEANUP(piece_deinit)
    Piece piece = {
        .series = series,
        .entries = &batch->list->entries.items[start.entry],
        .count = MIN(series->first + series->count - start.entry, max_stacks),
        .number = start.piece,
        .span = batch->span_of((Span){source->start_ns, source->end_ns}, start.piece,
                               batch->list->scheme),
    };
    TRY(encode(batch->profile, &piece, limits->max_bytes));
    TRY(series_labels_build(&piece.labels, batch->profile, batch->list, series));
    uint64_t bytes = piece.pprof.size + measure_labels(&piece.labels);
    if (batch->pieces.count > 0 && batch->bytes + bytes > limits->max_bytes)
        return false;

    TRY(VEC_PUSH(&batch->pieces, piece));
    piece = (Piece){0};
    batch->bytes += bytes;
    return true;
}

/*
 * A batch ends where a series is cut. Pyroscope might refuse that piece and keep the next, and the
 * first could then not be cut again without renumbering one that is stored.
 */
int batch_fill(Batch *batch, BatchStart start, const BatchLimits *limits)
{
    batch->max_bytes = limits->max_bytes;
    VEC_FOREACH (series, &batch->list->series) {
        uint64_t end = series->first + series->count;
        if (end <= start.entry)
            continue;
        if (batch->pieces.count == limits->max_pieces ||
            !TRY(add_piece(batch, series, start, limits)) ||
            !batch_ends_series(batch, &batch->pieces.items[batch->pieces.count - 1]))
            break;
        start = (BatchStart){.entry = end};
    }
    return 0;
}

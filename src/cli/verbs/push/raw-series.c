#include "cli/verbs/push/raw-series.h"

#include "export/stream/output.h"

int raw_series_init(RawSeries *raw, const Piece *piece)
{
    raw->label_count = piece->labels.names.count;
    for (size_t i = 0; i < raw->label_count; i++) {
        store__label__init(&raw->labels[i]);
        raw->labels[i].name = piece->labels.names.items[i];
        raw->labels[i].value = piece->labels.values.items[i];
        raw->label_pointers[i] = &raw->labels[i];
    }
    CLEANUP(output_stream_deinit) OutputStream stream = {0};
    buffer_append(&stream.buffer, piece->pprof.data, piece->pprof.size);
    TRY(output_stream_to_gzip(&stream, &raw->pprof));
    store__raw_profile__init(&raw->profile);
    raw->profile.pprof = (ProtobufCBinaryData){raw->pprof.size, (uint8_t *)raw->pprof.data};
    return 0;
}

void raw_series_deinit(RawSeries *raw)
{
    buffer_deinit(&raw->pprof);
}

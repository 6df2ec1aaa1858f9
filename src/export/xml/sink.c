#include "export/xml/sink.h"

#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <string.h>

#include "common/base/io.h"

enum { TIGHT_LEVEL = 6, QUICK_LEVEL = 1 }; /* of each library; higher ones gain little */

struct GzipStream {
    struct isal_zstream state;
    uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
    uint8_t packed[64 * KIB];
};

typedef struct libdeflate_compressor Compressor;
DEFINE_CLEANUP(Compressor, libdeflate_free_compressor)

static int stream_piece(Sink *sink, const void *data, size_t size)
{
    GzipStream *stream = sink->stream;
    stream->state.next_in = (uint8_t *)data;
    stream->state.avail_in = (uint32_t)size;
    do {
        stream->state.next_out = stream->packed;
        stream->state.avail_out = sizeof(stream->packed);
        if (isal_deflate(&stream->state) != COMP_OK)
            return -EINVAL;
        size_t packed_bytes = sizeof(stream->packed) - stream->state.avail_out;
        TRY(io_write_all(sink->fd, stream->packed, packed_bytes));
    } while (stream->state.end_of_stream ? stream->state.internal_state.state != ZSTATE_END
                                         : stream->state.avail_in > 0);
    return 0;
}

static int start_streaming(Sink *sink)
{
    sink->stream = calloc(1, sizeof(*sink->stream));
    if (!sink->stream)
        return -ENOMEM;
    struct isal_zstream *state = &sink->stream->state;
    isal_deflate_init(state);
    state->gzip_flag = IGZIP_GZIP;
    state->level = QUICK_LEVEL;
    state->level_buf = sink->stream->tables;
    state->level_buf_size = sizeof(sink->stream->tables);

    AUTO_FREE char *held = TAKE(sink->held);
    return held ? stream_piece(sink, held, sink->held_bytes) : 0;
}

int sink_init(Sink *sink, int fd, XmlEncoding encoding)
{
    *sink = (Sink){.fd = fd};
    if (encoding != XML_GZIP)
        return encoding == XML_GZIP_QUICK ? start_streaming(sink) : 0;
    sink->held = malloc(GZIP_WHOLE_MAX_BYTES);
    return sink->held ? 0 : -ENOMEM;
}

int sink_write(Sink *sink, const void *data, size_t size)
{
    if (sink->held && size > GZIP_WHOLE_MAX_BYTES - sink->held_bytes)
        TRY(start_streaming(sink));
    if (sink->held) {
        if (size > 0)
            memcpy(sink->held + sink->held_bytes, data, size);
        sink->held_bytes += size;
        return 0;
    }
    if (!sink->stream)
        return io_write_all(sink->fd, data, size);
    for (size_t done = 0; done < size; done += MIB)
        TRY(stream_piece(sink, (const char *)data + done, MIN(size - done, MIB)));
    return 0;
}

static int write_held(const Sink *sink)
{
    CLEANUP(libdeflate_free_compressorp)
    Compressor *compressor = libdeflate_alloc_compressor(TIGHT_LEVEL);
    size_t room = libdeflate_gzip_compress_bound(compressor, sink->held_bytes);
    AUTO_FREE char *packed = compressor ? malloc(room) : NULL;
    if (!packed)
        return -ENOMEM;
    return io_write_all(
        sink->fd, packed,
        libdeflate_gzip_compress(compressor, sink->held, sink->held_bytes, packed, room));
}

int sink_finish(Sink *sink)
{
    if (!sink->stream)
        return sink->held ? write_held(sink) : 0;
    sink->stream->state.end_of_stream = true;
    return stream_piece(sink, "", 0);
}

void sink_deinit(Sink *sink)
{
    free(TAKE(sink->stream));
    free(TAKE(sink->held));
}

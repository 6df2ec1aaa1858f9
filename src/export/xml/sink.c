#include "export/xml/sink.h"

#include <libdeflate.h>
#include <string.h>

#include "common/base/io.h"

enum { QUICK_LEVEL = 1, LEVEL = 6, MEMORY_LEVEL = 8 }; /* higher ones cost much, and gain little */

#define CHUNK_BYTES (32 * KIB)

typedef struct libdeflate_compressor Compressor;
DEFINE_CLEANUP(Compressor, libdeflate_free_compressor)

int sink_init(Sink *sink, int fd, XmlEncoding encoding)
{
    *sink = (Sink){.fd = fd};
    if (encoding == XML_PLAIN)
        return 0;
    sink->level = encoding == XML_GZIP_QUICK ? QUICK_LEVEL : LEVEL;
    sink->held = malloc(GZIP_WHOLE_MAX_BYTES);
    return sink->held ? 0 : -ENOMEM;
}

static int stream_piece(Sink *sink, const void *data, size_t size, int flush)
{
    z_stream *stream = &sink->stream;
    stream->next_in = (Bytef *)data;
    stream->avail_in = (uInt)size;
    do {
        Bytef chunk[CHUNK_BYTES];
        stream->next_out = chunk;
        stream->avail_out = sizeof(chunk);
        int result = deflate(stream, flush);
        stream->next_out = NULL;
        if (result == Z_STREAM_ERROR)
            return -EINVAL;
        TRY(io_write_all(sink->fd, chunk, sizeof(chunk) - stream->avail_out));
    } while (stream->avail_out == 0);
    return 0;
}

static int start_streaming(Sink *sink)
{
    if (deflateInit2(&sink->stream, sink->level, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return -ENOMEM;
    sink->streaming = true;
    AUTO_FREE char *held = TAKE(sink->held);
    return stream_piece(sink, held, sink->held_bytes, Z_NO_FLUSH);
}

int sink_write(Sink *sink, const void *data, size_t size)
{
    if (sink->level == 0 || size == 0)
        return io_write_all(sink->fd, data, size);
    if (!sink->streaming && size <= GZIP_WHOLE_MAX_BYTES - sink->held_bytes) {
        memcpy(sink->held + sink->held_bytes, data, size);
        sink->held_bytes += size;
        return 0;
    }
    if (!sink->streaming)
        TRY(start_streaming(sink));
    for (size_t done = 0; done < size; done += MIB)
        TRY(stream_piece(sink, (const char *)data + done, MIN(size - done, MIB), Z_NO_FLUSH));
    return 0;
}

static int write_held(const Sink *sink)
{
    CLEANUP(libdeflate_free_compressorp)
    Compressor *compressor = libdeflate_alloc_compressor(sink->level);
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
    if (sink->level == 0)
        return 0;
    return sink->streaming ? stream_piece(sink, NULL, 0, Z_FINISH) : write_held(sink);
}

void sink_deinit(Sink *sink)
{
    if (TAKE(sink->streaming))
        deflateEnd(&sink->stream);
    free(TAKE(sink->held));
}

#include "export/xml/sink.h"

#include "common/base/io.h"

enum {
    LEVEL = 4,             /* of 9; higher ones cost much more time for a few percent of size */
    GZIP_WINDOW = 15 + 16, /* zlib's way to ask for its largest window, and a gzip header */
    MEMORY_LEVEL = 8,
};

#define CHUNK_BYTES (32 * KIB)

int sink_init(Sink *sink, int fd, XmlEncoding encoding)
{
    *sink = (Sink){.fd = fd};
    if (encoding == XML_GZIP && deflateInit2(&sink->stream, LEVEL, Z_DEFLATED, GZIP_WINDOW,
                                             MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return -ENOMEM;
    sink->compressing = encoding == XML_GZIP;
    return 0;
}

static int compress_piece(Sink *sink, const void *data, size_t size, int flush)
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

int sink_write(Sink *sink, const void *data, size_t size)
{
    if (!sink->compressing)
        return io_write_all(sink->fd, data, size);
    for (size_t done = 0; done < size; done += MIB)
        TRY(compress_piece(sink, (const char *)data + done, MIN(size - done, MIB), Z_NO_FLUSH));
    return 0;
}

int sink_finish(Sink *sink)
{
    return sink->compressing ? compress_piece(sink, NULL, 0, Z_FINISH) : 0;
}

void sink_deinit(Sink *sink)
{
    if (TAKE(sink->compressing))
        deflateEnd(&sink->stream);
}

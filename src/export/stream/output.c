#include "export/stream/output.h"

#include <libdeflate.h>
#include <sys/mman.h>

#include "common/base/io.h"
#include "common/base/text.h"

#define BLOCK_BYTES (64 * KIB)

enum {
    LIBDEFLATE_LEVEL = 6, /* higher ones gain little */
    LIBDEFLATE_FAST_LEVEL = 1,
    ZLIB_LEVEL = 3,        /* the last of its fast levels */
    ZLIB_MEMORY_LEVEL = 8, /* its default */
};

typedef struct libdeflate_compressor Compressor;
DEFINE_CLEANUP(Compressor, libdeflate_free_compressor)

Compression compression_for_path(const char *path)
{
    return text_ends_with(path, ".gz") ? COMPRESSION_GZIP : COMPRESSION_NONE;
}

void output_stream_open(OutputStream *stream, int fd, Compression compression)
{
    stream->open = true;
    stream->fd = fd;
    stream->compression = compression;
}

static int write_with_libdeflate(const OutputStream *stream)
{
    const Buffer *plain = &stream->buffer;
    CLEANUP(libdeflate_free_compressorp)
    Compressor *compressor = libdeflate_alloc_compressor(
        stream->compression == COMPRESSION_GZIP ? LIBDEFLATE_LEVEL : LIBDEFLATE_FAST_LEVEL);
    size_t room = libdeflate_gzip_compress_bound(compressor, plain->size);
    AUTO_FREE char *packed = compressor ? malloc(room) : NULL;
    if (!packed)
        return -ENOMEM;
    return io_write_all(
        stream->fd, packed,
        libdeflate_gzip_compress(compressor, buffer_text(plain), plain->size, packed, room));
}

static int write_with_zlib(OutputStream *stream, int flush)
{
    z_stream *zlib = &stream->zlib;
    if (!stream->deflating && deflateInit2(zlib, ZLIB_LEVEL, Z_DEFLATED, ZLIB_GZIP_WINDOW,
                                           ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return -ENOMEM;
    stream->deflating = true;
    zlib->next_in = (Bytef *)stream->buffer.data;
    zlib->avail_in = (uInt)stream->buffer.size;
    do {
        Bytef packed[BLOCK_BYTES];
        zlib->next_out = packed;
        zlib->avail_out = sizeof(packed);
        deflate(zlib, flush); /* it fails only on a stream that is misused */
        zlib->next_out = NULL;
        TRY(io_write_all(stream->fd, packed, sizeof(packed) - zlib->avail_out));
    } while (zlib->avail_out == 0);
    return 0;
}

static int write_buffer(OutputStream *stream, bool last)
{
    if (stream->compression == COMPRESSION_NONE)
        TRY(io_write_all(stream->fd, stream->buffer.data, stream->buffer.size));
    else if (last && !stream->deflating)
        TRY(write_with_libdeflate(stream));
    else
        TRY(write_with_zlib(stream, last ? Z_FINISH : Z_NO_FLUSH));
    buffer_truncate(&stream->buffer, 0);
    return 0;
}

int output_stream_drain(OutputStream *stream)
{
    TRY(buffer_status(&stream->buffer));
    bool may_fit_libdeflate = stream->compression != COMPRESSION_NONE && !stream->deflating;
    size_t full_bytes = may_fit_libdeflate ? GZIP_IN_MEMORY_MAX_BYTES : BLOCK_BYTES;
    return stream->open && stream->buffer.size > full_bytes ? write_buffer(stream, false) : 0;
}

int output_stream_finish(OutputStream *stream)
{
    TRY(buffer_status(&stream->buffer));
    return write_buffer(stream, true);
}

int output_stream_to_gzip(OutputStream *stream, Buffer *out)
{
    AUTO_CLOSE int fd = TRY(SYS(memfd_create("gzip", MFD_CLOEXEC)));
    output_stream_open(stream, fd, COMPRESSION_GZIP);
    TRY(output_stream_finish(stream));
    TRY(SYS(lseek(fd, 0, SEEK_SET)));
    return io_read_to_end(fd, SIZE_MAX, out);
}

void output_stream_deinit(OutputStream *stream)
{
    if (TAKE(stream->deflating))
        deflateEnd(&stream->zlib);
    buffer_deinit(&stream->buffer);
}

#include "export/xml/input.h"

#include <endian.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/units.h"
#include "export/xml/format.h"
#include "export/xml/sink.h"

enum { GZIP_WINDOW = 15 + 16 }; /* zlib's way to ask for its largest window, and a gzip header */
enum { MAGIC_BYTES = 4 };

typedef struct libdeflate_decompressor Decompressor;
DEFINE_CLEANUP(Decompressor, libdeflate_free_decompressor)

/* Reads until `wanted` bytes are at hand, or the file ends. */
static int refill(Input *input, size_t wanted, Error *error)
{
    z_stream *stream = &input->stream;
    if (stream->avail_in > 0)
        return 0;
    stream->next_in = input->raw;
    while (stream->avail_in < wanted) {
        ssize_t size = TEMP_FAILURE_RETRY(
            read(input->fd, input->raw + stream->avail_in, sizeof(input->raw) - stream->avail_in));
        if (size < 0)
            return ERROR(error, negative_errno(), "cannot read it: %m");
        if (size == 0)
            break;
        stream->avail_in += (uInt)size;
    }
    return 0;
}

static int refuse_foreign(const Input *input, Error *error)
{
    static const struct {
        char magic[MAGIC_BYTES + 1];
        const char *complaint;
    } kinds[] = {
        {"\xfd"
         "7zX",
         "it is packed with xz; unpack it first"},
        {"\x28\xb5\x2f\xfd", "it is packed with zstd; unpack it first"},
        {"BZh9", "it is packed with bzip2; unpack it first"},
        {"PK\3\4", "it is a zip archive; unpack it first"},
        {"PERF", "it is a file of perf's, not a perfsnap snapshot"},
    };
    if (input->stream.avail_in == 0)
        return ERROR(error, -EBADMSG, "it is empty");
    for (size_t i = 0; i < ARRAY_LEN(kinds) && input->stream.avail_in >= MAGIC_BYTES; i++)
        if (memcmp(input->raw, kinds[i].magic, MAGIC_BYTES) == 0)
            return ERROR(error, -EBADMSG, "%s", kinds[i].complaint);
    return 0;
}

static int refuse_size(Error *error)
{
    return ERROR(error, -EFBIG, "it holds more than the limit of %s; export shorter spans",
                 units_format_size(XML_DOCUMENT_MAX_BYTES).text);
}

int input_init(Input *input, int fd, Error *error)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && (uint64_t)status.st_size > XML_DOCUMENT_MAX_BYTES)
        return refuse_size(error);
    input->fd = fd;
    TRY(refill(input, MAGIC_BYTES, error));
    if (input->stream.avail_in < 2 || input->raw[0] != 0x1f || input->raw[1] != 0x8b)
        return refuse_foreign(input, error);
    if (inflateInit2(&input->stream, GZIP_WINDOW) != Z_OK)
        return -ENOMEM;
    input->compressed = true;
    return 0;
}

void input_deinit(Input *input)
{
    if (TAKE(input->compressed))
        inflateEnd(&input->stream);
    free(TAKE(input->whole));
}

/* Returns NULL unless `packed` is one sound member, whose last four bytes give its size. */
static uint8_t *unpack(const uint8_t *packed, size_t packed_size, uint32_t *out_size)
{
    uint32_t size;
    memcpy(&size, packed + packed_size - sizeof(size), sizeof(size));
    *out_size = size = le32toh(size);
    CLEANUP(libdeflate_free_decompressorp)
    Decompressor *decompressor = libdeflate_alloc_decompressor();
    AUTO_FREE uint8_t *whole = size > 0 && size <= GZIP_WHOLE_MAX_BYTES ? malloc(size) : NULL;
    size_t used = 0;
    if (!decompressor || !whole ||
        libdeflate_gzip_decompress_ex(decompressor, packed, packed_size, whole, size, &used,
                                      NULL) != LIBDEFLATE_SUCCESS)
        return NULL;
    return used == packed_size ? TAKE(whole) : NULL;
}

void input_unpack_whole(Input *input)
{
    struct stat status;
    if (!input->compressed || fstat(input->fd, &status) < 0 || status.st_size < MAGIC_BYTES ||
        (size_t)status.st_size > GZIP_WHOLE_MAX_BYTES ||
        lseek(input->fd, 0, SEEK_CUR) != input->stream.avail_in)
        return;
    size_t packed_size = (size_t)status.st_size;
    AUTO_FREE uint8_t *packed = malloc(packed_size);
    uint32_t size = 0;
    if (packed && io_pread_all(input->fd, packed, packed_size, 0) == 0)
        input->whole = unpack(packed, packed_size, &size);
    if (!input->whole)
        return;
    inflateEnd(&input->stream);
    input->compressed = false;
    input->stream.next_in = input->whole;
    input->stream.avail_in = size;
}

static ssize_t read_plain(Input *input, char *out, size_t size, Error *error)
{
    if (!input->whole)
        TRY(refill(input, 1, error));
    size = MIN(size, (size_t)input->stream.avail_in);
    memcpy(out, input->stream.next_in, size);
    input->stream.next_in += size;
    input->stream.avail_in -= (uInt)size;
    return (ssize_t)size;
}

static ssize_t read_compressed(Input *input, char *out, size_t size, Error *error)
{
    z_stream *stream = &input->stream;
    stream->next_out = (Bytef *)out;
    stream->avail_out = (uInt)size;
    while (stream->avail_out == size) {
        TRY(refill(input, 1, error));
        if (stream->avail_in == 0 && input->between_members)
            break;
        if (TAKE(input->between_members))
            inflateReset(stream);

        int result = inflate(stream, Z_NO_FLUSH);
        if (result == Z_MEM_ERROR)
            return -ENOMEM;
        if (result == Z_BUF_ERROR)
            return ERROR(error, -EBADMSG, "it is cut short");
        if (result != Z_OK && result != Z_STREAM_END)
            return ERROR(error, -EBADMSG, "its gzip data are damaged");
        input->between_members = result == Z_STREAM_END;
    }
    return (ssize_t)(size - stream->avail_out);
}

ssize_t input_read(Input *input, char *out, size_t size, Error *error)
{
    ssize_t got = TRY(input->compressed ? read_compressed(input, out, size, error)
                                        : read_plain(input, out, size, error));
    input->delivered_bytes += (uint64_t)got;
    if (input->delivered_bytes > XML_DOCUMENT_MAX_BYTES)
        return refuse_size(error);
    return got;
}

#include "export/stream/input.h"

#include <endian.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/units.h"
#include "export/stream/output.h"

enum { MAGIC_BYTES = 8 };

typedef struct libdeflate_decompressor Decompressor;
DEFINE_CLEANUP(Decompressor, libdeflate_free_decompressor)

/* Reads until `wanted` bytes are at hand, or the file ends. */
static int refill(InputStream *input, size_t wanted, Error *error)
{
    z_stream *zlib = &input->zlib;
    if (zlib->avail_in > 0)
        return 0;
    zlib->next_in = input->raw;
    while (zlib->avail_in < wanted) {
        ssize_t size = TEMP_FAILURE_RETRY(
            read(input->fd, input->raw + zlib->avail_in, sizeof(input->raw) - zlib->avail_in));
        if (size < 0)
            return ERROR(error, negative_errno(), "cannot read it: %m");
        if (size == 0)
            break;
        zlib->avail_in += (uInt)size;
    }
    return 0;
}

static bool starts_with(const InputStream *input, const char *magic)
{
    return input->zlib.avail_in >= strlen(magic) && memcmp(input->raw, magic, strlen(magic)) == 0;
}

static int refuse_other_formats(const InputStream *input, Error *error)
{
    static const struct {
        char magic[MAGIC_BYTES + 1];
        const char *message;
    } kinds[] = {
        {"\xfd"
         "7zX",
         "it is packed with xz; unpack it first"},
        {"\x28\xb5\x2f\xfd", "it is packed with zstd; unpack it first"},
        {"BZh9", "it is packed with bzip2; unpack it first"},
        {"PK\3\4", "it is a zip archive; unpack it first"},
    };
    if (input->zlib.avail_in == 0)
        return ERROR(error, -EBADMSG, "it is empty");
    if (starts_with(input, "PERFILE2"))
        return ERROR(error, INPUT_IS_PERF_DATA, "it is a file of perf's, not a perfsnap snapshot");
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (starts_with(input, kinds[i].magic))
            return ERROR(error, -EBADMSG, "%s", kinds[i].message);
    return 0;
}

static int refuse_size(const InputStream *input, Error *error)
{
    return ERROR(error, -EFBIG, "it holds more than the limit of %s%s",
                 units_format_size(input->max_bytes).text,
                 input->max_bytes == INPUT_MAX_BYTES ? "; export shorter spans" : "");
}

int input_stream_limit(InputStream *input, uint64_t max_bytes, Error *error)
{
    struct stat status;
    input->max_bytes = max_bytes;
    if (fstat(input->fd, &status) == 0 && (uint64_t)status.st_size > max_bytes)
        return refuse_size(input, error);
    return 0;
}

int input_stream_init(InputStream *input, int fd, Error *error)
{
    input->fd = fd;
    TRY(input_stream_limit(input, INPUT_MAX_BYTES, error));
    TRY(refill(input, MAGIC_BYTES, error));
    if (input->zlib.avail_in < 2 || input->raw[0] != 0x1f || input->raw[1] != 0x8b)
        return refuse_other_formats(input, error);
    if (inflateInit2(&input->zlib, ZLIB_GZIP_WINDOW) != Z_OK)
        return -ENOMEM;
    input->compressed = true;
    return 0;
}

void input_stream_deinit(InputStream *input)
{
    if (TAKE(input->compressed))
        inflateEnd(&input->zlib);
    free(TAKE(input->whole));
    buffer_deinit(&input->head);
}

/* Returns NULL unless `packed` is one sound member, whose last four bytes give its size. */
static uint8_t *unpack(const uint8_t *packed, size_t packed_size, uint32_t *out_size)
{
    uint32_t size;
    memcpy(&size, packed + packed_size - sizeof(size), sizeof(size));
    *out_size = size = le32toh(size);
    CLEANUP(libdeflate_free_decompressorp)
    Decompressor *decompressor = libdeflate_alloc_decompressor();
    AUTO_FREE uint8_t *whole = size > 0 && size <= GZIP_IN_MEMORY_MAX_BYTES ? malloc(size) : NULL;
    size_t used = 0;
    if (!decompressor || !whole ||
        libdeflate_gzip_decompress_ex(decompressor, packed, packed_size, whole, size, &used,
                                      NULL) != LIBDEFLATE_SUCCESS)
        return NULL;
    return used == packed_size ? TAKE(whole) : NULL;
}

void input_stream_unpack_whole(InputStream *input)
{
    struct stat status;
    if (!input->compressed || fstat(input->fd, &status) < 0 || status.st_size < MAGIC_BYTES ||
        (size_t)status.st_size > GZIP_IN_MEMORY_MAX_BYTES ||
        lseek(input->fd, 0, SEEK_CUR) != input->zlib.avail_in)
        return;
    size_t packed_size = (size_t)status.st_size;
    AUTO_FREE uint8_t *packed = malloc(packed_size);
    uint32_t size = 0;
    if (packed && io_pread_all(input->fd, packed, packed_size, 0) == 0)
        input->whole = unpack(packed, packed_size, &size);
    if (!input->whole)
        return;
    inflateEnd(&input->zlib);
    input->compressed = false;
    input->zlib.next_in = input->whole;
    input->zlib.avail_in = size;
}

static ssize_t read_plain(InputStream *input, char *out, size_t size, Error *error)
{
    if (!input->whole)
        TRY(refill(input, 1, error));
    size = MIN(size, (size_t)input->zlib.avail_in);
    memcpy(out, input->zlib.next_in, size);
    input->zlib.next_in += size;
    input->zlib.avail_in -= (uInt)size;
    return (ssize_t)size;
}

static ssize_t read_compressed(InputStream *input, char *out, size_t size, Error *error)
{
    z_stream *zlib = &input->zlib;
    zlib->next_out = (Bytef *)out;
    zlib->avail_out = (uInt)size;
    while (zlib->avail_out == size) {
        TRY(refill(input, 1, error));
        if (zlib->avail_in == 0 && input->between_members)
            break;
        if (TAKE(input->between_members))
            inflateReset(zlib);

        int result = inflate(zlib, Z_NO_FLUSH);
        if (result == Z_MEM_ERROR)
            return -ENOMEM;
        if (result == Z_BUF_ERROR)
            return ERROR(error, -EBADMSG, "it is cut short");
        if (result != Z_OK && result != Z_STREAM_END)
            return ERROR(error, -EBADMSG, "its gzip data are damaged");
        input->between_members = result == Z_STREAM_END;
    }
    return (ssize_t)(size - zlib->avail_out);
}

static ssize_t read_next(InputStream *input, char *out, size_t size, Error *error)
{
    return input->compressed ? read_compressed(input, out, size, error)
                             : read_plain(input, out, size, error);
}

int input_stream_peek(InputStream *input, Error *error)
{
    char *head = TRY_ALLOC(buffer_extend(&input->head, INPUT_HEAD_BYTES));
    size_t size = 0;
    for (ssize_t got = 1; got > 0 && size < INPUT_HEAD_BYTES; size += (size_t)got)
        got = TRY(read_next(input, head + size, INPUT_HEAD_BYTES - size, error));
    buffer_truncate(&input->head, size);
    return 0;
}

int input_stream_peek_all(InputStream *input, Error *error)
{
    Buffer *head = &input->head;
    for (ssize_t got = 1; got > 0;) {
        size_t size = head->size;
        if (size > input->max_bytes)
            return refuse_size(input, error);
        char *room = TRY_ALLOC(buffer_extend(head, sizeof(input->raw)));
        got = TRY(read_next(input, room, sizeof(input->raw), error));
        buffer_truncate(head, size + (size_t)got);
    }
    return 0;
}

static ssize_t read_head(const InputStream *input, char *out, size_t size)
{
    size = MIN(size, input->head.size - (size_t)input->delivered_bytes);
    memcpy(out, input->head.data + input->delivered_bytes, size);
    return (ssize_t)size;
}

ssize_t input_stream_read(InputStream *input, char *out, size_t size, Error *error)
{
    ssize_t got =
        TRY(input->delivered_bytes < input->head.size ? read_head(input, out, size)
                                                      : read_next(input, out, size, error));
    input->delivered_bytes += (uint64_t)got;
    if (input->delivered_bytes > input->max_bytes)
        return refuse_size(input, error);
    return got;
}

#include "common/spool/format.h"

#include <sys/stat.h>

#include "common/base/io.h"

static uint16_t header_check(const SpoolChunkHeader *header)
{
    return (uint16_t)stable_hash_bytes(header, offsetof(SpoolChunkHeader, check));
}

void spool_put_preamble(Buffer *out)
{
    SpoolPreamble preamble = {SPOOL_MAGIC, SPOOL_VERSION};
    buffer_append(out, &preamble, sizeof(preamble));
}

void spool_put_chunk(Buffer *out, const SpoolChunk *chunk)
{
    SpoolChunkHeader header = {.end_ns = chunk->end_ns, .last = chunk->last};
    size_t header_start = out->size;
    buffer_extend(out, sizeof(header));

    size_t payload_start = out->size;
    buffer_put_blob(out, chunk->definitions.next, chunk->definitions.left);
    buffer_put_blob(out, chunk->counts.next, chunk->counts.left);
    out->failed |= out->size - payload_start > SPOOL_CHUNK_MAX_BYTES;
    if (out->failed)
        return;

    header.payload_bytes = (uint32_t)(out->size - payload_start);
    header.payload_hash = stable_hash_bytes(out->data + payload_start, header.payload_bytes);
    header.check = header_check(&header);
    memcpy(out->data + header_start, &header, sizeof(header));
}

void spool_reader_deinit(SpoolReader *reader)
{
    buffer_deinit(&reader->payload);
}

/* After a power cut, some file systems show zeros where a write did not arrive. */
static bool is_zeros(const void *data, size_t size)
{
    const char *bytes = data;
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static int read_preamble(SpoolReader *reader, Error *error)
{
    SpoolPreamble preamble = {0};
    ssize_t size = SYS(pread(reader->fd, &preamble, sizeof(preamble), 0));
    if (size < 0)
        return ERROR(error, (int)size, "cannot read the spool: %m");

    size_t magic_bytes = MIN((size_t)size, sizeof(preamble.magic));
    bool blank = is_zeros(&preamble, sizeof(preamble));
    if (!blank && memcmp(preamble.magic, SPOOL_MAGIC, magic_bytes) != 0)
        return ERROR(error, -EBADMSG, "the file is not a spool");
    if (blank || (size_t)size < sizeof(preamble))
        return ERROR(error, -ENODATA, "the spool is empty");
    if (preamble.version < 1 || preamble.version > SPOOL_VERSION)
        return ERROR(error, -EPROTONOSUPPORT,
                     "the spool has format %u, and this perfsnap reads up to format %d",
                     preamble.version, SPOOL_VERSION);
    reader->version = preamble.version;
    reader->offset = sizeof(preamble);
    return 0;
}

/* -ENODATA is the end or a torn write, and -EBADMSG is damage. */
static int read_chunk(SpoolReader *reader, SpoolChunk *out)
{
    SpoolChunkHeader header;
    TRY(io_pread_all(reader->fd, &header, sizeof(header), reader->offset));
    if (is_zeros(&header, sizeof(header)))
        return -ENODATA;
    if (header.check != header_check(&header) || header.payload_bytes > SPOOL_CHUNK_MAX_BYTES)
        return -EBADMSG;

    struct stat status;
    uint64_t payload_offset = reader->offset + sizeof(header);
    TRY(SYS(fstat(reader->fd, &status)));
    if (payload_offset + header.payload_bytes > (uint64_t)status.st_size)
        return -ENODATA;

    buffer_truncate(&reader->payload, 0);
    void *payload = TRY_ALLOC(buffer_extend(&reader->payload, header.payload_bytes));
    TRY(io_pread_all(reader->fd, payload, header.payload_bytes, payload_offset));
    if (stable_hash_bytes(payload, header.payload_bytes) != header.payload_hash)
        return -EBADMSG;

    Cursor in = cursor_of(payload, header.payload_bytes);
    *out = (SpoolChunk){.end_ns = header.end_ns, .last = header.last != 0};
    out->definitions = cursor_blob(&in);
    out->counts = cursor_blob(&in);
    TRY(cursor_status(&in));
    reader->offset = payload_offset + header.payload_bytes;
    return 0;
}

int spool_reader_next(SpoolReader *reader, SpoolChunk *out, Error *error)
{
    bool first = reader->offset == 0;
    if (first)
        TRY(read_preamble(reader, error));

    int r = read_chunk(reader, out);
    if (r == 0)
        return 1;
    if (r != -ENODATA && r != -EBADMSG)
        return ERROR(error, r, "cannot read the spool: %m");
    reader->damaged = r == -EBADMSG;
    if (first)
        return ERROR(error, r, "the spool is %s",
                     reader->damaged ? "damaged from its start" : "empty");
    return 0;
}

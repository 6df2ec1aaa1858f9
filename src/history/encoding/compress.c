/* A blob is one zstd frame, with the size and the checksum of its columns. */
#include <zstd.h>
#include <zstd_errors.h>

#include "history/encoding/blob.h"
#include "history/encoding/format.h"

enum {
    LEVEL = 3,             /* the next saves 1%, and takes a third longer */
    BLOCK_MIN_BYTES = 512, /* below this, a block's own tables cost more than they save */
};

DEFINE_CLEANUP(ZSTD_CCtx, ZSTD_freeCCtx)
DEFINE_CLEANUP(ZSTD_DCtx, ZSTD_freeDCtx)

static int status_of(size_t result)
{
    if (!ZSTD_isError(result))
        return 0;
    return ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation ? -ENOMEM : -EBADMSG;
}

/* Compresses `in` up to `end`, and ends the block or the frame there. */
static int compress_to(ZSTD_CCtx *context, ZSTD_inBuffer *in, size_t end,
                       ZSTD_EndDirective directive, Buffer *blob)
{
    in->size = end;
    for (size_t pending = 1; pending > 0;) {
        size_t start = blob->size;
        ZSTD_outBuffer out = {.size = ZSTD_compressBound(in->size - in->pos)};
        out.dst = TRY_ALLOC(buffer_extend(blob, out.size));
        pending = ZSTD_compressStream2(context, &out, in, directive);
        buffer_truncate(blob, start + out.pos);
        TRY(status_of(pending));
    }
    return 0;
}

/* Gives each column a block, because zstd fits its entropy codes to a block. */
static int compress_columns(ZSTD_CCtx *context, const Buffer *columns, Buffer *blob)
{
    ZSTD_inBuffer in = {.src = columns->data};
    Cursor sections = cursor_of(columns->data, columns->size);
    TRY(format_read_version(&sections));
    for (Cursor section; sections.left > 0;) {
        TRY(tlv_read(&sections, &section));
        cursor_number(&section, UINT64_MAX);
        while (section.left > 0) {
            cursor_blob(&section);
            size_t end = (size_t)((const char *)section.next - columns->data);
            if (end - in.pos >= BLOCK_MIN_BYTES)
                TRY(compress_to(context, &in, end, ZSTD_e_flush, blob));
        }
    }
    return compress_to(context, &in, columns->size, ZSTD_e_end, blob);
}

int blob_compress(const Buffer *columns, const Buffer *reference, Buffer *blob)
{
    CLEANUP(ZSTD_freeCCtxp) ZSTD_CCtx *context = TRY_ALLOC(ZSTD_createCCtx());
    TRY(status_of(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL)));
    TRY(status_of(ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1)));
    TRY(status_of(ZSTD_CCtx_setPledgedSrcSize(context, columns->size)));
    if (reference)
        TRY(status_of(ZSTD_CCtx_refPrefix(context, reference->data, reference->size)));
    return compress_columns(context, columns, blob);
}

int blob_decompress(const Buffer *blob, const Buffer *reference, Buffer *columns, Error *error)
{
    /* zstd's values for an unknown size and for an error are above the limit too. */
    unsigned long long size = ZSTD_getFrameContentSize(blob->data, blob->size);
    if (size > BLOB_COLUMNS_MAX_BYTES)
        return ERROR(error, -EBADMSG, "the start of a blob is damaged");

    CLEANUP(ZSTD_freeDCtxp) ZSTD_DCtx *context = TRY_ALLOC(ZSTD_createDCtx());
    if (reference)
        TRY(status_of(ZSTD_DCtx_refPrefix(context, reference->data, reference->size)));
    size_t start = columns->size;
    void *room = TRY_ALLOC(buffer_extend(columns, size));
    size_t result = ZSTD_decompressDCtx(context, room, size, blob->data, blob->size);
    if (!ZSTD_isError(result))
        return 0;
    buffer_truncate(columns, start);
    return ERROR(error, status_of(result), "cannot decompress a blob: %s",
                 ZSTD_getErrorName(result));
}

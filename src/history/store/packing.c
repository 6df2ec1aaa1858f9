#include "history/store/packing.h"

#include "common/base/tlv.h"
#include "history/encoding/blob.h"
#include "history/steps/abridge.h"

/* `earlier` has the columns of the forms before, and gets this one's. */
static int pack_abridged(const Profile *sums, Buffer *earlier, Buffer *blob)
{
    CLEANUP(buffer_deinit) Buffer columns = {0}, compressed = {0};
    TRY(blob_encode(sums, &columns));
    TRY(blob_compress(&columns, earlier, &compressed));
    buffer_put_blob(blob, compressed.data, compressed.size);
    buffer_append(earlier, columns.data, columns.size);
    return buffer_status(blob) ?: buffer_status(earlier);
}

int packing_pack(Profile *profile, StoredPart *part, Buffer *blob)
{
    CLEANUP(buffer_deinit) Buffer whole = {0}, earlier = {0};
    TRY(blob_encode(profile, &whole));
    if (!sums_are_worth_abridging(profile))
        return blob_compress(&whole, NULL, blob);

    CLEANUP(abridger_freep) Abridger *abridger = NULL;
    TRY(abridger_new(profile, &abridger));
    TRY(abridger_drop_functions(abridger));
    TRY(pack_abridged(profile, &earlier, blob));
    TRY(abridger_drop_programs(abridger, &(FunctionList){0}));
    TRY(pack_abridged(profile, &earlier, blob));
    part->abridged_bytes = blob->size;
    return blob_compress(&whole, &earlier, blob);
}

static int unpack_next(Cursor *in, Form form, const Buffer *earlier, Buffer *columns, Error *error)
{
    Cursor bytes = form == FORM_WHOLE ? *in : cursor_blob(in);
    Buffer compressed = {.data = (char *)bytes.next, .size = bytes.left};
    return blob_decompress(&compressed, earlier, columns, error);
}

int packing_unpack(const Buffer *blob, Form form, Buffer *columns, Error *error)
{
    Cursor in = cursor_of(blob->data, blob->size);
    CLEANUP(buffer_deinit) Buffer earlier = {0};
    for (Form before = 0; before < form; before++) {
        CLEANUP(buffer_deinit) Buffer passed = {0};
        TRY(unpack_next(&in, before, &earlier, &passed, error));
        buffer_append(&earlier, passed.data, passed.size);
        TRY(buffer_status(&earlier));
    }
    return unpack_next(&in, form, &earlier, columns, error);
}

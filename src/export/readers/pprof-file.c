#include "export/readers/pprof-file.h"

#include <inttypes.h>

#include "common/base/units.h"

enum { FIELDS_TO_RECOGNIZE = 3, WIRE_TYPE_BITS = 3 };

typedef struct Field {
    uint64_t number;
    bool has_bytes;
    Cursor bytes;
    uint64_t value; /* if it has no bytes */
} Field;

void pprof_file_deinit(PprofFile *file)
{
    buffer_deinit(&file->bytes);
    strings_deinit(&file->texts);
    VEC_DEINIT(&file->text_ids);
}

static Field take_field(Cursor *in)
{
    uint64_t tag = cursor_number(in, UINT32_MAX);
    uint64_t wire_type = tag & ((1U << WIRE_TYPE_BITS) - 1);
    Field field = {.number = tag >> WIRE_TYPE_BITS,
                   .has_bytes = wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED};
    if (field.has_bytes)
        field.bytes = cursor_blob(in);
    else if (wire_type == PROTOBUF_C_WIRE_TYPE_VARINT)
        field.value = cursor_number(in, UINT64_MAX);
    else
        cursor_fail(in);
    return field;
}

/* Comments may be packed, and a field that is newer than this reader may be anything. */
static bool is_sound(const Field *field)
{
    if (field->number == PPROF_COMMENT || field->number >= PPROF_FIELD_END)
        return true;
    return field->number > 0 && field->has_bytes == (field->number <= PPROF_STRING ||
                                                     field->number == PPROF_PERIOD_TYPE);
}

/*
 * The format has no magic number. Text may parse as fields too, but lacks the lowest bytes. The
 * field with the number PPROF_FIELD_END is `doc_url`, which is not read.
 */
bool pprof_file_recognize(const char *head, size_t size)
{
    Cursor in = cursor_of(head, size);
    for (int i = 0; i < FIELDS_TO_RECOGNIZE && (i == 0 || in.left > 0); i++) {
        Field field = take_field(&in);
        if (in.failed || !is_sound(&field) || field.number > PPROF_FIELD_END)
            return false;
    }
    for (size_t i = 0; i < size; i++)
        if (head[i] > 0 && head[i] < '\t')
            return true;
    return false;
}

static int note_field(PprofFile *file, const Field *field)
{
    if (field->number == PPROF_STRING) {
        StringId id = TRY(
            strings_add_sized(&file->texts, (const char *)field->bytes.next, field->bytes.left));
        if (strings_bytes(&file->texts) > PPROF_MAX_BYTES)
            return ERROR(file->error, -EFBIG, "its strings take more than the limit of %s",
                         units_format_size(PPROF_MAX_BYTES).text);
        return VEC_PUSH(&file->text_ids, id);
    }
    if (field->bytes.left > PPROF_MESSAGE_MAX_BYTES)
        return ERROR(file->error, -EFBIG, "one of its records is longer than the limit of %s",
                     units_format_size(PPROF_MESSAGE_MAX_BYTES).text);
    if (field->number < PPROF_FIELD_END)
        file->numbers[field->number] = (int64_t)field->value;
    return 0;
}

int pprof_file_load(PprofFile *file, InputStream *input)
{
    TRY(input_stream_peek_all(input, file->error));
    file->bytes = TAKE(input->head);
    Cursor in = cursor_of(file->bytes.data, file->bytes.size);
    for (size_t count = 0; in.left > 0; count++) {
        size_t offset = file->bytes.size - in.left;
        Field field = take_field(&in);
        if (in.failed || !is_sound(&field))
            return ERROR(file->error, -EBADMSG, "it is cut short or damaged at byte %zu", offset);
        if (count == PPROF_FIELDS_MAX)
            return ERROR(file->error, -EFBIG, "it has more than the limit of %d records",
                         PPROF_FIELDS_MAX);
        TRY(note_field(file, &field));
    }
    if (file->text_ids.count == 0 || file->text_ids.items[0] != 0)
        return ERROR(file->error, -EBADMSG, "its table of strings is missing or damaged");
    return 0;
}

int pprof_file_text(PprofFile *file, int64_t position, const char **out)
{
    if ((uint64_t)position >= file->text_ids.count)
        return ERROR(file->error, -EBADMSG, "it lacks string %" PRId64 "; it may be cut short",
                     position);
    *out = strings_get(&file->texts, file->text_ids.items[position]);
    return pprof_file_count_text(file, strlen(*out));
}

int pprof_file_count_text(PprofFile *file, size_t bytes)
{
    file->text_bytes += bytes;
    if (file->text_bytes > PPROF_TEXT_MAX_BYTES)
        return ERROR(file->error, -EFBIG, "its records refer to more than the limit of %s of text",
                     units_format_size(PPROF_TEXT_MAX_BYTES).text);
    return 0;
}

int pprof_file_count_parts(PprofFile *file, size_t count)
{
    if (count > PPROF_MESSAGE_PARTS_MAX)
        return ERROR(file->error, -EFBIG, "a record has more than the limit of %d labels or lines",
                     PPROF_MESSAGE_PARTS_MAX);
    file->parts += count;
    if (file->parts > PPROF_PARTS_MAX)
        return ERROR(file->error, -EFBIG, "it has more than the limit of %d labels and lines",
                     PPROF_PARTS_MAX);
    return 0;
}

int pprof_file_each(const PprofFile *file, PprofField number,
                    const ProtobufCMessageDescriptor *type, PprofHandler *handler, void *context)
{
    for (Cursor in = cursor_of(file->bytes.data, file->bytes.size); in.left > 0;) {
        size_t offset = file->bytes.size - in.left;
        Field field = take_field(&in);
        if (field.number != number)
            continue;
        ProtobufCMessage *message =
            protobuf_c_message_unpack(type, NULL, field.bytes.left, field.bytes.next);
        if (!message)
            return ERROR(file->error, -EBADMSG, "its %s at byte %zu is damaged", type->short_name,
                         offset);
        int r = handler(context, message);
        protobuf_c_message_free_unpacked(message, NULL);
        TRY(r);
    }
    return 0;
}

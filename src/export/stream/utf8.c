#include "export/stream/utf8.h"

#include <iconv.h>
#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf"

static bool is_utf16(const char *text, size_t size)
{
    return size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0);
}

static size_t utf8_mark_size(const char *text, size_t size)
{
    size_t mark = strlen(UTF8_MARK);
    return size >= mark && memcmp(text, UTF8_MARK, mark) == 0 ? mark : 0;
}

static int append_utf16(Buffer *out, const char *text, size_t size)
{
    size_t room = size / 2 * 3;
    char *next = TRY_ALLOC(buffer_extend(out, room));
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    int r = (intptr_t)converter == -1 ? negative_errno() : 0;
    if (r == 0) {
        r = iconv(converter, (char **)&text, &size, &next, &room) == (size_t)-1 ? -EILSEQ : 0;
        iconv_close(converter);
    }
    buffer_truncate(out, out->size - room);
    return r;
}

int utf8_append(Buffer *out, const char *text, size_t size)
{
    if (is_utf16(text, size))
        return append_utf16(out, text, size);
    size_t mark = utf8_mark_size(text, size);
    buffer_append(out, text + mark, size - mark);
    return buffer_status(out);
}

int utf8_convert_stream(InputStream *input, Error *error)
{
    Buffer *head = &input->head;
    if (!is_utf16(head->data, head->size)) {
        buffer_consume(head, utf8_mark_size(head->data, head->size));
        return 0;
    }
    TRY(input_stream_peek_all(input, error));
    CLEANUP(buffer_deinit) Buffer saved = TAKE(*head);
    int r = append_utf16(head, saved.data, saved.size);
    if (r != -EILSEQ)
        return r;
    size_t line = 1;
    for (size_t i = 0; i < head->size; i++)
        line += head->data[i] == '\n';
    return ERROR(error, -EBADMSG, "line %zu: its UTF-16 is damaged or cut short", line);
}

int utf8_load_stream(InputStream *input, Error *error)
{
    TRY(utf8_convert_stream(input, error));
    return input_stream_peek_all(input, error);
}

#include "common/naming/question.h"

#include "common/base/index.h"

void question_put_text(Buffer *out, const char *text)
{
    buffer_put_blob(out, text, strlen(text) + 1);
}

const char *question_take_text(Cursor *in)
{
    Cursor text = cursor_blob(in);
    if (text.left > 0 && text.next[text.left - 1] == '\0')
        return (const char *)text.next;
    cursor_fail(in);
    return "";
}

void question_write(const Question *question, Buffer *out)
{
    buffer_append(out, &question->id, sizeof(question->id));
    question_put_text(out, question->module);
    question_put_text(out, question->path);
    BUFFER_PUT_NUMBERS(out, question->debug_directory_count, question->without_dwarf,
                       question->count);
    buffer_put_numbers(out, question->numbers, question->count);
}

int question_read(const Buffer *body, Question *out)
{
    Cursor in = cursor_of(body->data, body->size);
    cursor_read(&in, &out->id, sizeof(out->id));
    out->module = question_take_text(&in);
    out->path = question_take_text(&in);
    out->debug_directory_count = cursor_number32(&in);
    out->without_dwarf = cursor_number(&in, 1);
    out->count = cursor_number(&in, QUESTION_MAX_NUMBERS);
    for (size_t i = 0; i < out->count; i++)
        out->numbers[i] = cursor_number(&in, UINT64_MAX);
    return cursor_status(&in);
}

uint64_t file_fingerprint(int fd)
{
    char page[4 * KIB];
    ssize_t size = TEMP_FAILURE_RETRY(pread(fd, page, sizeof(page), 0));
    return size < 0 ? 0 : hash_bytes(page, (size_t)size) | 1;
}

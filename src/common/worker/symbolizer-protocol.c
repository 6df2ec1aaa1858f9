#include "common/worker/symbolizer-protocol.h"

#include "common/base/index.h"
#include "common/base/io.h"

#define END_BYTES (8 * KIB)

void message_put_text(Buffer *out, const char *text)
{
    buffer_put_blob(out, text, strlen(text) + 1);
}

const char *message_take_text(Cursor *in)
{
    Cursor text = cursor_blob(in);
    if (text.left > 0 && text.next[text.left - 1] == '\0')
        return (const char *)text.next;
    cursor_fail(in);
    return "";
}

void symbolizer_request_write(const SymbolizerRequest *request, Buffer *out)
{
    buffer_append(out, &request->id, sizeof(request->id));
    message_put_text(out, request->module);
    message_put_text(out, request->path);
    BUFFER_PUT_NUMBERS(out, request->debug_directory_count, request->without_dwarf, request->count);
    BUFFER_PUT_NUMBERS(out, request->author, request->cache_access);
    buffer_append(out, &request->runtime, sizeof(request->runtime));
    if (request->id.kind != PINNED_SCRIPTS)
        buffer_put_numbers(out, request->numbers, request->count);
    else if (request->count > 0)
        buffer_append(out, request->keys, request->count * sizeof(ScriptKey));
    if (request->id.kind == PINNED_JIT && request->count > 0) {
        buffer_append(out, request->jit.history, sizeof(JitHistory));
        buffer_append(out, request->jit.times, request->count * sizeof(JitTime));
    }
}

int symbolizer_request_read(const Buffer *body, SymbolizerRequest *out)
{
    Cursor in = cursor_of(body->data, body->size);
    cursor_read(&in, &out->id, sizeof(out->id));
    out->module = message_take_text(&in);
    out->path = message_take_text(&in);
    out->debug_directory_count = cursor_number32(&in);
    out->without_dwarf = cursor_number(&in, 1);
    out->count = cursor_number(&in, REQUEST_MAX_NUMBERS);
    out->author = cursor_number(&in, UINT64_MAX);
    out->cache_access = cursor_number(&in, CACHE_WRITE);
    cursor_read(&in, &out->runtime, sizeof(out->runtime));
    if (out->id.kind == PINNED_SCRIPTS) {
        cursor_read(&in, out->keys, out->count * sizeof(ScriptKey));
        return cursor_status(&in);
    }
    for (size_t i = 0; i < out->count; i++)
        out->numbers[i] = cursor_number(&in, UINT64_MAX);
    if (out->id.kind == PINNED_JIT && out->count > 0) {
        cursor_read(&in, out->jit.history, sizeof(JitHistory));
        cursor_read(&in, out->jit.times, out->count * sizeof(JitTime));
    }
    return cursor_status(&in);
}

uint64_t file_fingerprint(int fd, uint64_t size)
{
    char ends[2][END_BYTES];
    size_t bytes = MIN(size, END_BYTES);
    if (io_pread_all(fd, ends[0], bytes, 0) < 0 ||
        io_pread_all(fd, ends[1], bytes, size - bytes) < 0)
        return 0;
    return stable_hash_pair(stable_hash_bytes(ends[0], bytes), stable_hash_bytes(ends[1], bytes)) |
           1;
}

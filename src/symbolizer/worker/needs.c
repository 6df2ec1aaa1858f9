#include "symbolizer/worker/needs.h"

#include <limits.h>

#include "common/worker/message.h"
#include "symbolizer/base/file-status.h"

static int receive_reply(MessageSocket *peer, MessageType expected, Buffer *body, int *out_attached)
{
    int type = message_receive(peer, body, out_attached);
    if (type == (int)expected)
        return 0;
    closep(&peer->fd);
    return peer->fd = type < 0 ? type : -EPROTO;
}

int ask_for_file(void *peer, Origin origin, const char *path)
{
    CLEANUP(buffer_deinit) Buffer body = {0};
    buffer_put_number(&body, origin);
    message_put_text(&body, path);
    TRY(message_send(peer, NEED_FILE, &body, -1));

    AUTO_CLOSE int fd = -1;
    TRY(receive_reply(peer, GIVE_FILE, &body, &fd));
    Cursor in = cursor_of(body.data, body.size);
    TRY(-(int)cursor_number(&in, INT_MAX));
    return fd >= 0 ? take_fd(&fd) : -EMFILE;
}

int ask_for_memory(void *peer, uint64_t runtime_address, void *out, size_t size)
{
    CLEANUP(buffer_deinit) Buffer body = {0};
    BUFFER_PUT_NUMBERS(&body, runtime_address, size);
    TRY(message_send(peer, NEED_MEMORY, &body, -1));

    TRY(receive_reply(peer, GIVE_MEMORY, &body, NULL));
    Cursor in = cursor_of(body.data, body.size);
    TRY(-(int)cursor_number(&in, INT_MAX));
    size = MIN(size, in.left);
    cursor_read(&in, out, size);
    return (int)size;
}

int ask_for_pages(void *peer, const uint64_t *pages, size_t count, Buffer *body, Cursor *out)
{
    buffer_truncate(body, 0);
    buffer_put_numbers(body, pages, count);
    TRY(message_send(peer, NEED_PAGES, body, -1));
    TRY(receive_reply(peer, GIVE_MEMORY, body, NULL));
    *out = cursor_of(body->data, body->size);
    return -(int)cursor_number(out, INT_MAX);
}

void ask_to_store(void *peer, const char *name, bool replaces, const struct iovec *parts,
                  size_t count)
{
    CLEANUP(buffer_deinit) Buffer body = {0};
    message_put_text(&body, name);
    buffer_put_number(&body, replaces);
    if (message_send_parts(peer, STORE_RECORDS, &body, parts, count) == 0)
        (void)receive_reply(peer, STORED, &body, NULL);
}

/* A later change time alone may come from a rename or chmod, so then the content decides. */
int check_unchanged(const ElfFile *file, const FileIdentity *id)
{
    struct stat now;
    TRY(SYS(file_status(file->fd, &now)));
    bool is_same = (uint64_t)now.st_size == id->size &&
                   timespec_to_ns(now.st_mtim) == id->modified_ns &&
                   (timespec_to_ns(now.st_ctim) == id->changed_ns || id->fingerprint == 0 ||
                    file_fingerprint(file->fd, id->size) == id->fingerprint);
    return is_same ? 0 : -ESTALE;
}

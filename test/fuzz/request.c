/* Any bytes from a client get well-formed replies, one for each line, and leave nothing held. */
#include <string.h>
#include <sys/socket.h>

#include "../daemon/control/rig.h"
#include "common/base/io.h"
#include "common/protocol/protocol.h"
#include "fuzz.h"

enum { INPUT_MAX_BYTES = 3 * PROTOCOL_REQUEST_MAX_BYTES }; /* the socket takes it at once */

static size_t count_replies(const Buffer *heard)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    size_t count = 0;
    for (const char *line = buffer_text(heard); *line;) {
        const char *end = strchr(line, '\n');
        if (!end)
            abort();
        buffer_append(&reply.text, line, (size_t)(end + 1 - line));
        if (line[0] != '*') {
            if (reply_parse(&reply) < 0)
                abort();
            reply_deinit(&reply);
            count++;
        }
        line = end + 1;
    }
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0 || size > INPUT_MAX_BYTES || memmem(data, size, "oo", 2)) /* `flood` is slow */
        return 0;
    CLEANUP(rig_deinit) Service rig;
    rig_init(&rig);
    AUTO_CLOSE int fd = rig_connect(&rig);
    if (io_write_all(fd, data, size) < 0 || shutdown(fd, SHUT_WR) < 0)
        abort();

    CLEANUP(buffer_deinit) Buffer heard = {0};
    while (rig_receive(&rig, fd, &heard))
        request_finish(TAKE(rig.deferred), 0);

    size_t lines = data[size - 1] != '\n';
    for (size_t i = 0; i < size; i++)
        lines += data[i] == '\n';
    size_t replies = count_replies(&heard);
    if (rig.held != 0 || (replies != lines && !strstr(buffer_text(&heard), "ERR E2BIG")))
        abort();
    return 0;
}

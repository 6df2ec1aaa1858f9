#include "daemon/archive/state.h"

#include <inttypes.h>

#include "common/protocol/words.h"
#include "common/spool/snapshot-name.h"

#define STATE_MAGIC "perfsnap-archive"

enum {
    STATE_VERSION = 1,
    HOSTS_MAX = 1024, /* a container may get a new name at each start; the oldest is forgotten */
};

void archive_state_deinit(ArchiveState *state)
{
    text_list_deinit(&state->hosts);
}

int archive_state_parse(char *text, ArchiveState *state)
{
    char *end = strchr(text, '\n');
    if (!end)
        return -EBADMSG;
    *end = '\0';

    CLEANUP(words_deinit) Words words = {0};
    int r = words_split(text, &words);
    if (r == -ENOMEM)
        return r;
    uint64_t sequence = 0;
    if (r < 0 || words.count == 0 || !text_equal(words.items[0], STATE_MAGIC) ||
        words_number_or_zero(&words, "version") != STATE_VERSION ||
        words_number(&words, "sequence", &sequence) < 0 || sequence > SEQUENCE_MAX)
        return -EBADMSG;

    state->sequence = sequence;
    VEC_FOREACH (word, &words)
        if (text_after(*word, "host="))
            TRY(archive_state_add_host(state, text_after(*word, "host=")));
    return 0;
}

void archive_state_format(const ArchiveState *state, Buffer *out)
{
    buffer_printf(out, STATE_MAGIC " version=%d sequence=%" PRIu64, STATE_VERSION, state->sequence);
    VEC_FOREACH (host, &state->hosts)
        words_append(out, "host=%s", *host);
    buffer_append_byte(out, '\n');
}

bool archive_state_has_host(const ArchiveState *state, const char *host)
{
    VEC_FOREACH (known, &state->hosts)
        if (text_equal(*known, host))
            return true;
    return false;
}

int archive_state_add_host(ArchiveState *state, const char *host)
{
    TextList *hosts = &state->hosts;
    if (archive_state_has_host(state, host))
        return 0;
    if (hosts->count == HOSTS_MAX) {
        free(hosts->items[0]);
        memmove(hosts->items, hosts->items + 1, --hosts->count * sizeof(*hosts->items));
    }
    return text_list_add(hosts, host);
}

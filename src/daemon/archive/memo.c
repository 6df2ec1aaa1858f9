#include "daemon/archive/memo.h"

#include <inttypes.h>

#include "common/protocol/words.h"
#include "common/spool/snapshot-name.h"

#define MEMO_MAGIC "perfsnap-archive"

enum {
    MEMO_VERSION = 1,
    HOSTS_MAX = 1024, /* a container may get a new name at each start; the oldest is forgotten */
};

void memo_deinit(Memo *memo)
{
    text_list_deinit(&memo->hosts);
}

int memo_parse(char *text, Memo *memo)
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
    if (r < 0 || words.count == 0 || !text_equal(words.items[0], MEMO_MAGIC) ||
        words_number_or_zero(&words, "version") != MEMO_VERSION ||
        words_number(&words, "sequence", &sequence) < 0 || sequence > SEQUENCE_MAX)
        return -EBADMSG;

    memo->sequence = sequence;
    VEC_FOREACH (word, &words)
        if (text_after(*word, "host="))
            TRY(memo_add_host(memo, text_after(*word, "host=")));
    return 0;
}

void memo_format(const Memo *memo, Buffer *out)
{
    buffer_printf(out, MEMO_MAGIC " version=%d sequence=%" PRIu64, MEMO_VERSION, memo->sequence);
    VEC_FOREACH (host, &memo->hosts)
        words_append(out, "host=%s", *host);
    buffer_append_byte(out, '\n');
}

bool memo_has_host(const Memo *memo, const char *host)
{
    VEC_FOREACH (known, &memo->hosts)
        if (text_equal(*known, host))
            return true;
    return false;
}

int memo_add_host(Memo *memo, const char *host)
{
    TextList *hosts = &memo->hosts;
    if (memo_has_host(memo, host))
        return 0;
    if (hosts->count == HOSTS_MAX) {
        free(hosts->items[0]);
        memmove(hosts->items, hosts->items + 1, --hosts->count * sizeof(*hosts->items));
    }
    return text_list_add(hosts, host);
}

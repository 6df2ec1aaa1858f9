#include "daemon/archive/ledger.h"

#include <inttypes.h>

#include "common/protocol/words.h"
#include "daemon/archive/name.h"

#define LEDGER_MAGIC "perfsnap-archive"

enum {
    LEDGER_VERSION = 1,
    HOSTS_MAX = 1024, /* a container may get a new name at each start; the oldest is forgotten */
};

void ledger_deinit(Ledger *ledger)
{
    text_list_deinit(&ledger->hosts);
}

int ledger_parse(char *text, Ledger *ledger)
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
    if (r < 0 || words.count == 0 || !text_equal(words.items[0], LEDGER_MAGIC) ||
        words_number_or_zero(&words, "version") != LEDGER_VERSION ||
        words_number(&words, "sequence", &sequence) < 0 || sequence > SEQUENCE_MAX)
        return -EBADMSG;

    ledger->sequence = sequence;
    VEC_FOREACH (word, &words)
        if (text_after(*word, "host="))
            TRY(ledger_add_host(ledger, text_after(*word, "host=")));
    return 0;
}

void ledger_format(const Ledger *ledger, Buffer *out)
{
    buffer_printf(out, LEDGER_MAGIC " version=%d sequence=%" PRIu64, LEDGER_VERSION,
                  ledger->sequence);
    VEC_FOREACH (host, &ledger->hosts)
        words_append(out, "host=%s", *host);
    buffer_append_byte(out, '\n');
}

bool ledger_has_host(const Ledger *ledger, const char *host)
{
    VEC_FOREACH (known, &ledger->hosts)
        if (text_equal(*known, host))
            return true;
    return false;
}

int ledger_add_host(Ledger *ledger, const char *host)
{
    TextList *hosts = &ledger->hosts;
    if (ledger_has_host(ledger, host))
        return 0;
    if (hosts->count == HOSTS_MAX) {
        free(hosts->items[0]);
        memmove(hosts->items, hosts->items + 1, --hosts->count * sizeof(*hosts->items));
    }
    return text_list_add(hosts, host);
}

/* Any reply parses or is refused, and its words come back the same once they are escaped again. */
#include <string.h>

#include "common/protocol/protocol.h"
#include "fuzz.h"

static void check_round_trip(const Words *words)
{
    CLEANUP(buffer_deinit) Buffer line = {0};
    buffer_append_text(&line, "");
    VEC_FOREACH (word, words)
        words_append(&line, "%s", *word);

    CLEANUP(words_deinit) Words again = {0};
    if (words_split(line.data, &again) < 0 || again.count != words->count)
        abort();
    for (size_t i = 0; i < again.count; i++)
        if (strcmp(again.items[i], words->items[i]) != 0)
            abort();
    words_number_or_zero(words, "id");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    buffer_append(&reply.text, data, size);
    if (reply_parse(&reply) < 0)
        return 0;
    check_round_trip(&reply.values);
    VEC_FOREACH (row, &reply.rows)
        check_round_trip(row);
    return 0;
}

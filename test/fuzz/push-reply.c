/* What a profile store answers. An input is three digits of status, headers, `|` and a body. */
#include <assert.h>

#include "cli/verbs/push/store.h"
#include "fuzz.h"

enum { STATUS_DIGITS = 3 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *bar = size > 0 ? memchr(data, '|', size) : NULL;
    if (!bar || bar < data + STATUS_DIGITS)
        return 0;

    CLEANUP(http_reply_deinit) HttpReply reply = {0};
    for (size_t i = 0; i < STATUS_DIGITS; i++)
        reply.status = 10 * reply.status + (data[i] & 0xf);
    buffer_append(&reply.headers, data + STATUS_DIGITS, bar - data - STATUS_DIGITS);
    buffer_append(&reply.body, bar + 1, size - (bar + 1 - data));

    Error reason = {0};
    PushResult result = pyroscope_store.classify(&reply, &reason);
    assert(result == RESULT_ACCEPTED ? reply.status / 100 == 2 : reason.text[0] != '\0');

    reason = (Error){0};
    result = parca_store.classify(&reply, &reason);
    assert(result == RESULT_ACCEPTED ? memchr(data, '0', size) != NULL : reason.text[0] != '\0');

    reason = (Error){0};
    result = otlp_store.classify(&reply, &reason);
    assert(result == RESULT_ACCEPTED ? reply.status / 100 == 2 : reason.text[0] != '\0');
    bool retryable = reply.status == 429 || (reply.status >= 502 && reply.status <= 504);
    assert((result == RESULT_BUSY) == retryable);
    assert(result != RESULT_FAULT && result != RESULT_REFUSED); /* those are sent again too */
    return 0;
}

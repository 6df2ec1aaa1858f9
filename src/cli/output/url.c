#include "cli/output/url.h"

#include <string.h>

/* Returns what follows the first `http://` or `https://`, or NULL. */
static const char *skip_scheme(const char *text)
{
    const char *plain = strcasestr(text, "http://"), *secure = strcasestr(text, "https://");
    if (plain && (!secure || plain < secure))
        return plain + strlen("http://");
    return secure ? secure + strlen("https://") : NULL;
}

void url_append_masked(Buffer *out, const char *text)
{
    for (const char *rest; (rest = skip_scheme(text));) {
        buffer_append(out, text, (size_t)(rest - text));
        const char *at = memrchr(rest, '@', strcspn(rest, " \n"));
        buffer_append_text(out, at ? "***" : "");
        text = at ?: rest;
    }
    buffer_append_text(out, text);
}

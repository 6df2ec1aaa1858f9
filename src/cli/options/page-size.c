#include "cli/options/page-size.h"

#include <strings.h>

#include "cli/options/verb.h"
#include "common/base/units.h"
#include "export/formats/html.h"

int page_size_take(const char *verb, const char *text, uint64_t *out_bytes)
{
    uint64_t bytes = 0;
    Error error = {0};
    int r = strcasecmp(text, "none") == 0 ? 0 : units_parse_size(text, &bytes, &error);
    if (r < 0)
        return verb_usage_error(verb, "--max-size: %s", error_text(&error, r));
    if (bytes > 0 && bytes < HTML_LEAST_MAX_BYTES)
        return verb_usage_error(verb, "--max-size takes at least %s, or none, not \"%s\"",
                                units_format_size(HTML_LEAST_MAX_BYTES).text, text);
    *out_bytes = bytes;
    return EXIT_SUCCESS;
}

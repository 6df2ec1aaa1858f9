#include "cli/options/size-limit.h"

#include <strings.h>

#include "cli/options/verb.h"
#include "common/base/units.h"

int size_limit_take(const char *verb, const char *option, const char *text, uint64_t least_bytes,
                    uint64_t *out_bytes)
{
    uint64_t bytes = 0;
    Error error = {0};
    int r = strcasecmp(text, "none") == 0 ? 0 : units_parse_size(text, &bytes, &error);
    if (r < 0)
        return verb_usage_error(verb, "%s: %s", option, error_text(&error, r));
    if (bytes > 0 && bytes < least_bytes)
        return verb_usage_error(verb, "%s takes at least %s, or none, not \"%s\"", option,
                                units_format_size(least_bytes).text, text);
    *out_bytes = bytes;
    return EXIT_SUCCESS;
}

/* The times of --since and --until. */
#include <assert.h>
#include <string.h>

#include "common/base/clock.h"
#include "fuzz.h"
#include "query/selection/time-parse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = strndup(size > 0 ? (const char *)data : "", size);
    uint64_t ns;
    if (text && time_parse(text, 1798168320 * NS_PER_S, &ns, &(Error){0}) == 0)
        assert(ns > 0 && ns % NS_PER_S == 0);
    return 0;
}

#include "export/formats/page-verdicts.h"

#include "export/formats/page-json.h"

enum { REAL_OWN = 1, REAL_TOTAL = 2 };

static unsigned real_changes(const PageVerdicts *verdicts, const TreeFunction *function)
{
    if (function->match == 0)
        return 0;
    const PageVerdict *verdict = &verdicts->functions.items[function->match - 1];
    return (verdict->own_is_real ? REAL_OWN : 0) | (verdict->total_is_real ? REAL_TOTAL : 0);
}

int page_write_verdicts(const PageVerdicts *verdicts, const CallTree *tree, OutputStream *stream)
{
    if (!verdicts->matcher)
        return 0;
    buffer_append_text(&stream->buffer, "\"verdicts\":{");
    WRITE_NUMBERS(stream, "ranks", function, &tree->functions, function->match);
    WRITE_NUMBERS(stream, "real", function, &tree->functions, real_changes(verdicts, function));
    buffer_printf(&stream->buffer, "\"totalIsReal\":%s},\n",
                  verdicts->total_is_real ? "true" : "false");
    return 0;
}

#include "cli/output/page.h"

#include <stdio.h>

#include "cli/output/terminal.h"
#include "common/base/clock.h"
#include "common/base/units.h"

static void describe_thinning(const HtmlPage *page)
{
    bool thinned = false;
    bool programs_only = false;
    bool lacks_functions = false;
    uint32_t step_seconds = 0;
    for (size_t i = 0; i < page->side_count; i++) {
        const BoundedMerge *merge = page->sides[i].merge;
        thinned |= merge->thinned;
        programs_only |= merge->programs_only;
        lacks_functions |= merge->lacks_functions;
        if (!(merge->profile.lacks & LACKS_SECONDS))
            step_seconds = MAX(step_seconds, bounded_merge_step_seconds(merge));
    }
    if (!thinned)
        return;
    CLEANUP(buffer_deinit) Buffer note = {0};
    buffer_append_text(&note, "Note:    the page is thinned to fit --max-size: rare stacks lose "
                              "their middle frames");
    if (step_seconds > 0)
        buffer_printf(&note, ", time is in steps of up to %s, and a program's %sprocesses are one",
                      units_format_span(step_seconds * NS_PER_S).text,
                      programs_only ? "" : "short-lived ");
    buffer_printf(&note, "; each program's total is exact, %s\n",
                  lacks_functions ? "but the rarest functions count as " NAME_THINNED
                                  : "and so is each function's own");
    terminal_write(stderr, buffer_text(&note));
}

int page_write(const HtmlPage *page, int fd, const char *path, Error *error)
{
    CLEANUP(output_stream_deinit) OutputStream stream = {0};
    output_stream_open(&stream, fd, compression_for_path(path));
    int r = html_write(page, &stream, error) ?: output_stream_finish(&stream);
    if (r < 0)
        return ERROR(error, r, "cannot write %s: %s", path, error_text(error, r));
    describe_thinning(page);
    return 0;
}

#include "cli/output/progress.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define FIRST_DRAW_NS (500 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)

Progress progress_start(void)
{
    return (Progress){
        .terminal = terminal_of(STDERR_FILENO),
        .due_ns = monotonic_ns() + FIRST_DRAW_NS,
    };
}

/* Spaces wipe the old text on any terminal. The last column stays free, or the line would wrap. */
static void draw(const Progress *progress, const char *text)
{
    CLEANUP(buffer_deinit) Buffer line = {0};
    size_t width = progress->terminal.width - 1;
    terminal_append_fitted(&progress->terminal, text, width, &line);
    int padding = (int)(width - terminal_text_width(buffer_text(&line)));
    fprintf(stderr, "\r%s%*s\r", buffer_text(&line), padding, "");
}

void progress_update(Progress *progress, const char *format, ...)
{
    uint64_t now_ns = monotonic_ns();
    if (progress->terminal.width == 0 || now_ns < progress->due_ns)
        return;

    CLEANUP(buffer_deinit) Buffer clean = {0};
    va_list arguments;
    va_start(arguments, format);
    terminal_vformat(&clean, format, arguments);
    va_end(arguments);

    draw(progress, buffer_text(&clean));
    progress->shown = true;
    progress->due_ns = now_ns + REDRAW_NS;
}

void progress_clear(Progress *progress)
{
    if (TAKE(progress->shown))
        draw(progress, "");
}

static void show_reading(ReadObserver *observer, size_t done, size_t total)
{
    Progress *line = &((ReadProgress *)observer)->line;
    if (done == total)
        progress_clear(line);
    else
        progress_update(line, "Reading profiles: %zu of %zu (%zu%%)", done, total,
                        100 * done / total);
}

static void show_skipped(ReadObserver *observer, const char *path, int code, const Error *error)
{
    progress_clear(&((ReadProgress *)observer)->line);
    const char *cause = error_text(error, code);
    const char *rest = text_after(cause, path);
    log_error(code, "skipped %s: %s%s", path, rest && *rest == ' ' ? "it" : "",
              rest && *rest == ' ' ? rest : cause);
}

ReadProgress read_progress_start(void)
{
    return (ReadProgress){{show_reading, show_skipped}, progress_start()};
}

#include "cli/output/terminal.h"

#include <langinfo.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "cli/output/width.h"
#include "cli/output/wrap.h"
#include "common/base/text.h"
#include "common/base/units.h"

enum { DEFAULT_WIDTH = 80 };

static size_t width_of(int fd)
{
    const char *columns = getenv("COLUMNS");
    uint64_t width;
    if (columns && units_parse_number(columns, 1, UINT16_MAX, &width, NULL) == 0)
        return width;
    struct winsize size = {0};
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : DEFAULT_WIDTH;
}

Terminal terminal_of(int fd)
{
    Terminal terminal = {.unicode = text_equal(nl_langinfo(CODESET), "UTF-8")};
    if (!isatty(fd))
        return terminal;
    const char *no_colour = getenv("NO_COLOR");
    const char *kind = getenv("TERM");
    terminal.colour = !(no_colour && *no_colour) && !(kind && text_equal(kind, "dumb"));
    terminal.width = width_of(fd);
    return terminal;
}

void terminal_append(const Terminal *terminal, Style style, const char *text, Buffer *out)
{
    static const int codes[] = {
        [STYLE_BOLD] = 1,   [STYLE_DIM] = 2,     [STYLE_RED] = 31,
        [STYLE_GREEN] = 32, [STYLE_YELLOW] = 33,
    };
    if (terminal->colour && style != STYLE_PLAIN)
        buffer_printf(out, "\033[%dm%s\033[0m", codes[style], text);
    else
        buffer_append_text(out, text);
}

void terminal_vformat(Buffer *out, const char *format, va_list arguments)
{
    CLEANUP(buffer_deinit) Buffer raw = {0};
    buffer_vprintf(&raw, format, arguments);
    text_append_clean(out, buffer_text(&raw), raw.size);
    out->failed |= raw.failed;
}

const char *terminal_bar(const Terminal *terminal, long level)
{
    static const char *const blocks[BAR_LEVELS + 1] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[BAR_LEVELS + 1] = {" ", "_", ".", ".", ":",
                                                        ":", "|", "|", "#"};
    return (terminal->unicode ? blocks : letters)[MIN(MAX(level, 0), BAR_LEVELS)];
}

size_t terminal_text_width(const char *text)
{
    return width_between(text, text + strlen(text));
}

void terminal_append_fitted(const Terminal *terminal, const char *text, size_t width, Buffer *out)
{
    size_t left = terminal_text_width(text);
    if (left <= width) {
        buffer_append_text(out, text);
        return;
    }
    const char *ellipsis = terminal->unicode ? "…" : "..";
    size_t ellipsis_width = terminal_text_width(ellipsis);
    if (width < ellipsis_width)
        return;

    size_t room = width - ellipsis_width;
    const char *rest = text;
    for (size_t head_room = room - room / 2;;) {
        const char *next = rest;
        size_t columns = width_step(&next);
        if (columns > head_room)
            break;
        head_room -= columns;
        left -= columns;
        rest = next;
    }
    buffer_append(out, text, (size_t)(rest - text));
    buffer_append_text(out, ellipsis);
    while (left > room / 2)
        left -= width_step(&rest);
    buffer_append_text(out, rest);
}

int terminal_write(FILE *stream, const char *text)
{
    CLEANUP(buffer_deinit) Buffer wrapped = {0};
    size_t width = terminal_of(fileno(stream)).width;
    if (width > 0)
        wrap_text(text, width, &wrapped);
    fputs(width > 0 && !wrapped.failed ? buffer_text(&wrapped) : text, stream);
    return buffer_status(&wrapped);
}

int terminal_print(const Buffer *text)
{
    TRY(buffer_status(text));
    return terminal_write(stdout, buffer_text(text));
}

#include "cli/output/terminal.h"

#include <langinfo.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <wchar.h>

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

/* Steps over one character and returns its columns. In a locale without UTF-8, that is one. */
static size_t step(const char **text)
{
    const char *start = (*text)++;
    if ((unsigned char)*start < 0x80)
        return 1;
    while ((**text & 0xc0) == 0x80)
        (*text)++;
    wchar_t wide;
    size_t size = (size_t)(*text - start);
    int width = mbrtowc(&wide, start, size, &(mbstate_t){0}) == size ? wcwidth(wide) : 1;
    return width < 0 ? 1 : (size_t)width;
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
    size_t width = 0;
    while (*text)
        width += step(&text);
    return width;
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
        size_t columns = step(&next);
        if (columns > head_room)
            break;
        head_room -= columns;
        left -= columns;
        rest = next;
    }
    buffer_append(out, text, (size_t)(rest - text));
    buffer_append_text(out, ellipsis);
    while (left > room / 2)
        left -= step(&rest);
    buffer_append_text(out, rest);
}

int terminal_print(const Buffer *text)
{
    TRY(buffer_status(text));
    fwrite(buffer_text(text), 1, text->size, stdout);
    return 0;
}

#include "cli/output/width.h"

#include <string.h>
#include <wchar.h>

size_t width_step(const char **text)
{
    const char *start = (*text)++;
    if (*start == '\033') {
        *text += strspn(*text, "[0123456789;");
        *text += **text == 'm';
        return 0;
    }
    if ((unsigned char)*start < 0x80)
        return 1;
    while ((**text & 0xc0) == 0x80)
        (*text)++;
    wchar_t wide;
    size_t size = (size_t)(*text - start);
    int width = mbrtowc(&wide, start, size, &(mbstate_t){0}) == size ? wcwidth(wide) : 1;
    return width < 0 ? 1 : (size_t)width;
}

size_t width_between(const char *text, const char *end)
{
    size_t width = 0;
    while (text < end)
        width += width_step(&text);
    return width;
}

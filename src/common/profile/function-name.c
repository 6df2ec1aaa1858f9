#include "common/profile/function-name.h"

#include "common/base/text.h"

/* Returns what follows one mark and its numbers, or NULL. */
static const char *skip_mark(const char *text)
{
    static const char *const marks[] = {
        ".constprop", ".isra",       ".part", ".cold",   ".lto_priv",
        ".clone",     ".localalias", ".llvm", ".__uniq", ".specialized",
    };
    for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
        const char *rest = text_after(text, marks[i]);
        while (rest && rest[0] == '.' && rest[1] >= '0' && rest[1] <= '9')
            rest += 1 + strspn(rest + 1, "0123456789");
        if (rest)
            return rest;
    }
    return NULL;
}

static bool only_marks(const char *text)
{
    while (text && *text)
        text = skip_mark(text);
    return text != NULL;
}

/* `main.part` and `net/http.(*Request).clone` are Go's own functions. gcc numbers all but these. */
static bool is_whole_mark(const char *text)
{
    const char *rest = skip_mark(text);
    return rest && ((rest[-1] >= '0' && rest[-1] <= '9') || text_after(text, ".cold") ||
                    text_after(text, ".localalias"));
}

size_t function_stem_length(const char *name)
{
    const char *clone = strstr(name, " [clone .");
    if (clone && clone > name)
        return (size_t)(clone - name);
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
        if (dot > name && is_whole_mark(dot) && only_marks(dot))
            return (size_t)(dot - name);
    return strlen(name);
}

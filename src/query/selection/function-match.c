#include "query/selection/function-match.h"

#include <ctype.h>

#include "common/profile/function-name.h"

#define ANONYMOUS "(anonymous namespace)::"

enum { BARE_NAME_MAX = 1024 }; /* a longer name is found only with its template arguments */

/* Positions in a name such as `void shop::sort<int>(int*) [clone .cold]`. */
typedef struct NameParts {
    const char *start; /* after the return type */
    const char *end;   /* at the parameters, a clone's mark or the end */
} NameParts;

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

/* Returns what follows the brackets that open at `text`. The `>` of an arrow closes none. */
static const char *skip_brackets(const char *text)
{
    int depth = 0;
    do {
        if (strchr("<([{", *text))
            depth++;
        else if (strchr(">)]}", *text) && !(*text == '>' && text[-1] == '-'))
            depth--;
    } while (*++text && depth > 0);
    return text;
}

/* Returns what follows `operator<<`, `operator()` or `operator new[]` at `text`, or NULL. */
static const char *skip_operator(const char *name, const char *text)
{
    const char *rest = text_after(text, "operator");
    if (!rest || (text > name && text[-1] != ':' && text[-1] != ' '))
        return NULL;
    if (*rest == ' ')
        return rest + strcspn(rest, "(");
    size_t size = text_after(rest, "()") ? 2 : strspn(rest, "+-*/%^&|~!=<>,[]");
    if (size > 1 && rest[size - 1] == '<' && is_word_byte(rest[size]))
        size--; /* it opens the template arguments */
    return size > 0 ? rest + size + (text_after(rest + size, " <") != NULL) : NULL;
}

/* Not so Go's `main.(*Cart).Total`, a `decltype (...)`, or the function around a lambda. */
static bool opens_parameters(const char *name, const char *text)
{
    return *text == '(' && text > name && !strchr(". ", text[-1]) &&
           !text_after(skip_brackets(text), "::") && !text_after(skip_brackets(text), " const::");
}

/* Only a name with parameters has a return type: JavaScript's `get size` has none. */
static NameParts find_parts(const char *name)
{
    const char *stem_end = name + function_stem_length(name);
    const char *start = name;
    for (const char *text = name; text < stem_end;) {
        const char *after_operator = skip_operator(name, text);
        if (after_operator) {
            text = after_operator;
        } else if (opens_parameters(name, text)) {
            return (NameParts){start, text};
        } else if (strchr("<([{", *text)) {
            text = skip_brackets(text);
        } else if (*text++ == ' ' && !text_after(text, "const::")) {
            start = text;
        }
    }
    return (NameParts){name, stem_end};
}

/*
 * Copies the name without what people find too long to type, and returns its size. Brackets that
 * follow no word stay, as in Rust's `<Cart as Drop>::drop` and Java's `Cart.<init>`.
 */
static size_t copy_bare_name(NameParts parts, char bare[BARE_NAME_MAX])
{
    size_t size = 0;
    for (const char *text = parts.start, *next; text < parts.end; text = next) {
        if ((next = text_after(text, ANONYMOUS)))
            continue;
        next = skip_operator(parts.start, text);
        bool follows_name = size > 0 && !strchr(":.", bare[size - 1]);
        if (!next && follows_name && strchr("<[", *text)) {
            size -= bare[size - 1] == ' ';
            next = skip_brackets(text);
            continue;
        }
        next = next ?: text + 1;
        if (size + (size_t)(next - text) > BARE_NAME_MAX)
            return 0;
        memcpy(bare + size, text, (size_t)(next - text));
        size += (size_t)(next - text);
    }
    return size;
}

static const char *next_character(const char *text, const char *end)
{
    do
        text++;
    while (text < end && (*text & 0xc0) == 0x80);
    return text;
}

/* fnmatch() would give a meaning to the brackets and backslashes that names are full of. */
static bool fits_pattern(const char *pattern, const char *text, const char *end)
{
    const char *after_star = NULL;
    const char *star_end = NULL;
    while (text < end) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = text;
        } else if (*pattern == '?' || *pattern == *text) {
            text = *pattern++ == '?' ? next_character(text, end) : text + 1;
        } else if (after_star) {
            pattern = after_star;
            text = star_end = next_character(star_end, end);
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

static bool is_spelled(WantedFunction wanted, const char *text, const char *end)
{
    size_t size = (size_t)(end - text);
    if (size == 0 || wanted.is_pattern)
        return size > 0 && fits_pattern(wanted.text, text, end);
    return strncmp(wanted.text, text, size) == 0 && wanted.text[size] == '\0';
}

/* From `start` on, up to the parameters, to their end, to a clone's mark or to the very end. */
static bool is_spelled_from(WantedFunction wanted, const char *start, NameParts parts)
{
    const char *after_parameters = *parts.end == '(' ? skip_brackets(parts.end) : parts.end;
    return is_spelled(wanted, start, parts.end) || is_spelled(wanted, start, after_parameters) ||
           is_spelled(wanted, start, start + function_stem_length(start)) ||
           is_spelled(wanted, start, start + strlen(start));
}

/* A quick test that most names fail: every spelling of a name is made of its words. */
static bool has_longest_word(const char *name, const char *text)
{
    const char *longest = text;
    size_t longest_size = 0;
    for (size_t size; *text; text += MAX(size, 1)) {
        for (size = 0; is_word_byte(text[size]);)
            size++;
        if (size > longest_size) {
            longest = text;
            longest_size = size;
        }
    }
    return memmem(name, strlen(name), longest, longest_size) != NULL;
}

bool function_matches(WantedFunction wanted, const char *name, const char *linkage_name)
{
    if (text_equal(name, wanted.text) || (*linkage_name && text_equal(linkage_name, wanted.text)))
        return true;
    if (!has_longest_word(name, wanted.text))
        return false;
    NameParts parts = find_parts(name);
    char bare[BARE_NAME_MAX];
    if (is_spelled(wanted, parts.start, parts.end) ||
        is_spelled(wanted, bare, bare + copy_bare_name(parts, bare)))
        return true;
    return strpbrk(wanted.text, "( ") &&
           (is_spelled_from(wanted, name, parts) || is_spelled_from(wanted, parts.start, parts));
}

bool frame_matches(WantedFunction wanted, const Catalog *catalog, const Frame *frame)
{
    StringId linkage_name = frame->inlined ? 0 : catalog->symbols.items[frame->symbol].linkage_name;
    return function_matches(wanted, catalog_text(catalog, frame->name),
                            catalog_text(catalog, linkage_name));
}

bool location_has_function(const Catalog *catalog, uint32_t location, WantedFunction wanted)
{
    for (uint32_t i = 0; i < location_frame_count(&catalog->locations.items[location]); i++) {
        Frame frame = location_frame(catalog, location, i);
        if (frame_matches(wanted, catalog, &frame))
            return true;
    }
    return false;
}

bool catalog_has_function(const Catalog *catalog, WantedFunction wanted)
{
    VEC_FOREACH (symbol, &catalog->symbols)
        if (function_matches(wanted, catalog_text(catalog, symbol->name),
                             catalog_text(catalog, symbol->linkage_name)))
            return true;
    VEC_FOREACH (inlined, &catalog->inlined)
        if (function_matches(wanted, catalog_text(catalog, inlined->name), ""))
            return true;
    return false;
}

WantedFunction function_prefer_exact(WantedFunction wanted, const Catalog *catalog)
{
    WantedFunction exact = {wanted.text, false};
    return wanted.is_pattern && catalog_has_function(catalog, exact) ? exact : wanted;
}

/* People also leave out the scope, with which alone a function is found. */
int function_offer(Nearest *nearest, const char *name, const char *linkage_name)
{
    char bare[BARE_NAME_MAX];
    size_t size = copy_bare_name(find_parts(name), bare);
    size_t scope_size = size;
    while (scope_size > 0 && !strchr(".:", bare[scope_size - 1]))
        scope_size--;
    TRY(nearest_consider(nearest, name));
    TRY(nearest_consider_as(nearest, name, bare, size));
    TRY(nearest_consider_as(nearest, name, bare + scope_size, size - scope_size));
    return nearest_consider_as(nearest, name, linkage_name, strlen(linkage_name));
}

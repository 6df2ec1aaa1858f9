/*
 * Only a tag can hold a `<`, and only as its first byte. So the window is scanned up to its last
 * `<`, which stops every loop here, and what follows waits for the next read.
 */
#include "export/xml/parsing/scanner.h"

#include <endian.h>

#include "common/base/text.h"
#include "export/xml/format.h"

/* It stays in the cache; a longer tag or text is left to libxml2. */
#define WINDOW_BYTES (256 * KIB)

enum { NAME_BYTES = 24, ATTRIBUTES = 16, WORD_BYTES = sizeof(uint64_t) };

typedef struct OpenTag {
    char name[NAME_BYTES];
    size_t size;
} OpenTag;

typedef struct Scanner {
    const TagHandler *handler;
    Error *error;
    char *next;
    OpenTag open[XML_DEPTH_MAX];
    size_t depth;
    bool has_root;
    char window[WINDOW_BYTES + 2 * NAME_BYTES]; /* with room to read or copy past the end */
} Scanner;

static inline bool is_letter(char c)
{
    return (unsigned)((c | 0x20) - 'a') < 26;
}

/* Empty for a name that is too long, or that may belong to XML itself. */
static inline Slice take_name(char **next)
{
    char *start = *next;
    char *end = start;
    while (is_letter(*end))
        end++;
    *next = end;
    return (Slice){start,
                   end - start <= NAME_BYTES && (*start | 0x20) != 'x' ? (size_t)(end - start) : 0};
}

/* Finds the first quote, `<`, `&` or byte outside printable ASCII, eight bytes at a time. */
static inline char *skip_plain(char *text)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    for (;; text += WORD_BYTES) {
        uint64_t word;
        memcpy(&word, text, sizeof(word));
        word = le64toh(word);
        uint64_t quote_or_ampersand = (word | ones * ('"' ^ '&')) ^ ones * '&';
        uint64_t marks =
            word | (word - ones * ' ') | (quote_or_ampersand - ones) | ((word ^ ones * '<') - ones);
        if (marks & ones * 0x80)
            return text + __builtin_ctzll(marks & ones * 0x80) / 8;
    }
}

/* Returns the size of the escape or the characters at `text`, after copying what they stand for. */
static size_t copy_special(const char *text, char **out)
{
    static const char *const escapes[] = {"&&amp;", "<&lt;", ">&gt;", "\"&quot;"};
    for (size_t i = 0; i < ARRAY_LEN(escapes); i++) {
        if (text_after(text, escapes[i] + 1)) {
            *(*out)++ = escapes[i][0];
            return strlen(escapes[i] + 1);
        }
    }
    size_t size = 0;
    while (text[size] & 0x80)
        size++;
    if (text_clean_length(text, size) < size)
        return 0;
    *out = (char *)memmove(*out, text, size) + size;
    return size;
}

/* Decodes in place. Returns what follows the closing quote, or NULL. */
static inline char *take_value(char *start, Slice *value)
{
    char *next = skip_plain(start);
    char *out = next;
    while (*next != '"') {
        size_t size = copy_special(next, &out);
        if (size == 0)
            return NULL;
        char *plain = next + size;
        next = skip_plain(plain);
        out = (char *)memmove(out, plain, (size_t)(next - plain)) + (next - plain);
    }
    *value = (Slice){start, (size_t)(out - start)};
    return next + 1;
}

static inline bool is_repeated(const Attribute *attributes, size_t count, Slice name)
{
    for (size_t i = 0; i < count; i++)
        if (attributes[i].name.size == name.size && attributes[i].name.data[0] == name.data[0] &&
            memcmp(attributes[i].name.data, name.data, name.size) == 0)
            return true;
    return false;
}

static int scan_start_tag(Scanner *scanner)
{
    char *next = scanner->next + 1;
    Attribute attributes[ATTRIBUTES];
    Tag tag = {.name = take_name(&next), .attributes = attributes};
    if (tag.name.size == 0 || scanner->depth == XML_DEPTH_MAX ||
        (scanner->depth == 0 && scanner->has_root))
        return -ENOTSUP;
    while (*next == ' ') {
        next++;
        Slice name = take_name(&next);
        if (name.size == 0 || next[0] != '=' || next[1] != '"' ||
            tag.attribute_count == ATTRIBUTES || is_repeated(attributes, tag.attribute_count, name))
            return -ENOTSUP;
        attributes[tag.attribute_count].name = name;
        next = take_value(next + 2, &attributes[tag.attribute_count++].value);
        if (!next)
            return -ENOTSUP;
    }
    bool empty = *next == '/';
    if (next[empty] != '>')
        return -ENOTSUP;
    scanner->next = next + empty + 1;
    scanner->has_root = true;

    const TagHandler *handler = scanner->handler;
    int result = handler->start(handler->context, &tag, scanner->error);
    if (empty)
        return result ?: handler->end(handler->context, scanner->error);
    OpenTag *open = &scanner->open[scanner->depth++];
    memcpy(open->name, tag.name.data, NAME_BYTES);
    open->size = tag.name.size;
    return result;
}

static int scan_end_tag(Scanner *scanner)
{
    if (scanner->depth == 0)
        return -ENOTSUP;
    const OpenTag *open = &scanner->open[--scanner->depth];
    char *name = scanner->next + 2;
    if (name[open->size] != '>' || memcmp(name, open->name, open->size) != 0)
        return -ENOTSUP;
    scanner->next = name + open->size + 1;
    return scanner->handler->end(scanner->handler->context, scanner->error);
}

/* Indentation means nothing in this format, and is not passed on. */
static int scan_text(Scanner *scanner)
{
    char *start = scanner->next;
    char *end = start;
    while (*end == ' ' || *end == '\n')
        end++;
    bool indentation = end > start;
    while (!indentation && scanner->depth > 0 && hex_digit_value(*end) >= 0)
        end++;
    scanner->next = end;
    if (indentation || end == start)
        return indentation ? 0 : -ENOTSUP;
    Slice text = {start, (size_t)(end - start)};
    return scanner->handler->text(scanner->handler->context, text, scanner->error);
}

static int scan(Scanner *scanner, const char *end)
{
    int result = 0;
    while (result == 0 && scanner->next < end)
        result = scanner->next[0] != '<'   ? scan_text(scanner)
                 : scanner->next[1] == '/' ? scan_end_tag(scanner)
                                           : scan_start_tag(scanner);
    return result;
}

static int scan_all(Scanner *scanner, Input *input)
{
    char *window = scanner->window;
    for (size_t kept = 0; kept < WINDOW_BYTES;) {
        bool first = input->delivered_bytes == 0;
        size_t room =
            first ? 4 * KIB : WINDOW_BYTES - kept; /* the heading may be all that is wanted */
        size_t got = (size_t)TRY(input_read(input, window + kept, room, scanner->error));
        char *limit = window + kept + got;
        memset(limit, 0, 2 * NAME_BYTES);
        scanner->next = first ? (char *)text_after(window, XML_DECLARATION) : window;
        if (!scanner->next)
            return -ENOTSUP;

        char *end = got > 0 ? memrchr(scanner->next, '<', (size_t)(limit - scanner->next)) : limit;
        end = end ?: scanner->next;
        int result = scan(scanner, end);
        if (result != 0)
            return result;
        if (got == 0)
            return scanner->has_root && scanner->depth == 0 ? 0 : -ENOTSUP;
        kept = (size_t)(limit - end);
        memmove(window, end, kept);
    }
    return -ENOTSUP;
}

int scanner_parse(Input *input, const TagHandler *handler, Error *error)
{
    AUTO_FREE Scanner *scanner = malloc(sizeof(*scanner));
    if (!scanner)
        return -ENOMEM;
    memset(scanner, 0, offsetof(Scanner, window));
    scanner->handler = handler;
    scanner->error = error;
    return scan_all(scanner, input);
}

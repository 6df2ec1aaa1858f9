#include "common/base/text.h"

static bool is_clean_code_point(uint32_t point)
{
    bool control = point < 0xa0;
    bool line_or_direction =
        (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    bool not_xml = point == 0xfffe || point == 0xffff || point > 0x10ffff;
    return !control && !line_or_direction && !surrogate && !not_xml;
}

/* The length of the clean multi-byte character at `bytes`, or 0. */
static size_t clean_sequence_length(const uint8_t *bytes, size_t size)
{
    static const uint32_t least_point[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};

    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    if (length > size)
        return 0;

    uint32_t point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    return point >= least_point[length] && is_clean_code_point(point) ? length : 0;
}

/* Whether the next eight bytes are all from ' ' to '~'. Most names are, and this is a hot path. */
static bool is_plain_word(const uint8_t *bytes)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return ((word | (word + ones) | (word - ' ' * ones)) & 0x80 * ones) == 0;
}

size_t text_clean_length(const char *text, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)text;
    size_t clean = 0;
    while (clean < size) {
        if (size - clean >= sizeof(uint64_t) && is_plain_word(bytes + clean)) {
            clean += sizeof(uint64_t);
            continue;
        }
        if (bytes[clean] >= ' ' && bytes[clean] <= '~') {
            clean++;
            continue;
        }
        size_t length = clean_sequence_length(bytes + clean, size - clean);
        if (length == 0)
            break;
        clean += length;
    }
    return clean;
}

void text_append_clean(Buffer *out, const char *text, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t clean = text_clean_length(text + done, size - done);
        buffer_append(out, text + done, clean);
        done += clean;
        if (done < size)
            buffer_printf(out, "\\x%02x", (uint8_t)text[done++]);
    }
}

#define SHELL_PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:=@_"

void text_append_quoted(Buffer *out, const char *word)
{
    if (word[0] != '\0' && word[strspn(word, SHELL_PLAIN)] == '\0') {
        buffer_append_text(out, word);
        return;
    }
    buffer_append_byte(out, '\'');
    for (const char *at = word; *at; at++)
        buffer_printf(out, *at == '\'' ? "'\\%c'" : "%c", *at);
    buffer_append_byte(out, '\'');
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

void text_list_deinit(TextList *list)
{
    VEC_FOREACH (text, list)
        free(*text);
    VEC_DEINIT(list);
}

int text_list_add(TextList *list, const char *text)
{
    TRY(VEC_RESERVE(list, 1));
    char *copy = strdup(text);
    return copy ? VEC_PUSH(list, copy) : -ENOMEM;
}

int text_list_add_all(TextList *list, const TextList *from)
{
    VEC_FOREACH (text, from)
        TRY(text_list_add(list, *text));
    return 0;
}

int text_list_intern(TextList *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i], text))
            return (int)i;
    TRY(text_list_add(list, text));
    return (int)list->count - 1;
}

#include "export/xml/tag.h"

#include "common/base/text.h"
#include "export/xml/timestamp.h"

Slice slice_take_word(Slice *list)
{
    size_t start = 0;
    while (start < list->size && is_xml_space(list->data[start]))
        start++;
    size_t end = start;
    while (end < list->size && !is_xml_space(list->data[end]))
        end++;
    if (end == 0)
        return (Slice){"", 0};
    Slice word = {list->data + start, end - start};
    *list = (Slice){list->data + end, list->size - end};
    return word;
}

Slice slice_take_until(Slice *text, char mark)
{
    const char *found = memchr(text->data, mark, text->size);
    if (!found)
        return TAKE(*text);
    Slice before = {text->data, (size_t)(found - text->data)};
    *text = (Slice){found + 1, text->size - before.size - 1};
    return before;
}

bool slice_to_number(Slice digits, uint64_t *out)
{
    uint64_t number = 0;
    for (size_t i = 0; i < digits.size; i++) {
        unsigned digit = (unsigned)(digits.data[i] - '0');
        if (digit > 9 || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, digit, &number))
            return false;
    }
    *out = number;
    return digits.size > 0;
}

/* An attribute with a prefix is somebody's extension, and never matches. */
Slice tag_optional(const Tag *tag, const char *name)
{
    for (size_t i = 0; i < tag->attribute_count; i++) {
        const char *const *attribute = (const char *const *)&tag->attributes[i * SAX_POINTERS];
        if (attribute[SAX_NAME][0] == name[0] && text_equal(attribute[SAX_NAME], name) &&
            !attribute[SAX_PREFIX])
            return (Slice){attribute[SAX_VALUE],
                           (size_t)(attribute[SAX_VALUE_END] - attribute[SAX_VALUE])};
    }
    return (Slice){0};
}

void tag_reject(Tag *tag, const char *name, const char *expected)
{
    if (tag->status < 0)
        return;
    Slice value = tag_optional(tag, name);
    if (!value.data)
        tag->status = ERROR(tag->error, -EBADMSG, "%s has no \"%s\"", tag->name, name);
    else
        tag->status = ERROR(tag->error, -EBADMSG, "%s has %s=\"%.*s\", which is not %s", tag->name,
                            name, SLICE_SHOWN(value), expected);
}

Slice tag_required(Tag *tag, const char *name)
{
    Slice value = tag_optional(tag, name);
    if (!value.data)
        tag_reject(tag, name, "");
    return value;
}

/* Empty unless `value` is exactly one word. */
static Slice only_word(Slice value)
{
    Slice word = slice_take_word(&value);
    return slice_take_word(&value).size == 0 ? word : (Slice){"", 0};
}

Slice tag_word(Tag *tag, const char *name)
{
    Slice word = only_word(tag_optional(tag, name));
    if (word.size == 0)
        tag_reject(tag, name, "one word");
    return word;
}

static uint64_t parse_number(Tag *tag, const char *name, Slice value, uint64_t max)
{
    uint64_t number;
    if ((slice_to_number(value, &number) || slice_to_number(only_word(value), &number)) &&
        number <= max)
        return number;
    tag_reject(tag, name, "a whole number in its range");
    return 0;
}

uint64_t tag_number(Tag *tag, const char *name, uint64_t max)
{
    return parse_number(tag, name, tag_optional(tag, name), max);
}

uint64_t tag_number_or(Tag *tag, const char *name, uint64_t max, uint64_t fallback)
{
    Slice value = tag_optional(tag, name);
    return value.data ? parse_number(tag, name, value, max) : fallback;
}

static bool parse_decimal(Slice text, uint64_t unit, uint64_t *out)
{
    if (!slice_to_number(slice_take_until(&text, '.'), out) ||
        __builtin_mul_overflow(*out, unit, out))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = (unsigned)(text.data[i] - '0');
        unit /= 10;
        if (digit > 9 || __builtin_add_overflow(*out, digit * unit, out))
            return false;
    }
    return true;
}

uint64_t tag_decimal(Tag *tag, const char *name, uint64_t unit)
{
    uint64_t number;
    if (parse_decimal(only_word(tag_optional(tag, name)), unit, &number))
        return number;
    tag_reject(tag, name, "a number such as 0.5");
    return 0;
}

bool tag_boolean_or(Tag *tag, const char *name, bool fallback)
{
    Slice value = tag_optional(tag, name);
    if (!value.data)
        return fallback;
    Slice word = only_word(value);
    if (slice_is(word, "true") || slice_is(word, "1"))
        return true;
    if (!slice_is(word, "false") && !slice_is(word, "0"))
        tag_reject(tag, name, "true or false");
    return false;
}

uint64_t tag_address(Tag *tag, const char *name)
{
    Slice word = tag_word(tag, name);
    bool valid = word.size > 2 && word.size <= 2 + 16 && memcmp(word.data, "0x", 2) == 0;
    uint64_t address = 0;
    for (size_t i = 2; valid && i < word.size; i++) {
        int digit = hex_digit_value(word.data[i]);
        valid = digit >= 0;
        address = address << 4 | (uint64_t)digit;
    }
    if (!valid)
        tag_reject(tag, name, "an address such as 0x1140");
    return valid ? address : 0;
}

uint64_t tag_time_ns(Tag *tag, const char *name)
{
    Slice word = tag_word(tag, name);
    uint64_t ns = 0;
    if (timestamp_parse(word.data, word.size, &ns) < 0)
        tag_reject(tag, name, "a time such as 2026-12-25T03:12:00.000Z");
    return ns;
}

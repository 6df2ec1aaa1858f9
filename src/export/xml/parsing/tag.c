#include "export/xml/parsing/tag.h"

#include "export/xml/timestamp.h"

void fields_reject(Fields *fields, const char *name, Slice value, const char *expected)
{
    if (fields->status < 0)
        return;
    if (!value.data)
        fields->status = ERROR(fields->error, -EBADMSG, "%.*s has no \"%s\"",
                               SLICE_SHOWN(fields->tag->name), name);
    else
        fields->status = ERROR(fields->error, -EBADMSG, "%.*s has %s=\"%.*s\", which is not %s",
                               SLICE_SHOWN(fields->tag->name), name, SLICE_SHOWN(value), expected);
}

/* Empty unless `value` is exactly one word. */
static Slice only_word(Slice value)
{
    Slice word = slice_take_word(&value);
    return slice_take_word(&value).size == 0 ? word : (Slice){"", 0};
}

uint64_t fields_parse_number(Fields *fields, const char *name, Slice value, uint64_t max)
{
    uint64_t number;
    if ((slice_to_number(value, &number) || slice_to_number(only_word(value), &number)) &&
        number <= max)
        return number;
    fields_reject(fields, name, value, "a whole number in its range");
    return 0;
}

Slice fields_word(Fields *fields, const char *name)
{
    Slice value = fields_optional(fields, name);
    Slice word = only_word(value);
    if (word.size == 0)
        fields_reject(fields, name, value, "one word");
    return word;
}

uint64_t fields_address(Fields *fields, const char *name)
{
    Slice word = fields_word(fields, name);
    bool valid = word.size > 2 && word.size <= 2 + 16 && memcmp(word.data, "0x", 2) == 0;
    uint64_t address = 0;
    for (size_t i = 2; valid && i < word.size; i++) {
        int digit = hex_digit_value(word.data[i]);
        valid = digit >= 0;
        address = address << 4 | (uint64_t)digit;
    }
    if (!valid)
        fields_reject(fields, name, word, "an address such as 0x1140");
    return valid ? address : 0;
}

uint64_t fields_time_ns(Fields *fields, const char *name)
{
    Slice word = fields_word(fields, name);
    uint64_t ns = 0;
    if (timestamp_parse(word.data, word.size, &ns) < 0)
        fields_reject(fields, name, word, "a time such as 2026-12-25T03:12:00.000Z");
    return ns;
}

bool fields_switch(Fields *fields, const char *name, bool fallback)
{
    Slice value = fields_optional(fields, name);
    if (!value.data)
        return fallback;
    Slice word = only_word(value);
    if (slice_is(word, "true") || slice_is(word, "1"))
        return true;
    if (!slice_is(word, "false") && !slice_is(word, "0"))
        fields_reject(fields, name, value, "true or false");
    return false;
}

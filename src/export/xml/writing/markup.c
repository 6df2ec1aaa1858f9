#include "export/xml/writing/markup.h"

#include <inttypes.h>
#include <stdio.h>

#include "export/xml/timestamp.h"

enum { DIGITS_MAX = 20 };

/* It claims success, or libxml2 would print a complaint of its own beside ours. */
static int pass_to_sink(void *context, const char *data, int size)
{
    Markup *markup = context;
    if (markup->status == 0)
        markup->status = sink_write(&markup->sink, data, (size_t)size);
    return size;
}

int markup_init(Markup *markup, int fd, XmlEncoding encoding)
{
    TRY(sink_init(&markup->sink, fd, encoding));
    markup->output = xmlOutputBufferCreateIO(pass_to_sink, NULL, markup, NULL);
    return markup->output ? 0 : -ENOMEM;
}

static void pass_to_output(Markup *markup, const char *bytes, size_t size)
{
    if (markup->status == 0 && xmlOutputBufferWrite(markup->output, (int)size, bytes) < 0)
        markup->status = -ENOMEM;
}

int markup_finish(Markup *markup)
{
    pass_to_output(markup, markup->pending, TAKE(markup->used));
    if (xmlOutputBufferFlush(markup->output) < 0 && markup->status == 0)
        return -ENOMEM;
    TRY(markup->status);
    return sink_finish(&markup->sink);
}

void markup_deinit(Markup *markup)
{
    markup->status = -ECANCELED;
    if (markup->output)
        xmlOutputBufferClose(TAKE(markup->output));
    sink_deinit(&markup->sink);
}

void markup_bytes_slowly(Markup *markup, const char *bytes, size_t size)
{
    pass_to_output(markup, markup->pending, TAKE(markup->used));
    pass_to_output(markup, bytes, size);
}

static size_t count_digits(uint64_t number)
{
    size_t count = 0;
    for (; number >= 100000; number /= 100000)
        count += 5;
    return count + 1 + (number >= 10) + (number >= 100) + (number >= 1000) + (number >= 10000);
}

void markup_decimal(Markup *markup, uint64_t number)
{
    if (sizeof(markup->pending) - markup->used < DIGITS_MAX)
        pass_to_output(markup, markup->pending, TAKE(markup->used));

    markup->used += count_digits(number);
    char *digit = markup->pending + markup->used;
    do
        *--digit = (char)('0' + number % 10);
    while ((number /= 10) > 0);
}

void markup_hexadecimal(Markup *markup, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789ABCDEF";
    for (size_t i = 0; i < size; i++)
        markup_bytes(markup, (char[]){digits[bytes[i] >> 4], digits[bytes[i] & 0xf]}, 2);
}

static void begin_attribute(Markup *markup, const char *name)
{
    markup_raw(markup, " ");
    markup_raw(markup, name);
    markup_raw(markup, "=\"");
}

static const char *escape_of(char special)
{
    return special == '&' ? "&amp;" : special == '<' ? "&lt;" : special == '>' ? "&gt;" : "&quot;";
}

void markup_text(Markup *markup, const char *name, const char *text)
{
    begin_attribute(markup, name);
    while (*text) {
        size_t plain = strcspn(text, "&<>\"");
        markup_bytes(markup, text, plain);
        text += plain;
        if (*text)
            markup_raw(markup, escape_of(*text++));
    }
    markup_raw(markup, "\"");
}

void markup_number(Markup *markup, const char *name, uint64_t number)
{
    begin_attribute(markup, name);
    markup_decimal(markup, number);
    markup_raw(markup, "\"");
}

void markup_address(Markup *markup, const char *name, uint64_t address)
{
    char text[24];
    snprintf(text, sizeof(text), "0x%" PRIx64, address);
    markup_text(markup, name, text);
}

void markup_time(Markup *markup, const char *name, uint64_t ns)
{
    markup_text(markup, name, timestamp_format(ns).text);
}

void markup_optional_text(Markup *markup, const char *name, const char *text)
{
    if (*text)
        markup_text(markup, name, text);
}

void markup_optional_number(Markup *markup, const char *name, uint64_t number)
{
    if (number > 0)
        markup_number(markup, name, number);
}

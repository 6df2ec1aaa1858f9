#include "export/xml/text-writer.h"

#include <stdio.h>

enum { INDENT = 2, DIGITS_MAX = 20 };

#define RUN_FULL_BYTES (16 * KIB) /* a longer run is passed on at the next line */

/* Calls libxml2 unless something has failed. on_write() never fails, so only memory can. */
#define CALL(out, function, ...)                                                                   \
    do {                                                                                           \
        if ((out)->status == 0 && function((out)->libxml, ##__VA_ARGS__) < 0)                      \
            (out)->status = -ENOMEM;                                                               \
    } while (0)

/* It claims success, or libxml2 would print an error of its own beside ours. */
static int on_write(void *context, const char *data, int size)
{
    XmlTextWriter *out = context;
    if (out->status == 0) {
        buffer_append(&out->stream->buffer, data, (size_t)size);
        out->status = output_stream_drain(out->stream);
    }
    return size;
}

int xml_text_writer_init(XmlTextWriter *out, OutputStream *stream)
{
    *out = (XmlTextWriter){.stream = stream};
    xmlOutputBuffer *buffer = TRY_ALLOC(xmlOutputBufferCreateIO(on_write, NULL, out, NULL));
    out->libxml = xmlNewTextWriter(buffer);
    if (!out->libxml) {
        xmlOutputBufferClose(buffer);
        return -ENOMEM;
    }
    CALL(out, xmlTextWriterStartDocument, "1.0", "UTF-8", NULL);
    return out->status;
}

static void end_run(XmlTextWriter *out)
{
    const char *attribute = TAKE(out->run_attribute);
    if (out->run.count == 0)
        return;
    if (attribute)
        CALL(out, xmlTextWriterStartAttribute, BAD_CAST attribute);
    CALL(out, xmlTextWriterWriteRawLen, BAD_CAST out->run.items, (int)out->run.count);
    if (attribute)
        CALL(out, xmlTextWriterEndAttribute);
    out->run.count = 0;
}

int xml_finish(XmlTextWriter *out)
{
    end_run(out);
    CALL(out, xmlTextWriterEndDocument);
    CALL(out, xmlTextWriterFlush);
    return out->status;
}

void xml_text_writer_deinit(XmlTextWriter *out)
{
    out->status = -ECANCELED; /* so that what libxml2 flushes now goes nowhere */
    xmlFreeTextWriter(TAKE(out->libxml));
    VEC_DEINIT(&out->run);
}

void xml_break_all_lines(XmlTextWriter *out)
{
    CALL(out, xmlTextWriterSetIndent, true);
    CALL(out, xmlTextWriterSetIndentString, BAD_CAST "");
}

static void indent(XmlTextWriter *out)
{
    static const char line[] = "\n                ";
    xml_run_content(out);
    if (!xml_run_reserve(out, sizeof(line)))
        return;
    memcpy(out->run.items + out->run.count, line, sizeof(line)); /* a fixed size takes no call */
    out->run.count += MIN(1 + (size_t)INDENT * out->depth, sizeof(line) - 1);
}

void xml_new_line(XmlTextWriter *out)
{
    out->multiline |= 1U << out->depth;
    indent(out);
}

void xml_start(XmlTextWriter *out, const char *name)
{
    end_run(out);
    CALL(out, xmlTextWriterStartElement, BAD_CAST name);
    out->multiline &= ~(1U << ++out->depth);
}

void xml_start_on_new_line(XmlTextWriter *out, const char *name)
{
    xml_new_line(out);
    xml_start(out, name);
}

void xml_end(XmlTextWriter *out)
{
    if (out->multiline & 1U << out->depth--)
        indent(out);
    end_run(out);
    CALL(out, xmlTextWriterEndElement);
}

void xml_attribute(XmlTextWriter *out, const char *name, const char *text)
{
    end_run(out);
    CALL(out, xmlTextWriterWriteAttribute, BAD_CAST name, BAD_CAST text);
}

void xml_optional_attribute(XmlTextWriter *out, const char *name, const char *text)
{
    if (*text)
        xml_attribute(out, name, text);
}

void xml_format(XmlTextWriter *out, const char *name, const char *format, ...)
{
    char text[XML_FORMATTED_MAX_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    xml_attribute(out, name, text);
}

void xml_number(XmlTextWriter *out, const char *name, uint64_t number)
{
    xml_run_attribute(out, name);
    xml_run_digits(out, number);
}

void xml_optional_number(XmlTextWriter *out, const char *name, uint64_t number)
{
    if (number > 0)
        xml_number(out, name, number);
}

void xml_word(XmlTextWriter *out, const char *name, const char *word)
{
    xml_run_attribute(out, name);
    xml_run_text(out, word);
}

void xml_id(XmlTextWriter *out, const char *name, const char *letter, uint64_t number)
{
    xml_run_attribute(out, name);
    xml_run_number(out, letter, number);
}

void xml_run_attribute(XmlTextWriter *out, const char *name)
{
    if (!out->run_attribute) {
        out->run_attribute = name;
        return;
    }
    xml_run_text(out, "\" ");
    xml_run_text(out, name);
    xml_run_text(out, "=\"");
}

void xml_run_content(XmlTextWriter *out)
{
    if (out->run_attribute || out->run.count > RUN_FULL_BYTES)
        end_run(out);
}

/* printf() takes several times as long. */
static inline void run_in_base(XmlTextWriter *out, uint64_t number, unsigned base)
{
    if (!xml_run_reserve(out, DIGITS_MAX))
        return;
    size_t count = 1;
    for (uint64_t power = 1, most = number / base; power <= most; power *= base)
        count++;
    char *digits = out->run.items + out->run.count;
    out->run.count += count;
    for (; count > 0; number /= base)
        digits[--count] = "0123456789abcdef"[number % base];
}

void xml_run_digits(XmlTextWriter *out, uint64_t number)
{
    run_in_base(out, number, 10);
}

void xml_run_hex(XmlTextWriter *out, uint64_t number)
{
    xml_run_text(out, "0x");
    run_in_base(out, number, 16);
}

void xml_run_decimal(XmlTextWriter *out, uint64_t number, uint64_t unit)
{
    xml_run_digits(out, number / unit);
    for (const char *point = "."; (number %= unit) > 0; point = "") {
        unit /= 10;
        xml_run_number(out, point, number / unit);
    }
}

void xml_content_number(XmlTextWriter *out, uint64_t number)
{
    xml_run_content(out);
    xml_run_digits(out, number);
}

void xml_content_hex(XmlTextWriter *out, const uint8_t *bytes, size_t size)
{
    end_run(out);
    CALL(out, xmlTextWriterWriteBinHex, (const char *)bytes, 0, (int)size);
}

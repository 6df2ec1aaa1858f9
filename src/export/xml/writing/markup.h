/*
 * Tags and attributes, streamed through libxml2's output buffer. Numbers are formatted here, as
 * xmlTextWriter's printf for each of them would cost more than all the rest of an export.
 *
 * A failure is remembered, and markup_finish() reports it. A Markup must not be moved.
 */
#pragma once

#include <libxml/xmlIO.h>
#include <string.h>

#include "export/xml/sink.h"

typedef struct Markup {
    Sink sink;
    xmlOutputBuffer *output;
    int status;
    size_t used;
    char pending[16 * KIB];
} Markup;

int markup_init(Markup *markup, int fd, XmlEncoding encoding);
int markup_finish(Markup *markup);
void markup_deinit(Markup *markup);

void markup_bytes_slowly(Markup *markup, const char *bytes, size_t size);

static inline void markup_bytes(Markup *markup, const char *bytes, size_t size)
{
    if (size > sizeof(markup->pending) - markup->used) {
        markup_bytes_slowly(markup, bytes, size);
        return;
    }
    memcpy(markup->pending + markup->used, bytes, size);
    markup->used += size;
}

/* Writes markup as it is. */
static inline void markup_raw(Markup *markup, const char *text)
{
    markup_bytes(markup, text, strlen(text));
}

void markup_decimal(Markup *markup, uint64_t number);

/* Writes `prefix` as it is, then a decimal number. */
static inline void markup_digits(Markup *markup, const char *prefix, uint64_t number)
{
    markup_raw(markup, prefix);
    markup_decimal(markup, number);
}

void markup_hexadecimal(Markup *markup, const uint8_t *bytes, size_t size);

/* These write ` name="value"`. Text must be clean (see text.h). */
void markup_text(Markup *markup, const char *name, const char *text);
void markup_number(Markup *markup, const char *name, uint64_t number);
void markup_address(Markup *markup, const char *name, uint64_t address);
void markup_time(Markup *markup, const char *name, uint64_t ns);

/* The same, unless the value is empty or 0. */
void markup_optional_text(Markup *markup, const char *name, const char *text);
void markup_optional_number(Markup *markup, const char *name, uint64_t number);

/*
 * libxml2's xmlTextWriter, writing UTF-8 to an OutputStream.
 *
 * The first failure is remembered and makes later calls do nothing, so a caller writes freely and
 * looks only at the result of xml_finish(). Text must be clean (see text.h), as libxml2 lets
 * control characters and broken UTF-8 through. An XmlTextWriter must not be moved.
 */
#pragma once

#include <libxml/xmlwriter.h>
#include <string.h>

#include "common/base/vec.h"
#include "export/stream/output.h"

enum { XML_FORMATTED_MAX_BYTES = 64 }; /* xml_format() cuts here */

typedef struct XmlTextWriter {
    xmlTextWriter *libxml;
    OutputStream *stream;
    int status;
    VEC(char) run;
    const char *run_attribute; /* the one that the run is the value of, or NULL for content */
    unsigned depth;            /* how many elements are open */
    uint32_t multiline;        /* by depth, a bit for each open element that holds a line break */
} XmlTextWriter;

/* Writes the XML declaration. Returns 0 or a negative errno, as xml_finish() does. */
int xml_text_writer_init(XmlTextWriter *out, OutputStream *stream);

/* Passes the rest of the document to the stream, which the caller then finishes. */
int xml_finish(XmlTextWriter *out);

void xml_text_writer_deinit(XmlTextWriter *out);

/* Has libxml2 put every element on a line of its own, without indentation. */
void xml_break_all_lines(XmlTextWriter *out);

/* Starts a line, indented by the depth. The end tag of the open element then gets one too. */
void xml_new_line(XmlTextWriter *out);

void xml_start(XmlTextWriter *out, const char *name);
void xml_start_on_new_line(XmlTextWriter *out, const char *name);
void xml_end(XmlTextWriter *out);

/* Attributes. The optional ones are left out if they are empty or 0. */
void xml_attribute(XmlTextWriter *out, const char *name, const char *text);
void xml_optional_attribute(XmlTextWriter *out, const char *name, const char *text);
void xml_number(XmlTextWriter *out, const char *name, uint64_t number);
void xml_optional_number(XmlTextWriter *out, const char *name, uint64_t number);
void xml_format(XmlTextWriter *out, const char *name, const char *format, ...) PRINTF(3, 4);

/* One whose value needs no escaping and is not empty, such as a fixed word. Never a user's text. */
void xml_word(XmlTextWriter *out, const char *name, const char *word);

/* An id, which is a letter and a number. */
void xml_id(XmlTextWriter *out, const char *name, const char *letter, uint64_t number);

/*
 * Most of a snapshot is numbers, on which libxml2's calls for each attribute would spend most of
 * the time. So a run of them is put together here, with fixed text that needs no escaping, and
 * passed on in one call when something else follows.
 *
 * These two say what the next part of the run is: the value of an attribute, which must not be
 * empty and whose name must last, or whole elements. xml_new_line() starts the latter too.
 */
void xml_run_attribute(XmlTextWriter *out, const char *name);
void xml_run_content(XmlTextWriter *out);

/* Makes room at the run's end. Returns false without memory. */
static inline bool xml_run_reserve(XmlTextWriter *out, size_t size)
{
    if (VEC_RESERVE(&out->run, size) == 0)
        return true;
    out->status = out->status ?: -ENOMEM;
    return false;
}

/* Nothing in a run is escaped, so this is never for a user's text. */
static inline void xml_run_text(XmlTextWriter *out, const char *text)
{
    size_t size = strlen(text);
    if (size > 0 && xml_run_reserve(out, size)) {
        memcpy(out->run.items + out->run.count, text, size);
        out->run.count += size;
    }
}

void xml_run_digits(XmlTextWriter *out, uint64_t number);
void xml_run_hex(XmlTextWriter *out, uint64_t number);                    /* with its 0x */
void xml_run_decimal(XmlTextWriter *out, uint64_t number, uint64_t unit); /* as tag_decimal() */

static inline void xml_run_number(XmlTextWriter *out, const char *before, uint64_t number)
{
    xml_run_text(out, before);
    xml_run_digits(out, number);
}

/* The content of an element. */
void xml_content_number(XmlTextWriter *out, uint64_t number);
void xml_content_hex(XmlTextWriter *out, const uint8_t *bytes, size_t size);

/* The state of a writer, which the functions of all elements share. */
#pragma once

#include "export/xml/layout.h"
#include "export/xml/text-writer.h"
#include "export/xml/timestamp.h"

/* In a run, ends one attribute and starts another. */
#define NEXT(name) "\" " name "=\""

typedef struct Writer {
    const Profile *profile;
    const Catalog *catalog;
    XmlTextWriter *out;
    Layout layout;
    VEC(ProfileEntry) sums; /* by series; all zeros between two calls of write_counts() */
    U32Vec used_series;     /* with room for all */
} Writer;

static inline void write_text(Writer *writer, const char *name, StringId text)
{
    xml_attribute(writer->out, name, catalog_text(writer->catalog, text));
}

static inline void write_optional_text(Writer *writer, const char *name, StringId text)
{
    xml_optional_attribute(writer->out, name, catalog_text(writer->catalog, text));
}

static inline void write_time(Writer *writer, const char *name, uint64_t ns)
{
    xml_word(writer->out, name, timestamp_format(ns).text);
}

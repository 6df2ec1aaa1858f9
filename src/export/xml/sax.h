/* libxml2's SAX2 parser, held to the limits of format.h and kept from DTDs and the network. */
#pragma once

#include "export/stream/input.h"
#include "export/xml/tag.h"

enum { SAX_STOP = 1 };

/* Each callback returns 0, SAX_STOP to end with success, or a negative errno with a message. */
typedef struct SaxHandler {
    int (*start)(void *context, Tag *tag);
    int (*end)(void *context, Error *error);
    void (*text)(void *context, Slice text);
    void *context;
    bool check_schema; /* a callback may clear it, and violations are ignored from then on */
} SaxHandler;

/* Returns 0, SAX_STOP, or a negative errno with a message that names the line. */
int sax_parse(InputStream *input, const SaxHandler *handler, Error *error);

/* The format's tree of elements, and what each one adds to a profile. reader.c walks the tree. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/map.h"
#include "common/profile/profile.h"
#include "export/xml/format.h"
#include "export/xml/ids.h"
#include "export/xml/sax.h"
#include "export/xml/sums.h"

/* Each mode does all that those before it do. */
typedef enum ReadMode { READ_HEADER, READ_STACKS, CHECK_SUMS, CHECK_SCHEMA } ReadMode;

enum { SECTIONS = 3 }; /* the children of Profile */

typedef struct Reader Reader;

/* The callbacks are optional, and return what those of a SaxHandler do. */
typedef struct Element {
    const char *name;
    int (*start)(Reader *reader, Tag *tag);
    int (*end)(Reader *reader, Error *error);
    void (*text)(Reader *reader, Slice text);
    const struct Element *children; /* NULL, or a list that ends with a NULL name */
    ReadMode from_mode;             /* it is skipped in the modes before this */
} Element;

typedef struct OpenElement {
    const Element *element;
    SumScope scope; /* what a Count in it is the sum of */
} OpenElement;

struct Reader {
    Profile *profile;
    ReadMode mode;
    SaxHandler handler;
    bool newer_than_schema;
    size_t sections_read;
    OpenElement open[XML_DEPTH_MAX + 1];
    size_t depth;

    Map sources, events; /* from ids to positions plus one */
    Ids symbols, ticks, call_sites;
    StatedSums sums;
    Count total;

    /* The positions in the profile of the elements that are open. */
    uint32_t source, event, symbol, process, thread, stack;
    StringId cgroup; /* of the open Process */

    /* A location is kept here until its end tag, which comes after its Inlined. */
    Location location;
    Inlined inlined[INLINED_MAX];
    Buffer location_number;
    VEC(StatedSum) tick_sums;

    Buffer digits; /* the text of Bytes */
    U32Vec frames;
};

/* Its one child is the root. */
extern const Element xml_document;

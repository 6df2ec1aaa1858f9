/* The state of a reader, which the functions of all elements share. */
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

    /* What each Source says of waiting. Its event is added later, to follow all the others. */
    uint64_t waiting_frequency_hz;
    VEC(CpuCount) waiting_counts;
    VEC(Loss) waiting_losses;

    /* The positions in the profile of the elements that are open. */
    uint32_t source, event, symbol, process, thread, stack;
    StringId cgroup; /* of the open Process */
    Usage usage;     /* what the open Machine, Cgroup or UsageList says for each Usage in it */

    /* A location is kept here until its end tag, which comes after its Inlined. */
    Location location;
    Inlined inlined[INLINED_MAX];
    Buffer location_number;
    VEC(StatedSum) tick_sums;

    Buffer digits; /* the text of Bytes */
    U32Vec frames;
};

static inline StringId intern(Reader *reader, Tag *tag, Slice text)
{
    if (text.size == 0)
        return 0;
    int id = strings_add_sized(&reader->profile->catalog.strings, text.data, text.size);
    if (id < 0)
        tag->status = id;
    return (StringId)MAX(id, 0);
}

static inline StringId optional_text(Reader *reader, Tag *tag, const char *name)
{
    return intern(reader, tag, tag_optional(tag, name));
}

static inline StringId required_text(Reader *reader, Tag *tag, const char *name)
{
    return intern(reader, tag, tag_required(tag, name));
}

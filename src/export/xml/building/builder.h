/* Builds a profile from the tags of a document. It trusts nothing but their nesting. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/map.h"
#include "export/xml/building/audit.h"
#include "export/xml/building/element.h"
#include "export/xml/building/ids.h"
#include "export/xml/format.h"

typedef enum Thoroughness {
    READ_HEADING, /* stops after the first SampleInfo */
    READ_PROFILE, /* checks the totals alone */
    READ_AND_AUDIT,
} Thoroughness;

typedef struct OpenElement {
    Element element;
    Account account; /* the one to which a Count in it belongs */
} OpenElement;

typedef struct StatedCount {
    AuditKey key;
    Count count;
    int line;
} StatedCount;

typedef struct Builder {
    Profile *profile;
    Thoroughness thoroughness;
    uint32_t minor_version;
    Element last_section;
    OpenElement open[XML_DEPTH_MAX + 1];
    size_t depth;
    Map sources, events; /* by id, to positions plus one */
    Ids symbols, ticks, call_sites;
    Audit audit;
    Count total;

    /* The positions of what is open. */
    uint32_t source, event, symbol, process, thread, stack;

    /* A location is known only at its end tag, after its Inlined. */
    Location location;
    Inlined inlined[INLINED_MAX];
    Buffer location_number;
    VEC(StatedCount) tick_counts;

    Buffer digits; /* of Bytes */
    U32Vec frames;
} Builder;

void builder_init(Builder *builder, Profile *profile, Thoroughness thoroughness);
void builder_deinit(Builder *builder);

TagHandler builder_handler(Builder *builder);

/* After the document's end, checks the sums. */
int builder_finish(Builder *builder, Error *error);

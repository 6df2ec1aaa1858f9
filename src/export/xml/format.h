/* The version of the XML, and the limits within which it is read. */
#pragma once

#include "common/base/macro.h"

#define XML_DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\"?>"
#define XML_FORMAT_VERSION "1.0"
enum { XML_FORMAT_MAJOR = 1, XML_FORMAT_MINOR = 0 };

/* A file past one of these is refused with -EFBIG. */
#define XML_DOCUMENT_MAX_BYTES (UINT64_C(4096) * MIB) /* unpacked; a busy day merged is smaller */

/* From one tag to the next; libxml2 itself stops at 10 MB. */
#define XML_PIECE_MAX_BYTES (8 * MIB)

enum {
    XML_DEPTH_MAX = 32,      /* the format needs 8, and later minor versions may need more */
    XML_ATTRIBUTES_MAX = 64, /* in one tag; libxml2 compares each with every other */
    XML_EVENTS_MAX = 1024,   /* far more than a machine has counters for */
};

/* A stack sampled in more seconds is written without them, so that its tag can be read again. */
enum { XML_SECONDS_MAX = 300000 };

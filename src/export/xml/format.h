/* The version and the schema of the snapshot format, and the limits within which it is read. */
#pragma once

#include "common/base/macro.h"

#define XML_FORMAT_VERSION "1.1"
enum { XML_FORMAT_MAJOR = 1, XML_FORMAT_MINOR = 1 };

/* The text of schema/profile.xsd, so that validating needs no installed file. */
extern const char xml_schema[];

/* A file past one of these limits, or past INPUT_MAX_BYTES, is refused with -EFBIG. */
#define XML_TAG_MAX_BYTES (8 * MIB) /* with the text before it; libxml2 itself stops at 10 MB */

enum {
    XML_DEPTH_MAX = 32,      /* the format needs 8, and later minor versions may need more */
    XML_ATTRIBUTES_MAX = 64, /* in one tag; libxml2 2.9 compares each with every other */
    XML_EVENTS_MAX = 1024,   /* far more than a machine has counters for */
};

/*
 * A stack that was sampled in more seconds is written without `at`, or without `atWeights`, to stay
 * within XML_TAG_MAX_BYTES.
 */
enum { XML_SECONDS_MAX = 300000, XML_SECONDS_WITH_WEIGHTS_MAX = 150000 };

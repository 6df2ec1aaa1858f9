/* The elements of the format. One name is a different element under each parent. */
#pragma once

#include "export/xml/parsing/tag.h"

typedef enum Element {
    ELEMENT_UNKNOWN, /* from a newer minor version; it is skipped with all that it holds */
    ELEMENT_DOCUMENT,
    ELEMENT_PROFILE,
    ELEMENT_HEADING,
    ELEMENT_SOURCE,
    ELEMENT_LABEL,
    ELEMENT_EVENT,
    ELEMENT_CPU,
    ELEMENT_SYMBOL_DATA_LIST,
    ELEMENT_SYMBOL_DATA,
    ELEMENT_BYTES,
    ELEMENT_TICK_LIST,
    ELEMENT_TICK,
    ELEMENT_CALL_SITE_LIST,
    ELEMENT_CALL_SITE,
    ELEMENT_INLINED,
    ELEMENT_PROCESS_LIST,
    ELEMENT_PROCESS,
    ELEMENT_THREAD,
    ELEMENT_STACK_LIST,
    ELEMENT_STACK,
    ELEMENT_STACK_COUNT,

    /* These only repeat what the stacks say, and so matter only to an audit. */
    ELEMENT_SAMPLE_INFO,
    ELEMENT_SUM,
    ELEMENT_LINE_LIST,
    ELEMENT_LINE,
    ELEMENT_MODULE,
    ELEMENT_SYMBOL,
    ELEMENT_LIMIT,
} Element;

Element element_find(Element parent, Slice name);

static inline bool element_is_derived(Element element)
{
    return element >= ELEMENT_SAMPLE_INFO;
}

#include "export/xml/building/element.h"

enum { CHILDREN_MAX = 5 };

typedef struct Child {
    const char *name;
    size_t name_size;
    Element element;
} Child;

#define CHILD(name, element)                                                                       \
    {                                                                                              \
        name, sizeof(name) - 1, ELEMENT_##element                                                  \
    }

static const Child children[ELEMENT_LIMIT][CHILDREN_MAX + 1] = {
    [ELEMENT_DOCUMENT] = {CHILD("Profile", PROFILE)},
    [ELEMENT_PROFILE] = {CHILD("SampleInfo", HEADING), CHILD("SymbolDataList", SYMBOL_DATA_LIST),
                         CHILD("ProcessList", PROCESS_LIST)},
    [ELEMENT_HEADING] = {CHILD("Source", SOURCE), CHILD("Event", EVENT), CHILD("Count", SUM)},
    [ELEMENT_SOURCE] = {CHILD("Label", LABEL)},
    [ELEMENT_EVENT] = {CHILD("Cpu", CPU)},
    [ELEMENT_SYMBOL_DATA_LIST] = {CHILD("SymbolData", SYMBOL_DATA)},
    [ELEMENT_SYMBOL_DATA] = {CHILD("SampleInfo", SAMPLE_INFO), CHILD("Bytes", BYTES),
                             CHILD("LineNumberList", LINE_LIST),
                             CHILD("VmaOffsetTickList", TICK_LIST),
                             CHILD("CallSiteList", CALL_SITE_LIST)},
    [ELEMENT_LINE_LIST] = {CHILD("LineNumber", LINE)},
    [ELEMENT_LINE] = {CHILD("Count", SUM)},
    [ELEMENT_TICK_LIST] = {CHILD("VmaOffsetTick", TICK)},
    [ELEMENT_TICK] = {CHILD("Count", SUM), CHILD("Inlined", INLINED)},
    [ELEMENT_CALL_SITE_LIST] = {CHILD("CallSite", CALL_SITE)},
    [ELEMENT_CALL_SITE] = {CHILD("Inlined", INLINED)},
    [ELEMENT_PROCESS_LIST] = {CHILD("Process", PROCESS)},
    [ELEMENT_PROCESS] = {CHILD("SampleInfo", SAMPLE_INFO), CHILD("Thread", THREAD)},
    [ELEMENT_THREAD] = {CHILD("SampleInfo", SAMPLE_INFO), CHILD("Module", MODULE),
                        CHILD("StackList", STACK_LIST)},
    [ELEMENT_MODULE] = {CHILD("SampleInfo", SAMPLE_INFO), CHILD("Symbol", SYMBOL)},
    [ELEMENT_SYMBOL] = {CHILD("SampleInfo", SAMPLE_INFO)},
    [ELEMENT_SAMPLE_INFO] = {CHILD("Count", SUM)},
    [ELEMENT_STACK_LIST] = {CHILD("Stack", STACK)},
    [ELEMENT_STACK] = {CHILD("Count", STACK_COUNT)},
};

Element element_find(Element parent, Slice name)
{
    for (const Child *child = children[parent]; child->name; child++)
        if (child->name_size == name.size && memcmp(child->name, name.data, name.size) == 0)
            return child->element;
    return ELEMENT_UNKNOWN;
}

/*
 * A stack as the programmer sees it: each location stands for the functions that were inlined
 * there, and for the one that holds them.
 */
#pragma once

#include "common/profile/profile.h"

typedef struct Frame {
    uint32_t location;
    uint32_t symbol, module; /* those of the location */
    StringId name, file;
    uint32_t line; /* where this function is at that location, or 0 */
    FrameKind kind;
    bool inlined;
} Frame;

static inline uint32_t location_frame_count(const Location *location)
{
    return location->inlined_count + 1;
}

static inline const Module *location_module(const Catalog *catalog, uint32_t position)
{
    const Symbol *symbol = &catalog->symbols.items[catalog->locations.items[position].symbol];
    return &catalog->modules.items[symbol->module];
}

/* Level 0 is the innermost function, and the last level the symbol itself. */
static inline Frame location_frame(const Catalog *catalog, uint32_t position, uint32_t level)
{
    const Location *location = &catalog->locations.items[position];
    const Symbol *symbol = &catalog->symbols.items[location->symbol];
    Frame frame = {.location = position, .symbol = location->symbol, .module = symbol->module};
    frame.kind = catalog->modules.items[symbol->module].kind;
    if (level < location->inlined_count) {
        const Inlined *inlined = &catalog->inlined.items[location->first_inlined + level];
        frame.name = inlined->name;
        frame.file = inlined->file;
        frame.line = inlined->line;
        frame.inlined = true;
    } else {
        frame.name = symbol->name;
        frame.file = location->file ? location->file : symbol->file;
        frame.line = location->line;
    }
    return frame;
}

/* Finds the names that someone most likely meant, among those that exist. */
#pragma once

#include "common/base/text.h"

/* Set `typed`, which is borrowed, and leave the rest zero. */
typedef struct Nearest {
    const char *typed;
    size_t distance;
    TextList names; /* a few, all at `distance`; empty if none is near */
} Nearest;

void nearest_deinit(Nearest *nearest);

/* Keeps `name` if none was nearer. Case and the kind of punctuation do not count. 0 or -ENOMEM. */
int nearest_consider(Nearest *nearest, const char *name);

/* The same for a name that people also spell as the first `size` bytes of `spelling`. */
int nearest_consider_as(Nearest *nearest, const char *name, const char *spelling, size_t size);

/* Appends `a or b or c`. */
void nearest_describe(const Nearest *nearest, Buffer *out);

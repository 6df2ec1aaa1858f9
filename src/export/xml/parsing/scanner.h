/*
 * A short cut past libxml2, for XML that is laid out exactly as our writer lays it out. It reads
 * that several times as fast, and gives up on anything else, right or wrong: judging is left to
 * libxml2. Whatever it accepts, libxml2 accepts with the same tags; the fuzz target holds it to
 * that.
 */
#pragma once

#include "export/xml/input.h"
#include "export/xml/parsing/tag.h"

/* Returns 0, PARSE_STOP, or a negative errno, which is -ENOTSUP where it gave up by itself. */
int scanner_parse(Input *input, const TagHandler *handler, Error *error);

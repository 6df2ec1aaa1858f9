/* libxml2's streaming parser, held to the limits of format.h and kept from DTDs and the network. */
#pragma once

#include "export/xml/input.h"
#include "export/xml/parsing/tag.h"

/*
 * Returns 0, PARSE_STOP, or a negative errno with a sentence that names the line. With `validate`,
 * the document must also satisfy the schema, unless it declares a newer minor version.
 */
int sax_parse(Input *input, const TagHandler *handler, bool validate, Error *error);

/* Text as editors and shells save it: in UTF-8, or behind a byte order mark in UTF-8 or UTF-16. */
#pragma once

#include "export/stream/input.h"

/*
 * Appends the text in UTF-8 and without the mark. Returns -EILSEQ for UTF-16 that is damaged or cut
 * short, with what came before that appended.
 */
int utf8_append(Buffer *out, const char *text, size_t size);

/*
 * Between input_stream_peek() and the first read, these make the stream give UTF-8 without a mark.
 * The second also leaves all of the text in `input->head`.
 */
int utf8_convert_stream(InputStream *input, Error *error);
int utf8_load_stream(InputStream *input, Error *error);

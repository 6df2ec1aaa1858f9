/* How the page's data is spelled. */
#pragma once

#include <inttypes.h>
#include <string.h>

#include "export/stream/output.h"

/* Writes a JSON string. `<` is escaped too, so that no name can end the script element. */
static inline void put_text(Buffer *out, const char *text)
{
    buffer_append_byte(out, '"');
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || strchr("\"\\<", *text))
            buffer_printf(out, "\\u%04x", *text);
        else
            buffer_append_byte(out, *text);
    }
    buffer_append_byte(out, '"');
}

/* Writes `"key":[...],` by running the statements for each `item` of a VEC. */
#define WRITE_LIST(stream, key, item, vec, ...)                                                    \
    do {                                                                                           \
        buffer_append_text(&(stream)->buffer, "\"" key "\":[");                                    \
        VEC_FOREACH (item, vec) {                                                                  \
            buffer_append_text(&(stream)->buffer, item == (vec)->items ? "" : ",");                \
            __VA_ARGS__;                                                                           \
            TRY(output_stream_drain(stream));                                                      \
        }                                                                                          \
        buffer_append_text(&(stream)->buffer, "],\n");                                             \
    } while (0)

#define WRITE_NUMBERS(stream, key, item, vec, number)                                              \
    WRITE_LIST(stream, key, item, vec,                                                             \
               buffer_printf(&(stream)->buffer, "%" PRIu64, (uint64_t)(number)))

#include "symbolizer/runtimes/node/scripts.h"

#include <ctype.h>

#include "common/base/sort.h"
#include "common/base/text.h"

enum { SCRIPT_SOURCE = 8, SCRIPT_NAME = 16, SCRIPT_LINE_OFFSET = 24 };

#define SOURCE_MAX_UNITS (32 * MIB) /* a longer script has no lines; TypeScript's has 9 million */
#define SCRIPTS_MAX_BYTES (4 * MIB) /* a million lines */

enum { CHUNK_UNITS = 4096, CHUNK_VISITS_MAX = 4 }; /* V8 makes a source flat before it parses it */
enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };

/* The source and name of a new script are young, so the collector soon moves them, twice. */
enum { READ_ATTEMPTS = 3 };

static void script_free(NodeScript *script)
{
    buffer_deinit(&script->file);
    VEC_DEINIT(&script->line_starts);
    free(script);
}
DEFINE_CLEANUP(NodeScript, script_free)

static size_t script_bytes(const NodeScript *script)
{
    return sizeof(*script) + sizeof(MapEntry) + script->file.capacity +
           script->line_starts.count * sizeof(uint32_t);
}

void node_scripts_deinit(NodeScripts *scripts)
{
    MAP_FOREACH (NodeScript, script, &scripts->by_identity)
        script_free(script);
    map_deinit(&scripts->by_identity);
    *scripts = (NodeScripts){0};
}

void node_scripts_trim(NodeScripts *scripts)
{
    if (scripts->bytes > SCRIPTS_MAX_BYTES)
        node_scripts_deinit(scripts);
}

static void append_url_path(Buffer *out, const char *path)
{
    for (; *path && *path != '?' && *path != '#'; path++) {
        uint8_t byte = (uint8_t)*path;
        if (byte == '%' && isxdigit((uint8_t)path[1]) && isxdigit((uint8_t)path[2])) {
            byte = (uint8_t)strtoul((char[]){path[1], path[2], '\0'}, NULL, 16);
            path += 2;
        }
        buffer_append_byte(out, byte);
    }
}

/* A module's name is a URL. One of the scheme `data:` is the source itself. */
static int read_file(const NodeHeap *heap, uint64_t name, Buffer *out)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    TRY(heap_append_string(heap, name, &text));
    const char *path = text_after(buffer_text(&text), "file://");
    if (path)
        append_url_path(out, path);
    else if (strncasecmp(buffer_text(&text), "data:", strlen("data:")) == 0)
        buffer_append_text(out, "data:");
    else
        buffer_append_text(out, buffer_text(&text));
    return buffer_status(out);
}

static int read_lines(NodeScript *script, const NodeHeap *heap, uint64_t source)
{
    U32Vec *starts = &script->line_starts;
    uint16_t units[CHUNK_UNITS], last = 0;
    if (script->length == 0 || script->length > SOURCE_MAX_UNITS)
        return -ENOENT;
    for (uint32_t start = 0; start < script->length; start += CHUNK_UNITS) {
        uint32_t count = MIN(script->length - start, (uint32_t)CHUNK_UNITS);
        TRY(heap_string_read(heap, source, start, count, CHUNK_VISITS_MAX, units));
        for (uint32_t i = 0; i < count; last = units[i++]) {
            uint16_t unit = units[i];
            if (unit == '\n' && last == '\r')
                starts->items[starts->count - 1]++;
            else if (unit == '\n' || unit == '\r' || unit == LINE_SEPARATOR ||
                     unit == PARAGRAPH_SEPARATOR)
                TRY(VEC_PUSH(starts, start + i + 1));
        }
        if (script_bytes(script) > SCRIPTS_MAX_BYTES)
            return -ENOENT;
    }
    return 0;
}

/* -EAGAIN if the script or one of its strings has moved meanwhile. */
static int read_script(NodeScript **out, const NodeHeap *heap, uint64_t object, bool wants_lines)
{
    uint64_t source = heap_word(heap, object, SCRIPT_SOURCE);
    uint64_t name = heap_word(heap, object, SCRIPT_NAME);
    CLEANUP(script_freep) NodeScript *script = TRY_ALLOC(calloc(1, sizeof(*script)));
    script->id = heap_word(heap, object, V8_SCRIPT_ID);
    script->length = heap_string_length(heap, source);
    script->first_line = heap_integer(heap, object, SCRIPT_LINE_OFFSET);
    int r = read_file(heap, name, &script->file);
    script->has_lines = wants_lines && read_lines(script, heap, source) == 0;
    if (!script->has_lines)
        VEC_DEINIT(&script->line_starts);

    /* An object that is being moved has no type, while pointers to it are still the old ones. */
    bool is_moving =
        heap_type(heap, source) == HEAP_NO_TYPE || heap_type(heap, name) == HEAP_NO_TYPE;
    runtime_memory_refresh(heap->memory);
    if (!heap_as(heap, object, heap->layout->plan.script_type) ||
        heap_word(heap, object, V8_SCRIPT_ID) != script->id)
        return -ENOENT;
    if (is_moving || heap_word(heap, object, SCRIPT_SOURCE) != source ||
        heap_word(heap, object, SCRIPT_NAME) != name)
        return -EAGAIN;
    TRY(r);
    *out = TAKE(script);
    return 0;
}

int node_scripts_find(NodeScripts *scripts, const NodeHeap *heap, uint64_t object,
                      const NodeScript **out)
{
    /* No two scripts have the same id, so one that takes another's address gets a new entry. */
    uint64_t id = heap_word(heap, object, V8_SCRIPT_ID), key = tag_mix(tag_mix(0, object), id);
    const NodeScript *known = map_get(&scripts->by_identity, key);
    if (known) {
        *out = known;
        return 0;
    }

    if (runtime_memory_is_in_trial(heap->memory))
        return -EBUSY; /* reading a script drops the blocks that the other trials need */

    CLEANUP(script_freep) NodeScript *script = NULL;
    int r = -EAGAIN;
    for (int attempt = 0; attempt < READ_ATTEMPTS && r == -EAGAIN; attempt++)
        r = read_script(&script, heap, object, scripts->bytes <= SCRIPTS_MAX_BYTES);
    TRY(r);
    if (script->id != id)
        return -ENOENT;
    TRY(map_put(&scripts->by_identity, key, script));
    scripts->bytes += script_bytes(script);
    *out = TAKE(script);
    return 0;
}

uint32_t node_script_line(const NodeScript *script, int32_t position)
{
    if (!script->has_lines || position < 0 || (uint32_t)position > script->length)
        return 0;
    const uint32_t *starts = script->line_starts.items;
    size_t before = PARTITION_POINT(i, script->line_starts.count, starts[i] <= (uint32_t)position);
    int64_t line = (int64_t)script->first_line + (int64_t)before + 1;
    return line > 0 ? (uint32_t)line : 0;
}

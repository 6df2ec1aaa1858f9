#include "symbolizer/modules/jit-map.h"

#include <string.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "symbolizer/base/line-reader.h"

enum { HASHED_BYTES = 512 }; /* at each end of what was read, to detect a rewrite */
enum { USUAL_LINE_BYTES = 512 };

struct JitMap {
    int fd;
    struct stat status;
    uint64_t read_bytes;
    uint64_t read_hash;
    uint64_t base_offset; /* lets a span's value hold a line's offset in a file of any size */
    uint64_t batch_offset;
    Spans ranges;
};

typedef struct Entry {
    uint64_t start, size;
    const char *name;
} Entry;

int jit_map_new(JitMap **out)
{
    JitMap *map = TRY_ALLOC(calloc(1, sizeof(*map)));
    map->fd = -1;
    *out = map;
    return 0;
}

void jit_map_free(JitMap *map)
{
    closep(&map->fd);
    VEC_DEINIT(&map->ranges);
    free(map);
}

size_t jit_map_bytes(const JitMap *map)
{
    return sizeof(*map) + VEC_BYTES(&map->ranges);
}

static bool parse_entry(char *line, Entry *out)
{
    if (!line_take_hex(&line, &out->start) || !line_take_hex(&line, &out->size))
        return false;
    line[strcspn(line, "\r")] = '\0';
    out->name = line;
    return line[0] != '\0';
}

static void drop_before(JitMap *map, uint64_t offset)
{
    uint64_t shift = offset - map->base_offset;
    size_t kept = 0;
    VEC_FOREACH (range, &map->ranges)
        if (range->value >= shift)
            map->ranges.items[kept++] =
                (Span){range->start, range->size, (uint32_t)(range->value - shift)};
    map->ranges.count = kept;
    map->base_offset = offset;
}

static int flatten_ranges(JitMap *map, uint64_t end_offset)
{
    int r = spans_flatten(&map->ranges);
    if (r < 0)
        map->ranges.count = 0;
    while (map->ranges.count > JIT_RANGES_MAX)
        drop_before(map, map->base_offset + (end_offset - map->base_offset + 1) / 2);
    return r;
}

static int add_line(void *context, char *line, uint64_t offset)
{
    JitMap *map = context;
    Entry entry;
    offset += map->batch_offset;
    if (offset < map->base_offset || !parse_entry(line, &entry))
        return 0;
    if (map->ranges.count >= 2 * JIT_RANGES_MAX)
        TRY(flatten_ranges(map, offset));
    return spans_add(&map->ranges, entry.start, entry.start + entry.size,
                     (uint32_t)(offset - map->base_offset));
}

static uint64_t hash_what_was_read(const JitMap *map, int fd)
{
    char ends[2][HASHED_BYTES] = {0};
    size_t size = MIN(map->read_bytes, (size_t)HASHED_BYTES);
    if (pread(fd, ends[0], size, 0) < 0 ||
        pread(fd, ends[1], size, (off_t)(map->read_bytes - size)) < 0)
        return 0;
    return hash_bytes(ends, sizeof(ends));
}

static bool has_only_grown(const JitMap *map, int fd, const struct stat *now)
{
    const struct stat *before = &map->status;
    if (map->fd < 0 || now->st_dev != before->st_dev || now->st_ino != before->st_ino)
        return false;
    if (now->st_size == before->st_size)
        return timespec_to_ns(now->st_mtim) == timespec_to_ns(before->st_mtim);
    return now->st_size > before->st_size && hash_what_was_read(map, fd) == map->read_hash;
}

/* Lines that are skipped may have replaced any that came before, so those go too. */
static int read_new_lines(JitMap *map)
{
    uint64_t size = (uint64_t)map->status.st_size, whole_bytes = 0;
    if (size - map->read_bytes > JIT_BACKLOG_MAX_BYTES) {
        map->read_bytes = size - JIT_BACKLOG_MAX_BYTES;
        drop_before(map, map->read_bytes + 1); /* the first line is cut */
    }
    if (size - map->base_offset > UINT32_MAX / 2)
        drop_before(map, size - UINT32_MAX / 4);

    map->batch_offset = map->read_bytes;
    TRY(SYS(lseek(map->fd, (off_t)map->batch_offset, SEEK_SET)));
    int r = lines_visit(map->fd, size - map->read_bytes, add_line, map, &whole_bytes);
    map->read_bytes += whole_bytes;
    map->read_hash = hash_what_was_read(map, map->fd);
    int flattened = flatten_ranges(map, MAX(size, map->read_bytes));
    return r < 0 ? r : flattened;
}

int jit_map_update(JitMap *map, int fd)
{
    AUTO_CLOSE int current = fd >= 0 || map->fd < 0 ? fd : SYS(dup(map->fd));
    struct stat status;
    if (current < 0)
        return 0;
    TRY(SYS(fstat(current, &status)));
    if (!has_only_grown(map, current, &status))
        map->ranges.count = map->read_bytes = map->base_offset = 0;
    closep(&map->fd);
    map->fd = take_fd(&current);
    map->status = status;
    return (uint64_t)status.st_size > map->read_bytes ? read_new_lines(map) : 0;
}

/* The line must still cover the range, as the file may have been rewritten since it was read. */
static bool read_entry(const JitMap *map, const Span *range, char line[LINE_MAX_BYTES], Entry *out)
{
    off_t offset = (off_t)(map->base_offset + range->value);
    char *end = NULL;
    for (size_t size = USUAL_LINE_BYTES; !end && size <= LINE_MAX_BYTES; size *= 8) {
        ssize_t n = pread(map->fd, line, size, offset);
        end = n > 0 ? memchr(line, '\n', (size_t)n) : NULL;
    }
    if (!end)
        return false;
    *end = '\0';
    return parse_entry(line, out) && out->start <= range->start &&
           span_end(range) - out->start <= out->size;
}

/* Returns the symbol's position plus one, or 0. */
static int add_symbol(const JitMap *map, const Span *range, Catalog *catalog, uint32_t module)
{
    char line[LINE_MAX_BYTES];
    Entry entry;
    if (!read_entry(map, range, line, &entry))
        return 0;
    Symbol symbol = {
        .module = module, .resolved = true, .address = entry.start, .size = entry.size};
    symbol.name = TRY(strings_add(&catalog->strings, entry.name));
    return TRY(catalog_add_symbol(catalog, &symbol)) + 1;
}

int jit_map_symbolize(JitMap *map, const uint64_t *runtime_addresses, size_t count,
                      Catalog *catalog, uint32_t *out_locations)
{
    int module = TRY(catalog_add_module(catalog, MODULE_JIT, NULL));
    CLEANUP(map_deinit) Map symbols = {0}; /* by range */
    for (size_t i = 0; i < count; i++) {
        uint64_t address = runtime_addresses[i];
        const Span *range = spans_find(&map->ranges, address);
        uintptr_t symbol = range ? (uintptr_t)map_get(&symbols, range->start) : 0;
        if (range && symbol == 0) {
            symbol = (uintptr_t)TRY(add_symbol(map, range, catalog, module));
            TRY(map_put(&symbols, range->start, (void *)symbol));
        }
        if (symbol == 0) {
            out_locations[i] = TRY(catalog_add_unknown_location(catalog, module, address));
            continue;
        }
        Location location = {.symbol = (uint32_t)symbol - 1};
        location.offset = address - catalog->symbols.items[location.symbol].address;
        out_locations[i] = TRY(catalog_add_location(catalog, &location, NULL));
    }
    return 0;
}

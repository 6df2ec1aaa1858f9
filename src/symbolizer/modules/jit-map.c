#include "symbolizer/modules/jit-map.h"

#include <string.h>

#include "common/base/index.h"
#include "symbolizer/base/line-reader.h"

enum { HASHED_BYTES = 512 }; /* at each end of what was read, to detect a rewrite */
enum { USUAL_LINE_BYTES = 512 };

typedef struct Line {
    uint64_t start, size;
    const char *name;
} Line;

/* One reading of new lines. */
typedef struct Reading {
    JitMap *map;
    uint64_t first_offset;
    bool starts_within_line;
    JitLook looks[JIT_LOOKS_MAX + 1]; /* by size; the last is our own */
    size_t look_count;
    size_t next_look;    /* the first that saw the line in hand */
    uint64_t missing_ns; /* when that line was last seen to be missing */
} Reading;

static bool parse_line(char *text, Line *out)
{
    if (!line_take_hex(&text, &out->start) || !line_take_hex(&text, &out->size))
        return false;
    text[strcspn(text, "\r")] = '\0';
    out->name = text;
    return text[0] != '\0';
}

static uint32_t identity_of(const Line *line)
{
    return (uint32_t)hash_pair(line->start, hash_bytes(line->name, strlen(line->name)));
}

static int add_line(void *context, char *text, uint64_t offset)
{
    Reading *reading = context;
    uint64_t end = reading->first_offset + offset + strlen(text) + 1;
    Line line;
    if ((offset == 0 && reading->starts_within_line) || !parse_line(text, &line))
        return 0;

    const JitLook *look = &reading->looks[reading->next_look];
    for (; look->size < end && reading->next_look + 1 < reading->look_count; look++) {
        reading->missing_ns = MAX(reading->missing_ns, look->seen_ns);
        reading->next_look++;
    }
    /* The file's date is that of its last line. A line may also have come since our own look. */
    JitEntry entry = {
        .start = line.start,
        .identity = identity_of(&line),
        .offset = reading->first_offset + offset,
        .earliest_ns = look->size <= end ? look->modified_ns : reading->missing_ns,
        .latest_ns = (look->size < end ? monotonic_ns() : look->modified_ns) + JIT_DATE_LAG_NS,
    };
    return jit_index_add(&reading->map->index, entry, line.size);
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
    if (now->st_dev != before->st_dev || now->st_ino != before->st_ino)
        return false;
    if (now->st_size == before->st_size)
        return timespec_to_ns(now->st_mtim) == timespec_to_ns(before->st_mtim);
    return now->st_size > before->st_size && hash_what_was_read(map, fd) == map->read_hash;
}

/* The daemon's looks count only if they are of this file, and it has grown since. */
static void list_looks(Reading *reading, const JitLooks *earlier, uint64_t now_ns)
{
    const struct stat *status = &reading->map->status;
    JitLook own = {(uint64_t)status->st_size,
                   jit_date_to_monotonic(timespec_to_ns(status->st_mtim)), now_ns};
    size_t count = earlier->inode == status->st_ino ? MIN(earlier->count, JIT_LOOKS_MAX) : 0;
    if (count > 0 && earlier->items[count - 1].size > own.size)
        count = 0;
    memcpy(reading->looks, earlier->items, count * sizeof(own));
    reading->looks[count] = own;
    reading->look_count = count + 1;
}

static int read_new_lines(JitMap *map, int fd, const JitLooks *looks, uint64_t now_ns)
{
    Reading reading = {.map = map, .missing_ns = map->read_ns};
    list_looks(&reading, looks, now_ns);

    /* Lines that are skipped may have replaced any that came before, so those go too. */
    uint64_t size = (uint64_t)map->status.st_size, whole_bytes = 0;
    if (size - map->read_bytes > JIT_BACKLOG_MAX_BYTES) {
        map->read_bytes = size - JIT_BACKLOG_MAX_BYTES;
        reading.starts_within_line = true;
        jit_index_clear(&map->index, reading.looks[reading.look_count - 1].modified_ns);
    }

    reading.first_offset = map->read_bytes;
    TRY(SYS(lseek(fd, (off_t)map->read_bytes, SEEK_SET)));
    int r = lines_visit(fd, size - map->read_bytes, add_line, &reading, &whole_bytes);
    map->read_bytes += whole_bytes;
    map->read_hash = hash_what_was_read(map, fd);
    if (r < 0)
        jit_index_clear(&map->index, now_ns);
    return r < 0 ? r : jit_index_sort(&map->index);
}

int jit_map_update(JitMap *map, int fd, const JitLooks *looks)
{
    static const JitLooks no_looks;
    uint64_t now_ns = monotonic_ns();
    struct stat status;
    TRY(SYS(fstat(fd, &status)));
    if (!has_only_grown(map, fd, &status)) {
        if (map->read_bytes > 0)
            looks = &no_looks; /* they may be of the former content */
        jit_index_clear(&map->index, 0);
        map->read_bytes = 0;
    }
    map->status = status;
    if ((uint64_t)status.st_size > map->read_bytes)
        TRY(read_new_lines(map, fd, looks, now_ns));
    map->read_ns = now_ns;
    return 0;
}

int jit_map_add_symbol(int fd, const JitEntry *entry, Catalog *catalog, uint32_t module)
{
    char text[LINE_MAX_BYTES], *end = NULL;
    for (size_t size = USUAL_LINE_BYTES; !end && size <= LINE_MAX_BYTES; size *= 8) {
        ssize_t n = pread(fd, text, size, (off_t)entry->offset);
        end = n > 0 ? memchr(text, '\n', (size_t)n) : NULL;
    }
    if (!end)
        return -ENOENT;
    *end = '\0';

    /* The file may have been rewritten since it was read. */
    Line line;
    if (!parse_line(text, &line) || identity_of(&line) != entry->identity)
        return -ENOENT;
    Symbol symbol = {
        .module = module, .resolved = true, .address = entry->start, .size = entry->size};
    symbol.name = TRY(strings_add(&catalog->strings, line.name));
    return catalog_add_symbol(catalog, &symbol);
}

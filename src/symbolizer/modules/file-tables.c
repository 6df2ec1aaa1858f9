#include "symbolizer/modules/file-tables.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "symbolizer/base/file-status.h"
#include "symbolizer/elf/debug-file.h"
#include "symbolizer/modules/table-records.h"

#define CACHED_SYMBOLS_MIN_BYTES MIB /* of the file; a smaller one is quicker to read again */
#define COMPARE_STEP_BYTES (64 * KIB)

/* A unit's record has the id RECORD_UNITS plus the unit's offset. */
enum { RECORD_SYMBOLS = 1, RECORD_ARANGES, RECORD_ALL_RANGES, RECORD_UNITS };

/* The last item takes its place. */
#define VEC_REMOVE_VALUE(vec, value)                                                               \
    do {                                                                                           \
        VEC_FOREACH (item_, vec)                                                                   \
            if (*item_ == (value))                                                                 \
                *item_ = (vec)->items[--(vec)->count];                                             \
    } while (0)

/* All zeros for a file that is closed or in memory. */
static FileIdentity identify(const ElfFile *file)
{
    struct stat status;
    if (!file->elf || file->fd < 0 || file_status(file->fd, &status) < 0)
        return (FileIdentity){0};
    return (FileIdentity){.device = status.st_dev,
                          .inode = status.st_ino,
                          .size = (uint64_t)status.st_size,
                          .modified_ns = timespec_to_ns(status.st_mtim),
                          .changed_ns = timespec_to_ns(status.st_ctim)};
}

/* Images that are built reproducibly repeat their inodes and dates, hence the fingerprint. */
static FileIdentity identify_with_content(const ElfFile *file)
{
    FileIdentity id = identify(file);
    id.fingerprint = id.size > 0 ? file_fingerprint(file->fd, id.size) : 0;
    return id;
}

/* Whether the file was the one with that identity when it was opened, but for a rename or chmod. */
static bool was_opened_as(const ElfFile *file, const FileIdentity *id)
{
    FileStamp stamp = {id->device, id->inode, id->size, id->modified_ns};
    return memcmp(&stamp, &file->stamp, sizeof(stamp)) == 0;
}

static bool is_untouched(const TablesUser *user)
{
    FileIdentity now = identify(user->file);
    now.fingerprint = user->id.fingerprint;
    return now.size > 0 && file_identity_equal(&now, &user->id);
}

/* They are read and not mapped, so that neither becomes resident. */
static bool have_same_bytes(const ElfFile *a, const ElfFile *b)
{
    char first[COMPARE_STEP_BYTES], second[COMPARE_STEP_BYTES];
    for (size_t done = 0; done < a->size; done += COMPARE_STEP_BYTES) {
        size_t size = MIN(a->size - done, COMPARE_STEP_BYTES);
        if (io_pread_all(a->fd, first, size, done) < 0 ||
            io_pread_all(b->fd, second, size, done) < 0 || memcmp(first, second, size) != 0)
            return false;
    }
    return a->size == b->size;
}

static bool are_of_same_file(const FileTables *tables, const TablesUser *user, bool may_be_copy)
{
    if (tables->key.file.size != user->id.size ||
        tables->key.file.fingerprint != user->id.fingerprint)
        return false;
    VEC_FOREACH (other, &tables->users)
        if (file_identity_equal(&(*other)->id, &user->id))
            return true;
    VEC_FOREACH (other, &tables->users)
        if (may_be_copy && is_untouched(*other))
            return have_same_bytes((*other)->file, user->file);
    return false;
}

static FileTables *find_shared(const TablesPlan *plan, const TablesUser *user, const CacheKey *key)
{
    Author author = plan->finder->author;
    VEC_FOREACH (tables, plan->shared)
        if ((*tables)->author == author && file_identity_equal(&(*tables)->key.alt, &key->alt) &&
            are_of_same_file(*tables, user, plan->may_be_copy && author != AUTHOR_UNKNOWN))
            return *tables;
    return NULL;
}

static CacheKey make_key(const Finder *finder, const TablesUser *user)
{
    CLEANUP(elf_file_close) ElfFile alt = {0};
    debug_file_find_alt(finder, user->file, &alt);
    return (CacheKey){finder->build, user->id, identify_with_content(&alt), CACHE_OF_NAMES};
}

static void make_private(FileTables *tables, const TablesUser *holder)
{
    if (tables->shared)
        VEC_REMOVE_VALUE(tables->shared, tables);
    tables->shared = NULL;
    tables->holder = holder;
    buffer_deinit(&tables->cache.batch);
}

static int join(TablesUser *user, const TablesPlan *plan)
{
    *user = (TablesUser){.file = plan->file, .id = identify_with_content(plan->file)};
    bool may_share = plan->shared && user->id.fingerprint && was_opened_as(plan->file, &user->id);
    CacheKey key = may_share ? make_key(plan->finder, user) : (CacheKey){0};
    FileTables *tables = may_share ? find_shared(plan, user, &key) : NULL;
    if (!tables) {
        tables = TRY_ALLOC(malloc(sizeof(*tables)));
        *tables = (FileTables){.holder = user, .author = plan->finder->author, .key = key};
        tables->dwarf.known_sections = &tables->sections.sections;
        if (may_share && VEC_PUSH(plan->shared, tables) == 0)
            tables->shared = plan->shared;
    }
    user->tables = tables;
    int r = VEC_PUSH(&tables->users, user);
    if (r < 0)
        file_tables_leave(user);
    return r;
}

/*
 * libdw was opened on one user's copy of the file. It may stay open only while a user other than
 * `leaving` has that copy open, and for shared tables unchanged.
 */
static bool may_keep_libdw(const FileTables *tables, const TablesUser *leaving)
{
    const ElfFile *file = &tables->dwarf.file.file;
    VEC_FOREACH (user, &tables->users)
        if (*user != leaving && was_opened_as(file, &(*user)->id) &&
            (tables->shared ? is_untouched(*user) : (*user)->file->elf != NULL))
            return true;
    return !file->elf;
}

static void close_sections(FileTables *tables)
{
    dwarf_index_close_libdw(&tables->dwarf);
    section_cache_close(&tables->sections);
}

int file_tables_begin(TablesUser *user, const TablesPlan *plan)
{
    FileTables *tables = user->tables;
    if (tables && (!plan->file->elf || !was_opened_as(plan->file, &user->id) ||
                   (!tables->shared && tables->holder != user)))
        file_tables_leave(user);
    if (!plan->file->elf)
        return 0;
    if (!user->tables)
        TRY(join(user, plan));

    /* A file that has been touched may no longer be what the other users have. */
    if (user->tables->shared && !is_untouched(user))
        make_private(user->tables, user);
    if (!may_keep_libdw(user->tables, NULL))
        file_tables_close_libdw(user);
    if (section_cache_has_changed(&user->tables->sections))
        close_sections(user->tables);
    user->tables->is_busy = true;
    return 0;
}

void file_tables_end(TablesUser *user, const Finder *finder)
{
    FileTables *tables = user->tables;
    if (!tables)
        return;
    tables->is_busy = false;
    if (!tables->shared)
        return;
    if (!is_untouched(user) || !may_keep_libdw(tables, NULL)) {
        make_private(tables, NULL);
        return;
    }
    cache_file_store(&tables->cache, finder);
    if (tables->dwarf.problem == PROBLEM_NONE &&
        section_cache_store(&tables->sections, finder, &tables->dwarf.file))
        close_sections(tables);
}

void file_tables_close(TablesUser *user)
{
    if (user->tables && !may_keep_libdw(user->tables, user))
        file_tables_close_libdw(user);
}

/* A lookup closes other binaries to make room, and they may share the tables that it is using. */
void file_tables_close_libdw(const TablesUser *user)
{
    if (user->tables && !user->tables->is_busy)
        dwarf_index_close_libdw(&user->tables->dwarf);
}

void file_tables_leave(TablesUser *user)
{
    file_tables_close(user);
    FileTables *tables = TAKE(user->tables);
    if (!tables)
        return;
    VEC_REMOVE_VALUE(&tables->users, user);
    if (tables->holder == user)
        tables->holder = NULL;
    if (tables->users.count > 0)
        return;
    make_private(tables, NULL);
    symbol_table_deinit(&tables->symbols);
    dwarf_index_deinit(&tables->dwarf);
    section_cache_close(&tables->sections);
    cache_file_close(&tables->cache);
    VEC_DEINIT(&tables->users);
    free(tables);
}

void file_tables_release_pages(const TablesUser *user)
{
    const FileTables *tables = user->tables;
    if (!tables)
        return;
    elf_file_release_pages(&tables->dwarf.file.file);
    elf_file_release_pages(&tables->dwarf.alt.file);
    elf_file_release_pages(&tables->dwarf.package.file.file);
    cache_file_release_pages(&tables->cache);
    cache_file_release_pages(&tables->sections.file);
}

static bool read_record(FileTables *tables, const Finder *finder, uint64_t id, Buffer *out)
{
    if (tables->shared && !tables->cache.is_open)
        cache_file_open(&tables->cache, finder, &tables->key);
    return cache_file_read(&tables->cache, id, out);
}

/* A record that makes no sense costs the cache its file, and is no failure. */
static int check_taken(FileTables *tables, int r)
{
    if (r == -EBADMSG)
        cache_file_drop(&tables->cache);
    return r == -EBADMSG ? 0 : r;
}

static bool may_store(const FileTables *tables, const Finder *finder)
{
    return tables->shared && tables->cache.is_open && finder->cache_access == CACHE_WRITE;
}

int file_tables_read_symbols(TablesUser *user, const Finder *finder)
{
    FileTables *tables = user->tables;
    SymbolTable *symbols = &tables->symbols;
    CLEANUP(buffer_deinit) Buffer record = {0};
    if (!symbols->is_read && user->file->size >= CACHED_SYMBOLS_MIN_BYTES &&
        read_record(tables, finder, RECORD_SYMBOLS, &record))
        TRY(check_taken(tables, symbols_record_take(symbols, cursor_of(record.data, record.size))));
    if (symbols->is_read)
        return 0;

    TRY(symbol_table_read(symbols, user->file));
    if (user->file->size >= CACHED_SYMBOLS_MIN_BYTES && may_store(tables, finder) &&
        !symbols->is_damaged) {
        buffer_truncate(&record, 0);
        symbols_record_put(symbols, &record);
        cache_file_add(&tables->cache, RECORD_SYMBOLS, &record);
    }
    return 0;
}

/* Puts what the cache has for an address into the index. Returns 1 if that has its unit now. */
static int load_unit(FileTables *tables, const Finder *finder, uint64_t elf_address)
{
    DwarfIndex *index = &tables->dwarf;
    CLEANUP(buffer_deinit) Buffer record = {0};
    if (index->listed == LISTED_NOTHING &&
        (read_record(tables, finder, RECORD_ALL_RANGES, &record) ||
         read_record(tables, finder, RECORD_ARANGES, &record)))
        TRY(check_taken(tables, ranges_record_take(index, cursor_of(record.data, record.size))));

    const Span *range = spans_find(&index->ranges, elf_address);
    uint64_t offset = range ? index->offsets.items[range->value] : 0;
    if (range && map_get(&index->units, offset))
        return 1;
    if (!range || !read_record(tables, finder, RECORD_UNITS + offset, &record))
        return 0;
    Unit *unit;
    int r = unit_record_take(&unit, &index->strings, cursor_of(record.data, record.size));
    if (r < 0)
        return check_taken(tables, r);
    if (map_put(&index->units, offset, unit) < 0) {
        unit_free(unit);
        return -ENOMEM;
    }
    index->unit_bytes += unit_bytes(unit);
    return 1;
}

static void store_ranges(FileTables *tables)
{
    CLEANUP(buffer_deinit) Buffer record = {0};
    ranges_record_put(&tables->dwarf, &record);
    cache_file_add(&tables->cache,
                   tables->dwarf.listed == LISTED_ALL ? RECORD_ALL_RANGES : RECORD_ARANGES,
                   &record);
}

static void store_unit(FileTables *tables, const Unit *unit, uint64_t elf_address)
{
    const DwarfIndex *index = &tables->dwarf;
    uint64_t offset = index->offsets.items[spans_find(&index->ranges, elf_address)->value];
    CLEANUP(buffer_deinit) Buffer record = {0};
    if (unit_record_put(unit, &index->strings, &record) == 0)
        cache_file_add(&tables->cache, RECORD_UNITS + offset, &record);
}

/* Whether the index has looked for files that another binary might find elsewhere. */
static bool depends_on_finder(const FileTables *tables)
{
    const DwarfIndex *index = &tables->dwarf;
    return index->package.is_looked_for || index->problem == PROBLEM_NO_ALT_FILE ||
           (index->alt.file.elf && !was_opened_as(&index->alt.file, &tables->key.alt));
}

int file_tables_find_unit(TablesUser *user, const Finder *finder, uint64_t elf_address,
                          const Unit **out)
{
    FileTables *tables = user->tables;
    DwarfIndex *index = &tables->dwarf;
    bool was_damaged = tables->cache.is_damaged;
    bool was_known = TRY(load_unit(tables, finder, elf_address));
    unsigned listed = index->listed;
    if (!was_known && tables->shared)
        section_cache_open(&tables->sections, finder, &tables->key, user->file);
    TRY(dwarf_index_find_unit(index, finder, user->file, elf_address, out));
    if (tables->shared && depends_on_finder(tables))
        make_private(tables, user);

    /* A file with a problem is not cached, so that the next symbolizer reports the problem too. */
    if (!may_store(tables, finder) || index->problem != PROBLEM_NONE)
        return 0;
    if (index->listed != listed || tables->cache.is_damaged != was_damaged)
        store_ranges(tables);
    if (*out && !was_known)
        store_unit(tables, *out, elf_address);
    return 0;
}

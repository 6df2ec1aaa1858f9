/* This program is compiled with -g, and reads its own DWARF and .debug_frame. */
#include "symbolizer/modules/file-tables.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "support/memory-cache.h"
#include "support/unit.h"
#include "symbolizer/modules/binary.h"

static int open_nothing(UNUSED Origin origin, UNUSED const char *path)
{
    return -ENOENT;
}

typedef struct Reader {
    ElfFile file;
    TablesUser user;
} Reader;

static void reader_deinit(Reader *reader)
{
    file_tables_leave(&reader->user);
    elf_file_close(&reader->file);
}

static int open_self(void)
{
    return OK(SYS(open("/proc/self/exe", O_RDONLY | O_CLOEXEC)));
}

/* The last letter of "open_nothing" becomes `letter`, wherever the name stands. */
static int copy_self(char letter)
{
    CLEANUP(buffer_deinit) Buffer image = {0};
    OK(io_read_file(AT_FDCWD, "/proc/self/exe", SIZE_MAX, &image));
    static const char name[] = "open_nothing";
    char *at = image.data, *end = at + image.size;
    while ((at = memmem(at, (size_t)(end - at), name, sizeof(name))))
        (at += sizeof(name))[-2] = letter;

    /* The same ends give the same fingerprint. */
    buffer_append(&image, (char[16 * KIB]){0}, 16 * KIB);
    int fd = OK(SYS(memfd_create("copy", MFD_CLOEXEC)));
    OK(io_write_all(fd, image.data, image.size));
    return fd;
}

/* Takes `fd`. Returns what DWARF calls open_nothing(). */
static const char *look_up(Reader *reader, int fd, const Finder *finder, SharedTables *shared)
{
    CLEANUP(elf_file_close) ElfFile self = {0};
    CLEANUP(symbol_table_deinit) SymbolTable symbols = {0};
    OK(elf_file_open(&self, open_self()));
    OK(symbol_table_read(&symbols, &self));
    uint64_t address = symbol_table_value_of(&symbols, &self, "open_nothing");

    OK(elf_file_open(&reader->file, fd));
    OK(file_tables_begin(&reader->user, &(TablesPlan){finder, shared, &reader->file, true}));
    const Unit *unit;
    OK(file_tables_find_unit(&reader->user, finder, address, &unit));
    file_tables_end(&reader->user, finder);
    ck_assert_ptr_nonnull(unit);
    SourceFrame frame = unit_find_definition(unit, &reader->user.tables->dwarf.strings, address);
    ck_assert_str_eq(basename(frame.file), "file-tables.c");
    return frame.name;
}

/* As a new symbolizer would. */
static bool needs_libdw(const Finder *finder)
{
    AUTO_VEC SharedTables shared = {0};
    CLEANUP(reader_deinit) Reader reader = {0};
    ck_assert_str_eq(look_up(&reader, open_self(), finder, &shared), "open_nothing");
    return reader.user.tables->dwarf.file.dwarf != NULL;
}

START_TEST(what_is_cached_needs_no_dwarf_until_the_build_changes)
{
    CLEANUP(memory_cache_deinit) MemoryCache cache;
    Finder finder = memory_cache_init(&cache, open_nothing);
    ck_assert(needs_libdw(&finder));
    ck_assert(!needs_libdw(&finder));
    ck_assert_uint_eq(cache.store_count, 1);
    finder.build++;
    ck_assert(needs_libdw(&finder));
    ck_assert(!needs_libdw(&finder));
}
END_TEST

START_TEST(a_damaged_or_cut_cache_file_is_made_again)
{
    CLEANUP(memory_cache_deinit) MemoryCache cache;
    Finder finder = memory_cache_init(&cache, open_nothing);
    ck_assert(needs_libdw(&finder));
    for (int round = 0; round < 4; round++) {
        CLEANUP(buffer_deinit) Buffer bytes = {0};
        OK(SYS(lseek(cache.fd, 0, SEEK_SET)));
        OK(io_read_to_end(cache.fd, SIZE_MAX, &bytes));
        char *name = memmem(bytes.data, bytes.size, "open_nothing", strlen("open_nothing"));
        ck_assert_ptr_nonnull(name);
        if (round % 2 == 0)
            OK(io_pwrite_all(cache.fd, "x", 1, (uint64_t)(name - bytes.data)));
        else
            OK(SYS(ftruncate(cache.fd, name - bytes.data)));
        ck_assert(needs_libdw(&finder));
        ck_assert(!needs_libdw(&finder));
    }
}
END_TEST

START_TEST(only_one_authors_exact_copies_share_tables)
{
    Finder finder = {.path = "/program", .author = 1000}, strangers = finder;
    strangers.author = 1001;
    AUTO_VEC SharedTables shared = {0};
    CLEANUP(reader_deinit) Reader first = {0};
    CLEANUP(reader_deinit) Reader copy = {0};
    CLEANUP(reader_deinit) Reader forged = {0};
    CLEANUP(reader_deinit) Reader foreign = {0};
    ck_assert_str_eq(look_up(&forged, copy_self('x'), &finder, &shared), "open_nothinx");
    ck_assert_str_eq(look_up(&first, copy_self('g'), &finder, &shared), "open_nothing");
    ck_assert_uint_eq(first.user.id.fingerprint, forged.user.id.fingerprint);
    look_up(&copy, copy_self('g'), &finder, &shared);
    look_up(&foreign, copy_self('g'), &strangers, &shared);
    ck_assert_ptr_eq(copy.user.tables, first.user.tables);
    ck_assert_ptr_ne(foreign.user.tables, first.user.tables);
}
END_TEST

static int open_program(Origin origin, UNUSED const char *path)
{
    return origin == ORIGIN_PINNED_FILE ? open_self() : -ENOENT;
}

enum { ROW_COUNT = 200 };

static Binary *open_binary(const Finder *finder, uint64_t inode)
{
    Binary *binary;
    OK(binary_new(&binary, finder));
    OK(binary_open(binary));
    FileIdentity id = {.inode = inode, .fingerprint = 1};
    OK(rule_cache_open(binary_rule_cache(binary), finder, &id));
    return binary;
}

/* From the start of open_nothing() on. */
static void find_rows_in(Binary *binary, UnwindRow *out_rows)
{
    uint64_t start;
    ck_assert_int_eq(binary_find_symbol_value(binary, "open_nothing", &start), 1);
    for (uint64_t i = 0; i < ROW_COUNT; i++)
        OK(binary_find_row(binary, start + 61 * i, true, &out_rows[i]));
}

/* As a new symbolizer would. Returns whether libdw was needed. */
static bool find_rows(const Finder *finder, uint64_t inode, UnwindRow *out_rows)
{
    CLEANUP(binary_freep) Binary *binary = open_binary(finder, inode);
    find_rows_in(binary, out_rows);
    rule_cache_store(binary_rule_cache(binary), finder);
    return binary_cost(binary).libdw_bytes > 0;
}

START_TEST(cached_rules_are_those_that_were_worked_out_for_that_file)
{
    CLEANUP(memory_cache_deinit) MemoryCache cache;
    Finder finder = memory_cache_init(&cache, open_program);
    UnwindRow first[ROW_COUNT], second[ROW_COUNT];
    ck_assert(find_rows(&finder, 1, first));
    ck_assert(!find_rows(&finder, 1, second));
    ck_assert_mem_eq(first, second, sizeof(first));
    ck_assert(find_rows(&finder, 2, second));
}
END_TEST

START_TEST(rules_are_not_cached_when_their_table_could_not_be_opened)
{
    CLEANUP(memory_cache_deinit) MemoryCache cache;
    Finder finder = memory_cache_init(&cache, open_program);
    UnwindRow rows[ROW_COUNT], uncached[ROW_COUNT];
    CLEANUP(binary_freep) Binary *binary = open_binary(&finder, 1);
    struct rlimit limit;
    OK(SYS(getrlimit(RLIMIT_NOFILE, &limit)));
    OK(SYS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max})));
    find_rows_in(binary, rows);
    OK(SYS(setrlimit(RLIMIT_NOFILE, &limit)));
    rule_cache_store(binary_rule_cache(binary), &finder);

    find_rows(&finder, 1, rows);
    find_rows(&finder, 2, uncached);
    ck_assert_mem_eq(rows, uncached, sizeof(rows));
}
END_TEST

UNIT_TESTS(rules_are_not_cached_when_their_table_could_not_be_opened,
           cached_rules_are_those_that_were_worked_out_for_that_file,
           what_is_cached_needs_no_dwarf_until_the_build_changes,
           a_damaged_or_cut_cache_file_is_made_again, only_one_authors_exact_copies_share_tables)

/* The two tables that come as text: kallsyms and JIT maps. */
#include <fcntl.h>
#include <inttypes.h>

#include "fuzz/memory-file.h"
#include "support/memory-cache.h"
#include "support/unit.h"
#include "symbolizer/base/line-reader.h"
#include "symbolizer/modules/jit-map.h"
#include "symbolizer/modules/jit.h"
#include "symbolizer/modules/kernel.h"

#define TEXT UINT64_C(0xffffffff81000000)
#define MODULE UINT64_C(0xffffffffc0000000)

static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
                               "ffffffff81000000 T _stext\n"
                               "ffffffff81000000 T startup\n"
                               "ffffffff81000100 T __memcpy\n"
                               "ffffffff81000100 T memcpy\n"
                               "ffffffff81000200 T _etext\n"
                               "ffffffff82000000 t only_at_boot\n"
                               "ffffffffc0000080 t second\t[xfs]\n"
                               "ffffffffc0000010 t first\t[xfs]\n"
                               "ffffffffc0000100 d table\t[xfs]\n"
                               "ffffffffc0100040 t bpf_prog_1_hot\t[bpf]\n";
static const char modules[] = "xfs 4096 1 - Live 0xffffffffc0000000 (E)\n";

static int open_kernel_file(void *symbols, Origin origin, UNUSED const char *path)
{
    const char *text = origin == ORIGIN_PINNED_FILE ? symbols : modules;
    return origin == ORIGIN_MODULE_NOTES ? -ENOENT : memory_file(text, strlen(text));
}

static void assert_location(const Catalog *catalog, uint32_t position, const char *expected)
{
    const Location *location = &catalog->locations.items[position];
    const Symbol *symbol = &catalog->symbols.items[location->symbol];
    CLEANUP(buffer_deinit) Buffer text = {0};
    buffer_printf(&text, "%s %s %" PRIx64 "+%" PRIx64,
                  catalog_text(catalog, catalog->modules.items[symbol->module].name),
                  catalog_text(catalog, symbol->name), symbol->address, location->offset);
    ck_assert_str_eq(text.data, expected);
}

START_TEST(kernel_addresses_count_from_their_modules_text)
{
    static const struct {
        uint64_t address;
        const char *location;
    } cases[] = {
        {TEXT + 4, "[kernel] startup 0+4"},
        {TEXT + 0x1ff, "[kernel] memcpy 100+ff"},
        {MODULE + 0x7f, "[xfs] first 10+6f"},
        {MODULE + 0x80, "[xfs] second 80+0"},
        {MODULE + 0x100048, "[bpf] bpf_prog_1_hot 0+8"},
        {TEXT - 1, "[kernel] [unknown] 0+0"},
        {TEXT + 0x200, "[kernel] [unknown] 0+0"},
        {TEXT + 0x1000000, "[kernel] [unknown] 0+0"},
        {MODULE + 0x100, "[kernel] [unknown] 0+0"},
        {MODULE + 0x900000, "[kernel] [unknown] 0+0"},
    };
    Finder finder = {.open = open_kernel_file, .context = (void *)kallsyms};
    CLEANUP(kernel_freep) Kernel *kernel = NULL;
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    OK(kernel_read(&kernel, &finder));
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        uint32_t location;
        OK(kernel_symbolize(kernel, &cases[i].address, 1, &catalog, &location));
        assert_location(&catalog, location, cases[i].location);
    }
}
END_TEST

static unsigned kallsyms_reads;

static int count_kernel_file(Origin origin, const char *path)
{
    kallsyms_reads += origin == ORIGIN_PINNED_FILE;
    return open_kernel_file((void *)kallsyms, origin, path);
}

static void assert_kernel_location(Kernel *kernel, uint64_t address, const char *expected)
{
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    uint32_t location;
    OK(kernel_symbolize(kernel, &address, 1, &catalog, &location));
    assert_location(&catalog, location, expected);
}

START_TEST(a_cached_kernel_table_serves_until_it_is_cut_but_never_for_bpf)
{
    CLEANUP(memory_cache_deinit) MemoryCache cache;
    Finder finder = memory_cache_init(&cache, count_kernel_file);
    Kernel *kernels[3];
    for (size_t i = 0; i < ARRAY_LEN(kernels); i++) {
        OK(kernel_open(&kernels[i], &finder, 1));
        assert_kernel_location(kernels[i], TEXT + 0x1ff, "[kernel] memcpy 100+ff");
        assert_kernel_location(kernels[i], MODULE + 0x7f, "[xfs] first 10+6f");
    }
    ck_assert_uint_eq(kallsyms_reads, 1);
    assert_kernel_location(kernels[1], MODULE + 0x100048, "[bpf] bpf_prog_1_hot 0+8");
    ck_assert_uint_eq(kallsyms_reads, 2);
    OK(SYS(ftruncate(cache.fd, 0)));
    assert_kernel_location(kernels[2], TEXT + 4, "[kernel] startup 0+4");
    ck_assert_uint_eq(kallsyms_reads, 3);
    for (size_t i = 0; i < ARRAY_LEN(kernels); i++)
        kernel_free(kernels[i]);
}
END_TEST

static int open_while_loading(Origin origin, const char *path)
{
    static const char loading[] = "xfs 8192 1 - Loading 0xffffffffc0000000 (E+)\n";
    return origin == ORIGIN_MODULE_LIST ? memory_file(loading, strlen(loading))
                                        : open_kernel_file((void *)kallsyms, origin, path);
}

START_TEST(a_kernel_table_is_not_cached_while_a_module_loads)
{
    CLEANUP(memory_cache_deinit) MemoryCache cache;
    Finder finder = memory_cache_init(&cache, open_while_loading);
    CLEANUP(kernel_freep) Kernel *kernel = NULL;
    OK(kernel_open(&kernel, &finder, 1));
    assert_kernel_location(kernel, MODULE + 0x7f, "[xfs] first 10+6f");
    ck_assert_uint_eq(cache.store_count, 0);
}
END_TEST

static void assert_jit_location(Jit *map, int fd, uint64_t address, const char *expected)
{
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    uint32_t location;
    JitTime soon = {.from_ns = monotonic_ns() + NS_PER_S, .to_ns = monotonic_ns() + NS_PER_S};
    OK(jit_update(map, JIT_OWN_MAP, fd < 0 ? fd : dup(fd), &(JitHistory){0}));
    OK(jit_symbolize(map, &address, &soon, 1, &catalog, &location));
    assert_location(&catalog, location, expected);
}

static void append(int fd, const char *text)
{
    OK(io_pwrite_all(fd, text, strlen(text), (uint64_t)lseek(fd, 0, SEEK_END)));
}

START_TEST(a_jit_map_is_read_in_whole_lines_and_outlasts_its_file)
{
    AUTO_CLOSE int fd = memory_file("", 0);
    CLEANUP(jit_freep) Jit *map = NULL;
    OK(jit_new(&map));
    append(fd, "0x100 0x100 int A.b(long, long)\r\nnonsense\n140 10 inn");
    assert_jit_location(map, fd, 0x144, "[jit] int A.b(long, long) 100+44");
    append(fd, "er\n");
    assert_jit_location(map, fd, 0x144, "[jit] inner 140+4");
    assert_jit_location(map, -ENOENT, 0x150, "[jit] int A.b(long, long) 100+50");
    assert_jit_location(map, -ENOENT, 0x200, "[jit] [unknown] 0+200");
}
END_TEST

START_TEST(no_part_of_an_endless_line_is_an_entry)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    buffer_printf(&text, "%*s100 10 tail\n200 10 next\n", (int)LINE_MAX_BYTES, "x");
    AUTO_CLOSE int fd = memory_file(text.data, text.size);
    CLEANUP(jit_freep) Jit *map = NULL;
    OK(jit_new(&map));
    assert_jit_location(map, fd, 0x100, "[jit] [unknown] 0+100");
    assert_jit_location(map, fd, 0x200, "[jit] next 200+0");
}
END_TEST

START_TEST(a_full_jit_map_drops_its_oldest_entries)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    for (int i = 1; i <= 3 * JIT_RANGES_MAX; i++)
        buffer_printf(&text, "%x0 10 f\n", i);
    AUTO_CLOSE int fd = memory_file(text.data, text.size);
    CLEANUP(jit_freep) Jit *map = NULL;
    OK(jit_new(&map));
    assert_jit_location(map, fd, 0x10, "[jit] [unknown] 0+10");
    assert_jit_location(map, fd, 0x600000, "[jit] f 600000+0");
    ck_assert_uint_le(jit_bytes(map), (JIT_RANGES_MAX + KIB) * (sizeof(JitEntry) + sizeof(Span)));
}
END_TEST

START_TEST(entries_before_a_skipped_backlog_are_dropped)
{
    AUTO_CLOSE int fd = memory_file("", 0);
    CLEANUP(jit_freep) Jit *map = NULL;
    OK(jit_new(&map));
    append(fd, "100 10 old\n");
    assert_jit_location(map, fd, 0x100, "[jit] old 100+0");
    append(fd, "100 10 skipped\n");
    OK(SYS(ftruncate(fd, (off_t)8 << 30)));
    append(fd, "\n200 10 new\n");
    assert_jit_location(map, fd, 0x100, "[jit] [unknown] 0+100");
    assert_jit_location(map, fd, 0x200, "[jit] new 200+0");
}
END_TEST

UNIT_TESTS(kernel_addresses_count_from_their_modules_text,
           a_cached_kernel_table_serves_until_it_is_cut_but_never_for_bpf,
           a_kernel_table_is_not_cached_while_a_module_loads,
           a_jit_map_is_read_in_whole_lines_and_outlasts_its_file,
           no_part_of_an_endless_line_is_an_entry, a_full_jit_map_drops_its_oldest_entries,
           entries_before_a_skipped_backlog_are_dropped)

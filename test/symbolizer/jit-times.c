/* Which entry of a perf map or a jitdump file names an address at a time. */
#include <sys/stat.h>

#include "fuzz/memory-file.h"
#include "support/unit.h"
#include "symbolizer/modules/jit.h"

#define MS NS_PER_MS
#define PUT(out, type, ...) buffer_append(out, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

enum { CODE_BYTES = 0x80 };

static void assert_name(const Jit *jit, uint64_t address, uint64_t time_ms, JitMemory memory,
                        const char *expected)
{
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    uint32_t position;
    JitTime time = {time_ms * MS, time_ms * MS, memory};
    OK(jit_symbolize(jit, &address, &time, 1, &catalog, &position));
    const Location *location = &catalog.locations.items[position];
    CLEANUP(buffer_deinit) Buffer text = {0};
    buffer_append_text(&text, catalog_text(&catalog, catalog.symbols.items[location->symbol].name));
    StringId file = location->file ?: catalog.symbols.items[location->symbol].file;
    if (location->line != 0)
        buffer_printf(&text, " %s:%u", catalog_text(&catalog, file), location->line);
    ck_assert_str_eq(text.data, expected);
}

static void put_record(Buffer *out, uint32_t id, uint64_t time_ms, size_t body_bytes)
{
    PUT(out, uint32_t, id, 16 + body_bytes);
    PUT(out, uint64_t, time_ms * MS);
}

static void put_load(Buffer *out, uint64_t time_ms, uint64_t address, const char *name)
{
    put_record(out, 0, time_ms, 40 + strlen(name) + 1 + CODE_BYTES);
    PUT(out, uint64_t, 0, address, address, CODE_BYTES, 0);
    buffer_append(out, name, strlen(name) + 1);
    memset(buffer_extend(out, CODE_BYTES), 0x90, CODE_BYTES);
}

START_TEST(a_jitdump_file_has_times_lines_and_moves)
{
    CLEANUP(buffer_deinit) Buffer dump = {0};
    PUT(&dump, uint32_t, 0x4a695444, 1, 40, 0, 0, 0, 0, 0, 0, 0);
    put_record(&dump, 2, 100, 16 + 2 * (16 + sizeof("a.c")));
    PUT(&dump, uint64_t, 0x100, 2);
    for (uint32_t i = 0; i < 2; i++) {
        PUT(&dump, uint64_t, 0x100 + 0x10 * i);
        PUT(&dump, uint32_t, 7 + i, 0);
        buffer_append(&dump, "a.c", sizeof("a.c"));
    }
    put_load(&dump, 100, 0x100, "_Z5firstv");
    put_record(&dump, 1, 200, 48);
    PUT(&dump, uint64_t, 0, 0x800, 0x100, 0x800, CODE_BYTES, 0);
    put_load(&dump, 300, 0x100, "second");
    PUT(&dump, uint64_t, 0, 400 * MS); /* a record of no size */

    CLEANUP(jit_freep) Jit *jit = NULL;
    OK(jit_new(&jit));
    OK(jit_update(jit, JIT_OWN_DUMP, memory_file(dump.data, dump.size), &(JitHistory){0}));
    assert_name(jit, 0x100, 99, JIT_MEMORY_OWN, "[unknown]");
    assert_name(jit, 0x10f, 100, JIT_MEMORY_OWN, "first() a.c:7");
    assert_name(jit, 0x110, 199, JIT_MEMORY_OWN, "first() a.c:8");
    assert_name(jit, 0x110, 200, JIT_MEMORY_OWN, "[unknown]");
    assert_name(jit, 0x810, 200, JIT_MEMORY_OWN, "first() a.c:8");
    assert_name(jit, 0x110, 300, JIT_MEMORY_OWN, "second");
    assert_name(jit, 0x110, 400, JIT_MEMORY_OWN, "[unknown]");

    CLEANUP(jit_function_deinit) JitFunction function = {0};
    JitTime time = {.from_ns = 250 * MS, .to_ns = 250 * MS};
    ck_assert(jit_find_function(jit, 0x810, &time, &function));
    ck_assert(!jit_find_function(jit, 0x820, &time, &function));
    ck_assert_uint_eq(function.start, 0x800);
    ck_assert_uint_eq(function.code.left, CODE_BYTES);
    ck_assert_uint_eq(function.code.next[0], 0x90);
}
END_TEST

START_TEST(a_cut_record_ends_the_name_of_the_code_that_it_replaces)
{
    CLEANUP(buffer_deinit) Buffer dump = {0};
    PUT(&dump, uint32_t, 0x4a695444, 1, 40, 0, 0, 0, 0, 0, 0, 0);
    put_load(&dump, 100, 0x100, "old");
    put_load(&dump, 100, 0x800, "other");
    put_load(&dump, 200, 0x100, "new");

    CLEANUP(jit_freep) Jit *jit = NULL;
    OK(jit_new(&jit));
    int fd = memory_file(dump.data, dump.size - 1);
    OK(jit_update(jit, JIT_OWN_DUMP, fd, &(JitHistory){0}));
    assert_name(jit, 0x100, 199, JIT_MEMORY_OWN, "old");
    assert_name(jit, 0x100, 200, JIT_MEMORY_OWN, "[unknown]");
    assert_name(jit, 0x800, 200, JIT_MEMORY_OWN, "other");

    OK(SYS(pwrite(fd, dump.data, dump.size, 0)));
    OK(jit_update(jit, JIT_OWN_DUMP, -1, &(JitHistory){0}));
    assert_name(jit, 0x100, 200, JIT_MEMORY_OWN, "new");
}
END_TEST

static void add_entry(JitIndex *index, uint64_t start, uint64_t size, uint64_t time_ns)
{
    JitEntry entry = {.start = start, .earliest_ns = time_ns, .latest_ns = time_ns};
    if (jit_index_add(index, entry, size) < 0)
        ck_abort();
}

START_TEST(a_later_entry_does_not_stand_in_for_a_dropped_one)
{
    CLEANUP(jit_index_deinit) JitIndex index = {0};
    for (uint64_t start = 0; start <= JIT_RANGES_MAX; start++)
        add_entry(&index, start, 1, 100);
    add_entry(&index, 0, 1, 300);
    OK(jit_index_sort(&index));
    ck_assert_int_eq(jit_index_find(&index, 0, 200, 200).certainty, JIT_DOUBTFUL);
    ck_assert_int_eq(jit_index_find(&index, 0, 200, 400).certainty, JIT_DOUBTFUL);
    ck_assert_int_eq(jit_index_find(&index, 0, 300, 300).certainty, JIT_CERTAIN);
    ck_assert_int_eq(jit_index_find(&index, JIT_RANGES_MAX, 50, 50).certainty, JIT_LATER);
}
END_TEST

START_TEST(of_entries_that_overlap_the_newest_holds)
{
    CLEANUP(jit_index_deinit) JitIndex index = {0};
    uint64_t newest[8192] = {0};
    for (uint64_t time_ns = 1; time_ns <= 1000; time_ns++) {
        uint64_t start = time_ns * 7919 % 4096,
                 size = 1 + time_ns * 31 % (time_ns % 400 ? 8 : 4096);
        add_entry(&index, start, size, time_ns);
        for (uint64_t i = 0; i < size; i++)
            newest[start + i] = time_ns;
    }
    OK(jit_index_sort(&index));
    for (uint64_t address = 0; address < ARRAY_LEN(newest); address++) {
        const JitEntry *entry = jit_index_find(&index, address, 1000, 1000).entry;
        ck_assert_uint_eq(entry ? entry->latest_ns : 0, newest[address]);
    }
}
END_TEST

/* `a` came at 100 ms and the fork at 150. After a look at 200 came `b` and then, at 300, `c`. */
static void read_map(Jit *jit, JitSource source)
{
    static const char text[] = "100 10 a\n100 10 b\n100 10 c\n";
    int fd = memory_file(text, strlen(text));
    struct stat status;
    OK(SYS(fstat(fd, &status)));
    JitHistory history = {0};
    history.sources[source].forked_ns = 150 * MS;
    history.sources[source].looks =
        (JitLooks){status.st_ino, 2, {{9, 100 * MS, 200 * MS}, {27, 300 * MS, 400 * MS}}};
    OK(jit_update(jit, source, fd, &history));
}

START_TEST(a_line_is_dated_by_the_looks_at_its_map)
{
    CLEANUP(jit_freep) Jit *jit = NULL;
    OK(jit_new(&jit));
    read_map(jit, JIT_OWN_MAP);
    assert_name(jit, 0x100, 50, JIT_MEMORY_OWN, "[unknown]");
    assert_name(jit, 0x100, 199, JIT_MEMORY_OWN, "a");
    assert_name(jit, 0x100, 250, JIT_MEMORY_OWN, "[unknown]");
    assert_name(jit, 0x100, 305, JIT_MEMORY_OWN, "[unknown]");
    assert_name(jit, 0x100, 320, JIT_MEMORY_OWN, "c");
}
END_TEST

START_TEST(a_parents_map_serves_the_memory_that_was_inherited)
{
    CLEANUP(jit_freep) Jit *jit = NULL;
    OK(jit_new(&jit));
    read_map(jit, JIT_PARENT_MAP);
    assert_name(jit, 0x100, 500, JIT_MEMORY_OWN, "[unknown]");
    assert_name(jit, 0x100, 500, JIT_MEMORY_COPIED, "a");
    assert_name(jit, 0x100, 500, JIT_MEMORY_SHARED, "c");

    OK(jit_update(jit, JIT_OWN_MAP, memory_file("100 10 own\n", 11), &(JitHistory){0}));
    assert_name(jit, 0x100, 500, JIT_MEMORY_COPIED, "a");
    assert_name(jit, 0x100, monotonic_ns() / MS + 100, JIT_MEMORY_COPIED, "own");
}
END_TEST

UNIT_TESTS(a_jitdump_file_has_times_lines_and_moves,
           a_cut_record_ends_the_name_of_the_code_that_it_replaces,
           a_later_entry_does_not_stand_in_for_a_dropped_one,
           of_entries_that_overlap_the_newest_holds, a_line_is_dated_by_the_looks_at_its_map,
           a_parents_map_serves_the_memory_that_was_inherited)

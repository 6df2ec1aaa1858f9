/* This program is compiled with -gsplit-dwarf, and reads its own DWARF. */
#include "symbolizer/dwarf/dwarf-index.h"

#include <fcntl.h>

#include "common/base/buffer.h"
#include "support/unit.h"
#include "symbolizer/elf/symbol-table.h"

static bool is_installed;

/* Meson keeps a program's objects in a folder beside it. */
static int open_split_file(void *program, UNUSED Origin origin, const char *path)
{
    if (!is_installed)
        return -ENOENT;
    CLEANUP(buffer_deinit) Buffer moved = {0};
    buffer_printf(&moved, "%s.p/%s", (char *)program, basename(path));
    return SYS(open(buffer_text(&moved), O_RDONLY | O_CLOEXEC));
}

static const char *function_at(DwarfIndex *index, const Finder *finder, const ElfFile *file,
                               uint64_t elf_address)
{
    const Unit *unit;
    OK(dwarf_index_find_unit(index, finder, file, elf_address, &unit));
    ck_assert_ptr_nonnull(unit);
    return unit_find_definition(unit, &index->strings, elf_address).name;
}

START_TEST(split_dwarf_that_is_installed_later_is_found)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    Finder finder = {.open = open_split_file, .context = program, .path = program};
    CLEANUP(elf_file_close) ElfFile file = {0};
    CLEANUP(symbol_table_deinit) SymbolTable symbols = {0};
    OK(elf_file_open(&file, SYS(open(program, O_RDONLY | O_CLOEXEC))));
    OK(symbol_table_read(&symbols, &file));
    uint64_t address = symbol_table_value_of(&symbols, &file, "open_split_file");

    CLEANUP(dwarf_index_deinit) DwarfIndex index = {0};
    ck_assert_str_eq(function_at(&index, &finder, &file, address), "");
    ck_assert_int_eq(index.problem, PROBLEM_NO_SPLIT_DWARF);
    ck_assert_uint_ne(index.search_due_ns, 0);

    is_installed = true;
    ck_assert_str_eq(function_at(&index, &finder, &file, address), "");
    index.search_due_ns = 1;
    ck_assert_str_eq(function_at(&index, &finder, &file, address), "open_split_file");
    ck_assert_int_eq(index.problem, PROBLEM_NONE);
    ck_assert_uint_eq(index.search_due_ns, 0);
}
END_TEST

UNIT_TESTS(split_dwarf_that_is_installed_later_is_found)

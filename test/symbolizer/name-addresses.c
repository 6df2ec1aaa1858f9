/*
 * name-addresses FILE [DWARF_MAX_BYTES] < ADDRESSES
 *
 * Prints what the symbolizer says of each hexadecimal ELF address, for comparison with other tools:
 * a line of the symbol's address, linkage name and name, a line of name, file and line for each
 * frame, innermost first, and an empty line. Tabs part the fields. If a part of the file could not
 * be read, the cause goes to stderr.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/profile/frames.h"
#include "symbolizer/modules/binary.h"

static int open_file(void *pinned, Origin origin, const char *path)
{
    if (origin == ORIGIN_DEBUG_DIRECTORY)
        return -ENOENT;
    return SYS(open(origin == ORIGIN_PINNED_FILE ? pinned : path, O_RDONLY | O_CLOEXEC));
}

static void print_location(const Catalog *catalog, uint32_t position)
{
    const Location *location = &catalog->locations.items[position];
    const Symbol *symbol = &catalog->symbols.items[location->symbol];
    printf("%" PRIx64 "\t%s\t%s\n", symbol->address,
           symbol->resolved ? catalog_text(catalog, symbol->linkage_name ?: symbol->name) : "",
           catalog_text(catalog, symbol->name));
    for (uint32_t level = 0; level < location_frame_count(location); level++) {
        Frame frame = location_frame(catalog, position, level);
        printf("%s\t%s\t%" PRIu32 "\n", catalog_text(catalog, frame.name),
               catalog_text(catalog, frame.file), frame.line);
    }
    putchar('\n');
}

static int run(char *path, size_t dwarf_max_bytes)
{
    AUTO_VEC U64Vec addresses = {0};
    AUTO_VEC U32Vec locations = {0};
    for (char line[64]; fgets(line, sizeof(line), stdin);)
        TRY(VEC_PUSH(&addresses, strtoull(line, NULL, 16)));
    TRY(VEC_EXTEND(&locations, addresses.count));

    Finder finder = {.open = open_file, .context = path, .debug_directory_count = 1, .path = path};
    finder.memory.dwarf_max_bytes = dwarf_max_bytes;
    CLEANUP(binary_freep) Binary *binary = NULL;
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    TRY(binary_new(&binary, &finder));
    TRY(binary_open(binary));
    TRY(binary_symbolize(binary, path, addresses.items, addresses.count, &catalog,
                         locations.items));
    VEC_FOREACH (location, &locations)
        print_location(&catalog, *location);
    if (binary_problem(binary) != PROBLEM_NONE)
        fprintf(stderr, "%s\n", file_problem_text(binary_problem(binary)).cause);
    return 0;
}

int main(int argc, char **argv)
{
    int r = argc >= 2 ? run(argv[1], argc > 2 ? strtoull(argv[2], NULL, 10) : 0) : -EINVAL;
    if (r < 0)
        fprintf(stderr, "name-addresses: %s\n", strerror(-r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

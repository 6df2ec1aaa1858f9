/* An ELF file's symbols, stubs, frame bounds, line tables, scopes and Go table. */
#include "fuzz.h"
#include "memory-file.h"
#include "symbolizer/modules/binary.h"

enum { ADDRESS_COUNT = 256 };

/* The input is its own debug file too. */
static int open_input(void *fd, UNUSED Origin origin, UNUSED const char *path)
{
    return SYS(dup(*(int *)fd));
}

static void name_all_over(Binary *binary)
{
    AddressRange code = elf_file_code_range(binary_file(binary));
    uint64_t addresses[ADDRESS_COUNT];
    for (size_t i = 0; i < ADDRESS_COUNT; i++)
        addresses[i] = code.start + i * ((code.end - code.start) / ADDRESS_COUNT + 1);

    CLEANUP(catalog_deinit) Catalog catalog = {0};
    uint32_t locations[ADDRESS_COUNT];
    if (binary_symbolize(binary, "/input", addresses, ADDRESS_COUNT, &catalog, locations) < 0)
        return;
    for (size_t i = 0; i < ADDRESS_COUNT; i++) {
        const Location *location = &catalog.locations.items[locations[i]];
        const Symbol *symbol = &catalog.symbols.items[location->symbol];
        if (symbol->address + location->offset != addresses[i] || symbol->name == 0 ||
            (symbol->size > 0 ? location->offset >= symbol->size : symbol->resolved))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memory_file(data, size);
    Finder finder = {
        .open = open_input, .context = &fd, .debug_directory_count = 1, .path = "/input"};
    CLEANUP(binary_freep) Binary *binary = NULL;
    if (binary_new(&binary, &finder) < 0)
        return 0;
    for (int round = 0; round < 2 && binary_open(binary) == 0; round++) {
        name_all_over(binary);
        binary_close(binary);
    }
    return 0;
}

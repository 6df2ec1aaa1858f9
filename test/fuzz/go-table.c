/* Go's function table, in an ELF file that holds little else. */
#include "symbolizer/elf/go-table.h"
#include "fuzz.h"
#include "memory-file.h"

enum { TEXT_BYTES = 4096, STRIDE_BYTES = 13 };

static void visit(const GoTable *table, uint64_t address)
{
    GoFunction function;
    if (!go_table_find(table, address, &function))
        return;
    SourceChain chain = {0};
    go_function_find_chain(table, &function, address, &chain);
    go_function_frame_bytes(table, &function, address);
    if (address - function.address >= function.size || strlen(function.definition.name) == 0)
        abort();
    for (size_t i = 0; i < chain.count; i++)
        if (strlen(chain.frames[i].name) + strlen(chain.frames[i].file) >
            2 * table->names.left + 2 * table->file_names.left)
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* On the heap, where the sanitizer sees a read past the end. */
    char *copy = malloc(size + 1);
    CLEANUP(elf_file_close) ElfFile file = {0};
    GoTable table;
    if (!copy || elf_file_open_memory(&file, memcpy(copy, data, size), size) < 0 ||
        go_table_read(&table, &file) < 0)
        return 0;
    for (uint64_t offset = 0; offset < TEXT_BYTES; offset += STRIDE_BYTES)
        visit(&table, table.text_address + offset);
    return 0;
}

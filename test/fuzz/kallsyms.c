/* kallsyms, /proc/modules and the kernel's notes, all from the one input. */
#include "fuzz.h"
#include "memory-file.h"
#include "symbolizer/modules/kernel.h"

enum { ADDRESS_COUNT = 64, STRIDE_BYTES = 0x90 };

static int open_input(void *context, UNUSED Origin origin, UNUSED const char *path)
{
    const Cursor *input = context;
    return memory_file(input->next, input->left);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Cursor input = cursor_of(data, size);
    Finder finder = {.open = open_input, .context = &input};
    CLEANUP(kernel_freep) Kernel *kernel = NULL;
    if (kernel_read(&kernel, &finder) < 0)
        return 0;

    uint64_t addresses[ADDRESS_COUNT];
    for (size_t i = 0; i < ADDRESS_COUNT; i++)
        addresses[i] = UINT64_C(0xffffffff81000000) + i * STRIDE_BYTES;
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    uint32_t locations[ADDRESS_COUNT];
    if (kernel_symbolize(kernel, addresses, ADDRESS_COUNT, &catalog, locations) < 0)
        abort();
    VEC_FOREACH (location, &catalog.locations) {
        const Symbol *symbol = &catalog.symbols.items[location->symbol];
        if (symbol->resolved ? location->offset >= symbol->size : location->offset != 0)
            abort();
    }
    return 0;
}

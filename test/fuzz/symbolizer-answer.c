/* What the daemon reads from a symbolizer. The first byte chooses the request. */
#include "daemon/symbolization/answer.h"
#include "fuzz.h"

enum { COUNT_MAX = 8, CODE_BYTES = 4 };

static void read_locations(const Buffer *answer, const SymbolizerRequest *request)
{
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    uint32_t locations[COUNT_MAX];
    if (answer_read_locations(answer, request, &catalog, locations) < 0)
        return;
    for (size_t i = 0; i < request->count; i++) {
        const Symbol *symbol = &catalog.symbols.items[catalog.locations.items[locations[i]].symbol];
        const char *module = catalog_text(&catalog, catalog.modules.items[symbol->module].name);
        if (symbol->code ||
            (request->id.kind == PINNED_KERNEL ? symbol->address > UINT32_MAX
                                               : strcmp(module, request->module) != 0))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    uint64_t numbers[COUNT_MAX];
    for (size_t i = 0; i < COUNT_MAX; i++)
        numbers[i] = CODE_BYTES;
    SymbolizerRequest request = {.id.kind = data[0] & 0x80 ? PINNED_KERNEL : PINNED_ELF,
                                 .module = "/app",
                                 .numbers = numbers,
                                 .count = data[0] % COUNT_MAX + 1};
    const Buffer answer = {.data = (char *)data + 1, .size = size - 1};

    read_locations(&answer, &request);
    UnwindRow rules[COUNT_MAX];
    answer_read_rules(&answer, &request, rules);
    answer_read_problem(&answer);
    answer_read_language(&answer);
    answer_read_plan(&answer, &(WalkPlan){0}, &(Error){0});
    uint8_t code[COUNT_MAX / 2 * CODE_BYTES];
    bool ok[COUNT_MAX / 2];
    answer_read_code(&answer, &request, code, ok);
    return 0;
}

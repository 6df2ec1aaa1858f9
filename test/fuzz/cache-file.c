/* A cache file, and each kind of record, which a symbolizer that was taken over may have written.
 */
#include "symbolizer/modules/cache-file.h"
#include "fuzz.h"
#include "support/memory-cache.h"
#include "symbolizer/modules/kernel.h"
#include "symbolizer/modules/rule-cache.h"
#include "symbolizer/modules/table-records.h"

enum { KERNEL_RECORD = 1 };
static const CacheKey kernel_key = {.build = 1, .file.kind = PINNED_KERNEL};
static const CacheKey rules_key = {.build = 1, .file.fingerprint = 1, .content = CACHE_OF_RULES};

static int open_nothing(UNUSED Origin origin, UNUSED const char *path)
{
    return -ENOENT;
}

static void use_unit(Cursor in)
{
    CLEANUP(strings_deinit) Strings strings = {0};
    Unit *unit;
    if (unit_record_take(&unit, &strings, in) < 0)
        return;
    const Spans *all[] = {&unit->lines.sequences, &unit->innermost};
    for (size_t i = 0; i < ARRAY_LEN(all); i++)
        VEC_FOREACH (span, all[i]) {
            SourceChain chain = {0};
            unit_find_chain(unit, &strings, span_end(span) - 1, &chain);
            if (!unit_find_definition(unit, &strings, span->start).name || chain.count == 0)
                abort();
        }
    unit_free(unit);
}

static void use_tables(Cursor in)
{
    CLEANUP(symbol_table_deinit) SymbolTable symbols = {0};
    CLEANUP(dwarf_index_deinit) DwarfIndex index = {0};
    (void)symbols_record_take(&symbols, in);
    (void)ranges_record_take(&index, in);
    VEC_FOREACH (range, &index.ranges)
        if (range->value >= index.offsets.count)
            abort();
}

static void use_kernel(const Finder *finder)
{
    CLEANUP(kernel_freep) Kernel *kernel = NULL;
    if (kernel_open(&kernel, finder, 0) < 0)
        return;
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    for (uint64_t step = 0; step < 64; step++) {
        uint32_t location;
        uint64_t address = UINT64_C(0xffffffff81000000) + step * 0x10;
        (void)kernel_symbolize(kernel, &address, 1, &catalog, &location);
    }
}

static void use_rules(const Finder *finder)
{
    CLEANUP(rule_cache_deinit) RuleCache cache = {0};
    (void)rule_cache_open(&cache, finder, &rules_key.file);
    VEC_FOREACH (rule, &cache.rules)
        if (!unwind_row_is_valid(rule_cache_find(&cache, rule->elf_address, rule->in_call)))
            abort();
}

/* No fuzzer guesses a checksum, so the input also becomes a sound record's content. */
static void store_as_record(const Finder *finder, const CacheKey *key, const Buffer *input)
{
    CLEANUP(cache_file_close) CacheFile file = {.key = *key, .is_damaged = true};
    cache_file_add(&file, KERNEL_RECORD, input);
    cache_file_store(&file, finder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    use_unit(cursor_of(data, size));
    use_tables(cursor_of(data, size));

    CLEANUP(memory_cache_deinit) MemoryCache cache;
    Finder finder = memory_cache_init(&cache, open_nothing);
    Buffer input = {.data = (char *)data, .size = size};
    memory_cache_store(&cache, "", false, &(struct iovec){input.data, input.size}, 1);
    use_kernel(&finder);

    store_as_record(&finder, &kernel_key, &input);
    use_kernel(&finder);
    store_as_record(&finder, &rules_key, &input);
    use_rules(&finder);
    return 0;
}

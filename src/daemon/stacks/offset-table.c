#include "daemon/stacks/offset-table.h"

DEFINE_CLEANUP(OffsetTable, offset_table_unref)

static int add_fixed_site(OffsetTable *sites, const char *name)
{
    uint32_t location = TRY(catalog_add_placeholder(&sites->catalog, name));
    return VEC_PUSH(&sites->all, (ModuleOffset){.location = location, .rule.kind = UNWIND_NONE});
}

int offset_table_new(OffsetTable **out)
{
    CLEANUP(offset_table_unrefp) OffsetTable *sites = calloc(1, sizeof(*sites));
    if (!sites)
        return -ENOMEM;
    sites->references = 1;
    TRY(add_fixed_site(sites, NAME_UNKNOWN));
    TRY(add_fixed_site(sites, NAME_EXCLUDED));
    TRY(add_fixed_site(sites, NAME_OVERFLOW));
    *out = TAKE(sites);
    return 0;
}

OffsetTable *offset_table_ref(OffsetTable *sites)
{
    sites->references++;
    return sites;
}

void offset_table_unref(OffsetTable *sites)
{
    if (!sites || --sites->references > 0)
        return;
    VEC_DEINIT(&sites->all);
    index_deinit(&sites->index);
    catalog_deinit(&sites->catalog);
    unwind_ranges_deinit(&sites->ranges);
    VEC_DEINIT(&sites->want_name);
    VEC_DEINIT(&sites->want_rule);
    VEC_DEINIT(&sites->want_code);
    VEC_DEINIT(&sites->code_asked);
    free(sites);
}

size_t offset_table_bytes(const OffsetTable *sites)
{
    return VEC_BYTES(&sites->all) + index_bytes(&sites->index) + catalog_bytes(&sites->catalog) +
           unwind_ranges_bytes(&sites->ranges);
}

int offset_table_add(OffsetTable *sites, OffsetKey key)
{
    return INDEX_PUSH(&sites->index, site_hash(key), &sites->all,
                      (ModuleOffset){.key = key, .location = NO_LOCATION});
}

const Symbol *offset_table_symbol(const OffsetTable *sites, uint32_t site)
{
    uint32_t location = sites->all.items[site].location;
    return location == NO_LOCATION
               ? NULL
               : &sites->catalog.symbols.items[sites->catalog.locations.items[location].symbol];
}

void offset_table_want_name(OffsetTable *sites, uint32_t site)
{
    ModuleOffset *wanted = &sites->all.items[site];
    if (wanted->location == NO_LOCATION && !wanted->name_asked)
        wanted->name_asked = VEC_PUSH(&sites->want_name, site) == 0;
}

void offset_table_want_rule(OffsetTable *sites, uint32_t site)
{
    ModuleOffset *wanted = &sites->all.items[site];
    if (wanted->rule.kind == UNWIND_PENDING && !wanted->rule_asked)
        wanted->rule_asked = VEC_PUSH(&sites->want_rule, site) == 0;
}

void offset_table_want_code(OffsetTable *sites, uint32_t site)
{
    const Symbol *symbol = offset_table_symbol(sites, site);
    if (!symbol || symbol->code || symbol->size == 0 || symbol->size > SYMBOL_CODE_MAX_BYTES)
        return;
    size_t position = (size_t)(symbol - sites->catalog.symbols.items);
    if (VEC_EXTEND(&sites->code_asked, position + 1) == 0 && !sites->code_asked.items[position])
        sites->code_asked.items[position] = VEC_PUSH(&sites->want_code, site) == 0;
}

#include "daemon/stacks/offset-table.h"

#include <string.h>

enum { BLOCK_BYTES = 256 }; /* a block holds a few ranges, and a long range spans a few blocks */

static int add_placeholder(OffsetTable *table, const char *name)
{
    uint32_t location = TRY(catalog_add_placeholder(&table->catalog, name));
    return VEC_PUSH(&table->all, (ModuleOffset){.location = location, .rule.kind = UNWIND_NONE});
}

int offset_table_new(OffsetTable **out)
{
    CLEANUP(offset_table_unrefp) OffsetTable *table = calloc(1, sizeof(*table));
    if (!table)
        return -ENOMEM;
    table->references = 1;
    table->catalog_max_bytes = SIZE_MAX;
    TRY(add_placeholder(table, NAME_UNKNOWN));
    TRY(add_placeholder(table, NAME_EXCLUDED));
    TRY(add_placeholder(table, NAME_OVERFLOW));
    TRY(add_placeholder(table, NAME_NO_STACK));
    *out = TAKE(table);
    return 0;
}

OffsetTable *offset_table_ref(OffsetTable *table)
{
    table->references++;
    return table;
}

void offset_table_unref(OffsetTable *table)
{
    if (!table || --table->references > 0)
        return;
    VEC_DEINIT(&table->all);
    index_deinit(&table->index);
    catalog_deinit(&table->catalog);
    VEC_DEINIT(&table->ranges);
    index_deinit(&table->range_index);
    VEC_DEINIT(&table->script_keys);
    index_deinit(&table->script_index);
    VEC_DEINIT(&table->want_name);
    VEC_DEINIT(&table->want_script);
    VEC_DEINIT(&table->want_rule);
    VEC_DEINIT(&table->want_code);
    VEC_DEINIT(&table->code_requested);
    free(table);
}

size_t offset_table_bytes(const OffsetTable *table)
{
    return VEC_BYTES(&table->all) + index_bytes(&table->index) + catalog_bytes(&table->catalog) +
           VEC_BYTES(&table->ranges) + index_bytes(&table->range_index) +
           VEC_BYTES(&table->script_keys) + index_bytes(&table->script_index);
}

bool offset_table_admit(OffsetTable *table)
{
    bool has_room = catalog_bytes(&table->catalog) < table->catalog_max_bytes;
    table->has_refused |= !has_room;
    return has_room;
}

int offset_table_intern(OffsetTable *table, OffsetKey key, bool may_add)
{
    uint64_t hash = hash_pair((uint64_t)key.jit_stamp << 32 | key.file, key.offset);
    INDEX_FOREACH (id, &table->index, hash)
        if (offset_table_has_key(table, id, key))
            return (int)id;
    if (!may_add)
        return -ENOMEM;
    return INDEX_PUSH(&table->index, hash, &table->all,
                      (ModuleOffset){.key = key, .location = NO_LOCATION});
}

int offset_table_intern_script(OffsetTable *table, uint32_t file, const ScriptKey *key,
                               bool may_add)
{
    uint64_t hash = hash_pair(file, hash_bytes(key, sizeof(*key)));
    INDEX_FOREACH (id, &table->script_index, hash) {
        const OffsetKey *known = &table->all.items[id].key;
        if (known->file == file &&
            memcmp(&table->script_keys.items[known->offset], key, sizeof(*key)) == 0)
            return (int)id;
    }
    if (!may_add)
        return -ENOMEM;
    ModuleOffset offset = {.key = {table->script_keys.count, file, 0},
                           .rule.kind = UNWIND_NONE,
                           .location = NO_LOCATION};
    TRY(VEC_PUSH(&table->script_keys, *key));
    return INDEX_PUSH(&table->script_index, hash, &table->all, offset);
}

const Symbol *offset_table_symbol(const OffsetTable *table, uint32_t id)
{
    const Catalog *catalog = &table->catalog;
    uint32_t location = table->all.items[id].location;
    if (location == NO_LOCATION)
        return NULL;
    return &catalog->symbols.items[catalog->locations.items[location].symbol];
}

static const UnwindRange *find_range(const OffsetTable *table, OffsetKey key)
{
    uint64_t hash = hash_pair(key.file, key.offset / BLOCK_BYTES);
    INDEX_FOREACH (i, &table->range_index, hash) {
        const UnwindRange *range = &table->ranges.items[i];
        if (range->file == key.file && key.offset - range->first_offset < range->size_bytes)
            return range;
    }
    return NULL;
}

/* Ranges only save requests, so without memory they are indexed in part or not at all. */
static void add_range(OffsetTable *table, const UnwindRange *range)
{
    if (VEC_PUSH(&table->ranges, *range) < 0)
        return;
    uint64_t last = range->first_offset + range->size_bytes - 1;
    for (uint64_t block = range->first_offset / BLOCK_BYTES; block <= last / BLOCK_BYTES; block++)
        (void)index_add(&table->range_index, hash_pair(range->file, block),
                        table->ranges.count - 1);
}

void offset_table_set_rule(OffsetTable *table, uint32_t id, const UnwindRow *row)
{
    table->all.items[id].rule = row->rule;

    OffsetKey key = table->all.items[id].key;
    uint64_t first = key.offset - MIN(key.offset, row->bytes_before);
    uint64_t last = key.offset + MIN(UINT64_MAX - key.offset, row->bytes_after);
    UnwindRange range = {first, (uint32_t)(last - first + 1), key.file, row->rule};
    range.rule.flags &= ~(UNWIND_CALL_CHECKED | UNWIND_IN_CALL);
    if (first != last && !find_range(table, key))
        add_range(table, &range);
}

int offset_table_copy_rule(OffsetTable *table, const OffsetTable *from, uint32_t from_id)
{
    const ModuleOffset *offset = &from->all.items[from_id];
    const UnwindRule *rule = &offset->rule;
    if (rule->kind == UNWIND_PENDING || rule->kind == UNWIND_NONE ||
        (rule->flags & UNWIND_FROM_CODE))
        return 0;
    uint32_t id = TRY(offset_table_intern(table, offset->key, true));
    table->all.items[id].rule = *rule;
    const UnwindRange *range = find_range(from, offset->key);
    if (range && !find_range(table, offset->key))
        add_range(table, range);
    return 0;
}

const UnwindRule *offset_table_find_rule(OffsetTable *table, uint32_t id)
{
    ModuleOffset *offset = &table->all.items[id];
    const UnwindRange *range =
        offset->rule.kind == UNWIND_PENDING ? find_range(table, offset->key) : NULL;
    if (range) {
        uint8_t claim = offset->rule.flags;
        offset->rule = range->rule;
        offset->rule.flags |= claim;
    }
    return &offset->rule;
}

void offset_table_want_name(OffsetTable *table, uint32_t id)
{
    ModuleOffset *offset = &table->all.items[id];
    if (offset->location == NO_LOCATION && !offset->name_requested)
        offset->name_requested = VEC_PUSH(&table->want_name, id) == 0;
}

void offset_table_want_rule(OffsetTable *table, uint32_t id, bool in_call)
{
    ModuleOffset *offset = &table->all.items[id];
    offset->rule.flags |= unwind_call_flags(false, in_call); /* a claim, until it is checked */
    if (!offset->rule_requested)
        offset->rule_requested = VEC_PUSH(&table->want_rule, id) == 0;
}

void offset_table_want_code(OffsetTable *table, uint32_t id)
{
    const Symbol *symbol = offset_table_symbol(table, id);
    if (!symbol || symbol->code || symbol->size == 0 || symbol->size > SYMBOL_CODE_MAX_BYTES)
        return;
    size_t position = (size_t)(symbol - table->catalog.symbols.items);
    if (VEC_EXTEND(&table->code_requested, position + 1) == 0 &&
        !table->code_requested.items[position])
        table->code_requested.items[position] = VEC_PUSH(&table->want_code, id) == 0;
}

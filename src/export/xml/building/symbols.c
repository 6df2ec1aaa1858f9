/* SymbolDataList: the code. */
#include <inttypes.h>

#include "export/xml/building/actions.h"

static int define_id(Ids *ids, Slice id, uint32_t position, Error *error)
{
    int r = ids_add(ids, id, position);
    return r == -EEXIST ? ERROR(error, -EBADMSG, "the id %.*s is used twice", SLICE_SHOWN(id)) : r;
}

static bool is_text(const Catalog *catalog, StringId id, Slice text)
{
    return text.data ? slice_is(text, catalog_text(catalog, id)) : id == 0;
}

/* Symbols come module by module, so it is mostly the one that was added last. */
int builder_read_module(Builder *builder, Fields *fields, const char *name_attribute)
{
    Catalog *catalog = &builder->profile->catalog;
    Slice name = fields_required(fields, name_attribute);
    Slice build_id = fields_optional(fields, "buildId");
    TRY(fields->status);
    size_t count = catalog->modules.count;
    if (count > 0 && is_text(catalog, catalog->modules.items[count - 1].name, name) &&
        is_text(catalog, catalog->modules.items[count - 1].build_id, build_id))
        return (int)count - 1;

    Module module = {.name = intern(builder, fields, name),
                     .build_id = intern(builder, fields, build_id)};
    TRY(fields->status);
    return catalog_add_module(catalog, catalog_text(catalog, module.name),
                              catalog_text(catalog, module.build_id));
}

int builder_start_symbol_data(Builder *builder, Fields *fields)
{
    Slice id = fields_word(fields, "id");
    Symbol symbol = {0};
    symbol.name = required_text(builder, fields, "name");
    symbol.linkage_name = text_of(builder, fields, "linkageName");
    symbol.file = text_of(builder, fields, "file");
    symbol.line = line_of(fields);
    symbol.address = fields_address(fields, "address");
    symbol.size = fields_number(fields, "size", UINT64_MAX);
    symbol.resolved = fields_switch(fields, "resolved", true);
    symbol.module = TRY(builder_read_module(builder, fields, "module"));

    builder->symbol = TRY(catalog_add_symbol(&builder->profile->catalog, &symbol));
    set_account(builder, (Account){LEVEL_SYMBOL_DATA, {builder->symbol}});
    return define_id(&builder->symbols, id, builder->symbol, fields->error);
}

int builder_end_bytes(Builder *builder, Error *error)
{
    Catalog *catalog = &builder->profile->catalog;
    CLEANUP(buffer_deinit) Buffer code = TAKE(builder->digits);
    TRY(buffer_status(&code));
    size_t digits = 0;
    uint8_t byte = 0;
    for (size_t i = 0; i < code.size; i++) {
        int value = hex_digit_value(code.data[i]);
        if (value < 0 && !is_xml_space(code.data[i]))
            return ERROR(error, -EBADMSG, "Bytes is not hexadecimal");
        if (value < 0)
            continue;
        byte = (uint8_t)(byte << 4 | value);
        code.data[digits++ / 2] = (char)byte;
    }
    uint64_t size = catalog->symbols.items[builder->symbol].size;
    if (digits % 2 != 0 || digits / 2 != size)
        return ERROR(error, -EBADMSG, "Bytes has %zu digits, but its symbol has %" PRIu64 " bytes",
                     digits, size);
    return catalog_set_code(&builder->profile->catalog, builder->symbol, code.data);
}

int builder_start_line(Builder *builder, Fields *fields)
{
    StringId file = text_of(builder, fields, "file");
    if (file == builder->profile->catalog.symbols.items[builder->symbol].file)
        file = 0;
    set_account(builder, (Account){LEVEL_LINE, {builder->symbol, file, line_of(fields)}});
    return fields->status;
}

int builder_start_location(Builder *builder, Fields *fields)
{
    Slice id = fields_word(fields, "id");
    builder->location = (Location){.symbol = builder->symbol};
    builder->location.offset = fields_number(fields, "offset", UINT64_MAX);
    builder->location.file = text_of(builder, fields, "file");
    builder->location.line = line_of(fields);
    TRY(fields->status);
    set_account(builder, (Account){.level = LEVEL_TICK});
    buffer_truncate(&builder->location_number, 0);
    buffer_append(&builder->location_number, id.data, id.size);
    return buffer_status(&builder->location_number);
}

int builder_start_inlined(Builder *builder, Fields *fields)
{
    Inlined inlined = {0};
    inlined.name = required_text(builder, fields, "name");
    inlined.file = text_of(builder, fields, "file");
    inlined.line = line_of(fields);
    if (builder->location.inlined_count < INLINED_MAX)
        builder->inlined[builder->location.inlined_count++] = inlined;
    return fields->status;
}

int builder_end_location(Builder *builder, Error *error)
{
    bool tick = builder->open[builder->depth].element == ELEMENT_TICK;
    int location =
        TRY(catalog_add_location(&builder->profile->catalog, &builder->location, builder->inlined));
    VEC_FOREACH (stated, &builder->tick_counts) {
        stated->key.account.of[0] = (uint32_t)location;
        TRY(audit_state(&builder->audit, &stated->key, stated->count, stated->line));
    }
    builder->tick_counts.count = 0;
    Slice id = {builder->location_number.data, builder->location_number.size};
    return define_id(tick ? &builder->ticks : &builder->call_sites, id, (uint32_t)location, error);
}

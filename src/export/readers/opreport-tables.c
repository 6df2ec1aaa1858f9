#include "export/readers/opreport-tables.h"

#include <inttypes.h>

#include "common/base/text.h"

typedef struct Join {
    OpreportTables *tables;
    Builder *builder;
    U64Vec left; /* by class: the symbol's samples that no detail has had; zeros between symbols */
} Join;

static void join_deinit(Join *join)
{
    VEC_DEINIT(&join->left);
}

void opreport_tables_deinit(OpreportTables *tables)
{
    VEC_DEINIT(&tables->classes);
    VEC_DEINIT(&tables->counts);
    VEC_DEINIT(&tables->uses);
    VEC_DEINIT(&tables->data);
    index_deinit(&tables->data_index);
}

static OpreportData *find_data(const OpreportTables *tables, uint32_t symbol_id, uint32_t id)
{
    INDEX_FOREACH (i, &tables->data_index, hash_pair(symbol_id, id))
        if (tables->data.items[i].symbol_id == symbol_id && tables->data.items[i].id == id)
            return &tables->data.items[i];
    return NULL;
}

int opreport_tables_add_data(OpreportTables *tables, const OpreportData *data, Error *error)
{
    if (find_data(tables, data->symbol_id, data->id))
        return ERROR(error, -EBADMSG, "its id is given twice");
    return INDEX_PUSH(&tables->data_index, hash_pair(data->symbol_id, data->id), &tables->data,
                      *data);
}

static int describe_symbol(Join *join, const OpreportUse *use, Symbol *out)
{
    Catalog *catalog = &join->builder->profile->catalog;
    const OpreportData *data = find_data(join->tables, use->symbol_id, OPREPORT_NONE);
    if (!data && use->symbol_id != OPREPORT_NONE)
        return ERROR(join->builder->error, -EBADMSG, "no symboldata has the id %" PRIu32,
                     use->symbol_id);
    *out = (Symbol){.module = use->module};
    const char *name = data ? catalog_text(catalog, data->name) : "";
    if (!data || !*name || text_equal(name, "(no symbols)") || text_equal(name, NAME_UNKNOWN)) {
        out->name = TRY(strings_add(&catalog->strings, NAME_UNKNOWN));
        return 0;
    }
    out->name = data->name;
    out->file = data->file;
    out->line = data->source_line;
    out->address = data->address;
    out->resolved = !text_equal(name, catalog_name_address(catalog, out).text);
    return 0;
}

/* Returns a stack of one frame. `detail` may be NULL. */
static int add_stack(Join *join, Symbol symbol, const OpreportData *detail)
{
    Catalog *catalog = &join->builder->profile->catalog;
    Location location = {0};
    if (detail) {
        /* A module's functions of one name share a symboldata, with the address of one of them. */
        if (detail->address < symbol.address)
            symbol.address = 0;
        location.offset = detail->address - symbol.address;
        location.file = detail->file;
        location.line = detail->source_line;
    }
    location.symbol = TRY(catalog_add_symbol(catalog, &symbol));
    uint32_t position = TRY(catalog_add_location(catalog, &location, NULL));
    return builder_add_stack(join->builder, &position, 1, false);
}

static int add_samples(Join *join, uint32_t thread, uint32_t stack, OpreportCount count)
{
    const OpreportClass *class = &join->tables->classes.items[count.class_id];
    Count total = {.samples = count.samples};
    if (__builtin_mul_overflow(count.samples, class->period, &total.weight))
        total.weight = UINT64_MAX; /* for the builder to refuse */
    return builder_add_count(join->builder,
                             &(EntryKey){thread, stack, class->event, .cpu = class->cpu}, total);
}

static int add_detail(Join *join, const OpreportUse *use, const Symbol *symbol, uint32_t id)
{
    Error *error = join->builder->error;
    OpreportData *detail = find_data(join->tables, use->symbol_id, id);
    if (!detail || detail->used)
        return ERROR(error, -EBADMSG, "the symbol's detaildata %" PRIu32 " is %s", id,
                     detail ? "another's too" : "missing");
    detail->used = true;
    uint32_t stack = TRY(add_stack(join, *symbol, detail));
    for (uint32_t i = detail->first_count; i < detail->end_count; i++) {
        OpreportCount count = join->tables->counts.items[i];
        uint64_t *left = &join->left.items[count.class_id];
        if (__builtin_sub_overflow(*left, count.samples, left))
            return ERROR(error, -EBADMSG, "the symbol's details add up to more than its count");
        TRY(add_samples(join, use->thread, stack, count));
    }
    return 0;
}

static int add_use(Join *join, const OpreportUse *use)
{
    const OpreportCount *counts = join->tables->counts.items;
    for (uint32_t i = use->first_count; i < use->end_count; i++)
        join->left.items[counts[i].class_id] += counts[i].samples;

    Symbol symbol;
    TRY(describe_symbol(join, use, &symbol));
    if (use->first_detail != OPREPORT_NONE)
        for (uint32_t id = use->first_detail; id <= use->last_detail; id++)
            TRY(add_detail(join, use, &symbol, id));

    for (uint32_t i = use->first_count; i < use->end_count; i++) {
        OpreportCount left = {counts[i].class_id, TAKE(join->left.items[counts[i].class_id])};
        if (left.samples > 0)
            TRY(add_samples(join, use->thread, TRY(add_stack(join, symbol, NULL)), left));
    }
    return 0;
}

int opreport_tables_build(OpreportTables *tables, Builder *builder)
{
    CLEANUP(join_deinit) Join join = {.tables = tables, .builder = builder};
    TRY(VEC_EXTEND(&join.left, tables->classes.count));
    VEC_FOREACH (use, &tables->uses) {
        int r = add_use(&join, use);
        if (r < 0)
            return ERROR(builder->error, r, "line %d: %s", use->line,
                         error_text(builder->error, r));
    }
    return 0;
}

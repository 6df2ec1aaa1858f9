#include "common/profile/catalog-codec.h"

void catalog_encoder_deinit(CatalogEncoder *encoder)
{
    VEC_DEINIT(&encoder->strings.by_position);
    VEC_DEINIT(&encoder->modules.by_position);
    VEC_DEINIT(&encoder->symbols.by_position);
    VEC_DEINIT(&encoder->locations.by_position);
    VEC_DEINIT(&encoder->runtimes.by_position);
}

size_t catalog_encoder_bytes(const CatalogEncoder *encoder)
{
    return VEC_BYTES(&encoder->strings.by_position) + VEC_BYTES(&encoder->modules.by_position) +
           VEC_BYTES(&encoder->symbols.by_position) + VEC_BYTES(&encoder->locations.by_position) +
           VEC_BYTES(&encoder->runtimes.by_position);
}

static void ordinals_rewind(Ordinals *ordinals, uint32_t count)
{
    VEC_FOREACH (ordinal_plus_one, &ordinals->by_position)
        if (*ordinal_plus_one > count)
            *ordinal_plus_one = 0;
    ordinals->count = count;
}

CatalogMark catalog_encoder_mark(const CatalogEncoder *encoder)
{
    return (CatalogMark){encoder->strings.count, encoder->modules.count, encoder->symbols.count,
                         encoder->locations.count, encoder->runtimes.count};
}

void catalog_encoder_rewind(CatalogEncoder *encoder, CatalogMark mark)
{
    ordinals_rewind(&encoder->strings, mark.strings);
    ordinals_rewind(&encoder->modules, mark.modules);
    ordinals_rewind(&encoder->symbols, mark.symbols);
    ordinals_rewind(&encoder->locations, mark.locations);
    ordinals_rewind(&encoder->runtimes, mark.runtimes);
}

typedef int Writer(CatalogEncoder *encoder, uint32_t position, Buffer *out);

static int write_once(CatalogEncoder *encoder, Ordinals *ordinals, uint32_t position,
                      Writer *write_record, Buffer *out)
{
    TRY(VEC_EXTEND(&ordinals->by_position, (size_t)position + 1));
    if (ordinals->by_position.items[position] == 0) {
        TRY(write_record(encoder, position, out));
        TRY(buffer_status(out));
        ordinals->by_position.items[position] = ++ordinals->count;
    }
    return (int)ordinals->by_position.items[position] - 1;
}

static int write_string(CatalogEncoder *encoder, StringId id, Buffer *out)
{
    size_t start = tlv_begin(out, CATALOG_RECORD_STRING);
    buffer_put_text(out, catalog_text(encoder->catalog, id));
    tlv_end(out, start);
    return 0;
}

int catalog_encode_string(CatalogEncoder *encoder, StringId id, Buffer *out)
{
    if (id == 0)
        return 0;
    return TRY(write_once(encoder, &encoder->strings, id, write_string, out)) + 1;
}

static int write_module(CatalogEncoder *encoder, uint32_t position, Buffer *out)
{
    const Module *module = &encoder->catalog->modules.items[position];
    int name = TRY(catalog_encode_string(encoder, module->name, out));
    int build_id = TRY(catalog_encode_string(encoder, module->build_id, out));
    TLV_PUT_NUMBERS(out, CATALOG_RECORD_MODULE, name, build_id);
    return 0;
}

static int write_runtime(CatalogEncoder *encoder, uint32_t position, Buffer *out)
{
    int module = TRY(write_once(encoder, &encoder->modules, position, write_module, out));
    TLV_PUT_NUMBERS(out, CATALOG_RECORD_RUNTIME, module,
                    encoder->catalog->modules.items[position].runtime);
    return 0;
}

static int write_symbol(CatalogEncoder *encoder, uint32_t position, Buffer *out)
{
    const Symbol *symbol = &encoder->catalog->symbols.items[position];
    int module = TRY(write_once(encoder, &encoder->modules, symbol->module, write_module, out));
    if (encoder->catalog->modules.items[symbol->module].runtime != LANGUAGE_NONE)
        TRY(write_once(encoder, &encoder->runtimes, symbol->module, write_runtime, out));
    int name = TRY(catalog_encode_string(encoder, symbol->name, out));
    int linkage_name = TRY(catalog_encode_string(encoder, symbol->linkage_name, out));
    int file = TRY(catalog_encode_string(encoder, symbol->file, out));
    TLV_PUT_NUMBERS(out, CATALOG_RECORD_SYMBOL, module, name, linkage_name, file, symbol->line,
                    symbol->resolved, symbol->address, symbol->size);
    return 0;
}

static int write_location(CatalogEncoder *encoder, uint32_t position, Buffer *out)
{
    const Location *location = &encoder->catalog->locations.items[position];
    int symbol = TRY(write_once(encoder, &encoder->symbols, location->symbol, write_symbol, out));
    int file = TRY(catalog_encode_string(encoder, location->file, out));
    Inlined inlined[INLINED_MAX];
    for (uint32_t i = 0; i < location->inlined_count; i++) {
        inlined[i] = encoder->catalog->inlined.items[location->first_inlined + i];
        inlined[i].name = TRY(catalog_encode_string(encoder, inlined[i].name, out));
        inlined[i].file = TRY(catalog_encode_string(encoder, inlined[i].file, out));
    }

    size_t start = tlv_begin(out, CATALOG_RECORD_LOCATION);
    BUFFER_PUT_NUMBERS(out, symbol, location->offset, file, location->line,
                       location->inlined_count);
    for (uint32_t i = 0; i < location->inlined_count; i++)
        BUFFER_PUT_NUMBERS(out, inlined[i].name, inlined[i].file, inlined[i].line);
    tlv_end(out, start);
    return 0;
}

int catalog_encode_location(CatalogEncoder *encoder, uint32_t location, Buffer *out)
{
    return write_once(encoder, &encoder->locations, location, write_location, out);
}

int catalog_encode_code(CatalogEncoder *encoder, uint32_t symbol, Buffer *out)
{
    const Symbol *owner = &encoder->catalog->symbols.items[symbol];
    int ordinal = TRY(write_once(encoder, &encoder->symbols, symbol, write_symbol, out));
    size_t start = tlv_begin(out, CATALOG_RECORD_CODE);
    buffer_put_number(out, ordinal);
    buffer_put_blob(out, owner->code, owner->size);
    tlv_end(out, start);
    return buffer_status(out);
}

void catalog_decoder_deinit(CatalogDecoder *decoder)
{
    VEC_DEINIT(&decoder->strings);
    VEC_DEINIT(&decoder->modules);
    VEC_DEINIT(&decoder->symbols);
    VEC_DEINIT(&decoder->locations);
}

static uint32_t read_position(const U32Vec *positions, Cursor *in)
{
    uint32_t ordinal = cursor_number32(in);
    if (ordinal < positions->count)
        return positions->items[ordinal];
    cursor_fail(in);
    return 0;
}

StringId catalog_decode_string(const CatalogDecoder *decoder, Cursor *in)
{
    size_t ordinal = cursor_number(in, decoder->strings.count);
    return ordinal == 0 ? 0 : decoder->strings.items[ordinal - 1];
}

uint32_t catalog_decode_location(const CatalogDecoder *decoder, Cursor *in)
{
    return read_position(&decoder->locations, in);
}

static int remember(U32Vec *positions, int position)
{
    return position < 0 ? position : VEC_PUSH(positions, (uint32_t)position);
}

static int read_string(CatalogDecoder *decoder, Cursor *in)
{
    Cursor text = cursor_blob(in);
    TRY(cursor_status(in));
    return remember(&decoder->strings, strings_add_sized(&decoder->catalog->strings,
                                                         (const char *)text.next, text.left));
}

static int read_module(CatalogDecoder *decoder, Cursor *in)
{
    const char *name = catalog_text(decoder->catalog, catalog_decode_string(decoder, in));
    const char *build_id = catalog_text(decoder->catalog, catalog_decode_string(decoder, in));
    TRY(cursor_status(in));
    size_t digits = strspn(build_id, "0123456789abcdef");
    if (name[0] == '\0' || build_id[digits] != '\0' || digits % 2 != 0)
        return -EBADMSG;
    return remember(&decoder->modules, catalog_add_module(decoder->catalog, name, build_id));
}

static int read_runtime(CatalogDecoder *decoder, Cursor *in)
{
    uint32_t module = read_position(&decoder->modules, in);
    uint32_t language = cursor_number32(in);
    TRY(cursor_status(in));
    if (language < LANGUAGE_COUNT)
        catalog_mark_runtime(decoder->catalog, module, language);
    return 0;
}

static int read_symbol(CatalogDecoder *decoder, Cursor *in)
{
    Symbol symbol = {0};
    symbol.module = read_position(&decoder->modules, in);
    symbol.name = catalog_decode_string(decoder, in);
    symbol.linkage_name = catalog_decode_string(decoder, in);
    symbol.file = catalog_decode_string(decoder, in);
    symbol.line = cursor_number32(in);
    symbol.resolved = cursor_number(in, 1);
    symbol.address = cursor_number(in, UINT64_MAX);
    symbol.size = cursor_number(in, UINT64_MAX);
    if (in->failed || symbol.name == 0)
        return -EBADMSG;
    return remember(&decoder->symbols, catalog_add_symbol(decoder->catalog, &symbol));
}

static int read_code(CatalogDecoder *decoder, Cursor *in)
{
    uint32_t symbol = read_position(&decoder->symbols, in);
    Cursor code = cursor_blob(in);
    if (in->failed || code.left != decoder->catalog->symbols.items[symbol].size)
        return -EBADMSG;
    return catalog_set_code(decoder->catalog, symbol, code.next);
}

static int read_location(CatalogDecoder *decoder, Cursor *in)
{
    Location location = {0};
    location.symbol = read_position(&decoder->symbols, in);
    location.offset = cursor_number(in, UINT64_MAX);
    location.file = catalog_decode_string(decoder, in);
    location.line = cursor_number32(in);
    location.inlined_count = (uint32_t)cursor_number(in, INLINED_MAX);

    Inlined inlined[INLINED_MAX];
    for (uint32_t i = 0; i < location.inlined_count; i++) {
        inlined[i].name = catalog_decode_string(decoder, in);
        inlined[i].file = catalog_decode_string(decoder, in);
        inlined[i].line = cursor_number32(in);
        if (inlined[i].name == 0)
            return -EBADMSG;
    }
    TRY(cursor_status(in));
    return remember(&decoder->locations,
                    catalog_add_location(decoder->catalog, &location, inlined));
}

int catalog_decode_record(CatalogDecoder *decoder, int type, Cursor *in)
{
    switch (type) {
    case CATALOG_RECORD_STRING:
        return read_string(decoder, in);
    case CATALOG_RECORD_MODULE:
        return read_module(decoder, in);
    case CATALOG_RECORD_SYMBOL:
        return read_symbol(decoder, in);
    case CATALOG_RECORD_CODE:
        return read_code(decoder, in);
    case CATALOG_RECORD_LOCATION:
        return read_location(decoder, in);
    case CATALOG_RECORD_RUNTIME:
        return read_runtime(decoder, in);
    default:
        return 0;
    }
}

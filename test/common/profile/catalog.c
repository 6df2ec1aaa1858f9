#include "common/profile/catalog-codec.h"
#include "support/unit.h"

static uint32_t add_scan(Catalog *catalog, const char *build_id, uint32_t inlined_line)
{
    Symbol symbol = {.resolved = true,
                     .address = 0x1140,
                     .size = 2,
                     .line = 40,
                     .code = (uint8_t[]){0x90, 0xc3}};
    symbol.module = OK(catalog_add_module(catalog, "/usr/bin/app", build_id));
    symbol.name = OK(strings_add(&catalog->strings, "scan"));
    symbol.file = OK(strings_add(&catalog->strings, "/src/scan.c"));
    Inlined inlined = {.line = inlined_line};
    inlined.name = OK(strings_add(&catalog->strings, "next_row"));
    Location location = {.offset = 1, .line = 42, .file = symbol.file, .inlined_count = 1};
    location.symbol = OK(catalog_add_symbol(catalog, &symbol));
    return OK(catalog_add_location(catalog, &location, &inlined));
}

static int decode_all(CatalogDecoder *decoder, const Buffer *stream)
{
    Cursor in = cursor_of(stream->data, stream->size);
    while (in.left > 0) {
        Cursor fields;
        int type = TRY(tlv_read(&in, &fields));
        TRY(catalog_decode_record(decoder, type, &fields));
    }
    return 0;
}

START_TEST(things_merge_only_if_they_are_the_same_in_every_way)
{
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    uint32_t location = add_scan(&catalog, "9f3c", 7);
    ck_assert_uint_eq(add_scan(&catalog, "9f3c", 7), location);
    ck_assert_uint_ne(add_scan(&catalog, "9f3c", 8), location);
    ck_assert_uint_eq(catalog.symbols.count, 1);
    ck_assert_uint_ne(add_scan(&catalog, "0000", 7), location);
    ck_assert_uint_eq(catalog.symbols.count, 2);
}

START_TEST(a_modules_name_gives_its_kind_of_frame)
{
    static const struct {
        const char *name;
        FrameKind kind;
    } cases[] = {
        {"/usr/bin/app", FRAME_NATIVE}, {MODULE_VDSO, FRAME_NATIVE},
        {NAME_UNKNOWN, FRAME_NATIVE},   {NAME_EXCLUDED, FRAME_NATIVE},
        {NAME_OVERFLOW, FRAME_NATIVE},  {MODULE_KERNEL, FRAME_KERNEL},
        {"[xfs]", FRAME_KERNEL},        {MODULE_JIT, FRAME_LANGUAGE},
        {"[python]", FRAME_LANGUAGE},
    };
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        int module = OK(catalog_add_module(&catalog, cases[i].name, NULL));
        ck_assert_msg(catalog.modules.items[module].kind == cases[i].kind, "%s", cases[i].name);
    }
}

START_TEST(strings_are_cleaned_and_cut_between_characters)
{
    CLEANUP(strings_deinit) Strings strings = {0};
    ck_assert_str_eq(strings_get(&strings, OK(strings_add_sized(&strings, "a\0b", 3))), "a\\x00b");

    char text[STRING_MAX_BYTES + 2] = {0};
    memset(text, 'x', STRING_MAX_BYTES - 1);
    text[STRING_MAX_BYTES - 1] = '\xc3';
    text[STRING_MAX_BYTES] = '\xbc';
    StringId id = OK(strings_add(&strings, text));
    ck_assert_uint_le(strlen(strings_get(&strings, id)), STRING_MAX_BYTES);
    ck_assert_int_eq(strings_add(&strings, strings_get(&strings, id)), id);
}

START_TEST(an_imported_location_is_the_same_location)
{
    CLEANUP(catalog_deinit) Catalog from = {0};
    CLEANUP(catalog_deinit) Catalog to = {0};
    OK(catalog_add_placeholder(&to, NAME_EXCLUDED));
    CLEANUP(catalog_import_deinit) CatalogImport import = {.to = &to, .from = &from};
    uint32_t imported = OK(catalog_import_location(&import, add_scan(&from, "9f3c", 7)));
    ck_assert_mem_eq(to.symbols.items[to.locations.items[imported].symbol].code, "\x90\xc3", 2);
    ck_assert_uint_eq(add_scan(&to, "9f3c", 7), imported);
}

START_TEST(a_stream_goes_on_after_a_rewind)
{
    CLEANUP(catalog_deinit) Catalog from = {0};
    CLEANUP(catalog_encoder_deinit) CatalogEncoder encoder = {.catalog = &from};
    CLEANUP(buffer_deinit) Buffer stream = {0};
    OK(catalog_encode_location(&encoder, add_scan(&from, "9f3c", 7), &stream));

    CatalogMark mark = catalog_encoder_mark(&encoder);
    size_t size = stream.size;
    OK(catalog_encode_location(&encoder, add_scan(&from, "0000", 8), &stream));
    catalog_encoder_rewind(&encoder, mark);
    buffer_truncate(&stream, size);
    int ordinal = OK(catalog_encode_location(&encoder, add_scan(&from, "0000", 9), &stream));
    OK(catalog_encode_code(&encoder, 1, &stream));

    CLEANUP(catalog_deinit) Catalog to = {0};
    CLEANUP(catalog_decoder_deinit) CatalogDecoder decoder = {.catalog = &to};
    OK(decode_all(&decoder, &stream));
    ck_assert_ptr_nonnull(to.symbols.items);
    ck_assert_ptr_null(to.symbols.items[0].code);
    ck_assert_mem_eq(to.symbols.items[1].code, "\x90\xc3", 2);
    ck_assert_uint_eq(add_scan(&to, "0000", 9), decoder.locations.items[ordinal]);
    ck_assert_uint_eq(to.locations.count, 2);
}

START_TEST(a_runtimes_mark_may_come_late_and_outlives_a_stream_and_an_import)
{
    CLEANUP(catalog_deinit) Catalog from = {0};
    CLEANUP(catalog_encoder_deinit) CatalogEncoder encoder = {.catalog = &from};
    CLEANUP(buffer_deinit) Buffer stream = {0};
    uint32_t module = OK(catalog_add_module(&from, "/usr/bin/app", "9f3c"));
    OK(catalog_encode_location(&encoder, OK(catalog_add_unknown_location(&from, module, 1)),
                               &stream));
    catalog_mark_runtime(&from, module, LANGUAGE_PHP);
    OK(catalog_encode_location(&encoder, add_scan(&from, "9f3c", 7), &stream));

    CLEANUP(catalog_deinit) Catalog decoded = {0};
    CLEANUP(catalog_decoder_deinit) CatalogDecoder decoder = {.catalog = &decoded};
    OK(decode_all(&decoder, &stream));
    CLEANUP(catalog_deinit) Catalog to = {0};
    add_scan(&to, "9f3c", 7);
    CLEANUP(catalog_import_deinit) CatalogImport import = {.to = &to, .from = &decoded};
    OK(catalog_import_location(&import, 0));
    ck_assert_uint_eq(to.modules.count, 1);
    ck_assert_int_eq(to.modules.items[0].runtime, LANGUAGE_PHP);
}

START_TEST(a_record_cannot_refer_to_what_is_not_there)
{
    CLEANUP(buffer_deinit) Buffer stream = {0};
    TLV_PUT_NUMBERS(&stream, CATALOG_RECORD_LOCATION, 0, 0, 0, 0, 0);
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    CLEANUP(catalog_decoder_deinit) CatalogDecoder decoder = {.catalog = &catalog};
    ck_assert_int_eq(decode_all(&decoder, &stream), -EBADMSG);
}

UNIT_TESTS(things_merge_only_if_they_are_the_same_in_every_way,
           a_modules_name_gives_its_kind_of_frame, strings_are_cleaned_and_cut_between_characters,
           an_imported_location_is_the_same_location, a_stream_goes_on_after_a_rewind,
           a_runtimes_mark_may_come_late_and_outlives_a_stream_and_an_import,
           a_record_cannot_refer_to_what_is_not_there)

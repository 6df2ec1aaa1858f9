#include "export/formats/otlp-dictionary.h"

#include "common/base/text.h"
#include "export/formats/display-name.h"

#define LOCATION_LINES_MAX (INLINED_MAX + 1)

enum { TRACE_ID_BYTES = 16, SPAN_ID_BYTES = 8 };

int otlp_dictionary_init(OtlpDictionary *dictionary, const Profile *profile)
{
    dictionary->profile = profile;
    TRY(VEC_EXTEND(&dictionary->by_module, profile->catalog.modules.count));
    TRY(VEC_EXTEND(&dictionary->by_location, profile->catalog.locations.count));
    TRY(VEC_EXTEND(&dictionary->by_stack, profile->stacks.count));

    /* The zero value of every type packs to no bytes. */
    const Otlp__Stack zero = OTLP__STACK__INIT;
    PackedTable *tables[] = {&dictionary->mappings, &dictionary->locations, &dictionary->functions,
                             &dictionary->attributes, &dictionary->stacks};
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        TRY(packed_table_add(tables[i], &zero.base));
    return 0;
}

void otlp_dictionary_deinit(OtlpDictionary *dictionary)
{
    strings_deinit(&dictionary->strings);
    packed_table_deinit(&dictionary->mappings);
    packed_table_deinit(&dictionary->locations);
    packed_table_deinit(&dictionary->functions);
    packed_table_deinit(&dictionary->attributes);
    packed_table_deinit(&dictionary->stacks);
    VEC_DEINIT(&dictionary->by_module);
    VEC_DEINIT(&dictionary->by_location);
    VEC_DEINIT(&dictionary->by_stack);
    buffer_deinit(&dictionary->name);
    VEC_DEINIT(&dictionary->frames);
}

static int copy_string(OtlpDictionary *dictionary, StringId id)
{
    return strings_add(&dictionary->strings, profile_text(dictionary->profile, id));
}

int otlp_dictionary_add_attribute(OtlpDictionary *dictionary, const char *key, Otlp__Value value)
{
    if (otlp_value_is_empty(&value))
        return 0;
    Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
    attribute.key = TRY(strings_add(&dictionary->strings, key));
    attribute.value = &value;
    return packed_table_add(&dictionary->attributes, &attribute.base);
}

/* Our addresses are those of the ELF file, as if it were mapped whole at 0. */
static int add_mapping(OtlpDictionary *dictionary, uint32_t position)
{
    uint32_t *known = &dictionary->by_module.items[position];
    if (*known != 0)
        return (int)*known;
    const Module *module = &dictionary->profile->catalog.modules.items[position];
    int32_t build_id = TRY(otlp_dictionary_add_attribute(
        dictionary, "process.executable.build_id.gnu",
        otlp_text(profile_text(dictionary->profile, module->build_id))));

    Otlp__Mapping mapping = OTLP__MAPPING__INIT;
    mapping.limit = UINT64_MAX;
    mapping.file = TRY(copy_string(dictionary, module->name));
    mapping.n_attributes = build_id != 0;
    mapping.attributes = &build_id;
    *known = TRY(packed_table_add(&dictionary->mappings, &mapping.base));
    return (int)*known;
}

static int add_function(OtlpDictionary *dictionary, const Frame *frame)
{
    const Catalog *catalog = &dictionary->profile->catalog;
    const Symbol *symbol = &catalog->symbols.items[frame->symbol];
    buffer_truncate(&dictionary->name, 0);
    frame_append_name(&dictionary->name, catalog, frame);
    TRY(buffer_status(&dictionary->name));

    Otlp__Function function = OTLP__FUNCTION__INIT;
    function.name = TRY(strings_add(&dictionary->strings, buffer_text(&dictionary->name)));
    function.file = TRY(copy_string(dictionary, frame->file));
    if (!frame->inlined) {
        function.system_name = TRY(copy_string(dictionary, symbol->linkage_name));
        function.start_line = frame->file == symbol->file ? symbol->line : 0;
    }
    return packed_table_add(&dictionary->functions, &function.base);
}

/* The value of `profile.frame.type`, or "" for a placeholder and for the code of an unknown JIT. */
static const char *frame_type(const Catalog *catalog, const Symbol *symbol)
{
    static const char *const of_language[LANGUAGE_COUNT] = {
        [LANGUAGE_PYTHON] = "cpython",
        [LANGUAGE_JAVA] = "jvm",
        [LANGUAGE_NODE] = "v8js",
        [LANGUAGE_PHP] = "php",
    };
    const Module *module = &catalog->modules.items[symbol->module];
    const char *name = catalog_text(catalog, module->name);
    const char *source = catalog_text(catalog, symbol->file);
    if (module->kind == FRAME_KERNEL)
        return "kernel";
    if (of_language[module->language])
        return of_language[module->language];
    if (text_equal(name, MODULE_HOTSPOT))
        return "jvm";
    if (name[0] == '[' && !text_equal(name, MODULE_VDSO))
        return "";
    if (text_ends_with(source, ".go"))
        return "go";
    return text_ends_with(source, ".rs") ? "rust" : "native";
}

static int add_location(OtlpDictionary *dictionary, uint32_t position)
{
    uint32_t *known = &dictionary->by_location.items[position];
    if (*known != 0)
        return (int)*known;
    const Catalog *catalog = &dictionary->profile->catalog;
    const Location *location = &catalog->locations.items[position];
    const Symbol *symbol = &catalog->symbols.items[location->symbol];
    int32_t type = TRY(otlp_dictionary_add_attribute(dictionary, "profile.frame.type",
                                                     otlp_text(frame_type(catalog, symbol))));
    Otlp__Line lines[LOCATION_LINES_MAX];
    Otlp__Line *line_pointers[LOCATION_LINES_MAX];

    Otlp__Location message = OTLP__LOCATION__INIT;
    message.mapping = TRY(add_mapping(dictionary, symbol->module));
    message.address = symbol->address + location->offset;
    message.n_attributes = type != 0;
    message.attributes = &type;
    message.n_lines = MIN(location_frame_count(location), LOCATION_LINES_MAX);
    message.lines = line_pointers;
    for (uint32_t level = 0; level < message.n_lines; level++) {
        Frame frame = location_frame(catalog, position, level);
        otlp__line__init(&lines[level]);
        lines[level].function = TRY(add_function(dictionary, &frame));
        lines[level].line = frame.line;
        line_pointers[level] = &lines[level];
    }
    *known = TRY(packed_table_add(&dictionary->locations, &message.base));
    return (int)*known;
}

int otlp_dictionary_add_stack(OtlpDictionary *dictionary, uint32_t stack)
{
    uint32_t *known = &dictionary->by_stack.items[stack];
    if (*known != 0)
        return (int)*known;
    const Stack *own = &dictionary->profile->stacks.items[stack];
    const uint32_t *locations = profile_frames(dictionary->profile, own);
    dictionary->frames.count = 0;
    for (uint32_t i = 0; i < own->depth; i++) {
        int32_t location = TRY(add_location(dictionary, locations[i]));
        TRY(VEC_PUSH(&dictionary->frames, location));
    }

    Otlp__Stack message = OTLP__STACK__INIT;
    message.n_locations = dictionary->frames.count;
    message.locations = dictionary->frames.items;
    *known = TRY(packed_table_add(&dictionary->stacks, &message.base));
    return (int)*known;
}

int otlp_dictionary_pack(const OtlpDictionary *dictionary, Buffer *out)
{
    AUTO_VEC VEC(char *) strings = {0};
    for (StringId id = 0; id < strings_count(&dictionary->strings); id++)
        TRY(VEC_PUSH(&strings, (char *)strings_get(&dictionary->strings, id)));

    /* The specification asks for IDs of their full length here, for the sake of strict readers. */
    uint8_t zeros[TRACE_ID_BYTES] = {0};
    Otlp__Link link = OTLP__LINK__INIT;
    link.trace_id = (ProtobufCBinaryData){TRACE_ID_BYTES, zeros};
    link.span_id = (ProtobufCBinaryData){SPAN_ID_BYTES, zeros};

    Otlp__Dictionary message = OTLP__DICTIONARY__INIT;
    message.link = &link;
    message.n_strings = strings.count;
    message.strings = strings.items;
    message.n_mappings = dictionary->mappings.list.count;
    message.mappings = dictionary->mappings.list.items;
    message.n_locations = dictionary->locations.list.count;
    message.locations = dictionary->locations.list.items;
    message.n_functions = dictionary->functions.list.count;
    message.functions = dictionary->functions.list.items;
    message.n_attributes = dictionary->attributes.list.count;
    message.attributes = dictionary->attributes.list.items;
    message.n_stacks = dictionary->stacks.list.count;
    message.stacks = dictionary->stacks.list.items;

    Otlp__Request request = OTLP__REQUEST__INIT;
    request.dictionary = &message;
    return packed_append(out, &request.base);
}

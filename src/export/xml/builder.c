#include "export/xml/builder.h"

#include <inttypes.h>

#include "common/base/clock.h"

void builder_init(Builder *builder, Profile *profile, Thoroughness thoroughness)
{
    *builder = (Builder){
        .profile = profile,
        .thoroughness = thoroughness,
        .open = {{.element = ELEMENT_DOCUMENT}},
        .symbols.letter = 's',
        .ticks.letter = 't',
        .call_sites.letter = 'c',
    };
}

void builder_deinit(Builder *builder)
{
    map_deinit(&builder->sources);
    map_deinit(&builder->events);
    ids_deinit(&builder->symbols);
    ids_deinit(&builder->ticks);
    ids_deinit(&builder->call_sites);
    audit_deinit(&builder->audit);
    buffer_deinit(&builder->place_id);
    VEC_DEINIT(&builder->tick_counts);
    buffer_deinit(&builder->digits);
    VEC_DEINIT(&builder->frames);
}

static StringId intern(Builder *builder, Fields *fields, Slice text)
{
    if (text.size == 0)
        return 0;
    int id = strings_add_sized(&builder->profile->catalog.strings, text.data, text.size);
    if (id < 0)
        fields->status = id;
    return (StringId)MAX(id, 0);
}

static inline StringId text_of(Builder *builder, Fields *fields, const char *name)
{
    return intern(builder, fields, fields_optional(fields, name));
}

static inline StringId required_text(Builder *builder, Fields *fields, const char *name)
{
    return intern(builder, fields, fields_required(fields, name));
}

static inline uint32_t line_of(Fields *fields)
{
    return (uint32_t)fields_number_or(fields, "line", UINT32_MAX, 0);
}

static int define_number(Map *map, Fields *fields, size_t position)
{
    uint64_t id = fields_number(fields, "id", UINT32_MAX);
    if (map_get(map, id))
        fields_reject(fields, "id", fields_optional(fields, "id"), "unique");
    TRY(fields->status);
    return map_put(map, id, (void *)(position + 1));
}

static inline uint32_t resolve_number(const Map *map, Fields *fields, const char *name)
{
    uintptr_t found = (uintptr_t)map_get(map, fields_number(fields, name, UINT32_MAX));
    if (found == 0)
        fields_reject(fields, name, fields_optional(fields, name), "an id in this file");
    return (uint32_t)found - 1;
}

static int define_id(Ids *ids, Slice id, uint32_t position, Error *error)
{
    int r = ids_add(ids, id, position);
    return r == -EEXIST ? ERROR(error, -EBADMSG, "the id %.*s is used twice", SLICE_SHOWN(id)) : r;
}

static int explain_lookup(int result, const char *kind, Slice id, Error *error)
{
    if (result == -ENOENT)
        return ERROR(error, -EBADMSG, "there is no %s with the id \"%.*s\"", kind, SLICE_SHOWN(id));
    return result;
}

static void set_account(Builder *builder, Account account)
{
    builder->open[builder->depth].account = account;
}

static void read_span(Fields *fields, uint64_t *start_ns, uint64_t *end_ns)
{
    *start_ns = fields_time_ns(fields, "start");
    *end_ns = fields_time_ns(fields, "end");
    if (*end_ns < *start_ns)
        fields_reject(fields, "end", fields_optional(fields, "end"), "after its start");
}

static int start_profile(Builder *builder, Fields *fields)
{
    Slice version = fields_word(fields, "version");
    TRY(fields->status);
    const char *dot = memchr(version.data, '.', version.size);
    size_t major_size = dot ? (size_t)(dot - version.data) : version.size;
    uint64_t major = 0;
    uint64_t minor = 0;
    if (slice_to_number((Slice){version.data, major_size}, &major) && major > XML_FORMAT_MAJOR)
        return ERROR(fields->error, -EPROTONOSUPPORT,
                     "it has format version %.*s, and this perfsnap reads %d.x; upgrade perfsnap",
                     SLICE_SHOWN(version), XML_FORMAT_MAJOR);
    if (major != XML_FORMAT_MAJOR || !dot ||
        !slice_to_number((Slice){dot + 1, version.size - major_size - 1}, &minor))
        fields_reject(fields, "version", version, "a version such as " XML_FORMAT_VERSION);
    builder->minor_version = (uint32_t)MIN(minor, (uint64_t)UINT32_MAX);
    read_span(fields, &builder->profile->start_ns, &builder->profile->end_ns);
    return fields->status;
}

static int start_section(Builder *builder, Fields *fields)
{
    Element section = builder->open[builder->depth].element;
    Element expected = builder->last_section == ELEMENT_UNKNOWN   ? ELEMENT_HEADING
                       : builder->last_section == ELEMENT_HEADING ? ELEMENT_SYMBOL_DATA_LIST
                                                                  : ELEMENT_PROCESS_LIST;
    if (section != expected || section == builder->last_section)
        return ERROR(fields->error, -EBADMSG,
                     "Profile must hold SampleInfo, SymbolDataList and ProcessList, in this order");
    builder->last_section = section;
    return 0;
}

static int start_source(Builder *builder, Fields *fields)
{
    Source source = {0};
    source.host = text_of(builder, fields, "host");
    source.machine_id = text_of(builder, fields, "machineId");
    source.boot_id = text_of(builder, fields, "bootId");
    source.kernel = text_of(builder, fields, "kernel");
    source.arch = text_of(builder, fields, "arch");
    read_span(fields, &source.start_ns, &source.end_ns);
    Slice reduced = fields_optional(fields, "reduced");
    if (reduced.data)
        source.reduced = slice_is(reduced, "stacks") ? REDUCED_STACKS : REDUCED_DETAIL;

    builder->source = (uint32_t)builder->profile->sources.count;
    TRY(define_number(&builder->sources, fields, builder->source));
    return VEC_PUSH(&builder->profile->sources, source);
}

static int start_label(Builder *builder, Fields *fields)
{
    Label label = {.source = builder->source};
    label.key = required_text(builder, fields, "key");
    label.value = required_text(builder, fields, "value");
    TRY(fields->status);
    return VEC_PUSH(&builder->profile->labels, label);
}

static int start_event(Builder *builder, Fields *fields)
{
    if (builder->events.entries.count >= XML_EVENTS_MAX)
        return ERROR(fields->error, -EFBIG, "it has more than the limit of %d events",
                     XML_EVENTS_MAX);
    ProfileEvent event = {0};
    event.name = required_text(builder, fields, "name");
    event.unit = required_text(builder, fields, "unit");
    event.frequency_hz = fields_number_or(fields, "frequency", UINT64_MAX, 0);
    event.period = fields_number_or(fields, "period", UINT64_MAX, 0);
    builder->event = TRY(profile_add_event(builder->profile, &event));
    return define_number(&builder->events, fields, builder->event);
}

static int start_cpu(Builder *builder, Fields *fields)
{
    CpuCount cpu = {.event = builder->event};
    cpu.source = resolve_number(&builder->sources, fields, "source");
    cpu.cpu = (uint32_t)fields_number_or(fields, "id", INT32_MAX, (uint32_t)CPU_ANY);
    cpu.pmc = (uint32_t)fields_number_or(fields, "pmc", UINT32_MAX, 0);
    cpu.samples = fields_number(fields, "samples", INT64_MAX);
    cpu.lost = fields_number(fields, "lost", INT64_MAX);
    cpu.throttled = fields_number(fields, "throttled", INT64_MAX);
    TRY(fields->status);
    TRY(profile_add_cpu(builder->profile, &cpu));
    return 0;
}

static int end_heading(Builder *builder, Error *error)
{
    if (builder->profile->sources.count == 0)
        return ERROR(error, -EBADMSG, "SampleInfo has no Source");
    return builder->thoroughness == READ_HEADING ? PARSE_STOP : 0;
}

static bool is_text(const Catalog *catalog, StringId id, Slice text)
{
    return text.data ? slice_is(text, catalog_text(catalog, id)) : id == 0;
}

/* Symbols come module by module, so it is mostly the one that was added last. */
static int read_module(Builder *builder, Fields *fields, const char *name_attribute)
{
    Catalog *catalog = &builder->profile->catalog;
    Slice name = fields_required(fields, name_attribute);
    Slice build_id = fields_optional(fields, "buildId");
    TRY(fields->status);
    size_t count = catalog->modules.count;
    if (count > 0 && is_text(catalog, catalog->modules.items[count - 1].name, name) &&
        is_text(catalog, catalog->modules.items[count - 1].build_id, build_id))
        return (int)count - 1;

    Module module = {intern(builder, fields, name), intern(builder, fields, build_id)};
    TRY(fields->status);
    return catalog_add_module(catalog, catalog_text(catalog, module.name),
                              catalog_text(catalog, module.build_id));
}

static int start_symbol_data(Builder *builder, Fields *fields)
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
    symbol.module = TRY(read_module(builder, fields, "module"));

    builder->symbol = TRY(catalog_add_symbol(&builder->profile->catalog, &symbol));
    set_account(builder, (Account){LEVEL_SYMBOL_DATA, {builder->symbol}});
    return define_id(&builder->symbols, id, builder->symbol, fields->error);
}

static int end_bytes(Builder *builder, Error *error)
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

static int start_line(Builder *builder, Fields *fields)
{
    StringId file = text_of(builder, fields, "file");
    if (file == builder->profile->catalog.symbols.items[builder->symbol].file)
        file = 0;
    set_account(builder, (Account){LEVEL_LINE, {builder->symbol, file, line_of(fields)}});
    return fields->status;
}

static int start_place(Builder *builder, Fields *fields)
{
    Slice id = fields_word(fields, "id");
    builder->place = (Place){.symbol = builder->symbol};
    builder->place.offset = fields_number(fields, "offset", UINT64_MAX);
    builder->place.file = text_of(builder, fields, "file");
    builder->place.line = line_of(fields);
    TRY(fields->status);
    set_account(builder, (Account){.level = LEVEL_TICK});
    buffer_truncate(&builder->place_id, 0);
    buffer_append(&builder->place_id, id.data, id.size);
    return buffer_status(&builder->place_id);
}

static int start_inlined(Builder *builder, Fields *fields)
{
    Inlined inlined = {0};
    inlined.name = required_text(builder, fields, "name");
    inlined.file = text_of(builder, fields, "file");
    inlined.line = line_of(fields);
    if (builder->place.inlined_count < INLINED_MAX)
        builder->inlined[builder->place.inlined_count++] = inlined;
    return fields->status;
}

static int end_place(Builder *builder, Error *error)
{
    bool tick = builder->open[builder->depth].element == ELEMENT_TICK;
    int place =
        TRY(catalog_add_place(&builder->profile->catalog, &builder->place, builder->inlined));
    VEC_FOREACH (stated, &builder->tick_counts) {
        stated->key.account.of[0] = (uint32_t)place;
        TRY(audit_state(&builder->audit, &stated->key, stated->count, stated->line));
    }
    builder->tick_counts.count = 0;
    Slice id = {builder->place_id.data, builder->place_id.size};
    return define_id(tick ? &builder->ticks : &builder->call_sites, id, (uint32_t)place, error);
}

static int start_process(Builder *builder, Fields *fields)
{
    Process process = {0};
    process.source = resolve_number(&builder->sources, fields, "source");
    process.pid = (uint32_t)fields_number(fields, "pid", UINT32_MAX);
    process.name = text_of(builder, fields, "name");
    process.exe = text_of(builder, fields, "exe");
    process.cgroup = text_of(builder, fields, "cgroup");
    if (fields_optional(fields, "started").data)
        process.started_ns = fields_time_ns(fields, "started");
    TRY(fields->status);
    builder->process = TRY(profile_add_process(builder->profile, &process));
    set_account(builder, (Account){LEVEL_PROCESS, {builder->process}});
    return 0;
}

static int start_thread(Builder *builder, Fields *fields)
{
    Thread thread = {.process = builder->process};
    thread.tid = (uint32_t)fields_number(fields, "tid", UINT32_MAX);
    thread.name = text_of(builder, fields, "name");
    TRY(fields->status);
    builder->thread = TRY(profile_add_thread(builder->profile, &thread));
    set_account(builder, (Account){LEVEL_THREAD, {builder->thread}});
    return 0;
}

static int start_module(Builder *builder, Fields *fields)
{
    uint32_t module = TRY(read_module(builder, fields, "name"));
    set_account(builder, (Account){LEVEL_MODULE, {builder->thread, module}});
    return 0;
}

static int start_symbol(Builder *builder, Fields *fields)
{
    Slice id = fields_word(fields, "refid");
    TRY(fields->status);
    uint32_t symbol =
        TRY(explain_lookup(ids_find(&builder->symbols, id), "SymbolData", id, fields->error));
    const Account *module = &builder->open[builder->depth - 1].account;
    if (builder->profile->catalog.symbols.items[symbol].module != module->of[1])
        return ERROR(fields->error, -EBADMSG, "Symbol %.*s belongs to another Module",
                     SLICE_SHOWN(id));
    set_account(builder, (Account){LEVEL_SYMBOL, {builder->thread, symbol}});
    return 0;
}

static int start_stack(Builder *builder, Fields *fields)
{
    Slice ids = fields_required(fields, "frames");
    bool truncated = fields_switch(fields, "truncated", false);
    TRY(fields->status);

    Slice first = slice_take_word(&ids);
    uint32_t leaf = TRY(
        explain_lookup(ids_find(&builder->ticks, first), "VmaOffsetTick", first, fields->error));
    U32Vec *frames = &builder->frames;
    frames->count = 0;
    TRY(VEC_PUSH(frames, leaf));
    int r = ids_find_all(&builder->call_sites, &ids, frames);
    TRY(explain_lookup(r, "CallSite", ids, fields->error));
    builder->stack =
        TRY(profile_add_stack(builder->profile, frames->items, frames->count, truncated));
    return 0;
}

static StatedCount read_count(Builder *builder, Fields *fields)
{
    StatedCount stated = {.key.account = builder->open[builder->depth].account};
    stated.key.event = resolve_number(&builder->events, fields, "event");
    stated.key.cpu = (int32_t)fields_number_or(fields, "cpu", INT32_MAX, (uint64_t)CPU_ANY);
    stated.count.samples = fields_number(fields, "samples", INT64_MAX);
    stated.count.weight = fields_number(fields, "weight", INT64_MAX);
    stated.line = fields->tag->line;
    return stated;
}

static int start_sum(Builder *builder, Fields *fields)
{
    StatedCount stated = read_count(builder, fields);
    TRY(fields->status);
    if (stated.key.account.level == LEVEL_TICK)
        return VEC_PUSH(&builder->tick_counts, stated);
    return audit_state(&builder->audit, &stated.key, stated.count, stated.line);
}

/* Reads `13` or `13*29`. */
static bool parse_moment(Slice word, uint64_t *second, uint64_t *samples)
{
    size_t size = 0;
    while (size < word.size && word.data[size] != '*')
        size++;
    *samples = 1;
    return slice_to_number((Slice){word.data, size}, second) &&
           (size == word.size ||
            slice_to_number((Slice){word.data + size + 1, word.size - size - 1}, samples));
}

/* A second past the end, which a step of the clock can leave, counts as the last. */
static int read_moments(Builder *builder, Fields *fields, uint32_t tally, uint64_t samples_left)
{
    Profile *profile = builder->profile;
    uint64_t last = (MAX(profile->end_ns - profile->start_ns, 1) - 1) / NS_PER_S;
    last = MIN(last, (uint64_t)UINT32_MAX);
    Slice list = fields_optional(fields, "at");
    for (Slice word; (word = slice_take_word(&list)).size > 0;) {
        uint64_t second;
        uint64_t samples;
        if (!parse_moment(word, &second, &samples) || samples > UINT32_MAX)
            return ERROR(fields->error, -EBADMSG,
                         "\"at\" holds %.*s, which is not like 12 or 13*29", SLICE_SHOWN(word));
        if (samples > samples_left)
            return ERROR(fields->error, -EBADMSG, "\"at\" holds more samples than its Count");
        samples_left -= samples;
        Moment moment = {tally, (uint32_t)MIN(second, last), (uint32_t)samples};
        TRY(VEC_PUSH(&profile->moments, moment));
    }
    return 0;
}

static int start_stack_count(Builder *builder, Fields *fields)
{
    StatedCount stated = read_count(builder, fields);
    TRY(fields->status);
    if (stated.count.samples == 0 && stated.count.weight > 0)
        return ERROR(fields->error, -EBADMSG, "a Count has a weight but no samples");
    if (stated.count.samples == 0)
        return 0;
    count_add(&builder->total, stated.count);
    if (builder->total.samples > INT64_MAX || builder->total.weight > INT64_MAX)
        return ERROR(fields->error, -EFBIG, "its counts add up to more than the limit of 2^63");

    TallyKey key = {builder->thread, builder->stack, stated.key.event, stated.key.cpu};
    uint32_t tally = TRY(profile_add_tally(builder->profile, &key, stated.count));
    return read_moments(builder, fields, tally, stated.count.samples);
}

static const struct {
    int (*start)(Builder *builder, Fields *fields);
    int (*end)(Builder *builder, Error *error);
} actions[ELEMENT_LIMIT] = {
    [ELEMENT_PROFILE] = {start_profile, NULL},
    [ELEMENT_HEADING] = {start_section, end_heading},
    [ELEMENT_SOURCE] = {start_source, NULL},
    [ELEMENT_LABEL] = {start_label, NULL},
    [ELEMENT_EVENT] = {start_event, NULL},
    [ELEMENT_CPU] = {start_cpu, NULL},
    [ELEMENT_SYMBOL_DATA_LIST] = {start_section, NULL},
    [ELEMENT_SYMBOL_DATA] = {start_symbol_data, NULL},
    [ELEMENT_BYTES] = {NULL, end_bytes},
    [ELEMENT_LINE] = {start_line, NULL},
    [ELEMENT_TICK] = {start_place, end_place},
    [ELEMENT_CALL_SITE] = {start_place, end_place},
    [ELEMENT_INLINED] = {start_inlined, NULL},
    [ELEMENT_PROCESS_LIST] = {start_section, NULL},
    [ELEMENT_PROCESS] = {start_process, NULL},
    [ELEMENT_THREAD] = {start_thread, NULL},
    [ELEMENT_MODULE] = {start_module, NULL},
    [ELEMENT_SYMBOL] = {start_symbol, NULL},
    [ELEMENT_STACK] = {start_stack, NULL},
    [ELEMENT_STACK_COUNT] = {start_stack_count, NULL},
    [ELEMENT_SUM] = {start_sum, NULL},
};

static int on_start(void *context, const Tag *tag, Error *error)
{
    Builder *builder = context;
    if (builder->depth == XML_DEPTH_MAX)
        return ERROR(error, -EFBIG, "it nests deeper than the limit of %d", XML_DEPTH_MAX);
    const OpenElement *parent = &builder->open[builder->depth++];
    Element element = element_find(parent->element, tag->name);
    if (element == ELEMENT_UNKNOWN && parent->element == ELEMENT_DOCUMENT)
        return ERROR(error, -EBADMSG, "it is no perfsnap snapshot: its root is %.*s, not Profile",
                     SLICE_SHOWN(tag->name));
    if (element_is_derived(element) && builder->thoroughness != READ_AND_AUDIT)
        element = ELEMENT_UNKNOWN;

    builder->open[builder->depth] = (OpenElement){element, parent->account};
    Fields fields = {.tag = tag, .error = error};
    return actions[element].start ? actions[element].start(builder, &fields) : 0;
}

static int on_end(void *context, Error *error)
{
    Builder *builder = context;
    Element element = builder->open[builder->depth].element;
    int result = actions[element].end ? actions[element].end(builder, error) : 0;
    builder->depth--;
    return result;
}

static int on_text(void *context, Slice text, UNUSED Error *error)
{
    Builder *builder = context;
    if (builder->open[builder->depth].element == ELEMENT_BYTES)
        buffer_append(&builder->digits, text.data, text.size);
    return 0;
}

TagHandler builder_handler(Builder *builder)
{
    return (TagHandler){on_start, on_end, on_text, builder};
}

typedef struct EventTotal {
    uint64_t of_cpus, of_stacks;
} EventTotal;

static int check_cpus(const Profile *profile, Error *error)
{
    AUTO_VEC VEC(EventTotal) samples = {0};
    TRY(VEC_EXTEND(&samples, profile->events.count));
    if (!samples.items)
        return 0;
    VEC_FOREACH (cpu, &profile->cpus)
        samples.items[cpu->event].of_cpus += cpu->samples;
    VEC_FOREACH (tally, &profile->tallies)
        samples.items[tally->key.event].of_stacks += tally->count.samples;
    for (size_t i = 0; i < samples.count; i++)
        if (samples.items[i].of_cpus != samples.items[i].of_stacks)
            return ERROR(error, -EBADMSG,
                         "the sums do not hold: the CPUs have %" PRIu64
                         " samples of %s, but the stacks have %" PRIu64,
                         samples.items[i].of_cpus,
                         profile_text(profile, profile->events.items[i].name),
                         samples.items[i].of_stacks);
    return 0;
}

int builder_finish(Builder *builder, Error *error)
{
    if (builder->last_section != ELEMENT_PROCESS_LIST)
        return ERROR(error, -EBADMSG, "Profile has no ProcessList");
    if (builder->thoroughness == READ_AND_AUDIT)
        TRY(audit_finish(&builder->audit, builder->profile, error));
    return check_cpus(builder->profile, error);
}

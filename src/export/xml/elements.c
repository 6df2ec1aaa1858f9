/* The table `xml_document`, at the end, gives the tree and the functions of each element. */
#include "export/xml/elements.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "export/xml/entry.h"
#include "export/xml/lineage.h"
#include "export/xml/loss.h"
#include "export/xml/usage.h"
#include "export/xml/waiting.h"

static uint32_t source_line(Tag *tag)
{
    return (uint32_t)tag_number_or(tag, "line", UINT32_MAX, 0);
}

static void set_scope(Reader *reader, SumScope scope)
{
    reader->open[reader->depth].scope = scope;
}

/* The ids of sources and events are numbers. */
static int define_numeric_id(Map *ids, Tag *tag, size_t position)
{
    uint64_t id = tag_number(tag, "id", UINT32_MAX);
    if (map_get(ids, id))
        tag_reject(tag, "id", "unique");
    TRY(tag->status);
    return map_put(ids, id, (void *)(position + 1));
}

static uint32_t find_numeric_id(const Map *ids, Tag *tag, const char *name)
{
    uintptr_t found = (uintptr_t)map_get(ids, tag_number(tag, name, UINT32_MAX));
    if (found == 0)
        tag_reject(tag, name, "an id in this file");
    return (uint32_t)found - 1;
}

/* The root, and the header: where and how the samples were taken. */

static void read_span(Tag *tag, uint64_t *start_ns, uint64_t *end_ns)
{
    *start_ns = tag_time_ns(tag, "start");
    *end_ns = tag_time_ns(tag, "end");
    if (*end_ns < *start_ns)
        tag_reject(tag, "end", "after its start");
}

static int start_profile(Reader *reader, Tag *tag)
{
    Slice version = tag_word(tag, "version");
    TRY(tag->status);
    Slice rest = version;
    uint64_t major = 0;
    uint64_t minor = 0;
    if (slice_to_number(slice_take_until(&rest, '.'), &major) && major > XML_FORMAT_MAJOR)
        return ERROR(tag->error, -EPROTONOSUPPORT,
                     "it has format version %.*s, and this perfsnap reads %d.x; upgrade perfsnap",
                     SLICE_SHOWN(version), XML_FORMAT_MAJOR);
    if (major != XML_FORMAT_MAJOR || !slice_to_number(rest, &minor))
        tag_reject(tag, "version", "a version such as " XML_FORMAT_VERSION);
    reader->profile->seconds_from_start = minor == 0;
    reader->newer_than_schema = minor > XML_FORMAT_MINOR;
    if (reader->newer_than_schema)
        reader->handler.check_schema = false;
    read_span(tag, &reader->profile->start_ns, &reader->profile->end_ns);
    return tag->status;
}

static int start_section(Reader *reader, Tag *tag)
{
    const Element *sections = reader->open[reader->depth - 1].element->children;
    if (reader->open[reader->depth].element != &sections[reader->sections_read++])
        return ERROR(tag->error, -EBADMSG,
                     "Profile must hold SampleInfo, SymbolDataList and ProcessList, in this order");
    return 0;
}

static void read_step(Tag *tag, Source *source)
{
    source->step_seconds = (uint32_t)tag_number_or(tag, "stepSeconds", UINT32_MAX, 0);
    if (!tag_optional(tag, "peak").data)
        return;
    source->peak_ns = tag_time_ns(tag, "peak");
    if (source->step_seconds == 0 || source->peak_ns % NS_PER_S != 0)
        tag_reject(tag, "peak", "a whole second of a step");
}

/* A later version may know more languages. */
static Languages read_runtimes(Slice list)
{
    Languages runtimes = 0;
    for (Slice word; list.data && (word = slice_take_word(&list)).size > 0;)
        runtimes |= 1U << language_find(word.data, word.size);
    return runtimes & LANGUAGES_ALL;
}

static int start_source(Reader *reader, Tag *tag)
{
    Source source = {0};
    source.host = optional_text(reader, tag, "host");
    source.machine_id = optional_text(reader, tag, "machineId");
    source.boot_id = optional_text(reader, tag, "bootId");
    source.kernel = optional_text(reader, tag, "kernel");
    source.arch = optional_text(reader, tag, "arch");
    source.cpus_without_counter = optional_text(reader, tag, "cpusWithoutCounter");
    read_span(tag, &source.start_ns, &source.end_ns);
    read_step(tag, &source);
    source.runtimes = read_runtimes(tag_optional(tag, "runtimes"));
    Slice reduced = tag_optional(tag, "reduced");
    if (reduced.data)
        source.reduced = slice_is(reduced, "stacks") ? REDUCED_STACKS : REDUCED_DETAIL;
    source.budget_level = (BudgetLevel)tag_number_or(tag, "budgetLevel", BUDGET_LEVEL_MAX, 0);

    reader->source = (uint32_t)reader->profile->sources.count;
    TRY(define_numeric_id(&reader->sources, tag, reader->source));
    TRY(waiting_read_source(reader, tag));
    return VEC_PUSH(&reader->profile->sources, source);
}

static int start_label(Reader *reader, Tag *tag)
{
    Label label = {.source = reader->source};
    label.key = required_text(reader, tag, "key");
    label.value = required_text(reader, tag, "value");
    TRY(tag->status);
    return VEC_PUSH(&reader->profile->labels, label);
}

static int start_event(Reader *reader, Tag *tag)
{
    if (reader->events.entries.count >= XML_EVENTS_MAX)
        return ERROR(tag->error, -EFBIG, "it has more than the limit of %d events", XML_EVENTS_MAX);
    ProfileEvent event = {0};
    event.name = required_text(reader, tag, "name");
    event.unit = required_text(reader, tag, "unit");
    event.frequency_hz = tag_number_or(tag, "frequency", UINT64_MAX, 0);
    event.period = tag_number_or(tag, "period", UINT64_MAX, 0);
    reader->event = TRY(profile_add_event(reader->profile, &event));
    return define_numeric_id(&reader->events, tag, reader->event);
}

static int start_cpu(Reader *reader, Tag *tag)
{
    CpuCount cpu = {.event = reader->event};
    cpu.source = find_numeric_id(&reader->sources, tag, "source");
    cpu.cpu = (uint32_t)tag_number_or(tag, "id", INT32_MAX, (uint32_t)CPU_ANY);
    cpu.pmc = (uint32_t)tag_number_or(tag, "pmc", UINT32_MAX, 0);
    cpu.samples = tag_number(tag, "samples", INT64_MAX);
    cpu.lost = tag_number(tag, "lost", INT64_MAX);
    cpu.throttled = tag_number(tag, "throttled", INT64_MAX);
    TRY(tag->status);
    TRY(profile_add_cpu(reader->profile, &cpu));
    return 0;
}

static int start_loss(Reader *reader, Tag *tag)
{
    Loss loss = {.key.event = reader->event};
    loss.key.source = find_numeric_id(&reader->sources, tag, "source");
    TRY(loss_read(reader->profile, tag, &loss));
    TRY(profile_add_loss(reader->profile, &loss));
    return 0;
}

static int end_header(Reader *reader, Error *error)
{
    if (reader->profile->sources.count == 0)
        return ERROR(error, -EBADMSG, "SampleInfo has no Source");
    TRY(waiting_finish_header(reader));
    return reader->mode == READ_HEADER ? SAX_STOP : 0;
}

/* SymbolDataList: the code. */

static bool is_same_text(const Catalog *catalog, StringId id, Slice text)
{
    return text.data ? slice_is(text, catalog_text(catalog, id)) : id == 0;
}

/* Returns the module's position. Symbols come module by module, so it is mostly the last one. */
static int read_module(Reader *reader, Tag *tag, const char *name_attribute)
{
    Catalog *catalog = &reader->profile->catalog;
    Slice name = tag_required(tag, name_attribute);
    Slice build_id = tag_optional(tag, "buildId");
    TRY(tag->status);
    size_t count = catalog->modules.count;
    if (count > 0 && is_same_text(catalog, catalog->modules.items[count - 1].name, name) &&
        is_same_text(catalog, catalog->modules.items[count - 1].build_id, build_id))
        return (int)count - 1;

    const char *name_text = catalog_text(catalog, intern(reader, tag, name));
    const char *build_id_text = catalog_text(catalog, intern(reader, tag, build_id));
    TRY(tag->status);
    return catalog_add_module(catalog, name_text, build_id_text);
}

static int start_symbol_data(Reader *reader, Tag *tag)
{
    Slice id = tag_word(tag, "id");
    Symbol symbol = {0};
    symbol.name = required_text(reader, tag, "name");
    symbol.linkage_name = optional_text(reader, tag, "linkageName");
    symbol.file = optional_text(reader, tag, "file");
    symbol.line = source_line(tag);
    symbol.address = tag_address(tag, "address");
    symbol.size = tag_number(tag, "size", UINT64_MAX);
    symbol.resolved = tag_boolean_or(tag, "resolved", true);
    symbol.module = TRY(read_module(reader, tag, "module"));
    Slice runtime = tag_optional(tag, "runtime");
    catalog_mark_runtime(&reader->profile->catalog, symbol.module,
                         language_find(runtime.data, runtime.size));

    reader->symbol = TRY(catalog_add_symbol(&reader->profile->catalog, &symbol));
    set_scope(reader, (SumScope){SUM_SYMBOL_DATA, {reader->symbol}});
    return ids_add(&reader->symbols, id, reader->symbol, tag->error);
}

static void add_digits(Reader *reader, Slice text)
{
    buffer_append(&reader->digits, text.data, text.size);
}

/* Decodes the digits in place. */
static int end_bytes(Reader *reader, Error *error)
{
    Catalog *catalog = &reader->profile->catalog;
    CLEANUP(buffer_deinit) Buffer code = TAKE(reader->digits);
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
    uint64_t size = catalog->symbols.items[reader->symbol].size;
    if (digits % 2 != 0 || digits / 2 != size)
        return ERROR(error, -EBADMSG, "Bytes has %zu digits, but its symbol has %" PRIu64 " bytes",
                     digits, size);
    return catalog_set_code(catalog, reader->symbol, code.data);
}

static int start_line(Reader *reader, Tag *tag)
{
    StringId file = optional_text(reader, tag, "file");
    if (file == reader->profile->catalog.symbols.items[reader->symbol].file)
        file = 0;
    set_scope(reader, (SumScope){SUM_LINE, {reader->symbol, file, source_line(tag)}});
    return tag->status;
}

static int start_location(Reader *reader, Tag *tag)
{
    Slice id = tag_word(tag, "id");
    reader->location = (Location){.symbol = reader->symbol};
    reader->location.offset = tag_number(tag, "offset", UINT64_MAX);
    reader->location.file = optional_text(reader, tag, "file");
    reader->location.line = source_line(tag);
    TRY(tag->status);
    set_scope(reader, (SumScope){.level = SUM_TICK});
    buffer_truncate(&reader->location_number, 0);
    buffer_append(&reader->location_number, id.data, id.size);
    return buffer_status(&reader->location_number);
}

static int start_inlined(Reader *reader, Tag *tag)
{
    Inlined inlined = {0};
    inlined.name = required_text(reader, tag, "name");
    inlined.file = optional_text(reader, tag, "file");
    inlined.line = source_line(tag);
    if (reader->location.inlined_count < INLINED_MAX)
        reader->inlined[reader->location.inlined_count++] = inlined;
    return tag->status;
}

static int end_location(Reader *reader, Ids *ids, Error *error)
{
    uint32_t location =
        TRY(catalog_add_location(&reader->profile->catalog, &reader->location, reader->inlined));
    VEC_FOREACH (sum, &reader->tick_sums) {
        sum->key.scope.of[0] = location;
        TRY(stated_sums_add(&reader->sums, sum));
    }
    reader->tick_sums.count = 0;
    return ids_add(ids, (Slice){reader->location_number.data, reader->location_number.size},
                   location, error);
}

static int end_tick(Reader *reader, Error *error)
{
    return end_location(reader, &reader->ticks, error);
}

static int end_call_site(Reader *reader, Error *error)
{
    return end_location(reader, &reader->call_sites, error);
}

/* ProcessList: who ran the code, and with which stacks. */

static int start_process(Reader *reader, Tag *tag)
{
    Process process = {0};
    process.source = find_numeric_id(&reader->sources, tag, "source");
    process.pid = (uint32_t)tag_number(tag, "pid", UINT32_MAX);
    process.name = optional_text(reader, tag, "name");
    process.exe = optional_text(reader, tag, "exe");
    reader->cgroup = optional_text(reader, tag, "cgroup");
    if (tag_optional(tag, "started").data)
        process.started_ns = tag_time_ns(tag, "started");
    lineage_read(reader, tag, &process);
    uint32_t merged = (uint32_t)tag_number_or(tag, "merged", UINT32_MAX, 0);
    if (merged > 0 && process.pid != PID_MERGED)
        tag_reject(tag, "pid", "2147483647, as that of merged processes is");
    TRY(tag->status);
    reader->source = process.source;
    reader->process = TRY(profile_add_process(reader->profile, &process));
    reader->profile->processes.items[reader->process].merged = merged; /* each cgroup repeats it */
    set_scope(reader, (SumScope){SUM_PROCESS, {reader->process, 0, reader->cgroup}});
    return 0;
}

static int start_thread(Reader *reader, Tag *tag)
{
    Thread thread = {.process = reader->process};
    thread.tid = (uint32_t)tag_number(tag, "tid", UINT32_MAX);
    thread.name = optional_text(reader, tag, "name");
    TRY(tag->status);
    reader->thread = TRY(profile_add_thread(reader->profile, &thread));
    set_scope(reader, (SumScope){SUM_THREAD, {reader->thread, 0, reader->cgroup}});
    return 0;
}

static int start_module(Reader *reader, Tag *tag)
{
    uint32_t module = TRY(read_module(reader, tag, "name"));
    set_scope(reader, (SumScope){SUM_MODULE, {reader->thread, module, reader->cgroup}});
    return 0;
}

static int start_symbol(Reader *reader, Tag *tag)
{
    Slice id = tag_word(tag, "refid");
    TRY(tag->status);
    uint32_t symbol = TRY(ids_find(&reader->symbols, id, tag->error));
    uint32_t module = reader->open[reader->depth - 1].scope.of[1];
    if (reader->profile->catalog.symbols.items[symbol].module != module)
        return ERROR(tag->error, -EBADMSG, "Symbol %.*s belongs to another Module",
                     SLICE_SHOWN(id));
    set_scope(reader, (SumScope){SUM_SYMBOL, {reader->thread, symbol, reader->cgroup}});
    return 0;
}

static int start_stack(Reader *reader, Tag *tag)
{
    Slice ids = tag_required(tag, "frames");
    bool truncated = tag_boolean_or(tag, "truncated", false);
    TRY(tag->status);

    U32Vec *frames = &reader->frames;
    frames->count = 0;
    uint32_t leaf = TRY(ids_find(&reader->ticks, slice_take_word(&ids), tag->error));
    TRY(VEC_PUSH(frames, leaf));
    TRY(ids_find_all(&reader->call_sites, ids, frames, tag->error));
    reader->stack =
        TRY(profile_add_stack(reader->profile, frames->items, frames->count, truncated));
    return 0;
}

/* Count: the samples themselves under a Stack, and a sum of them anywhere else. */

static SumKey read_series(Reader *reader, Tag *tag)
{
    SumKey key = {.scope = reader->open[reader->depth].scope};
    key.event = find_numeric_id(&reader->events, tag, "event");
    key.cpu = (int32_t)tag_number_or(tag, "cpu", INT32_MAX, (uint64_t)CPU_ANY);
    return key;
}

static int start_sum(Reader *reader, Tag *tag)
{
    StatedSum sum = {.key = read_series(reader, tag), .line = tag->line};
    sum.count = count_read(tag);
    TRY(tag->status);
    if (sum.key.scope.level == SUM_TICK)
        return VEC_PUSH(&reader->tick_sums, sum);
    return stated_sums_add(&reader->sums, &sum);
}

static int start_stack_count(Reader *reader, Tag *tag)
{
    SumKey series = read_series(reader, tag);
    EntryKey key = {reader->thread, reader->stack, series.event, series.cpu,
                    .cgroup = reader->cgroup};
    return entry_read(reader, tag, &key);
}

/* clang-format off */
#define CHILDREN(...) .children = (const Element[]){__VA_ARGS__, {0}}
#define SUM {"Count", start_sum, .from_mode = CHECK_SUMS}
#define USAGE {"Usage", .start = usage_start}
#define SAMPLE_INFO {"SampleInfo", .from_mode = CHECK_SUMS, CHILDREN(SUM)}

const Element xml_document = {CHILDREN(
    {"Profile", start_profile, CHILDREN(
        {"SampleInfo", start_section, end_header, CHILDREN(
            {"Source", start_source, CHILDREN(
                {"Label", .start = start_label},
                {"WaitLoss", .start = waiting_start_loss},
                {"Machine", usage_start_machine, .from_mode = READ_STACKS, CHILDREN(USAGE)},
                {"CgroupList", .from_mode = READ_STACKS, CHILDREN(
                    {"Cgroup", usage_start_cgroup, CHILDREN(USAGE)})})},
            {"Event", start_event, CHILDREN(
                {"Cpu", .start = start_cpu},
                {"Loss", .start = start_loss})},
            SUM)},
        {"SymbolDataList", start_section, CHILDREN(
            {"SymbolData", start_symbol_data, CHILDREN(
                SAMPLE_INFO,
                {"Bytes", .text = add_digits, .end = end_bytes},
                {"LineNumberList", .from_mode = CHECK_SUMS, CHILDREN(
                    {"LineNumber", start_line, CHILDREN(SUM)})},
                {"VmaOffsetTickList", CHILDREN(
                    {"VmaOffsetTick", start_location, end_tick, CHILDREN(
                        {"Inlined", .start = start_inlined},
                        SUM)})},
                {"CallSiteList", CHILDREN(
                    {"CallSite", start_location, end_call_site, CHILDREN(
                        {"Inlined", .start = start_inlined})})})})},
        {"ProcessList", start_section, CHILDREN(
            {"Process", start_process, CHILDREN(
                SAMPLE_INFO,
                {"Thread", start_thread, CHILDREN(
                    SAMPLE_INFO,
                    {"Module", start_module, .from_mode = CHECK_SUMS, CHILDREN(
                        SAMPLE_INFO,
                        {"Symbol", start_symbol, CHILDREN(SAMPLE_INFO)})},
                    {"StackList", CHILDREN(
                        {"Stack", start_stack, CHILDREN(
                            {"Count", .start = start_stack_count})})},
                    {"WaitList", CHILDREN({"Wait", .start = waiting_start_wait})})},
                {"UsageList", usage_start_process, CHILDREN(USAGE)})})})})};
/* clang-format on */

#include "export/formats/opreport.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/base/text.h"
#include "export/formats/display-name.h"
#include "export/formats/opreport-cells.h"
#include "export/xml/text-writer.h"

/* One `detaildata`: the samples at one address, in one binary or thread. */
typedef struct Detail {
    uint32_t symbol_id, id;
    CellRange cells;
} Detail;

typedef struct Writer {
    const Profile *profile;
    const OpreportOptions *options;
    XmlTextWriter *out;
    Cells cells;
    U32Vec symbol_ids;    /* by symbol, plus one */
    U32Vec symbols;       /* by id */
    U32Vec detail_counts; /* by symbol */
    VEC(Detail) details;
    U64Vec sums; /* by class; all zero between uses */
} Writer;

static void writer_deinit(Writer *writer)
{
    cells_deinit(&writer->cells);
    VEC_DEINIT(&writer->symbol_ids);
    VEC_DEINIT(&writer->symbols);
    VEC_DEINIT(&writer->detail_counts);
    VEC_DEINIT(&writer->details);
    VEC_DEINIT(&writer->sums);
}

/* For attributes whose type is an XML name. */
static int write_name(XmlTextWriter *out, const char *attribute, const char *text)
{
    CLEANUP(buffer_deinit) Buffer name = {0};
    buffer_append_text(&name, isascii(*text) && isalpha(*text) ? "" : "_");
    for (; *text; text++)
        buffer_append_byte(&name, isascii(*text) && (isalnum(*text) || *text == '-') ? *text : '_');
    xml_attribute(out, attribute, buffer_text(&name));
    return buffer_status(&name);
}

/* The schema's hexBinary takes an even number of digits. */
static void write_address(XmlTextWriter *out, const char *name, uint64_t address)
{
    xml_format(out, name, "%0*" PRIx64, address > UINT32_MAX ? 16 : 8, address);
}

static void write_source_line(Writer *writer, StringId file, uint32_t line)
{
    xml_optional_attribute(writer->out, "file", profile_text(writer->profile, file));
    xml_optional_number(writer->out, "line", line);
}

static void write_counts(Writer *writer, CellRange range, CellKind kind)
{
    uint64_t *sums = writer->sums.items;
    for (const Cell *cell = range.first; cell < range.end; cell++)
        if (cell->key.kind == kind)
            sums[cell->key.class_id] += cell->samples;

    for (size_t i = 0; i < writer->sums.count; i++) {
        if (sums[i] == 0)
            continue;
        xml_start(writer->out, "count");
        if (writer->sums.count > 1)
            xml_format(writer->out, "class", "c%zu", i);
        xml_content_number(writer->out, TAKE(sums[i]));
        xml_end(writer->out);
    }
}

static void start_module(Writer *writer, uint32_t symbol)
{
    const Catalog *catalog = &writer->profile->catalog;
    const Module *module = &catalog->modules.items[catalog->symbols.items[symbol].module];
    xml_start(writer->out, "module");
    xml_attribute(writer->out, "name", catalog_text(catalog, module->name));
}

static int start_symbol(Writer *writer, uint32_t symbol)
{
    uint32_t *id = &writer->symbol_ids.items[symbol];
    if (*id == 0) {
        TRY(VEC_PUSH(&writer->symbols, symbol));
        *id = writer->symbols.count;
    }
    xml_start(writer->out, "symbol");
    xml_number(writer->out, "idref", *id - 1);
    return 0;
}

/* As in OProfile's files, each caller or callee of a library's symbol is wrapped in its module. */
static int write_call(Writer *writer, CellRange range, CellKind kind)
{
    const CellKey *key = &range.first->key;
    uint32_t symbol = kind == CELL_OWN ? key->symbol : key->other;
    if (key->module != 0)
        start_module(writer, symbol);
    TRY(start_symbol(writer, symbol));
    if (kind == CELL_OWN)
        xml_attribute(writer->out, "self", "true");
    write_counts(writer, range, kind);
    xml_end(writer->out);
    if (key->module != 0)
        xml_end(writer->out);
    return 0;
}

/* The callees end with the symbol itself. */
static int write_calls(Writer *writer, CellRange symbol, CellKind kind)
{
    xml_start(writer->out, kind == CELL_CALLER ? "callers" : "callees");
    CELLS_FOREACH (run, symbol, other)
        if (run.first->key.kind == kind)
            TRY(write_call(writer, run, kind));
    if (kind == CELL_CALLEE)
        TRY(write_call(writer, symbol, CELL_OWN));
    xml_end(writer->out);
    return 0;
}

/* Notes the details for the table at the end, and writes which of them are this symbol's. */
static int write_detail_range(Writer *writer, CellRange range)
{
    uint32_t symbol = range.first->key.symbol;
    uint32_t *count = &writer->detail_counts.items[symbol];
    uint32_t first = *count;
    CELLS_FOREACH (run, range, other)
        if (run.first->key.kind == CELL_OWN)
            TRY(VEC_PUSH(&writer->details,
                         (Detail){writer->symbol_ids.items[symbol] - 1, (*count)++, run}));
    if (*count > first) {
        xml_number(writer->out, "detaillo", first);
        xml_number(writer->out, "detailhi", *count - 1);
    }
    return 0;
}

static int write_symbol(Writer *writer, CellRange range)
{
    TRY(start_symbol(writer, range.first->key.symbol));
    if (writer->options->details)
        TRY(write_detail_range(writer, range));
    if (writer->options->call_graph) {
        TRY(write_calls(writer, range, CELL_CALLER));
        TRY(write_calls(writer, range, CELL_CALLEE));
    }
    write_counts(writer, range, CELL_OWN);
    xml_end(writer->out);
    return 0;
}

/* A binary stands for its own module, and its count leaves the other modules out. */
static int write_modules(Writer *writer, CellRange range)
{
    CELLS_FOREACH (in_module, range, module) {
        bool is_binary = in_module.first->key.module == 0;
        if (!is_binary)
            start_module(writer, in_module.first->key.symbol);
        write_counts(writer, in_module, CELL_OWN);
        CELLS_FOREACH (in_symbol, in_module, symbol)
            TRY(write_symbol(writer, in_symbol));
        if (!is_binary)
            xml_end(writer->out);
    }
    return 0;
}

static int write_binary(Writer *writer, const Process *process, CellRange range)
{
    xml_start(writer->out, "binary");
    xml_attribute(writer->out, "name", cells_binary_name(writer->profile, process));
    TRY(write_modules(writer, range));
    xml_end(writer->out);
    return 0;
}

static int write_process(Writer *writer, const Process *process, CellRange range)
{
    xml_start(writer->out, "process");
    xml_number(writer->out, "pid", process->pid);
    xml_attribute(writer->out, "name", cells_binary_name(writer->profile, process));
    write_counts(writer, range, CELL_OWN);
    CELLS_FOREACH (in_thread, range, thread) {
        const Thread *thread = &writer->profile->threads.items[in_thread.first->key.thread];
        xml_start(writer->out, "thread");
        xml_number(writer->out, "tid", thread->tid);
        write_counts(writer, in_thread, CELL_OWN);
        TRY(write_modules(writer, in_thread));
        xml_end(writer->out);
    }
    xml_end(writer->out);
    return 0;
}

/* OProfile samples by period alone, so one that varied is given as its mean. */
static uint64_t setup_count(const Profile *profile, uint32_t event)
{
    Count total = {0};
    VEC_FOREACH (entry, &profile->entries)
        if (entry->key.event == event)
            count_add(&total, entry->count);
    return total.samples > 0 ? total.weight / total.samples : profile->events.items[event].period;
}

static int write_setup(Writer *writer)
{
    const Profile *profile = writer->profile;
    xml_start(writer->out, "setup");
    for (size_t i = 0; i < profile->events.count; i++) {
        const char *name = profile_text(profile, profile->events.items[i].name);
        xml_start(writer->out, "eventsetup");
        xml_number(writer->out, "id", i);
        TRY(write_name(writer->out, "eventname", name));
        xml_number(writer->out, "unitmask", 0);
        xml_number(writer->out, "setupcount", setup_count(profile, i));
        xml_end(writer->out);
    }
    xml_end(writer->out);
    return 0;
}

static void write_classes(Writer *writer)
{
    uint32_t cpu_count = writer->cells.cpu_count;
    xml_start(writer->out, "classes");
    for (uint32_t i = 0; i < writer->cells.class_count; i++) {
        xml_start(writer->out, "class");
        xml_format(writer->out, "name", "c%" PRIu32, i);
        if (cpu_count > 0)
            xml_number(writer->out, "cpu", i % cpu_count);
        if (writer->profile->events.count > 1)
            xml_number(writer->out, "event", i / MAX(cpu_count, 1));
        xml_end(writer->out);
    }
    xml_end(writer->out);
}

/* A snapshot does not hold the processor's model or speed. */
static int start_profile(Writer *writer)
{
    const OpreportOptions *options = writer->options;
    const char *arch = profile_text(writer->profile, writer->profile->sources.items[0].arch);
    XmlTextWriter *out = writer->out;
    xml_start(out, "profile");
    xml_attribute(out, "schemaversion", "3.1");
    TRY(write_name(out, "cputype", text_equal(arch, "x86_64") ? "x86-64" : arch));
    xml_attribute(out, "processor", "generic");
    xml_optional_number(out, "separatedcpus", writer->cells.cpu_count);
    xml_number(out, "mhz", 0);
    xml_format(out, "title", "opreport -X -l -g%s%s", options->details ? " -d" : "",
               options->call_graph ? " -c" : "");

    xml_start(out, "options");
    xml_attribute(out, "debuginfo", "true");
    if (options->details)
        xml_attribute(out, "details", "true");
    xml_end(out);
    TRY(write_setup(writer));
    if (writer->cells.class_count > 1)
        write_classes(writer);
    return 0;
}

static const Symbol *symbol_by_id(const Writer *writer, size_t id)
{
    return &writer->profile->catalog.symbols.items[writer->symbols.items[id]];
}

static void write_symbol_table(Writer *writer)
{
    xml_start(writer->out, "symboltable");
    for (size_t id = 0; id < writer->symbols.count; id++) {
        const Symbol *symbol = symbol_by_id(writer, id);
        xml_start(writer->out, "symboldata");
        xml_number(writer->out, "id", id);
        xml_attribute(writer->out, "name", profile_text(writer->profile, symbol->name));
        write_source_line(writer, symbol->file, symbol->line);
        write_address(writer->out, "startingaddr", symbol->address);
        xml_end(writer->out);
    }
    xml_end(writer->out);
}

static int compare_details(const void *left, const void *right)
{
    const Detail *a = left, *b = right;
    return COMPARE(a->symbol_id, b->symbol_id) ?: COMPARE(a->id, b->id);
}

static void write_detail(Writer *writer, const Detail *detail)
{
    const Catalog *catalog = &writer->profile->catalog;
    const Symbol *symbol = symbol_by_id(writer, detail->symbol_id);
    Frame frame = location_frame(catalog, detail->cells.first->key.other, 0);
    xml_start(writer->out, "detaildata");
    xml_number(writer->out, "id", detail->id);
    write_address(writer->out, "vmaoffset",
                  symbol->address + catalog->locations.items[frame.location].offset);
    write_source_line(writer, frame.file == symbol->file ? 0 : frame.file, frame.line);
    write_counts(writer, detail->cells, CELL_OWN);
    xml_end(writer->out);
}

static void write_detail_table(Writer *writer)
{
    VEC_SORT(&writer->details, compare_details);
    xml_start(writer->out, "detailtable");
    VEC_FOREACH (detail, &writer->details) {
        if (detail->id == 0) {
            xml_start(writer->out, "symboldetails");
            xml_number(writer->out, "id", detail->symbol_id);
        }
        write_detail(writer, detail);
        if (detail->id + 1 == writer->detail_counts.items[detail->cells.first->key.symbol])
            xml_end(writer->out);
    }
    xml_end(writer->out);
}

static void write_bytes_table(Writer *writer)
{
    size_t written = 0; /* the schema has no empty table */
    for (size_t id = 0; id < writer->symbols.count; id++) {
        const Symbol *symbol = symbol_by_id(writer, id);
        if (!symbol->code)
            continue;
        if (written++ == 0)
            xml_start(writer->out, "bytestable");
        xml_start(writer->out, "bytes");
        xml_number(writer->out, "id", id);
        xml_content_hex(writer->out, symbol->code, symbol->size);
        xml_end(writer->out);
    }
    if (written > 0)
        xml_end(writer->out);
}

static int write_groups(Writer *writer)
{
    const Cells *cells = &writer->cells;
    CellRange all = {cells->list.items, cells->list.items + cells->list.count};
    CELLS_FOREACH (run, all, group) {
        uint32_t position = cells->group_processes.items[run.first->key.group];
        const Process *process = &writer->profile->processes.items[position];
        TRY(writer->options->by_process ? write_process(writer, process, run)
                                        : write_binary(writer, process, run));
    }
    return 0;
}

int opreport_write(const Profile *profile, const OpreportOptions *options, OutputStream *stream)
{
    CLEANUP(xml_text_writer_deinit) XmlTextWriter out = {0};
    CLEANUP(writer_deinit) Writer writer = {profile, options, .out = &out};
    TRY(cells_build(&writer.cells, profile, options->by_process, options->call_graph));
    TRY(VEC_EXTEND(&writer.symbol_ids, profile->catalog.symbols.count));
    TRY(VEC_EXTEND(&writer.detail_counts, profile->catalog.symbols.count));
    TRY(VEC_EXTEND(&writer.sums, writer.cells.class_count));

    TRY(xml_text_writer_init(&out, stream));
    xml_break_all_lines(&out);
    TRY(start_profile(&writer));
    TRY(write_groups(&writer));
    write_symbol_table(&writer);
    if (options->details) {
        write_detail_table(&writer);
        write_bytes_table(&writer);
    }
    xml_end(&out);
    return xml_finish(&out);
}

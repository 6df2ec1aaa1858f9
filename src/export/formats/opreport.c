#include "export/formats/opreport.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/base/text.h"
#include "export/formats/naming.h"
#include "export/formats/opreport-cells.h"

/* One `detaildata`: the samples at one address, in one binary or thread. */
typedef struct Detail {
    uint32_t symbol_id, id;
    CellRange cells;
} Detail;

typedef struct Writer {
    const Profile *profile;
    const OpreportOptions *options;
    Outlet *outlet;
    Buffer *out;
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

static void put_attribute(Buffer *out, const char *name, const char *text)
{
    buffer_printf(out, " %s=\"", name);
    for (; *text; text++) {
        if (strchr("&<>\"", *text))
            buffer_printf(out, "&#%d;", *text);
        else
            buffer_append_byte(out, *text);
    }
    buffer_append_byte(out, '"');
}

/* For attributes whose type is an XML name. */
static void put_name_attribute(Buffer *out, const char *name, const char *text)
{
    buffer_printf(out, " %s=\"%s", name, isascii(*text) && isalpha(*text) ? "" : "_");
    for (; *text; text++)
        buffer_append_byte(out, isascii(*text) && (isalnum(*text) || *text == '-') ? *text : '_');
    buffer_append_byte(out, '"');
}

/* The schema's hexBinary takes an even number of digits. */
static void put_address(Buffer *out, const char *name, uint64_t address)
{
    buffer_printf(out, " %s=\"%0*" PRIx64 "\"", name, address > UINT32_MAX ? 16 : 8, address);
}

static void put_source(Writer *writer, StringId file, uint32_t line)
{
    if (file)
        put_attribute(writer->out, "file", profile_text(writer->profile, file));
    if (line > 0)
        buffer_printf(writer->out, " line=\"%" PRIu32 "\"", line);
}

static void put_counts(Writer *writer, CellRange range, CellKind kind)
{
    uint64_t *sums = writer->sums.items;
    for (const Cell *cell = range.first; cell < range.end; cell++)
        if (cell->key.kind == kind)
            sums[cell->key.class_id] += cell->samples;

    for (size_t i = 0; i < writer->sums.count; i++) {
        if (sums[i] == 0)
            continue;
        if (writer->sums.count > 1)
            buffer_printf(writer->out, "<count class=\"c%zu\">", i);
        else
            buffer_append_text(writer->out, "<count>");
        buffer_printf(writer->out, "%" PRIu64 "</count>\n", TAKE(sums[i]));
    }
}

static void open_module(Writer *writer, uint32_t symbol)
{
    const Catalog *catalog = &writer->profile->catalog;
    const Module *module = &catalog->modules.items[catalog->symbols.items[symbol].module];
    buffer_append_text(writer->out, "<module");
    put_attribute(writer->out, "name", catalog_text(catalog, module->name));
    buffer_append_text(writer->out, ">\n");
}

/* Leaves the tag open for attributes. */
static int start_symbol(Writer *writer, uint32_t symbol)
{
    uint32_t *id = &writer->symbol_ids.items[symbol];
    if (*id == 0) {
        TRY(VEC_PUSH(&writer->symbols, symbol));
        *id = writer->symbols.count;
    }
    buffer_printf(writer->out, "<symbol idref=\"%" PRIu32 "\"", *id - 1);
    return 0;
}

/* As in OProfile's files, the neighbours of a library's symbol each stand in their module. */
static int write_neighbour(Writer *writer, CellRange range, CellKind kind)
{
    const CellKey *key = &range.first->key;
    uint32_t symbol = kind == CELL_OWN ? key->symbol : key->other;
    if (key->module != 0)
        open_module(writer, symbol);
    TRY(start_symbol(writer, symbol));
    buffer_append_text(writer->out, kind == CELL_OWN ? " self=\"true\">\n" : ">\n");
    put_counts(writer, range, kind);
    buffer_append_text(writer->out, key->module != 0 ? "</symbol>\n</module>\n" : "</symbol>\n");
    return 0;
}

static int write_neighbours(Writer *writer, CellRange symbol, CellKind kind)
{
    CELLS_FOREACH (run, symbol, other)
        if (run.first->key.kind == kind)
            TRY(write_neighbour(writer, run, kind));
    return 0;
}

static int write_call_graph(Writer *writer, CellRange symbol)
{
    buffer_append_text(writer->out, "<callers>\n");
    TRY(write_neighbours(writer, symbol, CELL_CALLER));
    buffer_append_text(writer->out, "</callers>\n<callees>\n");
    TRY(write_neighbours(writer, symbol, CELL_CALLEE));
    TRY(write_neighbour(writer, symbol, CELL_OWN));
    buffer_append_text(writer->out, "</callees>\n");
    return 0;
}

/* Notes the details for the table at the end, and writes which of them are this symbol's. */
static int claim_details(Writer *writer, CellRange range)
{
    uint32_t symbol = range.first->key.symbol;
    uint32_t *count = &writer->detail_counts.items[symbol];
    uint32_t first = *count;
    CELLS_FOREACH (run, range, other)
        if (run.first->key.kind == CELL_OWN)
            TRY(VEC_PUSH(&writer->details,
                         (Detail){writer->symbol_ids.items[symbol] - 1, (*count)++, run}));
    if (*count > first)
        buffer_printf(writer->out, " detaillo=\"%" PRIu32 "\" detailhi=\"%" PRIu32 "\"", first,
                      *count - 1);
    return 0;
}

static int write_symbol(Writer *writer, CellRange range)
{
    TRY(start_symbol(writer, range.first->key.symbol));
    if (writer->options->details)
        TRY(claim_details(writer, range));
    buffer_append_text(writer->out, ">\n");
    if (writer->options->call_graph)
        TRY(write_call_graph(writer, range));
    put_counts(writer, range, CELL_OWN);
    buffer_append_text(writer->out, "</symbol>\n");
    return outlet_drain(writer->outlet);
}

/* A binary stands for its own module, and its count leaves the other modules out. */
static int write_modules(Writer *writer, CellRange range)
{
    CELLS_FOREACH (in_module, range, module) {
        bool is_binary = in_module.first->key.module == 0;
        if (!is_binary)
            open_module(writer, in_module.first->key.symbol);
        put_counts(writer, in_module, CELL_OWN);
        CELLS_FOREACH (in_symbol, in_module, symbol)
            TRY(write_symbol(writer, in_symbol));
        if (!is_binary)
            buffer_append_text(writer->out, "</module>\n");
    }
    return 0;
}

static int write_binary(Writer *writer, const Process *process, CellRange range)
{
    buffer_append_text(writer->out, "<binary");
    put_attribute(writer->out, "name", cells_binary_name(writer->profile, process));
    buffer_append_text(writer->out, ">\n");
    TRY(write_modules(writer, range));
    buffer_append_text(writer->out, "</binary>\n");
    return 0;
}

static int write_process(Writer *writer, const Process *process, CellRange range)
{
    buffer_printf(writer->out, "<process pid=\"%" PRIu32 "\"", process->pid);
    put_attribute(writer->out, "name", cells_binary_name(writer->profile, process));
    buffer_append_text(writer->out, ">\n");
    put_counts(writer, range, CELL_OWN);
    CELLS_FOREACH (in_thread, range, thread) {
        buffer_printf(writer->out, "<thread tid=\"%" PRIu32 "\">\n",
                      writer->profile->threads.items[in_thread.first->key.thread].tid);
        put_counts(writer, in_thread, CELL_OWN);
        TRY(write_modules(writer, in_thread));
        buffer_append_text(writer->out, "</thread>\n");
    }
    buffer_append_text(writer->out, "</process>\n");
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

static void write_setup(Writer *writer)
{
    const Profile *profile = writer->profile;
    buffer_append_text(writer->out, "<setup>\n");
    for (size_t i = 0; i < profile->events.count; i++) {
        buffer_printf(writer->out, "<eventsetup id=\"%zu\"", i);
        put_name_attribute(writer->out, "eventname",
                           profile_text(profile, profile->events.items[i].name));
        buffer_printf(writer->out, " unitmask=\"0\" setupcount=\"%" PRIu64 "\"/>\n",
                      setup_count(profile, i));
    }
    buffer_append_text(writer->out, "</setup>\n");
}

static void write_classes(Writer *writer)
{
    uint32_t cpu_count = writer->cells.cpu_count;
    buffer_append_text(writer->out, "<classes>\n");
    for (uint32_t i = 0; i < writer->cells.class_count; i++) {
        buffer_printf(writer->out, "<class name=\"c%" PRIu32 "\"", i);
        if (cpu_count > 0)
            buffer_printf(writer->out, " cpu=\"%" PRIu32 "\"", i % cpu_count);
        if (writer->profile->events.count > 1)
            buffer_printf(writer->out, " event=\"%" PRIu32 "\"", i / MAX(cpu_count, 1));
        buffer_append_text(writer->out, "/>\n");
    }
    buffer_append_text(writer->out, "</classes>\n");
}

/* A snapshot does not hold the processor's model or speed. */
static void write_heading(Writer *writer)
{
    const OpreportOptions *options = writer->options;
    const char *arch = profile_text(writer->profile, writer->profile->sources.items[0].arch);
    buffer_append_text(writer->out, "<?xml version=\"1.0\" ?>\n<profile schemaversion=\"3.1\"");
    put_name_attribute(writer->out, "cputype", text_equal(arch, "x86_64") ? "x86-64" : arch);
    buffer_append_text(writer->out, " processor=\"generic\"");
    if (writer->cells.cpu_count > 0)
        buffer_printf(writer->out, " separatedcpus=\"%" PRIu32 "\"", writer->cells.cpu_count);
    buffer_printf(writer->out, " mhz=\"0\" title=\"opreport -X -l -g%s%s\">\n",
                  options->details ? " -d" : "", options->call_graph ? " -c" : "");
    buffer_printf(writer->out, "<options debuginfo=\"true\"%s/>\n",
                  options->details ? " details=\"true\"" : "");
    write_setup(writer);
    if (writer->cells.class_count > 1)
        write_classes(writer);
}

static const Symbol *symbol_by_id(const Writer *writer, size_t id)
{
    return &writer->profile->catalog.symbols.items[writer->symbols.items[id]];
}

static int write_symbol_table(Writer *writer)
{
    buffer_append_text(writer->out, "<symboltable>\n");
    for (size_t id = 0; id < writer->symbols.count; id++) {
        const Symbol *symbol = symbol_by_id(writer, id);
        buffer_printf(writer->out, "<symboldata id=\"%zu\"", id);
        put_attribute(writer->out, "name", profile_text(writer->profile, symbol->name));
        put_source(writer, symbol->file, symbol->line);
        put_address(writer->out, "startingaddr", symbol->address);
        buffer_append_text(writer->out, "/>\n");
        TRY(outlet_drain(writer->outlet));
    }
    buffer_append_text(writer->out, "</symboltable>\n");
    return 0;
}

static int compare_details(const void *left, const void *right)
{
    const Detail *a = left, *b = right;
    return COMPARE(a->symbol_id, b->symbol_id) ?: COMPARE(a->id, b->id);
}

static void put_detail(Writer *writer, const Detail *detail)
{
    const Catalog *catalog = &writer->profile->catalog;
    const Symbol *symbol = symbol_by_id(writer, detail->symbol_id);
    Frame frame = location_frame(catalog, detail->cells.first->key.other, 0);
    buffer_printf(writer->out, "<detaildata id=\"%" PRIu32 "\"", detail->id);
    put_address(writer->out, "vmaoffset",
                symbol->address + catalog->locations.items[frame.location].offset);
    put_source(writer, frame.file == symbol->file ? 0 : frame.file, frame.line);
    buffer_append_text(writer->out, ">\n");
    put_counts(writer, detail->cells, CELL_OWN);
    buffer_append_text(writer->out, "</detaildata>\n");
}

static int write_detail_table(Writer *writer)
{
    VEC_SORT(&writer->details, compare_details);
    buffer_append_text(writer->out, "<detailtable>\n");
    VEC_FOREACH (detail, &writer->details) {
        if (detail->id == 0)
            buffer_printf(writer->out, "<symboldetails id=\"%" PRIu32 "\">\n", detail->symbol_id);
        put_detail(writer, detail);
        if (detail->id + 1 == writer->detail_counts.items[detail->cells.first->key.symbol])
            buffer_append_text(writer->out, "</symboldetails>\n");
        TRY(outlet_drain(writer->outlet));
    }
    buffer_append_text(writer->out, "</detailtable>\n");
    return 0;
}

static int write_bytes_table(Writer *writer)
{
    bool opened = false; /* the schema has no empty table */
    for (size_t id = 0; id < writer->symbols.count; id++) {
        const Symbol *symbol = symbol_by_id(writer, id);
        if (!symbol->code)
            continue;
        buffer_printf(writer->out, "%s<bytes id=\"%zu\">", opened ? "" : "<bytestable>\n", id);
        opened = true;
        for (uint64_t i = 0; i < symbol->size; i++) {
            buffer_append_byte(writer->out, "0123456789ABCDEF"[symbol->code[i] >> 4]);
            buffer_append_byte(writer->out, "0123456789ABCDEF"[symbol->code[i] & 0xf]);
        }
        buffer_append_text(writer->out, "</bytes>\n");
        TRY(outlet_drain(writer->outlet));
    }
    buffer_append_text(writer->out, opened ? "</bytestable>\n" : "");
    return 0;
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

int opreport_write(const Profile *profile, const OpreportOptions *options, Outlet *outlet)
{
    CLEANUP(writer_deinit) Writer writer = {profile, options, outlet, .out = &outlet->text};
    TRY(cells_build(&writer.cells, profile, options));
    TRY(VEC_EXTEND(&writer.symbol_ids, profile->catalog.symbols.count));
    TRY(VEC_EXTEND(&writer.detail_counts, profile->catalog.symbols.count));
    TRY(VEC_EXTEND(&writer.sums, writer.cells.class_count));

    write_heading(&writer);
    TRY(write_groups(&writer));
    TRY(write_symbol_table(&writer));
    if (options->details) {
        TRY(write_detail_table(&writer));
        TRY(write_bytes_table(&writer));
    }
    buffer_append_text(writer.out, "</profile>\n");
    return outlet_drain(outlet);
}

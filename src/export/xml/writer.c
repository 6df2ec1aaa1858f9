#include "export/xml/writer.h"

#include "export/xml/entry.h"
#include "export/xml/lineage.h"
#include "export/xml/loss.h"
#include "export/xml/usage.h"
#include "export/xml/waiting.h"

/*
 * A profile with more entries is compressed for speed, as someone is waiting for it. Scheduled
 * snapshots, which are kept for days, have several times fewer.
 */
enum { LARGE_ENTRIES = 16000 };

static void writer_deinit(Writer *writer)
{
    layout_deinit(&writer->layout);
    VEC_DEINIT(&writer->sums);
    VEC_DEINIT(&writer->used_series);
}

static void write_source_line(Writer *writer, StringId file, uint32_t line)
{
    write_optional_text(writer, "file", file);
    xml_optional_number(writer->out, "line", line);
}

/* A Count is numbers alone, so it goes into the run. This leaves its last attribute open. */
static void start_count(Writer *writer, const EntryKey *key)
{
    xml_run_number(writer->out, "<Count event=\"", writer->layout.event_ids.items[key->event]);
    if (key->cpu != CPU_ANY)
        xml_run_number(writer->out, NEXT("cpu"), (uint64_t)key->cpu);
}

static void end_count(XmlTextWriter *out)
{
    xml_run_text(out, "\"/>");
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Adds the sums of the rows to the run: one Count for each event and CPU. */
static void add_counts(Writer *writer, Rows rows)
{
    VEC_FOREACH (row, &rows) {
        ProfileEntry *sum = &writer->sums.items[row->field[ROW_SERIES]];
        if (sum->count.samples == 0) {
            writer->used_series.items[writer->used_series.count++] = row->field[ROW_SERIES];
            sum->key = row->entry->key;
        }
        count_add(&sum->count, row->entry->count);
    }
    VEC_SORT(&writer->used_series, compare_numbers);
    VEC_FOREACH (series, &writer->used_series) {
        ProfileEntry sum = TAKE(writer->sums.items[*series]);
        start_count(writer, &sum.key);
        count_write(writer->out, sum.count);
        end_count(writer->out);
    }
    writer->used_series.count = 0;
}

static void write_counts(Writer *writer, Rows rows)
{
    if (rows.count > 0)
        xml_run_content(writer->out);
    add_counts(writer, rows);
}

static void write_sample_info(Writer *writer, Rows rows)
{
    xml_run_content(writer->out);
    xml_run_text(writer->out, rows.count > 0 ? "<SampleInfo>" : "<SampleInfo/>");
    add_counts(writer, rows);
    xml_run_text(writer->out, rows.count > 0 ? "</SampleInfo>" : "");
}

/* The header: where and how the samples were taken. */

static void write_labels(Writer *writer, uint32_t source)
{
    VEC_FOREACH (label, &writer->profile->labels) {
        if (label->source != source)
            continue;
        xml_start_on_new_line(writer->out, "Label");
        write_text(writer, "key", label->key);
        write_text(writer, "value", label->value);
        xml_end(writer->out);
    }
}

static void write_runtimes(XmlTextWriter *out, Languages runtimes)
{
    CLEANUP(buffer_deinit) Buffer list = {0};
    for (Language language = LANGUAGE_NONE + 1; language < LANGUAGE_COUNT; language++)
        if (languages_have(runtimes, language))
            buffer_printf(&list, "%s%s", list.size > 0 ? " " : "", language_name(language));
    xml_optional_attribute(out, "runtimes", buffer_text(&list));
}

static void write_source(Writer *writer, uint32_t position)
{
    static const char *const reductions[] = {"", "stacks", "detail"};
    const Source *source = &writer->profile->sources.items[position];
    XmlTextWriter *out = writer->out;
    xml_start_on_new_line(out, "Source");
    xml_number(out, "id", position);
    write_optional_text(writer, "host", source->host);
    write_optional_text(writer, "machineId", source->machine_id);
    write_optional_text(writer, "bootId", source->boot_id);
    write_optional_text(writer, "kernel", source->kernel);
    write_optional_text(writer, "arch", source->arch);
    write_time(writer, "start", source->start_ns);
    write_time(writer, "end", source->end_ns);
    xml_optional_attribute(out, "reduced", reductions[source->reduced]);
    xml_optional_number(out, "budgetLevel", source->budget_level);
    write_optional_text(writer, "cpusWithoutCounter", source->cpus_without_counter);
    xml_optional_number(out, "stepSeconds", source->step_seconds);
    if (source->peak_ns > 0)
        write_time(writer, "peak", source->peak_ns);
    write_runtimes(out, source->runtimes);
    waiting_write_source(writer, position);
    write_labels(writer, position);
    waiting_write_losses(writer, position);
    usage_write_source(writer, position);
    xml_end(out);
}

static void write_cpu(XmlTextWriter *out, const CpuCount *cpu)
{
    bool known = cpu->cpu != (uint32_t)CPU_ANY;
    xml_start_on_new_line(out, "Cpu");
    if (known)
        xml_number(out, "id", cpu->cpu);
    xml_number(out, "source", cpu->source);
    if (known)
        xml_number(out, "pmc", cpu->pmc);
    xml_number(out, "samples", cpu->samples);
    xml_number(out, "lost", cpu->lost);
    xml_number(out, "throttled", cpu->throttled);
    xml_end(out);
}

static void write_loss(XmlTextWriter *out, const Loss *loss)
{
    xml_start_on_new_line(out, "Loss");
    xml_number(out, "source", loss->key.source);
    loss_write(out, loss);
    xml_end(out);
}

static void write_event(Writer *writer, uint32_t position)
{
    const ProfileEvent *event = &writer->profile->events.items[position];
    XmlTextWriter *out = writer->out;
    xml_start_on_new_line(out, "Event");
    xml_number(out, "id", writer->layout.event_ids.items[position]);
    write_text(writer, "name", event->name);
    xml_optional_number(out, "frequency", event->frequency_hz);
    xml_optional_number(out, "period", event->period);
    write_text(writer, "unit", event->unit);
    VEC_FOREACH (cpu, &writer->profile->cpus)
        if (cpu->event == position)
            write_cpu(out, cpu);
    VEC_FOREACH (loss, &writer->profile->losses)
        if (loss->key.event == position)
            write_loss(out, loss);
    xml_end(out);
}

static void write_header(Writer *writer, Rows rows)
{
    xml_start_on_new_line(writer->out, "SampleInfo");
    for (uint32_t i = 0; i < writer->profile->sources.count; i++)
        write_source(writer, i);
    for (uint32_t i = 0; i < writer->profile->events.count; i++)
        if (writer->profile->events.items[i].kind == SAMPLE_ON_CPU)
            write_event(writer, i);
    if (rows.count > 0)
        xml_new_line(writer->out);
    write_counts(writer, rows);
    xml_end(writer->out);
}

/* SymbolDataList: the code. */

static void write_lines(Writer *writer, Rows rows)
{
    ROWS_SORT(&writer->layout, rows, ROW_FILE, ROW_LINE);
    size_t written = 0; /* the schema has no empty list */
    while (rows.count > 0) {
        for (Rows file = rows_take_run(&rows, ROW_FILE); file.count > 0;) {
            Rows line = rows_take_run(&file, ROW_LINE);
            if (line.items->field[ROW_LINE] == 0)
                continue;
            if (written++ == 0)
                xml_start_on_new_line(writer->out, "LineNumberList");
            xml_start_on_new_line(writer->out, "LineNumber");
            write_source_line(writer, line.items->field[ROW_FILE], line.items->field[ROW_LINE]);
            write_counts(writer, line);
            xml_end(writer->out);
        }
    }
    if (written > 0)
        xml_end(writer->out);
}

/* The two elements that stand for a location. */
typedef struct LocationElement {
    const char *name, *letter; /* the letter starts its id */
    const char *plain_start, *plain_end;
} LocationElement;

static const LocationElement tick_element = {"VmaOffsetTick", "t", "<VmaOffsetTick id=\"t",
                                             "</VmaOffsetTick>"};
static const LocationElement call_site_element = {"CallSite", "c", "<CallSite id=\"c",
                                                  "</CallSite>"};

/* A location without text goes into the run, as a whole element. */
static void add_plain_location(Writer *writer, const LocationElement *element, uint32_t id,
                               const Location *location, Rows rows)
{
    XmlTextWriter *out = writer->out;
    xml_new_line(out);
    xml_run_number(out, element->plain_start, id);
    xml_run_number(out, NEXT("offset"), location->offset);
    if (location->line > 0)
        xml_run_number(out, NEXT("line"), location->line);
    xml_run_text(out, rows.count > 0 ? "\">" : "\"/>");
    add_counts(writer, rows);
    xml_run_text(out, rows.count > 0 ? element->plain_end : "");
}

static void write_location(Writer *writer, const LocationElement *element, uint32_t id,
                           uint32_t position, Rows rows)
{
    const Location *location = &writer->catalog->locations.items[position];
    if (location->file == 0 && location->inlined_count == 0) {
        add_plain_location(writer, element, id, location, rows);
        return;
    }
    xml_start_on_new_line(writer->out, element->name);
    xml_id(writer->out, "id", element->letter, id);
    xml_number(writer->out, "offset", location->offset);
    write_source_line(writer, location->file, location->line);
    const Inlined *inlined = catalog_inlined(writer->catalog, location);
    for (uint32_t i = 0; i < location->inlined_count; i++) {
        xml_start(writer->out, "Inlined");
        write_text(writer, "name", inlined[i].name);
        write_source_line(writer, inlined[i].file, inlined[i].line);
        xml_end(writer->out);
    }
    write_counts(writer, rows);
    xml_end(writer->out);
}

static void write_ticks(Writer *writer, Rows rows)
{
    ROWS_SORT(&writer->layout, rows, ROW_TICK);
    xml_start_on_new_line(writer->out, "VmaOffsetTickList");
    while (rows.count > 0) {
        Rows tick = rows_take_run(&rows, ROW_TICK);
        write_location(writer, &tick_element, tick.items->field[ROW_TICK],
                       profile_leaf(writer->profile, tick.items->entry), tick);
    }
    xml_end(writer->out);
}

static void write_call_sites(Writer *writer, const uint32_t *locations, size_t count)
{
    size_t written = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t id = writer->layout.location_numbers.items[locations[i]].call_site;
        if (id == 0)
            continue;
        if (written++ == 0)
            xml_start_on_new_line(writer->out, "CallSiteList");
        write_location(writer, &call_site_element, id, locations[i], (Rows){0});
    }
    if (written > 0)
        xml_end(writer->out);
}

/* A build ID is a number, unless it came from a file that says otherwise. */
static void write_build_id(Writer *writer, const Module *module)
{
    const char *id = catalog_text(writer->catalog, module->build_id);
    if (*id && id[strspn(id, "0123456789abcdef")] == '\0')
        xml_word(writer->out, "buildId", id);
    else
        xml_optional_attribute(writer->out, "buildId", id);
}

static void start_symbol_data(Writer *writer, const Symbol *symbol, uint32_t id)
{
    const Module *module = &writer->catalog->modules.items[symbol->module];
    xml_start_on_new_line(writer->out, "SymbolData");
    xml_id(writer->out, "id", "s", id);
    write_text(writer, "name", symbol->name);
    write_optional_text(writer, "linkageName", symbol->linkage_name);
    write_text(writer, "module", module->name);
    write_build_id(writer, module);
    xml_optional_attribute(writer->out, "language", language_name(module->language));
    xml_optional_attribute(writer->out, "runtime", language_name(module->runtime));
    xml_run_attribute(writer->out, "address");
    xml_run_hex(writer->out, symbol->address);
    xml_number(writer->out, "size", symbol->size);
    write_source_line(writer, symbol->file, symbol->line);
    if (!symbol->resolved)
        xml_word(writer->out, "resolved", "false");
}

/* Writes the symbol that `locations` lie in, and takes its rows off `rows`. */
static void write_symbol_data(Writer *writer, const uint32_t *locations, size_t count, Rows *rows)
{
    uint32_t position = writer->catalog->locations.items[locations[0]].symbol;
    const Symbol *symbol = &writer->catalog->symbols.items[position];
    uint32_t id = writer->layout.symbol_ids.items[position];
    Rows own = rows_take(rows, ROW_SYMBOL, id);

    start_symbol_data(writer, symbol, id);
    xml_new_line(writer->out);
    write_sample_info(writer, own);
    if (symbol->code) {
        xml_start_on_new_line(writer->out, "Bytes");
        xml_content_hex(writer->out, symbol->code, symbol->size);
        xml_end(writer->out);
    }
    if (own.count > 0) {
        write_lines(writer, own);
        write_ticks(writer, own);
    }
    write_call_sites(writer, locations, count);
    xml_end(writer->out);
}

static void write_symbol_data_list(Writer *writer, Rows rows)
{
    const Location *locations = writer->catalog->locations.items;
    const U32Vec *used = &writer->layout.locations;
    ROWS_SORT(&writer->layout, rows, ROW_SYMBOL);
    xml_start_on_new_line(writer->out, "SymbolDataList");
    for (size_t first = 0, end = 0; first < used->count; first = end) {
        uint32_t symbol = locations[used->items[first]].symbol;
        while (end < used->count && locations[used->items[end]].symbol == symbol)
            end++;
        write_symbol_data(writer, &used->items[first], end - first, &rows);
    }
    xml_end(writer->out);
}

/* ProcessList: who ran the code, and with which stacks. */

static void write_module(Writer *writer, Rows rows)
{
    const Module *module = &writer->catalog->modules.items[rows.items->field[ROW_MODULE]];
    xml_start_on_new_line(writer->out, "Module");
    write_text(writer, "name", module->name);
    write_build_id(writer, module);
    xml_new_line(writer->out);
    write_sample_info(writer, rows);
    while (rows.count > 0) {
        Rows symbol = rows_take_run(&rows, ROW_SYMBOL);
        xml_new_line(writer->out);
        xml_run_number(writer->out, "<Symbol refid=\"s", symbol.items->field[ROW_SYMBOL]);
        xml_run_text(writer->out, "\">");
        write_sample_info(writer, symbol);
        xml_run_text(writer->out, "</Symbol>");
    }
    xml_end(writer->out);
}

static void write_stack(Writer *writer, Rows rows)
{
    const Stack *stack = &writer->profile->stacks.items[rows.items->field[ROW_STACK]];
    const uint32_t *frames = profile_frames(writer->profile, stack);
    xml_new_line(writer->out);
    xml_run_number(writer->out, "<Stack frames=\"t", rows.items->field[ROW_TICK]);
    for (uint32_t i = 1; i < stack->depth; i++)
        xml_run_number(writer->out, " c",
                       writer->layout.location_numbers.items[frames[i]].call_site);
    xml_run_text(writer->out, stack->truncated ? NEXT("truncated") "true\">" : "\">");
    VEC_FOREACH (row, &rows) {
        start_count(writer, &row->entry->key);
        entry_write(writer, row->entry);
        end_count(writer->out);
    }
    xml_run_text(writer->out, "</Stack>");
}

static void write_thread(Writer *writer, uint32_t position, Rows rows, Rows waits)
{
    const Thread *thread = &writer->profile->threads.items[position];
    xml_start_on_new_line(writer->out, "Thread");
    xml_number(writer->out, "tid", thread->tid);
    write_text(writer, "name", thread->name);
    xml_new_line(writer->out);
    write_sample_info(writer, rows);
    for (Rows left = rows; left.count > 0;)
        write_module(writer, rows_take_run(&left, ROW_MODULE));

    ROWS_SORT(&writer->layout, rows, ROW_TICK, ROW_STACK, ROW_SERIES);
    xml_start_on_new_line(writer->out, "StackList");
    while (rows.count > 0)
        write_stack(writer, rows_take_run(&rows, ROW_STACK));
    xml_end(writer->out);
    waiting_write_list(writer, waits);
    xml_end(writer->out);
}

/* A process is written once for each cgroup that it ran, waited or was measured in. */
static void write_process(Writer *writer, uint32_t position, StringId cgroup, ProcessRows rows)
{
    const Process *process = &writer->profile->processes.items[position];
    xml_start_on_new_line(writer->out, "Process");
    xml_number(writer->out, "source", process->source);
    xml_number(writer->out, "pid", process->pid);
    xml_optional_number(writer->out, "merged", process->merged);
    if (process->started_ns > 0)
        write_time(writer, "started", process->started_ns);
    write_text(writer, "name", process->name);
    write_optional_text(writer, "exe", process->exe);
    write_optional_text(writer, "cgroup", cgroup);
    lineage_write(writer, process);
    xml_new_line(writer->out);
    write_sample_info(writer, rows.on_cpu);

    Rows usage = TAKE(rows.usage);
    ProcessRows own;
    for (uint32_t thread; process_rows_take(&rows, ROW_THREAD, &thread, &own);)
        write_thread(writer, thread, own.on_cpu, own.waits);
    usage_write_process(writer, usage);
    xml_end(writer->out);
}

static void write_process_list(Writer *writer)
{
    ProcessRows rows = layout_sort_by_process(&writer->layout);
    ProcessRows of_process;
    ProcessRows of_cgroup;
    xml_start_on_new_line(writer->out, "ProcessList");
    for (uint32_t process; process_rows_take(&rows, ROW_PROCESS, &process, &of_process);)
        for (StringId cgroup; process_rows_take(&of_process, ROW_CGROUP, &cgroup, &of_cgroup);)
            write_process(writer, process, cgroup, of_cgroup);
    xml_end(writer->out);
}

static int write_document(const Profile *profile, OutputStream *stream)
{
    CLEANUP(xml_text_writer_deinit) XmlTextWriter out = {0};
    TRY(xml_text_writer_init(&out, stream));
    CLEANUP(writer_deinit)
    Writer writer = {.profile = profile, .catalog = &profile->catalog, .out = &out};
    TRY(layout_build(profile, &writer.layout));
    TRY(VEC_EXTEND(&writer.sums, writer.layout.series_count));
    TRY(VEC_RESERVE(&writer.used_series, writer.layout.series_count));

    Rows rows = rows_of(&writer.layout.on_cpu);
    xml_start(&out, "Profile");
    /* A spool that release 1.0 left behind becomes the snapshot that it would have been. */
    xml_attribute(&out, "version", profile->seconds_from_start ? "1.0" : XML_FORMAT_VERSION);
    write_time(&writer, "start", profile->start_ns);
    write_time(&writer, "end", profile->end_ns);
    write_header(&writer, rows);
    write_symbol_data_list(&writer, rows);
    write_process_list(&writer);
    xml_end(&out);
    return xml_finish(&out);
}

int xml_write(const Profile *profile, int fd, Compression compression, Error *error)
{
    if (compression == COMPRESSION_GZIP && profile->entries.count > LARGE_ENTRIES)
        compression = COMPRESSION_GZIP_FAST;
    CLEANUP(output_stream_deinit) OutputStream stream = {0};
    output_stream_open(&stream, fd, compression);
    int r = write_document(profile, &stream);
    if (r >= 0)
        r = output_stream_finish(&stream);
    return r < 0 ? ERROR(error, r, "cannot write the XML: %m") : 0;
}

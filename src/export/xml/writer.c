#include "export/xml/writer.h"

#include "common/base/text.h"
#include "export/xml/format.h"
#include "export/xml/writing/layout.h"
#include "export/xml/writing/markup.h"

/*
 * Several times a scheduled snapshot. Those are kept for days, but for a larger one someone waits.
 */
enum { LARGE_ENTRIES = 16000 };

typedef struct Writer {
    const Profile *profile;
    const Catalog *catalog;
    Layout layout;
    VEC(ProfileEntry) sums; /* by series; all zeros between two calls of write_counts() */
    U32Vec used_series;     /* with room for all */
    Markup *out;
} Writer;

static void writer_deinit(Writer *writer)
{
    layout_deinit(&writer->layout);
    VEC_DEINIT(&writer->sums);
    VEC_DEINIT(&writer->used_series);
}

static void write_text(Writer *writer, const char *name, StringId text)
{
    markup_text(writer->out, name, catalog_text(writer->catalog, text));
}

static void write_optional_text(Writer *writer, const char *name, StringId text)
{
    markup_optional_text(writer->out, name, catalog_text(writer->catalog, text));
}

static void write_source_line(Writer *writer, StringId file, uint32_t line)
{
    write_optional_text(writer, "file", file);
    markup_optional_number(writer->out, "line", line);
}

static void begin_count(Markup *out, const ProfileEntry *entry)
{
    markup_digits(out, "<Count event=\"", entry->key.event);
    if (entry->key.cpu != CPU_ANY)
        markup_digits(out, "\" cpu=\"", (uint64_t)entry->key.cpu);
    markup_digits(out, "\" samples=\"", entry->count.samples);
    markup_digits(out, "\" weight=\"", entry->count.weight);
    markup_raw(out, "\"");
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void write_counts(Writer *writer, Rows rows)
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
        begin_count(writer->out, &sum);
        markup_raw(writer->out, "/>");
    }
    writer->used_series.count = 0;
}

/* `before` ends the parent's tag. */
static void write_sample_info(Writer *writer, const char *before, Rows rows)
{
    markup_raw(writer->out, before);
    markup_raw(writer->out, rows.count > 0 ? "<SampleInfo>" : "<SampleInfo/>");
    write_counts(writer, rows);
    markup_raw(writer->out, rows.count > 0 ? "</SampleInfo>" : "");
}

static void write_source(Writer *writer, uint32_t position)
{
    static const char *const reductions[] = {"", "stacks", "detail"};
    const Source *source = &writer->profile->sources.items[position];
    Markup *out = writer->out;
    markup_raw(out, "\n    <Source");
    markup_number(out, "id", position);
    write_optional_text(writer, "host", source->host);
    write_optional_text(writer, "machineId", source->machine_id);
    write_optional_text(writer, "bootId", source->boot_id);
    write_optional_text(writer, "kernel", source->kernel);
    write_optional_text(writer, "arch", source->arch);
    markup_time(out, "start", source->start_ns);
    markup_time(out, "end", source->end_ns);
    markup_optional_text(out, "reduced", reductions[source->reduced]);
    markup_raw(out, ">");
    VEC_FOREACH (label, &writer->profile->labels) {
        if (label->source != position)
            continue;
        markup_raw(out, "\n      <Label");
        write_text(writer, "key", label->key);
        write_text(writer, "value", label->value);
        markup_raw(out, "/>");
    }
    markup_raw(out, "\n    </Source>");
}

static void write_cpu(Markup *out, const CpuCount *cpu)
{
    bool known = cpu->cpu != (uint32_t)CPU_ANY;
    markup_raw(out, "\n      <Cpu");
    if (known)
        markup_number(out, "id", cpu->cpu);
    markup_number(out, "source", cpu->source);
    if (known)
        markup_number(out, "pmc", cpu->pmc);
    markup_number(out, "samples", cpu->samples);
    markup_number(out, "lost", cpu->lost);
    markup_number(out, "throttled", cpu->throttled);
    markup_raw(out, "/>");
}

static void write_event(Writer *writer, uint32_t position)
{
    const ProfileEvent *event = &writer->profile->events.items[position];
    Markup *out = writer->out;
    markup_raw(out, "\n    <Event");
    markup_number(out, "id", position);
    write_text(writer, "name", event->name);
    markup_optional_number(out, "frequency", event->frequency_hz);
    markup_optional_number(out, "period", event->period);
    write_text(writer, "unit", event->unit);
    markup_raw(out, ">");
    VEC_FOREACH (cpu, &writer->profile->cpus)
        if (cpu->event == position)
            write_cpu(out, cpu);
    markup_raw(out, "\n    </Event>");
}

static void write_heading(Writer *writer, Rows rows)
{
    markup_raw(writer->out, "\n  <SampleInfo>");
    for (uint32_t i = 0; i < writer->profile->sources.count; i++)
        write_source(writer, i);
    for (uint32_t i = 0; i < writer->profile->events.count; i++)
        write_event(writer, i);
    markup_raw(writer->out, rows.count > 0 ? "\n    " : "");
    write_counts(writer, rows);
    markup_raw(writer->out, "\n  </SampleInfo>");
}

static void write_lines(Writer *writer, Rows rows)
{
    ROWS_SORT(&writer->layout, rows, ROW_FILE, ROW_LINE);
    bool any = false;
    while (rows.count > 0) {
        for (Rows file = rows_take_run(&rows, ROW_FILE); file.count > 0;) {
            Rows line = rows_take_run(&file, ROW_LINE);
            if (line.items->field[ROW_LINE] == 0)
                continue;
            markup_raw(writer->out, any ? "" : "\n      <LineNumberList>");
            any = true;
            markup_raw(writer->out, "\n        <LineNumber");
            write_source_line(writer, line.items->field[ROW_FILE], line.items->field[ROW_LINE]);
            markup_raw(writer->out, ">");
            write_counts(writer, line);
            markup_raw(writer->out, "</LineNumber>");
        }
    }
    markup_raw(writer->out, any ? "\n      </LineNumberList>" : "");
}

/* Goes on from within the id's value, and leaves the tag open. */
static void write_location_attributes(Writer *writer, const Location *location)
{
    markup_digits(writer->out, "\" offset=\"", location->offset);
    markup_raw(writer->out, "\"");
    write_source_line(writer, location->file, location->line);
}

static void write_inlined(Writer *writer, const Location *location)
{
    const Inlined *inlined = catalog_inlined(writer->catalog, location);
    for (uint32_t i = 0; i < location->inlined_count; i++) {
        markup_raw(writer->out, "<Inlined");
        write_text(writer, "name", inlined[i].name);
        write_source_line(writer, inlined[i].file, inlined[i].line);
        markup_raw(writer->out, "/>");
    }
}

static void write_ticks(Writer *writer, Rows rows)
{
    ROWS_SORT(&writer->layout, rows, ROW_TICK);
    markup_raw(writer->out, "\n      <VmaOffsetTickList>");
    while (rows.count > 0) {
        Rows tick = rows_take_run(&rows, ROW_TICK);
        uint32_t leaf = profile_leaf(writer->profile, tick.items->entry);
        const Location *location = &writer->catalog->locations.items[leaf];
        markup_digits(writer->out, "\n        <VmaOffsetTick id=\"t", tick.items->field[ROW_TICK]);
        write_location_attributes(writer, location);
        markup_raw(writer->out, ">");
        write_inlined(writer, location);
        write_counts(writer, tick);
        markup_raw(writer->out, "</VmaOffsetTick>");
    }
    markup_raw(writer->out, "\n      </VmaOffsetTickList>");
}

static void write_call_sites(Writer *writer, const uint32_t *locations, size_t count)
{
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        const Location *location = &writer->catalog->locations.items[locations[i]];
        uint32_t id = writer->layout.location_numbers.items[locations[i]].call_site;
        if (id == 0)
            continue;
        markup_raw(writer->out, any ? "" : "\n      <CallSiteList>");
        any = true;
        markup_digits(writer->out, "\n        <CallSite id=\"c", id);
        write_location_attributes(writer, location);
        markup_raw(writer->out, location->inlined_count > 0 ? ">" : "/>");
        write_inlined(writer, location);
        markup_raw(writer->out, location->inlined_count > 0 ? "</CallSite>" : "");
    }
    markup_raw(writer->out, any ? "\n      </CallSiteList>" : "");
}

static void begin_symbol_data(Writer *writer, const Symbol *symbol, uint32_t id)
{
    const Module *module = &writer->catalog->modules.items[symbol->module];
    markup_digits(writer->out, "\n    <SymbolData id=\"s", id);
    markup_raw(writer->out, "\"");
    write_text(writer, "name", symbol->name);
    write_optional_text(writer, "linkageName", symbol->linkage_name);
    write_text(writer, "module", module->name);
    write_optional_text(writer, "buildId", module->build_id);
    markup_address(writer->out, "address", symbol->address);
    markup_number(writer->out, "size", symbol->size);
    write_source_line(writer, symbol->file, symbol->line);
    markup_raw(writer->out, symbol->resolved ? "" : " resolved=\"false\"");
}

static void write_symbol_data(Writer *writer, const uint32_t *locations, size_t count, Rows *rows)
{
    uint32_t position = writer->catalog->locations.items[locations[0]].symbol;
    const Symbol *symbol = &writer->catalog->symbols.items[position];
    uint32_t id = writer->layout.symbol_ids.items[position];
    Rows own = rows_take(rows, ROW_SYMBOL, id);

    begin_symbol_data(writer, symbol, id);
    write_sample_info(writer, ">\n      ", own);
    if (symbol->code) {
        markup_raw(writer->out, "\n      <Bytes>");
        markup_hexadecimal(writer->out, symbol->code, symbol->size);
        markup_raw(writer->out, "</Bytes>");
    }
    if (own.count > 0) {
        write_lines(writer, own);
        write_ticks(writer, own);
    }
    write_call_sites(writer, locations, count);
    markup_raw(writer->out, "\n    </SymbolData>");
}

static void write_symbol_data_list(Writer *writer, Rows rows)
{
    const Location *locations = writer->catalog->locations.items;
    const U32Vec *used = &writer->layout.locations;
    ROWS_SORT(&writer->layout, rows, ROW_SYMBOL);
    markup_raw(writer->out, "\n  <SymbolDataList>");
    for (size_t first = 0, end = 0; first < used->count; first = end) {
        uint32_t symbol = locations[used->items[first]].symbol;
        while (end < used->count && locations[used->items[end]].symbol == symbol)
            end++;
        write_symbol_data(writer, &used->items[first], end - first, &rows);
    }
    markup_raw(writer->out, "\n  </SymbolDataList>");
}

static void write_module(Writer *writer, Rows rows)
{
    const Module *module = &writer->catalog->modules.items[rows.items->field[ROW_MODULE]];
    markup_raw(writer->out, "\n        <Module");
    write_text(writer, "name", module->name);
    write_optional_text(writer, "buildId", module->build_id);
    write_sample_info(writer, ">\n          ", rows);
    while (rows.count > 0) {
        Rows symbol = rows_take_run(&rows, ROW_SYMBOL);
        markup_digits(writer->out, "\n          <Symbol refid=\"s",
                      symbol.items->field[ROW_SYMBOL]);
        write_sample_info(writer, "\">", symbol);
        markup_raw(writer->out, "</Symbol>");
    }
    markup_raw(writer->out, "\n        </Module>");
}

static void write_seconds(Writer *writer, const ProfileEntry *entry)
{
    const Layout *layout = &writer->layout;
    const uint32_t *first = &layout->first_buckets.items[entry - writer->profile->entries.items];
    if (first[0] == first[1] || first[1] - first[0] > XML_SECONDS_MAX)
        return;
    for (uint32_t i = first[0]; i < first[1]; i++) {
        const TimeBucket *bucket = &layout->buckets.items[i];
        markup_digits(writer->out, i == first[0] ? " at=\"" : " ", bucket->second);
        if (bucket->samples > 1)
            markup_digits(writer->out, "*", bucket->samples);
    }
    markup_raw(writer->out, "\"");
}

static void write_stack(Writer *writer, Rows rows)
{
    const Stack *stack = &writer->profile->stacks.items[rows.items->field[ROW_STACK]];
    const uint32_t *frames = profile_frames(writer->profile, stack);
    markup_digits(writer->out, "\n          <Stack frames=\"t", rows.items->field[ROW_TICK]);
    for (uint32_t i = 1; i < stack->depth; i++)
        markup_digits(writer->out, " c",
                      writer->layout.location_numbers.items[frames[i]].call_site);
    markup_raw(writer->out, stack->truncated ? "\" truncated=\"true\">" : "\">");
    VEC_FOREACH (row, &rows) {
        begin_count(writer->out, row->entry);
        write_seconds(writer, row->entry);
        markup_raw(writer->out, "/>");
    }
    markup_raw(writer->out, "</Stack>");
}

static void write_thread(Writer *writer, Rows rows)
{
    const Thread *thread = &writer->profile->threads.items[rows.items->field[ROW_THREAD]];
    markup_raw(writer->out, "\n      <Thread");
    markup_number(writer->out, "tid", thread->tid);
    write_text(writer, "name", thread->name);
    write_sample_info(writer, ">\n        ", rows);
    for (Rows left = rows; left.count > 0;)
        write_module(writer, rows_take_run(&left, ROW_MODULE));

    ROWS_SORT(&writer->layout, rows, ROW_TICK, ROW_STACK, ROW_SERIES);
    markup_raw(writer->out, "\n        <StackList>");
    while (rows.count > 0)
        write_stack(writer, rows_take_run(&rows, ROW_STACK));
    markup_raw(writer->out, "\n        </StackList>\n      </Thread>");
}

static void write_process(Writer *writer, Rows rows)
{
    const Process *process = &writer->profile->processes.items[rows.items->field[ROW_PROCESS]];
    markup_raw(writer->out, "\n    <Process");
    markup_number(writer->out, "source", process->source);
    markup_number(writer->out, "pid", process->pid);
    if (process->started_ns > 0)
        markup_time(writer->out, "started", process->started_ns);
    write_text(writer, "name", process->name);
    write_optional_text(writer, "exe", process->exe);
    write_optional_text(writer, "cgroup", process->cgroup);
    write_sample_info(writer, ">\n      ", rows);
    while (rows.count > 0)
        write_thread(writer, rows_take_run(&rows, ROW_THREAD));
    markup_raw(writer->out, "\n    </Process>");
}

static void write_process_list(Writer *writer, Rows rows)
{
    ROWS_SORT(&writer->layout, rows, ROW_PROCESS, ROW_THREAD, ROW_SYMBOL);
    markup_raw(writer->out, "\n  <ProcessList>");
    while (rows.count > 0)
        write_process(writer, rows_take_run(&rows, ROW_PROCESS));
    markup_raw(writer->out, "\n  </ProcessList>");
}

static int write_document(const Profile *profile, int fd, XmlEncoding encoding)
{
    CLEANUP(markup_deinit) Markup out = {0};
    CLEANUP(writer_deinit)
    Writer writer = {.profile = profile, .catalog = &profile->catalog, .out = &out};
    TRY(layout_build(profile, &writer.layout));
    TRY(VEC_EXTEND(&writer.sums, writer.layout.series_count));
    TRY(VEC_RESERVE(&writer.used_series, writer.layout.series_count));
    TRY(markup_init(&out, fd, encoding));

    Rows rows = {writer.layout.rows.items, writer.layout.rows.count};
    markup_raw(&out, XML_DECLARATION "\n<Profile");
    markup_text(&out, "version", XML_FORMAT_VERSION);
    markup_time(&out, "start", profile->start_ns);
    markup_time(&out, "end", profile->end_ns);
    markup_raw(&out, ">");
    write_heading(&writer, rows);
    write_symbol_data_list(&writer, rows);
    write_process_list(&writer, rows);
    markup_raw(&out, "\n</Profile>\n");
    return markup_finish(&out);
}

int xml_write(const Profile *profile, int fd, XmlEncoding encoding, Error *error)
{
    if (encoding == XML_GZIP && profile->entries.count > LARGE_ENTRIES)
        encoding = XML_GZIP_QUICK;
    int r = write_document(profile, fd, encoding);
    return r < 0 ? ERROR(error, r, "cannot write the XML: %m") : 0;
}

XmlEncoding xml_encoding_for(const char *path)
{
    return text_ends_with(path, ".gz") ? XML_GZIP : XML_PLAIN;
}

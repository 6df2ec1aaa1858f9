#include "export/xml/usage.h"

#include "common/profile/seconds.h"

enum { MS_PER_S = 1000 };

static const char *const attributes[RESOURCES] = {
    [RESOURCE_CPU_NS] = "cpuNs",
    [RESOURCE_STEAL_NS] = "stealNs",
    [RESOURCE_THROTTLED_NS] = "throttledNs",
    [RESOURCE_PERIODS] = "periods",
    [RESOURCE_THROTTLED_PERIODS] = "throttledPeriods",
    [RESOURCE_CPU_PRESSURE_NS] = "cpuPressureNs",
    [RESOURCE_MEMORY_PRESSURE_NS] = "memoryPressureNs",
    [RESOURCE_IO_PRESSURE_NS] = "ioPressureNs",
    [RESOURCE_OOM_KILLS] = "oomKills",
    [RESOURCE_READ_BYTES] = "readBytes",
    [RESOURCE_WRITTEN_BYTES] = "writtenBytes",
    [RESOURCE_MEMORY_START_BYTES] = "memoryStart",
    [RESOURCE_MEMORY_PEAK_BYTES] = "memoryPeak",
    [RESOURCE_MEMORY_BYTES] = "memory",
    [RESOURCE_MEMORY_LIMIT_BYTES] = "memoryLimit",
    [RESOURCE_CPU_LIMIT_MICROCORES] = "cpuLimit",
};

/* They seldom change, so the element around the Usage elements states them for all. */
static const Resource limits[] = {RESOURCE_CPU_LIMIT_MICROCORES, RESOURCE_MEMORY_LIMIT_BYTES};

static void read_figure(Tag *tag, Resource resource, Usage *usage)
{
    const char *name = attributes[resource];
    if (!tag_optional(tag, name).data)
        return;
    usage_set(usage, resource,
              resource == RESOURCE_CPU_LIMIT_MICROCORES
                  ? tag_decimal(tag, name, MICROCORES_PER_CORE)
                  : tag_number(tag, name, UINT64_MAX));
}

static int start_list(Reader *reader, Tag *tag, Usage shared)
{
    shared.source = reader->source;
    for (size_t i = 0; i < ARRAY_LEN(limits); i++)
        read_figure(tag, limits[i], &shared);
    reader->usage = shared;
    return tag->status;
}

int usage_start_machine(Reader *reader, Tag *tag)
{
    return start_list(reader, tag, (Usage){.scope = USAGE_OF_MACHINE});
}

int usage_start_cgroup(Reader *reader, Tag *tag)
{
    StringId path = required_text(reader, tag, "path");
    return start_list(reader, tag, (Usage){.scope = USAGE_OF_CGROUP, .cgroup = path});
}

int usage_start_process(Reader *reader, Tag *tag)
{
    Usage shared = {
        .scope = USAGE_OF_PROCESS, .cgroup = reader->cgroup, .process = reader->process};
    return start_list(reader, tag, shared);
}

int usage_start(Reader *reader, Tag *tag)
{
    Usage usage = reader->usage;
    uint64_t start_ms = seconds_origin_ns(reader->profile) / NS_PER_MS;
    start_ms += tag_number(tag, "at", UINT64_MAX / NS_PER_S) * MS_PER_S;
    start_ms += tag_number_or(tag, "atMs", MS_PER_S - 1, 0);
    uint64_t length_ms = tag_decimal(tag, "seconds", MS_PER_S);
    for (Resource resource = 0; resource < RESOURCES; resource++)
        read_figure(tag, resource, &usage);
    TRY(tag->status);

    const Source *source = &reader->profile->sources.items[usage.source];
    uint64_t last_ms = source->end_ns / NS_PER_MS;
    if (start_ms < source->start_ns / NS_PER_MS || start_ms > last_ms ||
        length_ms > last_ms - start_ms)
        return ERROR(tag->error, -EBADMSG, "a Usage lies outside its Source");
    usage.start_ns = start_ms * NS_PER_MS;
    usage.end_ns = (start_ms + length_ms) * NS_PER_MS;
    return VEC_PUSH(&reader->profile->usage, usage);
}

static int compare_usage(const void *left, const void *right)
{
    const Usage *a = left;
    const Usage *b = right;
    return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->end_ns, b->end_ns)
        ?: COMPARE(a->scope, b->scope) ?: COMPARE(a->cgroup, b->cgroup)
        ?: COMPARE(a->process, b->process);
}

void usage_sort(Profile *profile)
{
    VEC_SORT(&profile->usage, compare_usage);
}

static void add_figure(XmlTextWriter *out, Resource resource, uint64_t value)
{
    xml_run_decimal(out, value,
                    resource == RESOURCE_CPU_LIMIT_MICROCORES ? MICROCORES_PER_CORE : 1);
}

/* In milliseconds from second 0. A step of the clock can leave a time outside its source. */
static uint64_t offset_ms(const Profile *profile, const Usage *usage, uint64_t ns)
{
    const Source *source = &profile->sources.items[usage->source];
    uint64_t origin_ns = seconds_origin_ns(profile);
    ns = MIN(MAX(ns, source->start_ns), source->end_ns);
    return (ns - MIN(ns, origin_ns)) / NS_PER_MS;
}

static void write_usage(Writer *writer, const Usage *usage, const Usage *shared)
{
    XmlTextWriter *out = writer->out;
    uint64_t start_ms = offset_ms(writer->profile, usage, usage->start_ns);
    uint64_t end_ms = offset_ms(writer->profile, usage, MAX(usage->start_ns, usage->end_ns));
    xml_new_line(out);
    xml_run_number(out, "<Usage at=\"", start_ms / MS_PER_S);
    if (start_ms % MS_PER_S > 0)
        xml_run_number(out, NEXT("atMs"), start_ms % MS_PER_S);
    xml_run_text(out, NEXT("seconds"));
    xml_run_decimal(out, end_ms - start_ms, MS_PER_S);
    for (Resource resource = 0; resource < RESOURCES; resource++) {
        uint64_t value = usage->values[resource];
        if (!usage_has(usage, resource) ||
            (usage_has(shared, resource) && shared->values[resource] == value))
            continue;
        xml_run_text(out, "\" ");
        xml_run_text(out, attributes[resource]);
        xml_run_text(out, "=\"");
        add_figure(out, resource, value);
    }
    xml_run_text(out, "\"/>");
}

/* The last interval's limit, unless there is none or some interval's is not known. */
static uint64_t shared_limit(Rows rows, Resource limit)
{
    VEC_FOREACH (row, &rows)
        if (!usage_has(row->usage, limit))
            return NO_LIMIT;
    return rows.items[rows.count - 1].usage->values[limit];
}

/* Fills and ends the element that is open. */
static void finish_list(Writer *writer, Rows rows)
{
    Usage shared = {0};
    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        uint64_t value = shared_limit(rows, limits[i]);
        if (value == NO_LIMIT)
            continue;
        usage_set(&shared, limits[i], value);
        xml_run_attribute(writer->out, attributes[limits[i]]);
        add_figure(writer->out, limits[i], value);
    }
    VEC_FOREACH (row, &rows)
        write_usage(writer, row->usage, &shared);
    xml_end(writer->out);
}

static void write_list(Writer *writer, const char *name, Rows rows)
{
    if (rows.count == 0)
        return;
    xml_start_on_new_line(writer->out, name);
    finish_list(writer, rows);
}

static Rows rows_of_source(const Layout *layout, UsageScope scope, uint32_t source)
{
    const RowList *all = &layout->usage[scope];
    size_t first = PARTITION_POINT(i, all->count, all->items[i].field[ROW_SOURCE] < source);
    if (first == all->count)
        return (Rows){0};
    return rows_take(&(Rows){&all->items[first], all->count - first}, ROW_SOURCE, source);
}

void usage_write_source(Writer *writer, uint32_t source)
{
    write_list(writer, "Machine", rows_of_source(&writer->layout, USAGE_OF_MACHINE, source));
    Rows rows = rows_of_source(&writer->layout, USAGE_OF_CGROUP, source);
    if (rows.count == 0)
        return;
    xml_start_on_new_line(writer->out, "CgroupList");
    while (rows.count > 0) {
        xml_start_on_new_line(writer->out, "Cgroup");
        write_text(writer, "path", rows.items->field[ROW_CGROUP]);
        finish_list(writer, rows_take_run(&rows, ROW_CGROUP));
    }
    xml_end(writer->out);
}

void usage_write_process(Writer *writer, Rows rows)
{
    write_list(writer, "UsageList", rows);
}

/* The root, and the SampleInfo that says where and how the samples were taken. */
#include "export/xml/building/actions.h"

static int define_number(Map *map, Fields *fields, size_t position)
{
    uint64_t id = fields_number(fields, "id", UINT32_MAX);
    if (map_get(map, id))
        fields_reject(fields, "id", fields_optional(fields, "id"), "unique");
    TRY(fields->status);
    return map_put(map, id, (void *)(position + 1));
}

static void read_span(Fields *fields, uint64_t *start_ns, uint64_t *end_ns)
{
    *start_ns = fields_time_ns(fields, "start");
    *end_ns = fields_time_ns(fields, "end");
    if (*end_ns < *start_ns)
        fields_reject(fields, "end", fields_optional(fields, "end"), "after its start");
}

int builder_start_profile(Builder *builder, Fields *fields)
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

int builder_start_source(Builder *builder, Fields *fields)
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

int builder_start_label(Builder *builder, Fields *fields)
{
    Label label = {.source = builder->source};
    label.key = required_text(builder, fields, "key");
    label.value = required_text(builder, fields, "value");
    TRY(fields->status);
    return VEC_PUSH(&builder->profile->labels, label);
}

int builder_start_event(Builder *builder, Fields *fields)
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

int builder_start_cpu(Builder *builder, Fields *fields)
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

int builder_end_heading(Builder *builder, Error *error)
{
    if (builder->profile->sources.count == 0)
        return ERROR(error, -EBADMSG, "SampleInfo has no Source");
    return builder->thoroughness == READ_HEADING ? PARSE_STOP : 0;
}

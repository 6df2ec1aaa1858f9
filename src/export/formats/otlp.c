/*
 * Entries become samples, which are sorted so that those of a resource, and within it those of a
 * profile, lie together. Protocol buffers that follow one another read as one, so each resource is
 * written as a request of its own, and the dictionary last.
 *
 * A sample has one value and no timestamps, as Pyroscope refuses a CPU profile with more.
 */
#include "export/formats/otlp.h"

#include "common/base/text.h"
#include "config.h"
#include "export/formats/display-name.h"
#include "export/formats/otlp-resources.h"
#include "export/formats/pprof.h"

enum { SAMPLE_ATTRIBUTES_MAX = 6 };

/* No two samples of a profile may be equal in all of this. */
typedef struct SampleIdentity {
    int32_t stack;
    int32_t attributes[SAMPLE_ATTRIBUTES_MAX];
    uint32_t attribute_count;
} SampleIdentity;

/* It has no padding, as it is hashed. */
typedef struct Sample {
    uint32_t resource, event;
    uint64_t start_ns, end_ns;
    SampleIdentity identity;
    Count count;
} Sample;

/* The samples from `first` up to `end`. */
typedef struct SampleRange {
    const Sample *first, *end;
} SampleRange;

typedef struct Writer {
    const Profile *profile;
    OutputStream *stream;
    bool for_store;
    uint64_t written_bytes;
    OtlpDictionary dictionary;
    OtlpResources resources;
    VEC(Sample) samples;
} Writer;

static void writer_deinit(Writer *writer)
{
    otlp_dictionary_deinit(&writer->dictionary);
    otlp_resources_deinit(&writer->resources);
    VEC_DEINIT(&writer->samples);
}

static int add_attribute(Writer *writer, SampleIdentity *to, const char *key, Otlp__Value value)
{
    int position = TRY(otlp_dictionary_add_attribute(&writer->dictionary, key, value));
    if (position != 0)
        to->attributes[to->attribute_count++] = position;
    return 0;
}

static int identify_thread(Writer *writer, const EntryKey *key, SampleIdentity *out)
{
    const Thread *thread = &writer->profile->threads.items[key->thread];
    const char *name = profile_text(writer->profile, thread->name);
    TRY(add_attribute(writer, out, "thread.name", otlp_text(name)));
    if (thread_has_tid(writer->profile, thread))
        TRY(add_attribute(writer, out, "thread.id", otlp_number(thread->tid)));
    if (key->cpu != CPU_ANY)
        TRY(add_attribute(writer, out, "cpu.logical_number", otlp_number(key->cpu)));
    return 0;
}

static int identify(Writer *writer, const EntryKey *key, SampleIdentity *out)
{
    const Profile *profile = writer->profile;
    const char *target = writer->for_store ? "" : profile_text(profile, key->on);
    out->stack = TRY(otlp_dictionary_add_stack(&writer->dictionary, key->stack));
    if (!writer->resources.by_service)
        TRY(identify_thread(writer, key, out));
    TRY(add_attribute(writer, out, "perfsnap.wait.kind", otlp_text(wait_kind_name(key->wait))));
    TRY(add_attribute(writer, out, "perfsnap.wait.on", otlp_text(target)));
    if (profile->stacks.items[key->stack].truncated)
        TRY(add_attribute(writer, out, "perfsnap.stack.truncated", otlp_true()));
    return 0;
}

static int add_sample(Writer *writer, const ProfileEntry *entry, uint64_t start_ns, uint64_t end_ns)
{
    if (entry->count.samples == 0 && entry->count.weight == 0)
        return 0;
    Sample sample = {
        .event = entry->key.event, .start_ns = start_ns, .end_ns = end_ns, .count = entry->count};
    sample.resource = TRY(otlp_resources_add(&writer->resources, entry));
    TRY(identify(writer, &entry->key, &sample.identity));
    return VEC_PUSH(&writer->samples, sample);
}

static int compare_profiles(const Sample *a, const Sample *b)
{
    if (a->resource != b->resource)
        return COMPARE(a->resource, b->resource);
    if (a->event != b->event)
        return COMPARE(a->event, b->event);
    return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->end_ns, b->end_ns);
}

static int compare_samples(const void *left, const void *right)
{
    const Sample *a = left, *b = right;
    return compare_profiles(a, b) ?: memcmp(&a->identity, &b->identity, sizeof(a->identity));
}

/* Entries can differ in what OTLP does not show, such as the parents of merged processes. */
static void sort_and_combine(Writer *writer)
{
    VEC_SORT(&writer->samples, compare_samples);
    Sample *samples = writer->samples.items;
    size_t kept = 0;
    for (size_t i = 0; i < writer->samples.count; i++) {
        if (kept > 0 && compare_samples(&samples[kept - 1], &samples[i]) == 0)
            count_add(&samples[kept - 1].count, samples[i].count);
        else
            samples[kept++] = samples[i];
    }
    writer->samples.count = kept;
}

static int set_type(Writer *writer, Otlp__ValueType *out, const char *type, const char *unit)
{
    otlp__value_type__init(out);
    out->type = TRY(strings_add(&writer->dictionary.strings, type));
    out->unit = TRY(strings_add(&writer->dictionary.strings, unit));
    return 0;
}

static int set_weight_type(Writer *writer, Otlp__ValueType *out, uint32_t position)
{
    const Profile *profile = writer->profile;
    const ProfileEvent *event = &profile->events.items[position];
    if (event->kind == SAMPLE_WAITING)
        return set_type(writer, out, "off_cpu", "nanoseconds");
    CLEANUP(buffer_deinit) Buffer name = {0};
    pprof_append_identifier(&name, event_is_first_clock(profile, position)
                                       ? "cpu"
                                       : profile_text(profile, event->name));
    TRY(buffer_status(&name));
    const char *unit = profile_text(profile, event->unit);
    return set_type(writer, out, buffer_text(&name),
                    text_equal(unit, UNIT_EVENTS) ? "count" : unit);
}

/* Stores multiply samples by this, so where it varied it is the mean. */
static int64_t mean_period(SampleRange range)
{
    Count total = {0};
    for (const Sample *sample = range.first; sample < range.end; sample++)
        count_add(&total, sample->count);
    return (int64_t)share_of(total.weight + total.samples / 2, 1, total.samples);
}

typedef enum Measure { MEASURE_SAMPLES, MEASURE_WEIGHT } Measure;

typedef struct SampleMessage {
    Otlp__Sample sample;
    int64_t value;
} SampleMessage;

/* Parca insists on an ID. Ours follows from the content, so a request that is repeated keeps it. */
static int add_profile(const Writer *writer, Otlp__Profile header, SampleRange range,
                       Measure measure, PackedList *out)
{
    size_t count = range.end - range.first;
    const ProtobufCBinaryData *resource =
        &writer->resources.table.list.items[range.first->resource];
    uint64_t id[] = {stable_hash_bytes(resource->data, resource->len),
                     stable_hash_bytes(range.first, count * sizeof(Sample)) + measure};
    header.id = (ProtobufCBinaryData){sizeof(id), (uint8_t *)id};

    AUTO_FREE SampleMessage *messages = TRY_ALLOC(calloc(count, sizeof(*messages)));
    AUTO_FREE Otlp__Sample **pointers = TRY_ALLOC(calloc(count, sizeof(Otlp__Sample *)));
    for (size_t i = 0; i < count; i++) {
        const Sample *from = &range.first[i];
        uint64_t value = measure == MEASURE_SAMPLES ? from->count.samples : from->count.weight;
        messages[i].value = (int64_t)MIN(value, INT64_MAX);

        Otlp__Sample *to = pointers[i] = &messages[i].sample;
        otlp__sample__init(to);
        to->stack = from->identity.stack;
        to->n_attributes = from->identity.attribute_count;
        to->attributes = (int32_t *)from->identity.attributes;
        to->n_values = 1;
        to->values = &messages[i].value;
    }
    header.n_samples = count;
    header.samples = pointers;
    return packed_list_add(out, &header.base);
}

/* Whether an event's weights are sums of sampling periods. */
static bool has_period(const Profile *profile, const ProfileEvent *event)
{
    return event->kind == SAMPLE_ON_CPU && pprof_event_has_two_values(profile, event);
}

/*
 * Pyroscope knows CPU time as `samples` with a period of `cpu`, and waiting as `off_cpu` without a
 * period. Parca wants a period's type, if only an empty one.
 */
static int add_profiles(Writer *writer, SampleRange range, PackedList *out)
{
    uint32_t event = range.first->event;
    bool periodic = has_period(writer->profile, &writer->profile->events.items[event]);
    bool with_samples =
        periodic && (!writer->for_store || event_is_first_clock(writer->profile, event));
    Otlp__ValueType samples_type, weight_type, no_type = OTLP__VALUE_TYPE__INIT;
    TRY(set_weight_type(writer, &weight_type, event));

    Otlp__Profile header = OTLP__PROFILE__INIT;
    header.time_ns = range.first->start_ns;
    header.duration_ns = range.first->end_ns - range.first->start_ns;
    header.period_type = periodic ? &weight_type : &no_type;
    header.period = periodic ? mean_period(range) : 0;
    if (with_samples) {
        TRY(set_type(writer, &samples_type, "samples", "count"));
        header.sample_type = &samples_type;
        TRY(add_profile(writer, header, range, MEASURE_SAMPLES, out));
    }
    if (with_samples && writer->for_store)
        return 0;
    header.sample_type = &weight_type;
    return add_profile(writer, header, range, MEASURE_WEIGHT, out);
}

/* Counts what was appended to the stream's buffer since it had `size_before` bytes. */
static int drain(Writer *writer, size_t size_before)
{
    writer->written_bytes += writer->stream->buffer.size - size_before;
    return writer->written_bytes > OTLP_MAX_BYTES ? -EMSGSIZE : output_stream_drain(writer->stream);
}

static int write_resource(Writer *writer, uint32_t position, const PackedList *profiles)
{
    Otlp__Scope scope = OTLP__SCOPE__INIT;
    scope.name = (char *)"perfsnap";
    scope.version = (char *)PERFSNAP_VERSION;

    Otlp__ScopeProfiles scoped = OTLP__SCOPE_PROFILES__INIT;
    scoped.scope = &scope;
    scoped.n_profiles = profiles->count;
    scoped.profiles = profiles->items;
    scoped.schema_url = (char *)OTLP_SCHEMA_URL;

    Otlp__ResourceProfiles resource = OTLP__RESOURCE_PROFILES__INIT;
    resource.resource = writer->resources.table.list.items[position];
    resource.scope_profiles = &scoped;
    resource.schema_url = (char *)OTLP_SCHEMA_URL;

    Otlp__Request request = OTLP__REQUEST__INIT;
    request.n_resources = 1;
    request.resources = (Otlp__ResourceProfiles *[]){&resource};
    size_t size_before = writer->stream->buffer.size;
    TRY(packed_append(&writer->stream->buffer, &request.base));
    return drain(writer, size_before);
}

static int write_samples(Writer *writer)
{
    sort_and_combine(writer);
    const Sample *samples = writer->samples.items;
    size_t count = writer->samples.count;
    CLEANUP(packed_list_deinit) PackedList profiles = {0};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_profiles(&samples[first], &samples[end]) == 0)
            end++;
        TRY(add_profiles(writer, (SampleRange){samples + first, samples + end}, &profiles));
        if (end == count || samples[end].resource != samples[first].resource) {
            TRY(write_resource(writer, samples[first].resource, &profiles));
            packed_list_deinit(&profiles);
        }
    }
    size_t size_before = writer->stream->buffer.size;
    TRY(otlp_dictionary_pack(&writer->dictionary, &writer->stream->buffer));
    return drain(writer, size_before);
}

int otlp_write(const Profile *profile, OutputStream *stream)
{
    CLEANUP(writer_deinit) Writer writer = {profile, stream, .resources.profile = profile};
    TRY(otlp_dictionary_init(&writer.dictionary, profile));
    VEC_FOREACH (entry, &profile->entries) {
        const Source *source = &profile->sources.items[profile_source_of(profile, entry)];
        TRY(add_sample(&writer, entry, source->start_ns, source->end_ns));
    }
    return write_samples(&writer);
}

int otlp_write_pieces(const Profile *profile, const OtlpPiece *pieces, size_t count,
                      bool by_service, OutputStream *stream)
{
    CLEANUP(writer_deinit)
    Writer writer = {profile, stream, .for_store = true, .resources.profile = profile};
    writer.resources.by_service = by_service;
    TRY(otlp_dictionary_init(&writer.dictionary, profile));
    for (const OtlpPiece *piece = pieces; piece < pieces + count; piece++)
        for (size_t i = 0; i < piece->count; i++)
            TRY(add_sample(&writer, &piece->entries[i], piece->start_ns, piece->end_ns));
    return write_samples(&writer);
}

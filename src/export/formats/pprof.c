/*
 * Protocol buffers that follow one another read as one, with their lists joined. So each sample,
 * location and function is written at once as a profile of its own, and no tree is ever built.
 */
#include "export/formats/pprof.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"
#include "common/profile/own-frame.h"
#include "export/formats/display-name.h"
#include "export/formats/packed.h"
#include "export/formats/pprof.pb-c.h"

#define LOCATION_LINES_MAX (INLINED_MAX + 1)

typedef struct FunctionKey {
    StringId name, system_name, file;
    uint32_t start_line;
} FunctionKey;

typedef struct Writer {
    const Profile *profile;
    OutputStream *stream;
    uint32_t first_event, event_count; /* each has its samples, if it counts them, then a weight */
    bool labelled;

    Strings strings;                  /* its ids are pprof's */
    U32Vec mapping_ids, location_ids; /* by module and by location; 0 until one is written */
    U32Vec mapped_modules;
    uint32_t location_count;
    VEC(FunctionKey) functions;
    Index function_index;

    /* Scratch space. */
    Buffer name;
    U64Vec frames;
    VEC(int64_t) values;
    VEC(Pprof__Label) labels; /* the first `source_label_count` are those of `source` */
    const Source *source;
    size_t source_label_count;
    VEC(Pprof__Label *) label_pointers;
} Writer;

static void writer_deinit(Writer *writer)
{
    strings_deinit(&writer->strings);
    VEC_DEINIT(&writer->mapping_ids);
    VEC_DEINIT(&writer->location_ids);
    VEC_DEINIT(&writer->mapped_modules);
    VEC_DEINIT(&writer->functions);
    index_deinit(&writer->function_index);
    buffer_deinit(&writer->name);
    VEC_DEINIT(&writer->frames);
    VEC_DEINIT(&writer->values);
    VEC_DEINIT(&writer->labels);
    VEC_DEINIT(&writer->label_pointers);
}

void pprof_append_identifier(Buffer *out, const char *text)
{
    if (isdigit((unsigned char)text[0]))
        buffer_append_byte(out, '_');
    for (; *text; text++)
        buffer_append_byte(out, isascii(*text) && isalnum((unsigned char)*text) ? *text : '_');
}

bool pprof_type_counts_samples(const char *name)
{
    return text_ends_with(name, "samples") || text_ends_with(name, "_sample");
}

bool pprof_event_has_two_values(const Profile *profile, const ProfileEvent *event)
{
    bool lacks_weights =
        event->is_not_cpu && pprof_type_counts_samples(profile_text(profile, event->name));
    return !event->lacks_samples && !lacks_weights;
}

static int emit(Writer *writer, const Pprof__Profile *part)
{
    TRY(packed_append(&writer->stream->buffer, &part->base));
    return output_stream_drain(writer->stream);
}

/* Writes one item of one of the profile's lists. */
#define EMIT(writer, list, item)                                                                   \
    ({                                                                                             \
        Pprof__Profile part_ = PPROF__PROFILE__INIT;                                               \
        __auto_type item_ = (item);                                                                \
        part_.n_##list = 1;                                                                        \
        part_.list = &item_;                                                                       \
        emit(writer, &part_);                                                                      \
    })

static int copy_string(Writer *writer, StringId id)
{
    return strings_add(&writer->strings, profile_text(writer->profile, id));
}

/* Adds the text in `writer->name`, and empties that. */
static int take_name(Writer *writer)
{
    TRY(buffer_status(&writer->name));
    int id = strings_add(&writer->strings, buffer_text(&writer->name));
    buffer_truncate(&writer->name, 0);
    return id;
}

static int mapping_id(Writer *writer, uint32_t module)
{
    if (writer->mapping_ids.items[module] == 0) {
        TRY(VEC_PUSH(&writer->mapped_modules, module));
        writer->mapping_ids.items[module] = writer->mapped_modules.count;
    }
    return (int)writer->mapping_ids.items[module];
}

/* Readers take the first mapping for the main binary, so that should be the busiest. */
static int map_busiest_module(Writer *writer, const PprofPiece *piece)
{
    const Catalog *catalog = &writer->profile->catalog;
    AUTO_VEC U64Vec samples = {0};
    TRY(VEC_EXTEND(&samples, catalog->modules.count));
    uint32_t busiest = 0;
    for (size_t i = 0; i < piece->count; i++) {
        const ProfileEntry *entry = &piece->entries[i];
        uint32_t module = location_frame(catalog, own_location(writer->profile, entry), 0).module;
        assert(module < samples.count);
        samples.items[module] += entry->count.samples;
        if (samples.items[module] >= samples.items[busiest])
            busiest = module;
    }
    return piece->count > 0 ? mapping_id(writer, busiest) : 0;
}

/* The flags tell readers to take our names, and not to look for the file. */
static int write_mappings(Writer *writer)
{
    VEC_FOREACH (position, &writer->mapped_modules) {
        const Module *module = &writer->profile->catalog.modules.items[*position];
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;
        mapping.id = writer->mapping_ids.items[*position];
        mapping.limit = INT64_MAX;
        mapping.file = TRY(copy_string(writer, module->name));
        mapping.build_id = TRY(copy_string(writer, module->build_id));
        mapping.has_functions = mapping.has_files = true;
        mapping.has_lines = mapping.has_inlined_frames = true;
        TRY(EMIT(writer, mappings, &mapping));
    }
    return 0;
}

static int function_id(Writer *writer, const Frame *frame)
{
    const Symbol *symbol = &writer->profile->catalog.symbols.items[frame->symbol];
    frame_append_name(&writer->name, &writer->profile->catalog, frame);
    FunctionKey key = {0};
    key.name = TRY(take_name(writer));
    key.file = TRY(copy_string(writer, frame->file));
    if (!frame->inlined) {
        /* Where this equals the name, pprof would demangle the name again and shorten it. */
        key.system_name = TRY(copy_string(writer, symbol->linkage_name));
        key.start_line = frame->file == symbol->file ? symbol->line : 0;
    }

    uint64_t hash = hash_bytes(&key, sizeof(key));
    INDEX_FOREACH (i, &writer->function_index, hash)
        if (memcmp(&writer->functions.items[i], &key, sizeof(key)) == 0)
            return (int)i + 1;

    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = TRY(INDEX_PUSH(&writer->function_index, hash, &writer->functions, key)) + 1;
    function.name = key.name;
    function.system_name = key.system_name;
    function.file = key.file;
    function.start_line = key.start_line;
    TRY(EMIT(writer, functions, &function));
    return (int)function.id;
}

static int write_location(Writer *writer, uint32_t position)
{
    const Catalog *catalog = &writer->profile->catalog;
    const Location *location = &catalog->locations.items[position];
    const Symbol *symbol = &catalog->symbols.items[location->symbol];
    Pprof__Line lines[LOCATION_LINES_MAX];
    Pprof__Line *line_pointers[LOCATION_LINES_MAX];

    Pprof__Location message = PPROF__LOCATION__INIT;
    message.id = writer->location_ids.items[position] = ++writer->location_count;
    message.mapping_id = TRY(mapping_id(writer, symbol->module));
    message.address = symbol->address + location->offset;
    message.lines = line_pointers;
    message.n_lines = MIN(location_frame_count(location), LOCATION_LINES_MAX);
    for (uint32_t level = 0; level < message.n_lines; level++) {
        Frame frame = location_frame(catalog, position, level);
        pprof__line__init(&lines[level]);
        lines[level].function_id = TRY(function_id(writer, &frame));
        lines[level].line = frame.line;
        line_pointers[level] = &lines[level];
    }
    return EMIT(writer, locations, &message);
}

static int gather_frames(Writer *writer, const Stack *stack)
{
    writer->frames.count = 0;
    const uint32_t *locations = profile_frames(writer->profile, stack);
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (writer->location_ids.items[locations[i]] == 0)
            TRY(write_location(writer, locations[i]));
        TRY(VEC_PUSH(&writer->frames, writer->location_ids.items[locations[i]]));
    }
    return 0;
}

static int add_label(Writer *writer, const char *key, const char *text)
{
    if (text[0] == '\0')
        return 0;
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = TRY(strings_add(&writer->strings, key));
    label.text = TRY(strings_add(&writer->strings, text));
    return VEC_PUSH(&writer->labels, label);
}

/* As text, since pprof drops a number that is 0 and scales the others. */
static int add_number_label(Writer *writer, const char *key, uint32_t number)
{
    char text[16];
    snprintf(text, sizeof(text), "%" PRIu32, number);
    return add_label(writer, key, text);
}

/* Entries come in runs of one source, and a fleet's labels are too many to search for each. */
static int gather_source_labels(Writer *writer, uint32_t source)
{
    const Profile *profile = writer->profile;
    if (writer->source == &profile->sources.items[source]) {
        writer->labels.count = writer->source_label_count;
        return 0;
    }
    writer->source = &profile->sources.items[source];
    writer->labels.count = 0;
    TRY(add_label(writer, "host", profile_text(profile, writer->source->host)));
    VEC_FOREACH (label, &profile->labels)
        if (label->source == source && label->key)
            TRY(add_label(writer, profile_text(profile, label->key),
                          profile_text(profile, label->value)));
    writer->source_label_count = writer->labels.count;
    return 0;
}

static int gather_labels(Writer *writer, const ProfileEntry *entry)
{
    const Profile *profile = writer->profile;
    const Thread *thread = &profile->threads.items[entry->key.thread];
    const Process *process = &profile->processes.items[thread->process];

    TRY(gather_source_labels(writer, process->source));
    if (process_has_program(profile, process))
        TRY(add_label(writer, "comm", program_name(profile, process)));
    TRY(add_label(writer, "cgroup", profile_text(profile, entry->key.cgroup)));
    TRY(add_label(writer, "thread", profile_text(profile, thread->name)));
    if (process_has_pid(process))
        TRY(add_number_label(writer, "pid", process->pid));
    if (thread_has_tid(profile, thread))
        TRY(add_number_label(writer, "tid", thread->tid));
    TRY(add_label(writer, "wait", wait_kind_name(entry->key.wait)));
    TRY(add_label(writer, "on", profile_text(profile, entry->key.on)));
    if (entry->key.cpu != CPU_ANY)
        TRY(add_number_label(writer, "cpu", entry->key.cpu));
    if (profile->stacks.items[entry->key.stack].truncated)
        TRY(add_label(writer, "truncated", "true"));

    VEC_FOREACH (label, &writer->labels)
        TRY(VEC_PUSH(&writer->label_pointers, label));
    return 0;
}

static int write_sample(Writer *writer, const ProfileEntry *entry)
{
    TRY(gather_frames(writer, &writer->profile->stacks.items[entry->key.stack]));
    writer->label_pointers.count = writer->values.count = 0;
    if (writer->labelled)
        TRY(gather_labels(writer, entry));

    for (uint32_t i = writer->first_event; i < writer->first_event + writer->event_count; i++) {
        Count count = i == entry->key.event ? entry->count : (Count){0};
        if (pprof_event_has_two_values(writer->profile, &writer->profile->events.items[i]))
            TRY(VEC_PUSH(&writer->values, (int64_t)MIN(count.samples, INT64_MAX)));
        TRY(VEC_PUSH(&writer->values, (int64_t)MIN(count.weight, INT64_MAX)));
    }

    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_ids = writer->frames.count;
    sample.location_ids = writer->frames.items;
    sample.n_values = writer->values.count;
    sample.values = writer->values.items;
    sample.n_labels = writer->label_pointers.count;
    sample.labels = writer->label_pointers.items;
    return EMIT(writer, samples, &sample);
}

/* If the first event is a clock, it gets the names of Go's CPU profiles, which the stores know. */
static int write_sample_types(Writer *writer, uint32_t position, Pprof__ValueType *weight)
{
    const ProfileEvent *event = &writer->profile->events.items[position];
    const char *name = profile_text(writer->profile, event->name);
    bool leads = position == writer->first_event;
    bool clock = event_counts_time(writer->profile, event);

    Pprof__ValueType samples = PPROF__VALUE_TYPE__INIT;
    pprof_append_identifier(&writer->name, leads ? "" : name);
    buffer_append_text(&writer->name, leads ? "samples" : "_samples");
    samples.type = TRY(take_name(writer));
    samples.unit = TRY(strings_add(&writer->strings, "count"));
    if (pprof_event_has_two_values(writer->profile, event))
        TRY(EMIT(writer, sample_types, &samples));

    pprof__value_type__init(weight);
    pprof_append_identifier(&writer->name,
                            leads && clock && event->kind == SAMPLE_ON_CPU ? "cpu" : name);
    weight->type = TRY(take_name(writer));
    weight->unit = event->is_not_cpu
                       ? TRY(copy_string(writer, event->unit))
                       : TRY(strings_add(&writer->strings, clock ? "nanoseconds" : "count"));
    return EMIT(writer, sample_types, weight);
}

/* Parca multiplies samples by this, so where it varied it is the mean. */
static int64_t mean_period(const Writer *writer, const PprofPiece *piece)
{
    if (profile_lacks(writer->profile) & LACKS_SAMPLES)
        return 0;
    Count total = {0};
    for (size_t i = 0; i < piece->count; i++)
        if (piece->entries[i].key.event == writer->first_event)
            count_add(&total, piece->entries[i].count);
    return total.samples > 0 ? (int64_t)MIN(total.weight / total.samples, INT64_MAX) : 0;
}

static int write_header(Writer *writer, const PprofPiece *piece)
{
    Pprof__Profile header = PPROF__PROFILE__INIT;
    Pprof__ValueType leading, other;
    for (uint32_t i = 0; i < writer->event_count; i++)
        TRY(write_sample_types(writer, writer->first_event + i, i == 0 ? &leading : &other));
    if (writer->event_count > 0) {
        header.period_type = &leading;
        header.default_sample_type = leading.type;
    }
    header.period = mean_period(writer, piece);
    header.time_ns = (int64_t)piece->start_ns;
    header.duration_ns = (int64_t)(piece->end_ns - piece->start_ns);
    return emit(writer, &header);
}

static int write_loss(Writer *writer)
{
    uint64_t lost = 0;
    VEC_FOREACH (cpu, &writer->profile->cpus)
        lost += cpu->lost;
    if (lost == 0)
        return 0;
    buffer_printf(&writer->name, "%" PRIu64 " samples were lost", lost);
    int64_t comment = TRY(take_name(writer));
    return EMIT(writer, comments, comment);
}

static int write_profile(Writer *writer, const PprofPiece *piece)
{
    TRY(VEC_EXTEND(&writer->mapping_ids, writer->profile->catalog.modules.count));
    TRY(VEC_EXTEND(&writer->location_ids, writer->profile->catalog.locations.count));

    TRY(map_busiest_module(writer, piece));
    TRY(write_header(writer, piece));
    for (size_t i = 0; i < piece->count; i++)
        TRY(write_sample(writer, &piece->entries[i]));
    TRY(write_mappings(writer));
    for (StringId id = 0; id < strings_count(&writer->strings); id++)
        TRY(EMIT(writer, strings, (char *)strings_get(&writer->strings, id)));
    return 0;
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const Source *)a)->start_ns, ((const Source *)b)->start_ns);
}

/* The time in which any source sampled. pprof divides by it, so pauses and gaps are left out. */
static int measure_duration(const Profile *profile, uint64_t *out_ns)
{
    AUTO_VEC VEC(Source) sampled = {0};
    for (uint32_t i = 0; i < profile->sources.count; i++)
        if (profile_has_sampled(profile, i, EVENT_ANY))
            TRY(VEC_PUSH(&sampled, profile->sources.items[i]));
    VEC_SORT(&sampled, compare_starts);

    uint64_t reached_ns = 0;
    *out_ns = 0;
    VEC_FOREACH (source, &sampled) {
        uint64_t start_ns = MAX(source->start_ns, reached_ns);
        reached_ns = MAX(source->end_ns, reached_ns);
        *out_ns += reached_ns - start_ns;
    }
    return 0;
}

int pprof_write(const Profile *profile, OutputStream *stream)
{
    CLEANUP(writer_deinit) Writer writer = {.profile = profile, .stream = stream, .labelled = true};
    writer.event_count = profile->events.count;
    uint64_t duration_ns = 0;
    if (!(profile->lacks & LACKS_DURATION))
        TRY(measure_duration(profile, &duration_ns));
    TRY(write_loss(&writer));
    return write_profile(&writer,
                         &(PprofPiece){profile->entries.items, profile->entries.count,
                                       profile->start_ns, profile->start_ns + duration_ns});
}

int pprof_write_piece(const Profile *profile, const PprofPiece *piece, OutputStream *stream)
{
    CLEANUP(writer_deinit) Writer writer = {.profile = profile, .stream = stream, .event_count = 1};
    writer.first_event = piece->entries[0].key.event;
    return write_profile(&writer, piece);
}

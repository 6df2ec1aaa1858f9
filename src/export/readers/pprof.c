/*
 * Each sample type becomes an event, but a count of samples goes with the type that follows it. Of
 * the labels, those that our own export writes become hosts, processes, threads, cgroups and CPUs.
 */
#include "export/readers/pprof.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "export/formats/pprof.h"
#include "export/readers/pprof-code.h"

enum { NUMBERED_NAME_MAX_BYTES = 1024 }; /* so that the number is not cut off in the profile */

typedef struct ValueType {
    const char *name, *unit;
} ValueType;

/* Where an event's figures stand among a sample's values. They are the same if it has only one. */
typedef struct Column {
    size_t samples, weight;
    uint64_t scale; /* of the weight */
    uint32_t event;
} Column;

typedef struct Reader {
    Builder *builder;
    PprofFile file;
    PprofCode code;
    VEC(ValueType) types;
    ValueType period_type;
    VEC(Column) columns;
    TextPairs labels; /* those of one sample that the question asks for */
    Strings numbers;  /* the texts of those that are numbers */
} Reader;

/* What a sample's labels say. */
typedef struct Origin {
    const char *host, *cgroup;
    ThreadNames thread;
    uint32_t cpu; /* or ID_UNKNOWN */
    bool truncated;
} Origin;

static void reader_deinit(Reader *reader)
{
    pprof_code_deinit(&reader->code);
    pprof_file_deinit(&reader->file);
    VEC_DEINIT(&reader->types);
    VEC_DEINIT(&reader->columns);
    VEC_DEINIT(&reader->labels);
    strings_deinit(&reader->numbers);
}

static int read_type(Reader *reader, const Pprof__ValueType *given, ValueType *out)
{
    TRY(pprof_file_text(&reader->file, given->type, &out->name));
    return pprof_file_text(&reader->file, given->unit, &out->unit);
}

static int add_sample_type(void *context, const void *message)
{
    Reader *reader = context;
    ValueType type;
    TRY(read_type(reader, message, &type));
    if (reader->types.count == 2 * (size_t)BUILDER_EVENTS_MAX)
        return ERROR(reader->builder->error, -EFBIG,
                     "it has more than the limit of %d sample types", 2 * BUILDER_EVENTS_MAX);
    return VEC_PUSH(&reader->types, type);
}

static int set_period_type(void *context, const void *message)
{
    Reader *reader = context;
    return read_type(reader, message, &reader->period_type);
}

/* 0 for a unit that is not one of time. */
static uint64_t nanoseconds_in(const char *unit)
{
    static const struct {
        const char *name, *symbol;
        uint64_t ns;
    } units[] = {
        {UNIT_NANOSECONDS, "ns", 1},
        {"microseconds", "us", NS_PER_MS / 1000},
        {"milliseconds", "ms", NS_PER_MS},
        {"seconds", "s", NS_PER_S},
    };
    for (size_t i = 0; i < ARRAY_LEN(units); i++)
        if (strcasecmp(unit, units[i].name) == 0 || text_equal(unit, units[i].symbol))
            return units[i].ns;
    return 0;
}

static bool counts_samples(const ValueType *type)
{
    return pprof_type_counts_samples(type->name);
}

static bool is_cpu_time(const ValueType *type)
{
    return nanoseconds_in(type->unit) > 0 &&
           (text_after(type->name, "cpu") || text_after(type->name, "task_clock"));
}

/*
 * Samples that stand alone are CPU time if the file gives their period in that, unless it has that
 * time as a sample type too, or they are one of several kinds and not the CPU's.
 */
static bool stands_for_cpu_time(const Reader *reader, const ValueType *type)
{
    int64_t period = reader->file.numbers[PPROF_PERIOD];
    if (!counts_samples(type) || !is_cpu_time(&reader->period_type) || period <= 0 ||
        period > UINT32_MAX)
        return false;
    VEC_FOREACH (other, &reader->types)
        if (text_equal(other->name, reader->period_type.name))
            return false;
    return reader->types.count == 1 || text_equal(type->name, "samples") ||
           text_after(type->name, "cpu");
}

/* `--event` ignores case. */
static bool has_event(const Profile *profile, const char *name)
{
    VEC_FOREACH (known, &profile->events)
        if (strcasecmp(profile_text(profile, known->name), name) == 0)
            return true;
    return false;
}

/* Sample types may share a name, or have none. Events may not, so later ones get a number. */
static int name_event(const Profile *profile, const ValueType *type, Buffer *out)
{
    const char *name = *type->name ? type->name : UNIT_COUNT;
    buffer_append_text(out, name);
    for (int number = 2; buffer_status(out) == 0 && has_event(profile, out->data); number++) {
        buffer_truncate(out, 0);
        buffer_printf(out, "%.*s_%d", NUMBERED_NAME_MAX_BYTES, name, number);
    }
    return buffer_status(out);
}

static const char *unit_of(const ValueType *type, bool counts_events)
{
    if (nanoseconds_in(type->unit) > 0)
        return UNIT_NANOSECONDS;
    if (counts_events)
        return UNIT_EVENTS;
    return *type->unit ? type->unit : UNIT_COUNT;
}

static int add_event(Reader *reader, Column *column)
{
    const ValueType *type = &reader->types.items[column->weight];
    bool has_pair = column->samples != column->weight;
    ProfileEvent event = {.lacks_samples = !has_pair && !counts_samples(type)};
    column->scale = nanoseconds_in(type->unit) ?: 1;
    if (stands_for_cpu_time(reader, type)) {
        type = &reader->period_type;
        column->scale = (uint64_t)reader->file.numbers[PPROF_PERIOD] * nanoseconds_in(type->unit);
    }
    bool counts_events = has_pair && text_equal(type->unit, UNIT_COUNT);
    event.is_not_cpu = !is_cpu_time(type) && !counts_events;
    CLEANUP(buffer_deinit) Buffer name = {0};
    TRY(name_event(reader->builder->profile, type, &name));
    column->event =
        TRY(builder_add_event(reader->builder, name.data, unit_of(type, counts_events), event));
    return 0;
}

static int find_columns(Reader *reader)
{
    const ValueType *types = reader->types.items;
    for (size_t i = 0; i < reader->types.count;) {
        bool starts_pair = counts_samples(&types[i]) && i + 1 < reader->types.count &&
                           !counts_samples(&types[i + 1]);
        Column column = {.samples = i, .weight = starts_pair ? i + 1 : i};
        TRY(VEC_PUSH(&reader->columns, column));
        i = column.weight + 1;
    }
    return 0;
}

/* Returns the position of the default column. Where none is named, that is the last. */
static int find_default_column(Reader *reader)
{
    const char *name;
    TRY(pprof_file_text(&reader->file, reader->file.numbers[PPROF_DEFAULT_SAMPLE_TYPE], &name));
    const ValueType *types = reader->types.items;
    VEC_FOREACH (column, &reader->columns)
        if (*name && (text_equal(types[column->samples].name, name) ||
                      text_equal(types[column->weight].name, name)))
            return (int)(column - reader->columns.items);
    return (int)reader->columns.count - 1;
}

/* The default one comes first. */
static int add_events(Reader *reader)
{
    TRY(find_columns(reader));
    Column *columns = reader->columns.items;
    if (!columns)
        return ERROR(reader->builder->error, -EBADMSG, "it has no sample type");
    for (int i = TRY(find_default_column(reader)); i > 0; i--)
        SWAP(columns[i], columns[i - 1]);
    VEC_FOREACH (column, &reader->columns)
        TRY(add_event(reader, column));
    return 0;
}

static uint32_t parse_id(const char *text)
{
    uint64_t id;
    return units_parse_number(text, 0, TID_IDLE - 1, &id, NULL) < 0 ? ID_UNKNOWN : (uint32_t)id;
}

static void note_origin(Origin *origin, const char *key, const char *value)
{
    if (text_equal(key, "host")) /* `export` writes a Label= of that name after the real one */
        origin->host = *origin->host ? origin->host : value;
    else if (text_equal(key, "cgroup"))
        origin->cgroup = value;
    else if (text_equal(key, "comm"))
        origin->thread.program = value;
    else if (text_equal(key, "thread"))
        origin->thread.thread = value;
    else if (text_equal(key, "pid"))
        origin->thread.pid = parse_id(value);
    else if (text_equal(key, "tid"))
        origin->thread.tid = parse_id(value);
    else if (text_equal(key, "cpu"))
        origin->cpu = parse_id(value);
    else if (text_equal(key, "truncated"))
        origin->truncated = text_equal(value, "true");
}

static int read_label(Reader *reader, const Pprof__Label *label, Origin *origin)
{
    const char *key, *value;
    TRY(pprof_file_text(&reader->file, label->key, &key));
    TRY(pprof_file_text(&reader->file, label->text, &value));
    char number[sizeof("-9223372036854775808")];
    if (label->text == 0)
        snprintf(number, sizeof(number), "%" PRId64, label->number);
    if (label->text != 0 || text_equal(key, "pid") || text_equal(key, "tid"))
        note_origin(origin, key, label->text != 0 ? value : number);
    if (!builder_wants_label(reader->builder, key))
        return 0;
    if (label->text == 0)
        value = strings_get(&reader->numbers, TRY(strings_add(&reader->numbers, number)));
    return VEC_PUSH(&reader->labels, (TextPair){key, value});
}

static int make_key(Reader *reader, const Pprof__Sample *sample, EntryKey *key)
{
    Origin origin = {"", "", THREAD_UNKNOWN, .cpu = ID_UNKNOWN};
    reader->labels.count = 0;
    TRY(pprof_file_count_parts(&reader->file, sample->n_labels));
    for (size_t i = 0; i < sample->n_labels; i++)
        TRY(read_label(reader, sample->labels[i], &origin));
    if (origin.thread.tid == ID_UNKNOWN)
        origin.thread.thread = ""; /* a thread is known by its tid */
    TRY(builder_choose_source(reader->builder, origin.host, &reader->labels));
    key->thread = TRY(builder_add_thread(reader->builder, origin.thread));
    key->cgroup = TRY(profile_add_text(reader->builder->profile, origin.cgroup));
    key->cpu = origin.cpu == ID_UNKNOWN ? CPU_ANY : (int32_t)origin.cpu;
    key->stack = TRY(pprof_code_add_stack(&reader->code, sample, origin.truncated));
    return 0;
}

static int add_values(Reader *reader, const Column *column, const int64_t *values, EntryKey key)
{
    Builder *builder = reader->builder;
    ProfileEvent *event = &builder->profile->events.items[column->event];
    event->has_negative_values |= values[column->samples] < 0 || values[column->weight] < 0;
    if (event->has_negative_values)
        return 0;
    Count count = {.samples = (uint64_t)values[column->samples]};
    if (__builtin_mul_overflow((uint64_t)values[column->weight], column->scale, &count.weight))
        count.weight = UINT64_MAX; /* which the builder refuses */
    event->lacks_samples |= count.samples == 0 && count.weight > 0;
    key.event = column->event;
    return builder_add_count(builder, &key, count);
}

static int add_sample(void *context, const void *message)
{
    Reader *reader = context;
    const Pprof__Sample *sample = message;
    if (sample->n_values != reader->types.count)
        return ERROR(reader->builder->error, -EBADMSG,
                     "a sample has %zu values for %zu sample types", sample->n_values,
                     reader->types.count);
    EntryKey key = {0};
    TRY(make_key(reader, sample, &key));
    VEC_FOREACH (column, &reader->columns)
        TRY(add_values(reader, column, sample->values, key));
    return 0;
}

/* The model counts a profile's seconds in 32 bits, and its times in whole milliseconds. */
static int set_times(Reader *reader)
{
    int64_t start_ns = reader->file.numbers[PPROF_TIME_NS];
    int64_t duration_ns = reader->file.numbers[PPROF_DURATION_NS];
    if (start_ns < 0 || duration_ns < 0 || (uint64_t)duration_ns > INT32_MAX * NS_PER_S ||
        duration_ns > INT64_MAX - start_ns)
        return ERROR(reader->builder->error, -EBADMSG, "its time or its duration is out of range");
    Source *source = &reader->builder->profile->sources.items[0];
    source->start_ns = (uint64_t)start_ns / NS_PER_MS * NS_PER_MS;
    source->end_ns =
        source->start_ns + ((uint64_t)duration_ns + NS_PER_MS / 2) / NS_PER_MS * NS_PER_MS;
    return 0;
}

static int read_pprof(InputStream *input, Builder *builder)
{
    CLEANUP(reader_deinit)
    Reader reader = {.builder = builder,
                     .file = {.error = builder->error},
                     .code = {.file = &reader.file, .builder = builder},
                     .period_type = {"", ""}};
    const PprofFile *file = &reader.file;
    const ProtobufCMessageDescriptor *value_type = &pprof__value_type__descriptor;
    TRY(pprof_file_load(&reader.file, input));
    TRY(set_times(&reader));
    TRY(pprof_file_each(file, PPROF_SAMPLE_TYPE, value_type, add_sample_type, &reader));
    TRY(pprof_file_each(file, PPROF_PERIOD_TYPE, value_type, set_period_type, &reader));
    TRY(add_events(&reader));
    TRY(pprof_code_read(&reader.code));
    TRY(pprof_file_each(file, PPROF_SAMPLE, &pprof__sample__descriptor, add_sample, &reader));
    return builder_finish(builder, 0);
}

const ForeignFormat pprof_format = {
    .name = "pprof",
    .max_bytes = PPROF_MAX_BYTES,
    .recognize = pprof_file_recognize,
    .read = read_pprof,
};

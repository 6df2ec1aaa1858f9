/*
 * Samples are counted for each symbol, and again for the binary, module, thread and process around
 * it. A binary's count leaves out its modules. Those sums are checked. One may be larger than its
 * symbols, as opreport leaves some out for a thread that ran two programs, and the rest then goes
 * to an unknown function.
 */
#include "export/readers/opreport.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/cpuset.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "export/readers/opreport-tables.h"
#include "export/stream/utf8.h"
#include "export/xml/format.h"
#include "export/xml/ids.h"
#include "export/xml/sax.h"

#define OPREPORT_MAX_BYTES (512 * MIB)

enum {
    CLASSES_MAX = 65536,   /* events, times unit masks, times CPUs */
    COUNT_MAX_BYTES = 256, /* of a count's text, with the spaces around it */
};

typedef enum Element {
    SKIPPED,
    DOCUMENT,
    PROFILE,
    SETUP,
    EVENT_SETUP,
    TIMER_SETUP,
    CLASSES,
    CLASS,
    PROCESS,
    THREAD,
    BINARY,
    MODULE,
    SYMBOL,
    COUNT,
    SYMBOL_TABLE,
    SYMBOL_DATA,
    DETAIL_TABLE,
    SYMBOL_DETAILS,
    DETAIL_DATA,
    ELEMENTS,
} Element;

typedef struct Setup {
    uint32_t id;
    StringId name, mask;
    uint64_t period;
} Setup;

/* The counts of the open element of one kind, less those of its symbols. */
typedef struct Balance {
    VEC(int64_t) by_class;
    U32Vec classes; /* those that may not be 0 */
    bool is_stated;
} Balance;

typedef struct Reader {
    Builder *builder;
    OpreportTables tables;
    Element open[XML_DEPTH_MAX + 1];
    size_t depth;
    int line; /* of the last start tag */

    VEC(Setup) setups;
    Ids class_names;
    bool has_classes;

    uint32_t pid;
    StringId program;
    uint32_t thread, module;
    uint32_t symbol_id; /* of the open symboldetails */
    uint32_t class_id;  /* of the open count */
    Buffer digits;
    uint64_t all_counts; /* added up, so that no sum of some of them overflows */
    Balance balances[ELEMENTS];
} Reader;

static void reader_deinit(Reader *reader)
{
    opreport_tables_deinit(&reader->tables);
    VEC_DEINIT(&reader->setups);
    ids_deinit(&reader->class_names);
    buffer_deinit(&reader->digits);
    for (size_t i = 0; i < ELEMENTS; i++) {
        VEC_DEINIT(&reader->balances[i].by_class);
        VEC_DEINIT(&reader->balances[i].classes);
    }
}

static int add_text(Reader *reader, Slice text)
{
    if (text.size == 0)
        return 0;
    return strings_add_sized(&reader->builder->profile->catalog.strings, text.data, text.size);
}

static const char *text_of(const Reader *reader, StringId id)
{
    return profile_text(reader->builder->profile, id);
}

static int start_profile(UNUSED Reader *reader, Tag *tag)
{
    Slice version = tag_word(tag, "schemaversion"), rest = version;
    TRY(tag->status);
    if (!slice_is(slice_take_until(&rest, '.'), "3"))
        return ERROR(tag->error, -EPROTONOSUPPORT, "its schema is %.*s, and only 3 is known",
                     SLICE_SHOWN(version));
    return 0;
}

static int start_event_setup(Reader *reader, Tag *tag)
{
    Setup setup = {.id = (uint32_t)tag_number(tag, "id", INT32_MAX)};
    setup.name = TRY(add_text(reader, tag_word(tag, "eventname")));
    setup.mask = TRY(add_text(reader, tag_optional(tag, "unitmask")));
    setup.period = tag_number(tag, "setupcount", INT64_MAX) ?: 1;
    TRY(tag->status);
    if (reader->setups.count == BUILDER_EVENTS_MAX)
        return ERROR(tag->error, -EFBIG, "it has more than the limit of %d events",
                     BUILDER_EVENTS_MAX);
    return VEC_PUSH(&reader->setups, setup);
}

/* Each sample is one tick of the kernel's timer, whose length is not given. */
static int start_timer_setup(Reader *reader, Tag *tag)
{
    if (reader->setups.count > 0)
        return ERROR(tag->error, -EBADMSG, "timersetup follows another setup");
    Setup setup = {.period = 1};
    setup.name = TRY(profile_add_text(reader->builder->profile, "timer"));
    return VEC_PUSH(&reader->setups, setup);
}

/* Each unit mask makes an event of its own, such as `L2_RQSTS:0x41`. */
static int add_class(Reader *reader, const Setup *setup, const char *mask, int32_t cpu)
{
    const char *event = text_of(reader, setup->name);
    CLEANUP(buffer_deinit) Buffer name = {0};
    buffer_append_text(&name, event);
    uint64_t bits = 0;
    if (*mask && !slice_to_number((Slice){mask, strlen(mask)}, &bits))
        buffer_printf(&name, ":%s", mask);
    else if (bits != 0)
        buffer_printf(&name, ":0x%" PRIx64, bits);
    TRY(buffer_status(&name));

    bool is_clock = text_equal(event, "cpu-clock") || text_equal(event, "task-clock");
    OpreportClass class = {.cpu = cpu, .period = setup->period};
    class.event = TRY(builder_add_event(reader->builder, buffer_text(&name),
                                        is_clock ? UNIT_NANOSECONDS : UNIT_EVENTS,
                                        (ProfileEvent){.period = setup->period}));
    return VEC_PUSH(&reader->tables.classes, class);
}

static int start_class(Reader *reader, Tag *tag)
{
    Slice name = tag_word(tag, "name");
    uint64_t event = tag_number_or(tag, "event", INT32_MAX, 0);
    uint64_t cpu = tag_number_or(tag, "cpu", CPU_LIMIT - 1, CPU_LIMIT);
    StringId mask = TRY(add_text(reader, tag_optional(tag, "mask")));
    TRY(tag->status);
    size_t position = reader->tables.classes.count;
    if (position == CLASSES_MAX)
        return ERROR(tag->error, -EFBIG, "it has more than the limit of %d classes", CLASSES_MAX);
    TRY(ids_add(&reader->class_names, name, position, tag->error));
    reader->has_classes = true;
    VEC_FOREACH (setup, &reader->setups)
        if (setup->id == event)
            return add_class(reader, setup, text_of(reader, mask ?: setup->mask),
                             cpu == CPU_LIMIT ? CPU_ANY : (int32_t)cpu);
    return ERROR(tag->error, -EBADMSG, "no eventsetup has the id %" PRIu64, event);
}

/* A document with one event, and neither CPUs nor masks, has no classes. */
static int find_class(Reader *reader, Tag *tag)
{
    if (reader->has_classes) {
        if (reader->tables.classes.count == 1 && !tag_optional(tag, "class").data)
            return 0;
        Slice name = tag_word(tag, "class");
        TRY(tag->status);
        return ids_find(&reader->class_names, name, tag->error);
    }
    if (reader->setups.count != 1)
        return ERROR(tag->error, -EBADMSG, "nothing says which event this count is of");
    const Setup *setup = &reader->setups.items[0];
    if (reader->tables.classes.count == 0)
        TRY(add_class(reader, setup, text_of(reader, setup->mask), CPU_ANY));
    return 0;
}

/* Gives OProfile's images the names that a snapshot has for them, so that the two compare. */
static int add_module(Reader *reader, const char *image)
{
    Catalog *catalog = &reader->builder->profile->catalog;
    const char *file = basename(image), *extension = strrchr(file, '.') ?: "";
    CLEANUP(buffer_deinit) Buffer name = {0};
    if (text_equal(image, "/proc/kallsyms") || text_equal(file, "no-vmlinux") ||
        text_equal(file, "vmlinux") || text_after(file, "vmlinux-"))
        buffer_append_text(&name, MODULE_KERNEL);
    else if (text_equal(extension, ".ko"))
        buffer_printf(&name, "[%.*s]", (int)(extension - file), file);
    else if (text_equal(extension, ".jo"))
        buffer_append_text(&name, MODULE_JIT);
    else if (text_after(image, MODULE_VDSO))
        buffer_append_text(&name, MODULE_VDSO);
    else if (image[0] == '[' && strstr(image, " (tgid:")) /* `[heap]` is no kernel module */
        buffer_printf(&name, "anon %s", image);
    else
        buffer_append_text(&name, *image ? image : NAME_UNKNOWN);
    TRY(buffer_status(&name));
    return catalog_add_module(catalog, name.data, "");
}

static int enter_thread(Reader *reader, uint32_t tid)
{
    const char *program = text_of(reader, reader->program);
    ThreadNames names = {reader->pid, tid, basename(program), *program == '/' ? program : "", ""};
    reader->thread = TRY(builder_add_thread(reader->builder, names));
    return 0;
}

/* `--merge tgid` and `--merge tid` leave no number. */
static uint32_t task_id(Tag *tag, const char *name)
{
    Slice id = tag_required(tag, name);
    return id.size == 0 || slice_is(id, "all") ? ID_UNKNOWN
                                               : (uint32_t)tag_number(tag, name, INT32_MAX);
}

static int start_process(Reader *reader, Tag *tag)
{
    reader->pid = task_id(tag, "pid");
    reader->program = TRY(add_text(reader, tag_required(tag, "name")));
    return tag->status;
}

static int start_thread(Reader *reader, Tag *tag)
{
    uint32_t tid = task_id(tag, "tid");
    TRY(tag->status);
    return enter_thread(reader, tid);
}

static int start_binary(Reader *reader, Tag *tag)
{
    reader->pid = ID_UNKNOWN;
    reader->program = TRY(add_text(reader, tag_required(tag, "name")));
    TRY(tag->status);
    reader->module = TRY(add_module(reader, text_of(reader, reader->program)));
    return enter_thread(reader, ID_UNKNOWN);
}

static int start_module(Reader *reader, Tag *tag)
{
    StringId image = TRY(add_text(reader, tag_required(tag, "name")));
    TRY(tag->status);
    reader->module = TRY(add_module(reader, text_of(reader, image)));
    return 0;
}

static int add_use(Reader *reader, uint32_t symbol_id, uint32_t first_detail, uint32_t last_detail)
{
    uint32_t next = reader->tables.counts.count;
    return VEC_PUSH(&reader->tables.uses,
                    (OpreportUse){reader->thread, reader->module, symbol_id, first_detail,
                                  last_detail, next, next, reader->line});
}

static int start_symbol(Reader *reader, Tag *tag)
{
    uint32_t id = tag_number(tag, "idref", INT32_MAX);
    uint32_t first = tag_number_or(tag, "detaillo", INT32_MAX, OPREPORT_NONE);
    uint32_t last = first == OPREPORT_NONE ? first : tag_number(tag, "detailhi", INT32_MAX);
    TRY(tag->status);
    return add_use(reader, id, first, last);
}

static int change_balance(Balance *balance, uint32_t class_id, int64_t change)
{
    TRY(VEC_EXTEND(&balance->by_class, class_id + 1));
    if (balance->by_class.items[class_id] == 0)
        TRY(VEC_PUSH(&balance->classes, class_id));
    balance->by_class.items[class_id] += change;
    return 0;
}

/* Adds to the last use, and takes that from the sums of the elements up to `depth`. */
static int count_use(Reader *reader, size_t depth, bool of_module, OpreportCount count)
{
    OpreportTables *tables = &reader->tables;
    TRY(VEC_PUSH(&tables->counts, count));
    tables->uses.items[tables->uses.count - 1].end_count++;
    for (; reader->open[depth] != PROFILE; depth--) {
        Element element = reader->open[depth];
        if (element != BINARY || !of_module)
            TRY(change_balance(&reader->balances[element], count.class_id,
                               -(int64_t)count.samples));
    }
    return 0;
}

static int add_rest(Reader *reader, Element element, OpreportCount rest)
{
    if (element == PROCESS)
        TRY(enter_thread(reader, ID_UNKNOWN));
    if (element == PROCESS || element == THREAD)
        reader->module = TRY(add_module(reader, ""));
    TRY(add_use(reader, OPREPORT_NONE, OPREPORT_NONE, OPREPORT_NONE));
    return count_use(reader, reader->depth - 1, element == MODULE, rest);
}

static int end_sum(Reader *reader, Error *error)
{
    Element element = reader->open[reader->depth];
    Balance *balance = &reader->balances[element];
    VEC_FOREACH (class_id, &balance->classes) {
        int64_t rest = TAKE(balance->by_class.items[*class_id]);
        if (balance->is_stated && rest < 0)
            return ERROR(error, -EBADMSG,
                         "the symbols up to here have %" PRId64
                         " more samples than the count that is stated for them",
                         -rest);
        if (rest > 0)
            TRY(add_rest(reader, element, (OpreportCount){*class_id, (uint64_t)rest}));
    }
    balance->classes.count = 0;
    balance->is_stated = false;
    return 0;
}

static int end_module(Reader *reader, Error *error)
{
    TRY(end_sum(reader, error));
    if (reader->open[reader->depth - 1] == BINARY)
        reader->module = TRY(add_module(reader, text_of(reader, reader->program)));
    return 0;
}

static int start_count(Reader *reader, Tag *tag)
{
    buffer_truncate(&reader->digits, 0);
    reader->class_id = TRY(find_class(reader, tag));
    return 0;
}

static int parse_count(Reader *reader, uint64_t *out, Error *error)
{
    TRY(buffer_status(&reader->digits));
    Slice text = {buffer_text(&reader->digits), reader->digits.size};
    Slice word = slice_take_word(&text);
    if (!slice_to_number(word, out) || slice_take_word(&text).size > 0 ||
        reader->digits.size > COUNT_MAX_BYTES)
        return ERROR(error, -EBADMSG, "a count that starts with \"%.*s\" is not a whole number",
                     SLICE_SHOWN(word));
    if (*out > INT64_MAX - reader->all_counts)
        return ERROR(error, -EFBIG, "its counts add up to more than the limit of 2^63");
    reader->all_counts += *out;
    return 0;
}

static int end_count(Reader *reader, Error *error)
{
    OpreportTables *tables = &reader->tables;
    OpreportCount count = {.class_id = reader->class_id};
    TRY(parse_count(reader, &count.samples, error));
    Element parent = reader->open[reader->depth - 1];
    if (parent == SYMBOL)
        return count_use(reader, reader->depth - 2, reader->open[reader->depth - 2] == MODULE,
                         count);
    if (parent == DETAIL_DATA) {
        tables->data.items[tables->data.count - 1].end_count++;
        return VEC_PUSH(&tables->counts, count);
    }
    reader->balances[parent].is_stated = true;
    return change_balance(&reader->balances[parent], count.class_id, (int64_t)count.samples);
}

/* Hexadecimal digits without `0x`. An address that is absent is 0. */
static uint64_t address_of(Tag *tag, const char *name)
{
    Slice digits = tag_optional(tag, name);
    uint64_t address = 0;
    for (size_t i = 0; i < digits.size; i++) {
        int digit = hex_digit_value(digits.data[i]);
        if (digit < 0 || address >> 60)
            tag_reject(tag, name, "an address such as 00001140");
        address = address << 4 | (uint64_t)digit;
    }
    return address;
}

static int add_data(Reader *reader, Tag *tag, OpreportData data)
{
    data.file = TRY(add_text(reader, tag_optional(tag, "file")));
    data.source_line = tag_number_or(tag, "line", INT32_MAX, 0);
    data.first_count = data.end_count = reader->tables.counts.count;
    TRY(tag->status);
    TRY(opreport_tables_add_data(&reader->tables, &data, tag->error));
    return 0;
}

static int start_symbol_data(Reader *reader, Tag *tag)
{
    OpreportData data = {.symbol_id = tag_number(tag, "id", INT32_MAX), .id = OPREPORT_NONE};
    data.name = TRY(add_text(reader, tag_required(tag, "name")));
    data.address = address_of(tag, "startingaddr");
    return add_data(reader, tag, data);
}

static int start_symbol_details(Reader *reader, Tag *tag)
{
    reader->symbol_id = tag_number(tag, "id", INT32_MAX);
    return tag->status;
}

static int start_detail_data(Reader *reader, Tag *tag)
{
    OpreportData data = {.symbol_id = reader->symbol_id, .id = tag_number(tag, "id", INT32_MAX)};
    data.address = address_of(tag, "vmaoffset");
    return add_data(reader, tag, data);
}

#define IN(element) (1U << (element))

/* Any other element is skipped with all that it holds: options, callers, callees and bytes. */
static const struct {
    const char *name;
    unsigned parents;
    int (*start)(Reader *reader, Tag *tag);
    int (*end)(Reader *reader, Error *error);
} elements[ELEMENTS] = {
    [PROFILE] = {"profile", IN(DOCUMENT), start_profile, NULL},
    [SETUP] = {"setup", IN(PROFILE), NULL, NULL},
    [EVENT_SETUP] = {"eventsetup", IN(SETUP), start_event_setup, NULL},
    [TIMER_SETUP] = {"timersetup", IN(SETUP), start_timer_setup, NULL},
    [CLASSES] = {"classes", IN(PROFILE), NULL, NULL},
    [CLASS] = {"class", IN(CLASSES), start_class, NULL},
    [PROCESS] = {"process", IN(PROFILE), start_process, end_sum},
    [THREAD] = {"thread", IN(PROCESS), start_thread, end_sum},
    [BINARY] = {"binary", IN(PROFILE), start_binary, end_sum},
    [MODULE] = {"module", IN(THREAD) | IN(BINARY), start_module, end_module},
    [SYMBOL] = {"symbol", IN(BINARY) | IN(MODULE), start_symbol, NULL},
    [COUNT] = {"count",
               IN(PROCESS) | IN(THREAD) | IN(BINARY) | IN(MODULE) | IN(SYMBOL) | IN(DETAIL_DATA),
               start_count, end_count},
    [SYMBOL_TABLE] = {"symboltable", IN(PROFILE), NULL, NULL},
    [SYMBOL_DATA] = {"symboldata", IN(SYMBOL_TABLE), start_symbol_data, NULL},
    [DETAIL_TABLE] = {"detailtable", IN(PROFILE), NULL, NULL},
    [SYMBOL_DETAILS] = {"symboldetails", IN(DETAIL_TABLE), start_symbol_details, NULL},
    [DETAIL_DATA] = {"detaildata", IN(SYMBOL_DETAILS), start_detail_data, NULL},
};

static Element find_child(Element parent, const char *name)
{
    for (Element child = PROFILE; child < ELEMENTS; child++)
        if ((elements[child].parents & IN(parent)) && text_equal(elements[child].name, name))
            return child;
    return SKIPPED;
}

static int check_size(const Reader *reader)
{
    const OpreportTables *tables = &reader->tables;
    if (VEC_BYTES(&tables->counts) + VEC_BYTES(&tables->uses) + VEC_BYTES(&tables->data) >
        BUILDER_MAX_BYTES)
        return ERROR(reader->builder->error, -EFBIG,
                     "its counts take more than the limit of %s in memory",
                     units_format_size(BUILDER_MAX_BYTES).text);
    return builder_check_size(reader->builder);
}

static int on_start(void *context, Tag *tag)
{
    Reader *reader = context;
    if (reader->depth == XML_DEPTH_MAX)
        return ERROR(tag->error, -EFBIG, "it nests deeper than the limit of %d", XML_DEPTH_MAX);
    Element element = find_child(reader->open[reader->depth], tag->name);
    if (reader->depth == 0 && element != PROFILE)
        return ERROR(tag->error, -EBADMSG, "its root is %.40s, not profile", tag->name);
    reader->open[++reader->depth] = element;
    reader->line = tag->line;
    TRY(check_size(reader));
    return elements[element].start ? elements[element].start(reader, tag) : 0;
}

static int on_end(void *context, Error *error)
{
    Reader *reader = context;
    Element element = reader->open[reader->depth];
    int r = elements[element].end ? elements[element].end(reader, error) : 0;
    reader->depth--;
    return r;
}

static void on_text(void *context, Slice text)
{
    Reader *reader = context;
    if (reader->open[reader->depth] == COUNT && reader->digits.size <= COUNT_MAX_BYTES)
        buffer_append(&reader->digits, text.data, text.size);
}

/* Returns where the root starts, or NULL. */
static const char *find_root(const char *text)
{
    const char *root = strstr(text, "<profile"), *snapshot = strstr(text, "<Profile");
    if (!root || (snapshot && snapshot < root) || !is_xml_space(root[strlen("<profile")]))
        return NULL;
    return strstr(root, "schemaversion") ? root : NULL;
}

/*
 * With `2>&1`, opreport's warnings come before the XML. Spaces take their place, so that lines keep
 * their numbers. The declaration goes too, unless it still comes first and names the encoding.
 */
static int prepare_text(InputStream *input, Error *error)
{
    bool starts_as_xml = text_after(buffer_text(&input->head), "<?xml");
    TRY(utf8_convert_stream(input, error));
    const char *root = find_root(buffer_text(&input->head));
    if (!root)
        return ERROR(error, -EBADMSG, "it is a report in text; make it again with opreport -X");
    for (char *next = input->head.data; !starts_as_xml && next < root; next++)
        *next = *next == '\n' ? '\n' : ' ';
    return 0;
}

static int read_opreport(InputStream *input, Builder *builder)
{
    TRY(prepare_text(input, builder->error));
    CLEANUP(reader_deinit)
    Reader reader = {builder, .open = {DOCUMENT}, .class_names = {"class", .letter = 'c'}};
    SaxHandler handler = {on_start, on_end, on_text, &reader, .check_schema = false};
    TRY(sax_parse(input, &handler, builder->error));
    if (reader.tables.counts.count == 0)
        return ERROR(builder->error, -EBADMSG, "it has no samples");
    TRY(opreport_tables_build(&reader.tables, builder));
    return builder_finish(builder, LACKS_STACKS);
}

static bool recognize_opreport(const char *head, size_t size)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    utf8_append(&text, head, size);
    const char *events = strstr(buffer_text(&text), "\nCounted ");
    return find_root(buffer_text(&text)) || (events && strstr(events, " with a unit mask of "));
}

const ForeignFormat opreport_format = {"OProfile's XML", OPREPORT_MAX_BYTES, recognize_opreport,
                                       read_opreport};

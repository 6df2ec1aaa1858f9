/*
 * The text is read twice. The first time shows whether every line has two counts, as those of
 * difffolded.pl do, whether any count has a fraction, and what they add up to.
 */
#include "export/readers/folded.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"
#include "export/stream/utf8.h"
#include "export/xml/tag.h"

#define FOLDED_MAX_BYTES (512 * MIB) /* all of the text is held in memory */

/* The model has whole numbers only, so fractions are multiplied by a power of SCALE_STEP. */
#define SCALE_MAX UINT64_C(1000000000000000000)
enum { SCALE_STEP = 1000, SCALED_TOTAL_MIN = 100 };

typedef struct Lines {
    Slice rest;
    size_t number; /* of the line that was last taken */
} Lines;

/* One column of counts. */
typedef struct Column {
    uint32_t event;
    bool has_fraction;
    long double total;
    long double carry; /* what rounding has left over, so that the total stays right */
} Column;

typedef struct Reader {
    Builder *builder;
    Lines lines;
    uint32_t thread;
    uint64_t scale;
    Column columns[2]; /* from the right */
    size_t column_count;
    Buffer frame;
    U32Vec locations;
} Reader;

/* What the text of a frame says. */
typedef struct FoldedFrame {
    const char *name, *module, *file;
    uint32_t line;
    uint64_t offset;
    bool inlined;
} FoldedFrame;

static void reader_deinit(Reader *reader)
{
    buffer_deinit(&reader->frame);
    VEC_DEINIT(&reader->locations);
}

static Slice trimmed(Slice text)
{
    while (text.size > 0 && is_xml_space(text.data[text.size - 1]))
        text.size--;
    while (text.size > 0 && is_xml_space(text.data[0]))
        text = (Slice){text.data + 1, text.size - 1};
    return text;
}

/* Takes a last word that is a number: 30, 0.25 or awk's 1e+06. A NUL must follow the text. */
static bool take_count(Slice *line, long double *out)
{
    size_t start = line->size;
    while (start > 0 && !is_xml_space(line->data[start - 1]))
        start--;
    Slice word = {line->data + start, line->size - start};
    uint64_t whole;
    if (slice_to_number(word, &whole)) {
        *out = whole;
    } else {
        if (word.size == 0 || strspn(word.data, "0123456789.eE+-") != word.size ||
            strchr("+-", word.data[0]))
            return false;
        char *end;
        *out = strtold(word.data, &end);
        if (end != word.data + word.size)
            return false;
    }
    *line = trimmed((Slice){line->data, start});
    return true;
}

static bool has_count(Slice line)
{
    return take_count(&line, &(long double){0});
}

/* The name of a private method of JavaScript starts with `#` too. */
static bool is_comment(Slice line)
{
    return line.data[0] == '#' && (is_xml_space(line.data[1]) || !has_count(line));
}

/* Skips blank lines and comments. A line ends with LF, CR or both. */
static bool take_line(Lines *lines, Slice *out)
{
    while (lines->rest.size > 0) {
        const char *start = lines->rest.data;
        size_t size = strcspn(start, "\r\n");
        size_t taken = MIN(size + (text_after(start + size, "\r\n") ? 2 : 1), lines->rest.size);
        lines->rest = (Slice){start + taken, lines->rest.size - taken};
        lines->number++;
        *out = trimmed((Slice){start, size});
        if (out->size > 0 && !is_comment(*out))
            return true;
    }
    return false;
}

static bool cut_suffix(Buffer *text, const char *suffix)
{
    if (!text_ends_with(buffer_text(text), suffix))
        return false;
    buffer_truncate(text, text->size - strlen(suffix));
    return true;
}

/* async-profiler marks interpreted methods with 0, and those of the first compiler with 1. */
static void take_annotation(Buffer *text, FoldedFrame *frame)
{
    if (text->size <= strlen("_[k]") || text->data[text->size - 1] != ']')
        return;
    if (cut_suffix(text, "_[k]"))
        frame->module = MODULE_KERNEL;
    else if (cut_suffix(text, "_[j]") || cut_suffix(text, "_[0]") || cut_suffix(text, "_[1]"))
        frame->module = MODULE_JIT;
    else
        frame->inlined = cut_suffix(text, "_[i]");
}

/* bpftrace writes `vfs_read+145`. */
static void take_offset(Buffer *text, FoldedFrame *frame)
{
    const char *plus = strrchr(text->data, '+');
    if (plus && plus > text->data &&
        slice_to_number((Slice){plus + 1, strlen(plus + 1)}, &frame->offset))
        buffer_truncate(text, (size_t)(plus - text->data));
}

/* py-spy writes `scan (shop.py:12)` or `scan (shop.py)`, and `<string>` for code without a file. */
static void take_python_source(Buffer *text, FoldedFrame *frame)
{
    char *end = text->data + text->size - 1;
    char *open = *end == ')' ? strstr(text->data, " (") : NULL;
    if (!open)
        return;
    char *file = open + strlen(" ("), *colon = strrchr(file, ':');
    uint64_t line = 0;
    if (colon && slice_to_number((Slice){colon + 1, (size_t)(end - colon - 1)}, &line))
        end = colon;
    bool is_python = (end - file > 3 && text_after(end - 3, ".py")) ||
                     text_after(file, "<frozen ") || text_after(file, "<string>");
    if (!is_python || line > INT32_MAX)
        return;
    *open = *end = '\0';
    frame->module = language_module(LANGUAGE_PYTHON);
    frame->file = file;
    frame->line = (uint32_t)line;
}

/* The texts of `out` lie in `copy`. */
static int parse_frame(Slice text, Buffer *copy, FoldedFrame *out)
{
    buffer_truncate(copy, 0);
    buffer_append(copy, text.data, text.size);
    TRY(buffer_status(copy));
    *out = (FoldedFrame){.name = copy->data, .module = "", .file = ""};
    take_annotation(copy, out);
    take_offset(copy, out);
    take_python_source(copy, out);
    return 0;
}

static int add_location(Builder *builder, const FoldedFrame *frame, const Inlined *inlined,
                        uint32_t inlined_count)
{
    int plain =
        TRY(builder_add_function(builder, frame->module, frame->name, frame->file, frame->line));
    if (inlined_count == 0 && frame->offset == 0)
        return plain;
    Location location = builder->profile->catalog.locations.items[plain];
    location.offset = frame->offset;
    location.inlined_count = inlined_count;
    return catalog_add_location(&builder->profile->catalog, &location, inlined);
}

/* Takes the innermost frame. Some tools end each frame with `;`, so empty ones are dropped. */
static Slice take_frame(Slice *stack)
{
    size_t end = stack->size;
    while (end > 0 && (stack->data[end - 1] == ';' || is_xml_space(stack->data[end - 1])))
        end--;
    const char *mark = memrchr(stack->data, ';', end);
    stack->size = mark ? (size_t)(mark - stack->data) + 1 : 0;
    return trimmed((Slice){stack->data + stack->size, end - stack->size});
}

static int add_stack(Reader *reader, Slice stack)
{
    Profile *profile = reader->builder->profile;
    U32Vec *locations = &reader->locations;
    Inlined inlined[INLINED_MAX];
    uint32_t inlined_count = 0;
    locations->count = 0;
    for (Slice text = take_frame(&stack); text.size > 0 && locations->count <= BUILDER_DEPTH_MAX;) {
        FoldedFrame frame;
        TRY(parse_frame(text, &reader->frame, &frame));
        text = take_frame(&stack);
        if (frame.inlined && text.size > 0 && inlined_count < INLINED_MAX) {
            Inlined *added = &inlined[inlined_count++];
            added->name = TRY(profile_add_text(profile, frame.name));
            added->file = TRY(profile_add_text(profile, frame.file));
            added->line = frame.line;
            continue;
        }
        uint32_t location =
            TRY(add_location(reader->builder, &frame, inlined, TAKE(inlined_count)));
        TRY(VEC_PUSH(locations, location));
    }
    return builder_add_stack(reader->builder, locations->items, locations->count, false);
}

static int add_count(Reader *reader, Column *column, uint32_t stack, long double count)
{
    long double exact = count * reader->scale + column->carry;
    if (exact >= (long double)INT64_MAX)
        return ERROR(reader->builder->error, -EFBIG, "its count is above the limit of 2^63");
    uint64_t rounded = exact > 0 ? (uint64_t)(exact + 0.5L) : 0;
    column->carry = exact - rounded;
    EntryKey key = {reader->thread, stack, column->event, .cpu = CPU_ANY};
    return builder_add_count(reader->builder, &key, (Count){.weight = rounded});
}

static int add_line(Reader *reader, Slice line)
{
    long double counts[ARRAY_LEN(reader->columns)] = {0};
    for (size_t i = 0; i < reader->column_count; i++)
        take_count(&line, &counts[i]);
    uint32_t stack = TRY(add_stack(reader, line));
    for (size_t i = 0; i < reader->column_count; i++)
        TRY(add_count(reader, &reader->columns[i], stack, counts[i]));
    return 0;
}

static int refuse_line(const Lines *lines, Slice line, Error *error)
{
    size_t shown = MIN(line.size, (size_t)40);
    return ERROR(error, -EBADMSG,
                 "line %zu: it ends with \"%.*s\", and not with a space and a count such as 30",
                 lines->number, (int)shown, line.data + line.size - shown);
}

static void note_count(Column *column, long double count)
{
    column->has_fraction |= count < (long double)INT64_MAX && count != (uint64_t)count;
    column->total += count;
}

/* A name may end with a number, so one line with a single count decides for all. */
static int find_columns(Reader *reader)
{
    bool has_two = true;
    Lines lines = reader->lines;
    for (Slice line; take_line(&lines, &line);) {
        long double count;
        if (!take_count(&line, &count))
            return refuse_line(&lines, line, reader->builder->error);
        note_count(&reader->columns[0], count);
        has_two = has_two && take_count(&line, &count);
        note_count(&reader->columns[1], count);
    }
    reader->column_count = has_two ? 2 : 1;
    if (!has_two)
        reader->columns[1] = (Column){0};
    return 0;
}

/* The scale in the name of the event that was asked for, such as `count-x1000`, or else 0. */
static uint64_t wanted_scale(const TextList *events)
{
    const char *mark = events && events->count == 1 ? strstr(events->items[0], "-x") : NULL;
    uint64_t number = 0;
    if (mark)
        slice_to_number((Slice){mark + strlen("-x"), strlen(mark + strlen("-x"))}, &number);
    for (uint64_t scale = SCALE_MAX; scale > 1; scale /= SCALE_STEP)
        if (scale == number)
            return scale;
    return 0;
}

static int choose_scale(Reader *reader)
{
    const Column *columns = reader->columns;
    uint64_t wanted = wanted_scale(reader->builder->wanted.events);
    reader->scale = wanted ?: 1;
    if (wanted || !(columns[0].has_fraction || columns[1].has_fraction))
        return 0;
    long double total = MAX(columns[0].total, columns[1].total);
    for (reader->scale = SCALE_STEP; total * reader->scale < SCALED_TOTAL_MIN;
         reader->scale *= SCALE_STEP)
        if (reader->scale == SCALE_MAX)
            return ERROR(reader->builder->error, -EBADMSG,
                         "its counts add up to less than the limit of 1e-16");
    return 0;
}

static int add_events(Reader *reader)
{
    for (size_t i = 0; i < reader->column_count; i++) {
        const char *column = reader->column_count == 1 ? "count" : i == 0 ? "after" : "before";
        char scaled[sizeof("before-x18446744073709551615")];
        snprintf(scaled, sizeof(scaled), "%s-x%" PRIu64, column, reader->scale);
        const char *name = reader->scale > 1 ? scaled : column;
        ProfileEvent event = {.lacks_samples = true, .is_not_cpu = true};
        reader->columns[i].event = TRY(builder_add_event(reader->builder, name, UNIT_COUNT, event));
    }
    return 0;
}

static int refuse_nul(const Buffer *text, Error *error)
{
    Lines lines = {.rest = {buffer_text(text), strlen(buffer_text(text)) + 1}};
    if (lines.rest.size > text->size)
        return 0;
    for (Slice line; take_line(&lines, &line);)
        continue;
    return ERROR(error, -EBADMSG, "line %zu: it holds a NUL byte, so it is not text", lines.number);
}

static int read_folded(InputStream *input, Builder *builder)
{
    Error *error = builder->error;
    TRY(utf8_load_stream(input, error));
    TRY(refuse_nul(&input->head, error));
    CLEANUP(reader_deinit)
    Reader reader = {builder, .lines = {.rest = {buffer_text(&input->head), input->head.size}}};
    TRY(find_columns(&reader));
    TRY(choose_scale(&reader));
    TRY(add_events(&reader));
    reader.thread = TRY(builder_add_thread(builder, THREAD_UNKNOWN));
    for (Slice line; take_line(&reader.lines, &line);) {
        int r = add_line(&reader, line);
        if (r < 0)
            return ERROR(error, r, "line %zu: %s", reader.lines.number, error_text(error, r));
    }
    return builder_finish(builder, 0);
}

/* A stack of py-spy's starts with `<module>`. */
static bool is_xml(Slice text)
{
    const char *const starts[] = {"<?", "<!", "<Profile", NULL};
    return text_starts_with_any(trimmed(text).data, starts) || strstr(text.data, "\n<Profile ");
}

/* A later line counts too, so that the message for a bad first line is this reader's. */
static bool recognize_folded(const char *head, size_t size)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    utf8_append(&text, head, size);
    Lines lines = {.rest = {buffer_text(&text), strlen(buffer_text(&text))}};
    if (is_xml(lines.rest))
        return false;
    bool is_first = lines.rest.size == text.size;
    for (Slice line; take_line(&lines, &line); is_first = false) {
        bool has_callers = memchr(line.data, ';', line.size);
        bool is_cut = is_first && size == INPUT_HEAD_BYTES && lines.rest.size == 0;
        if (is_cut ? has_callers : (is_first || has_callers) && has_count(line))
            return true;
    }
    return false;
}

const ForeignFormat folded_format = {"folded stacks", FOLDED_MAX_BYTES, recognize_folded,
                                     read_folded};

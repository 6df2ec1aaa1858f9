#include "symbolizer/elf/go-table.h"

#include "common/base/buffer.h"
#include "common/base/sort.h"
#include "common/base/text.h"
#include "symbolizer/elf/section-headers.h"

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

/* runtime.pcHeader */
typedef struct Header {
    uint32_t magic;
    uint8_t padding[2], instruction_bytes, pointer_bytes;
    uint64_t function_count, file_count, text_address;
    uint64_t names, unit_files, file_names, values, functions;
} Header;

/*
 * Words of runtime.moduledata, which begins with the addresses of the header and of its names.
 * `gofunc`, the address of the functions' data, moves between releases that share a magic number:
 * it is word 38 in Go 1.18, 40 in 1.20 and 43 in 1.27. So each word from the first is tried.
 */
enum { MODULE_MIN_PC = 20, MODULE_TEXT = 22, MODULE_FIRST_GOFUNC = 38, MODULE_WORDS = 64 };
enum { NAMES_OFFSET_MAX = 256 }; /* the names follow the header closely */

/* The start of runtime._func. */
typedef struct Func {
    uint32_t entry, name, argument_bytes, defer_return;
    uint32_t frame_sizes, files, lines, value_table_count, first_unit_file;
} Func;

enum { VALUE_TABLE_INLININGS = 2, FUNCTION_DATA_INLINED_CALLS = 3 };
enum { INLINING_DEPTH_MAX = 1024 }; /* bounds the work on a crafted table */

/* How much of a table is read to judge a layout, and how much of that must make sense. */
enum { CHECKED_FUNCTIONS = 256, CHECKED_RANGES_EACH = 16, SOUND_PERCENT_MIN = 95 };

static uint32_t word_at(Cursor table, uint64_t position)
{
    return (uint32_t)cursor_element(table, position, sizeof(uint32_t));
}

static const char *text_at(Cursor table, uint32_t offset)
{
    cursor_take(&table, offset);
    return cursor_c_string(&table);
}

/* "" for an offset at which no name starts. */
static const char *name_at(const GoTable *table, uint32_t offset)
{
    return offset > 0 && text_at(table->names, offset - 1)[0] ? "" : text_at(table->names, offset);
}

typedef struct Value {
    int32_t value; /* -1 past the table's end */
    uint64_t end;  /* of the code that has this value, or of the function */
} Value;

/* A pc-value table is pairs of a zigzag-encoded delta and the length of code with that value. */
static Value find_value(const GoTable *table, uint32_t offset, uint64_t code_offset)
{
    Cursor in = cursor_from(table->values, offset);
    uint64_t end = 0;
    for (uint32_t value = UINT32_MAX; offset != 0;) {
        uint32_t delta = cursor_number32(&in);
        if (delta == 0 && end > 0)
            break;
        value += (delta >> 1) ^ -(delta & 1);
        end += (uint64_t)cursor_number32(&in) * table->instruction_bytes;
        if (in.failed)
            break;
        if (code_offset < end)
            return (Value){(int32_t)value, end};
    }
    return (Value){-1, end};
}

static SourceFrame find_line(const GoTable *table, const GoFunction *function, uint64_t code_offset)
{
    int32_t file = find_value(table, function->files, code_offset).value;
    int32_t line = find_value(table, function->lines, code_offset).value;
    if (file < 0 || line < 0)
        return (SourceFrame){"", "", 0};
    uint32_t name =
        word_at(table->unit_files, (uint64_t)function->first_unit_file + (uint32_t)file);
    return (SourceFrame){"", text_at(table->file_names, name), (uint32_t)line};
}

/* The functab holds pairs of offsets: of a function in the text, and of its Func. */
static bool read_function(const GoTable *table, uint64_t pair, GoFunction *out)
{
    Cursor in = cursor_from(table->functions, word_at(table->functions, 2 * pair + 1));
    Func record;
    cursor_read(&in, &record, sizeof(record));
    uint32_t start_line = table->has_start_lines ? cursor_u32(&in) : 0;
    struct {
        uint8_t id, flags, padding, data_count;
    } tail;
    cursor_read(&in, &tail, sizeof(tail));
    *out = (GoFunction){
        .address = table->text_address + record.entry,
        .size = find_value(table, record.frame_sizes, UINT64_MAX).end,
        .flags = tail.flags,
        .first_unit_file = record.first_unit_file,
        .frame_sizes = record.frame_sizes,
        .files = record.files,
        .lines = record.lines,
        .inlined_calls = cursor_of(NULL, 0),
    };
    if (record.value_table_count > VALUE_TABLE_INLININGS &&
        tail.data_count > FUNCTION_DATA_INLINED_CALLS) {
        out->inlinings = word_at(in, VALUE_TABLE_INLININGS);
        out->inlined_calls =
            cursor_from(table->function_data, word_at(in, (uint64_t)record.value_table_count +
                                                              FUNCTION_DATA_INLINED_CALLS));
    }
    out->definition = find_line(table, out, 0);
    out->definition.name = name_at(table, record.name);
    out->definition.line = start_line ?: out->definition.line;
    return !in.failed && out->definition.name[0] &&
           record.entry == word_at(table->functions, 2 * pair);
}

bool go_table_find(const GoTable *table, uint64_t elf_address, GoFunction *out)
{
    uint64_t offset = elf_address - table->text_address, count = table->function_count;
    if (count == 0 || offset >= word_at(table->functions, 2 * count))
        return false;
    size_t rank = PARTITION_POINT(i, count, word_at(table->functions, 2 * i) <= offset);
    return read_function(table, rank > 0 ? rank - 1 : 0, out) &&
           elf_address - out->address < out->size;
}

typedef struct InlinedCall {
    const char *name;     /* of the callee */
    uint32_t code_offset; /* of an instruction whose line is that of the call */
    int32_t parent;       /* the call that this one is inlined into, or -1 */
} InlinedCall;

/* Reads a runtime.inlinedCall. False if the bytes cannot be one, as a parent precedes its calls. */
static bool read_call(const GoTable *table, const GoFunction *function, int32_t call,
                      InlinedCall *out)
{
    size_t call_words = table->has_start_lines ? 4 : 5, name_word = table->has_start_lines ? 1 : 3;
    Cursor in = cursor_from(function->inlined_calls, call * call_words * sizeof(uint32_t));
    uint32_t first = word_at(in, 0);
    cursor_take(&in, name_word * sizeof(uint32_t));
    uint32_t name = cursor_u32(&in);
    out->name = name_at(table, name);
    out->code_offset = cursor_u32(&in);
    out->parent = find_value(table, function->inlinings, out->code_offset).value;

    /* The first word held the parent. Since Go 1.20 it is one byte and padding. */
    bool starts_well = table->has_start_lines ? first <= UINT8_MAX : (int16_t)first == out->parent;
    return !in.failed && starts_well && name != 0 && out->name[0] &&
           out->code_offset < function->size && out->parent < call;
}

/* Without the calls, a line could be of any function, so none is given. */
void go_function_find_chain(const GoTable *table, const GoFunction *function, uint64_t elf_address,
                            SourceChain *out)
{
    uint64_t offset = elf_address - function->address;
    int32_t call = find_value(table, function->inlinings, offset).value;
    for (int depth = 0; call >= 0; depth++) {
        InlinedCall inlined;
        if (depth == INLINING_DEPTH_MAX || !read_call(table, function, call, &inlined)) {
            out->count = 0;
            return;
        }
        SourceFrame frame = find_line(table, function, offset);
        frame.name = inlined.name;
        source_chain_add(out, frame);
        offset = inlined.code_offset;
        call = inlined.parent;
    }
    source_chain_add(out, find_line(table, function, offset));
}

int32_t go_function_frame_bytes(const GoTable *table, const GoFunction *function,
                                uint64_t elf_address)
{
    return find_value(table, function->frame_sizes, elf_address - function->address).value;
}

/* Functions with inlined calls from all over the table, by their pairs in the functab. */
typedef struct CheckedFunctions {
    uint64_t pairs[CHECKED_FUNCTIONS];
    size_t count;
} CheckedFunctions;

/* False if no function at all can be read. */
static bool choose_functions(const GoTable *table, CheckedFunctions *out)
{
    uint64_t step = table->function_count / CHECKED_FUNCTIONS + 1;
    bool any_is_readable = false;
    out->count = 0;
    for (uint64_t pair = 0; pair < table->function_count;) {
        GoFunction function;
        bool is_readable = read_function(table, pair, &function);
        bool has_calls = is_readable && function.inlinings != 0;
        any_is_readable |= is_readable;
        if (has_calls)
            out->pairs[out->count++] = pair;
        pair += has_calls ? step : 1;
    }
    return any_is_readable;
}

/* Whether `function_data` holds the inlined calls of those functions. */
static bool has_sound_calls(const GoTable *table, const CheckedFunctions *functions)
{
    size_t checked = 0, sound = 0;
    for (size_t i = 0; i < functions->count; i++) {
        GoFunction function;
        read_function(table, functions->pairs[i], &function);
        Value range = {0};
        for (int j = 0; j < CHECKED_RANGES_EACH; j++) {
            InlinedCall inlined;
            range = find_value(table, function.inlinings, range.end);
            checked += range.value >= 0;
            sound += range.value >= 0 && read_call(table, &function, range.value, &inlined);
        }
    }
    return sound > 0 && 100 * sound >= SOUND_PERCENT_MIN * checked;
}

static void find_function_data(GoTable *table, const ElfFile *file, const uint64_t *words)
{
    CheckedFunctions functions;
    if (choose_functions(table, &functions) && functions.count == 0)
        return; /* nothing is inlined, as after -gcflags=all=-l */
    for (size_t i = MODULE_FIRST_GOFUNC; i < MODULE_WORDS; i++) {
        table->function_data = elf_file_bytes_from(file, words[i]);
        if (table->function_data.left > 0 && has_sound_calls(table, &functions))
            return;
    }
    table->function_data = cursor_of(NULL, 0);
    table->has_unknown_layout = true;
}

static bool read_module(GoTable *out, const ElfFile *file, Cursor module)
{
    uint64_t words[MODULE_WORDS] = {0};
    cursor_read(&module, words, MIN(sizeof(words), module.left));
    Cursor table = elf_file_bytes_from(file, words[0]), in = table;
    Header header;
    cursor_read(&in, &header, sizeof(header));
    Cursor functions = cursor_from(table, header.functions);
    if ((header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) || header.pointer_bytes != 8 ||
        header.instruction_bytes == 0 || words[1] != words[0] + header.names ||
        header.function_count >= functions.left / (2 * sizeof(uint32_t)) ||
        words[MODULE_MIN_PC] != words[MODULE_TEXT] + word_at(functions, 0))
        return false;

    *out = (GoTable){
        .function_count = header.function_count,
        .text_address = words[MODULE_TEXT],
        .instruction_bytes = header.instruction_bytes,
        .has_start_lines = header.magic == MAGIC_1_20,
        .names = cursor_from(table, header.names),
        .unit_files = cursor_from(table, header.unit_files),
        .file_names = cursor_from(table, header.file_names),
        .values = cursor_from(table, header.values),
        .functions = functions,
        .function_data = cursor_of(NULL, 0),
    };
    find_function_data(out, file, words);
    return true;
}

static bool find_module(GoTable *out, const ElfFile *file, Cursor data)
{
    for (; data.left > MODULE_FIRST_GOFUNC * sizeof(uint64_t); cursor_u64(&data)) {
        uint64_t words[2];
        memcpy(words, data.next, sizeof(words));
        if (words[1] - words[0] >= sizeof(Header) && words[1] - words[0] <= NAMES_OFFSET_MAX &&
            read_module(out, file, data))
            return true;
    }
    return false;
}

/* In position-independent files, some linkers leave the pointers zero, for relocations to fill. */
static int find_relocated_module(GoTable *out, const ElfFile *file, const GElf_Shdr *data)
{
    Cursor bytes = elf_file_section_bytes(file, data);
    CLEANUP(buffer_deinit) Buffer copy = {0};
    buffer_append(&copy, bytes.next, bytes.left);
    TRY(buffer_status(&copy));

    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);) {
        Elf_Data *relocations = header.sh_type == SHT_RELA ? elf_getdata(section, NULL) : NULL;
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
            uint64_t offset = relocation.r_offset - data->sh_addr;
            if (offset < copy.size && copy.size - offset >= sizeof(relocation.r_addend))
                memcpy(copy.data + offset, &relocation.r_addend, sizeof(relocation.r_addend));
        }
    }
    find_module(out, file, cursor_of(copy.data, copy.size));
    return 0;
}

/*
 * The search starts from moduledata, as an external linker may merge .gopclntab into another
 * section.
 */
int go_table_read(GoTable *out, const ElfFile *file)
{
    *out = (GoTable){0};
    GElf_Shdr data;
    for (Elf_Scn *section = NULL;
         out->function_count == 0 && elf_file_next_section(file, &section, &data);) {
        const char *name = elf_file_section_name(file, &data);
        bool may_hold_module = text_equal(name, ".go.module") || text_equal(name, ".noptrdata") ||
                               text_equal(name, SECTION_DATA_SEGMENT);
        if (may_hold_module && !find_module(out, file, elf_file_section_bytes(file, &data)))
            TRY(find_relocated_module(out, file, &data));
    }
    return 0;
}

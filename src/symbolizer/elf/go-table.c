#include "symbolizer/elf/go-table.h"

#include "common/base/buffer.h"
#include "common/base/sort.h"

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

/* runtime.pcHeader */
typedef struct Header {
    uint32_t magic;
    uint8_t padding[2], instruction_bytes, pointer_bytes;
    uint64_t function_count, file_count, text_address;
    uint64_t names, unit_files, file_names, values, functions;
} Header;

/* Words of runtime.moduledata, which begins with the addresses of the header and of its names. */
enum { MODULE_TEXT = 22, MODULE_DATA_1_18 = 38, MODULE_DATA_1_20 = 40, MODULE_WORDS };
enum { NAMES_OFFSET_MAX = 256 };

/* The start of runtime._func. */
typedef struct Func {
    uint32_t entry, name, argument_bytes, defer_return;
    uint32_t frame_sizes, files, lines, value_table_count, first_unit_file;
} Func;

enum { VALUE_TABLE_INLININGS = 2, FUNCTION_DATA_INLINED_CALLS = 3 };
enum { INLINING_DEPTH_MAX = 1024 }; /* ends a cycle in a crafted table */

static bool read_module(GoTable *out, const ElfFile *file, Cursor module)
{
    uint64_t words[MODULE_WORDS];
    cursor_read(&module, words, sizeof(words));
    Cursor table = elf_file_bytes_from(file, words[0]), in = table;
    Header header;
    cursor_read(&in, &header, sizeof(header));
    if ((header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) || header.pointer_bytes != 8 ||
        header.instruction_bytes == 0 || words[1] != words[0] + header.names ||
        header.function_count >= cursor_from(table, header.functions).left / (2 * sizeof(uint32_t)))
        return false;

    bool is_1_20 = header.magic == MAGIC_1_20;
    *out = (GoTable){
        .function_count = header.function_count,
        .text_address = words[MODULE_TEXT],
        .instruction_bytes = header.instruction_bytes,
        .has_start_lines = is_1_20,
        .names = cursor_from(table, header.names),
        .unit_files = cursor_from(table, header.unit_files),
        .file_names = cursor_from(table, header.file_names),
        .values = cursor_from(table, header.values),
        .functions = cursor_from(table, header.functions),
        .function_data =
            elf_file_bytes_from(file, words[is_1_20 ? MODULE_DATA_1_20 : MODULE_DATA_1_18]),
    };
    return true;
}

static bool find_module(GoTable *out, const ElfFile *file, Cursor data)
{
    for (; data.left >= MODULE_WORDS * sizeof(uint64_t); cursor_u64(&data)) {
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
    if (!elf_file_find_section(file, ".go.module", &data) &&
        !elf_file_find_section(file, ".noptrdata", &data))
        return 0;
    if (find_module(out, file, elf_file_section_bytes(file, &data)))
        return 0;
    return find_relocated_module(out, file, &data);
}

static uint32_t word_at(Cursor table, uint64_t position)
{
    cursor_take(&table, position * sizeof(uint32_t));
    return cursor_u32(&table);
}

static const char *text_at(Cursor table, uint32_t offset)
{
    cursor_take(&table, offset);
    return cursor_c_string(&table);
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

static bool read_function(const GoTable *table, Cursor in, GoFunction *out)
{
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
    out->definition.name = text_at(table->names, record.name);
    out->definition.line = start_line ?: out->definition.line;
    return !in.failed && out->definition.name[0];
}

/* The functab holds pairs of offsets: of a function in the text, and of its Func. */
bool go_table_find(const GoTable *table, uint64_t elf_address, GoFunction *out)
{
    uint64_t offset = elf_address - table->text_address, count = table->function_count;
    if (count == 0 || offset >= word_at(table->functions, 2 * count))
        return false;
    size_t rank = PARTITION_POINT(i, count, word_at(table->functions, 2 * i) <= offset);
    size_t pair = rank > 0 ? rank - 1 : 0;
    Cursor record = cursor_from(table->functions, word_at(table->functions, 2 * pair + 1));
    return read_function(table, record, out) && elf_address - out->address < out->size;
}

/* runtime.inlinedCall holds the callee's name, and an offset whose line is that of the call. */
void go_function_find_chain(const GoTable *table, const GoFunction *function, uint64_t elf_address,
                            SourceChain *out)
{
    size_t call_words = table->has_start_lines ? 4 : 5, name_word = table->has_start_lines ? 1 : 3;
    uint64_t offset = elf_address - function->address;
    for (int depth = 0; depth < INLINING_DEPTH_MAX; depth++) {
        int32_t call = find_value(table, function->inlinings, offset).value;
        if (call < 0)
            break;
        Cursor in = cursor_from(function->inlined_calls,
                                (call * call_words + name_word) * sizeof(uint32_t));
        SourceFrame frame = find_line(table, function, offset);
        frame.name = text_at(table->names, cursor_u32(&in));
        offset = cursor_u32(&in);
        if (in.failed || offset >= function->size) {
            out->count = 0;
            return;
        }
        source_chain_add(out, frame);
    }
    source_chain_add(out, find_line(table, function, offset));
}

int32_t go_function_frame_bytes(const GoTable *table, const GoFunction *function,
                                uint64_t elf_address)
{
    return find_value(table, function->frame_sizes, elf_address - function->address).value;
}

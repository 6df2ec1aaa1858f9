#include "symbolizer/dwarf/line-table.h"

#include <dwarf.h>

#include "common/base/buffer.h"
#include "common/base/sort.h"

typedef struct Header {
    unsigned version;
    size_t offset_bytes;
    uint8_t instruction_bytes;
    int8_t line_base;
    uint8_t line_range;
    uint8_t opcode_base;
    const uint8_t *operand_counts;
    Cursor files;
    Cursor program;
} Header;

static uint8_t take_byte(Cursor *in)
{
    const uint8_t *byte = cursor_take(in, 1);
    return in->failed ? 0 : *byte;
}

static uint64_t take_uleb128(Cursor *in)
{
    return cursor_number(in, UINT64_MAX);
}

static uint64_t take_sleb128(Cursor *in)
{
    size_t before = in->left;
    uint64_t value = take_uleb128(in);
    size_t bits = 7 * (before - in->left);
    return bits > 0 && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

uint64_t line_table_size(const DwarfFile *file, uint64_t offset)
{
    Cursor section = cursor_from(file->sections[DEBUG_LINE].bytes, offset);
    size_t left_before = section.left;
    uint64_t size = cursor_u32(&section);
    cursor_take(&section, size == DWARF3_LENGTH_64_BIT ? cursor_u64(&section) : size);
    return section.failed ? 0 : left_before - section.left;
}

/* One byte of the program can make a row. */
size_t line_table_estimate(const DwarfFile *file, uint64_t offset)
{
    return line_table_size(file, offset) * sizeof(LineRow);
}

static bool read_header(const DwarfFile *file, uint64_t offset, Header *out)
{
    Cursor section = cursor_from(file->sections[DEBUG_LINE].bytes, offset);
    uint64_t size = cursor_u32(&section);
    out->offset_bytes = size == DWARF3_LENGTH_64_BIT ? 8 : 4;
    out->program = cursor_part(&section, out->offset_bytes == 8 ? cursor_u64(&section) : size);
    out->version = (unsigned)cursor_unsigned(&out->program, 2);
    if (out->version >= 5)
        cursor_take(&out->program, 2); /* the sizes of addresses and segments */

    Cursor in = cursor_part(&out->program, cursor_unsigned(&out->program, out->offset_bytes));
    out->instruction_bytes = take_byte(&in);
    cursor_take(&in, out->version >= 4 ? 2 : 1); /* operations in an instruction, is_stmt */
    out->line_base = (int8_t)take_byte(&in);
    out->line_range = take_byte(&in);
    out->opcode_base = take_byte(&in);
    out->operand_counts = cursor_take(&in, out->opcode_base - 1);
    out->files = in;
    return !in.failed && out->version >= 2 && out->version <= 5 && out->line_range > 0;
}

/* The registers of DWARF's line machine, and the sequence that it is writing. */
typedef struct Machine {
    LineTable *table;
    AddressRange code;
    uint64_t address;
    uint32_t file, line;
    uint64_t sequence_start;
    size_t first_row;
} Machine;

/* Of rows at one address the last counts, and a row that changes nothing is left out. */
static int add_row(Machine *machine)
{
    LineTable *table = machine->table;
    if (table->rows.count == machine->first_row)
        machine->sequence_start = machine->address;
    LineRow row = {(uint32_t)(machine->address - machine->sequence_start), machine->file,
                   machine->line};
    if (table->rows.count > machine->first_row &&
        table->rows.items[table->rows.count - 1].offset == row.offset)
        table->rows.count--;
    if (table->rows.count > machine->first_row) {
        const LineRow *last = &table->rows.items[table->rows.count - 1];
        if (last->file == row.file && last->line == row.line)
            return 0;
    }
    return VEC_PUSH(&table->rows, row);
}

static int end_sequence(Machine *machine)
{
    LineTable *table = machine->table;
    if (table->rows.count > machine->first_row &&
        range_has(machine->code, machine->sequence_start)) {
        TRY(spans_add(&table->sequences, machine->sequence_start, machine->address,
                      (uint32_t)table->first_rows.count));
        TRY(VEC_PUSH(&table->first_rows, (uint32_t)machine->first_row));
        machine->first_row = table->rows.count;
    }
    table->rows.count = machine->first_row;
    machine->address = 0;
    machine->file = machine->line = 1;
    return 0;
}

static int run_extended(Machine *machine, Cursor operation)
{
    uint8_t opcode = take_byte(&operation);
    if (opcode == DW_LNE_set_address)
        machine->address = cursor_unsigned(&operation, operation.left);
    return opcode == DW_LNE_end_sequence ? end_sequence(machine) : 0;
}

static int run_standard(Machine *machine, Header *header, uint8_t opcode)
{
    Cursor *in = &header->program;
    switch (opcode) {
    case DW_LNS_copy:
        return add_row(machine);
    case DW_LNS_advance_pc:
        machine->address += take_uleb128(in) * header->instruction_bytes;
        return 0;
    case DW_LNS_advance_line:
        machine->line += (uint32_t)take_sleb128(in);
        return 0;
    case DW_LNS_set_file:
        machine->file = (uint32_t)take_uleb128(in);
        return 0;
    case DW_LNS_const_add_pc:
        machine->address +=
            (UINT8_MAX - header->opcode_base) / header->line_range * header->instruction_bytes;
        return 0;
    case DW_LNS_fixed_advance_pc:
        machine->address += cursor_unsigned(in, 2);
        return 0;
    default:
        for (unsigned i = 0; i < header->operand_counts[opcode - 1]; i++)
            take_uleb128(in);
        return 0;
    }
}

static int run_one(Machine *machine, Header *header)
{
    uint8_t opcode = take_byte(&header->program);
    if (opcode == 0)
        return run_extended(machine, cursor_blob(&header->program));
    if (opcode < header->opcode_base)
        return run_standard(machine, header, opcode);
    int special = opcode - header->opcode_base;
    machine->address += special / header->line_range * header->instruction_bytes;
    machine->line += header->line_base + special % header->line_range;
    return add_row(machine);
}

int line_table_read(LineTable *table, const DwarfFile *file, uint64_t offset, AddressRange code)
{
    Header header;
    if (!read_header(file, offset, &header)) {
        table->is_damaged = offset != NO_LINE_TABLE;
        return 0;
    }
    Machine machine = {.table = table, .code = code, .file = 1, .line = 1};
    while (header.program.left > 0)
        TRY(run_one(&machine, &header));
    table->is_damaged = header.program.failed || table->rows.count > machine.first_row;
    table->rows.count = machine.first_row;
    TRY(VEC_PUSH(&table->first_rows, (uint32_t)table->rows.count));
    VEC_SHRINK(&table->rows);
    return spans_sort(&table->sequences);
}

const LineRow *line_table_find(const LineTable *table, uint64_t elf_address)
{
    const Span *sequence = spans_find(&table->sequences, elf_address);
    if (!sequence)
        return NULL;
    size_t first = table->first_rows.items[sequence->value];
    size_t count = table->first_rows.items[sequence->value + 1] - first;
    const LineRow *rows = table->rows.items + first;
    size_t rank = PARTITION_POINT(i, count, rows[i].offset <= elf_address - sequence->start);
    return &rows[rank > 0 ? rank - 1 : 0];
}

void line_table_deinit(LineTable *table)
{
    VEC_DEINIT(&table->sequences);
    VEC_DEINIT(&table->first_rows);
    VEC_DEINIT(&table->rows);
}

size_t line_table_bytes(const LineTable *table)
{
    return VEC_BYTES(&table->sequences) + VEC_BYTES(&table->first_rows) + VEC_BYTES(&table->rows);
}

/* Reads the lists of directories and files. */
typedef struct FileTableReader {
    Cursor in;
    size_t offset_bytes;
    const DwarfFile *file, *alt;
} FileTableReader;

static const char *take_text_from(FileTableReader *reader, Cursor section)
{
    uint64_t offset = cursor_unsigned(&reader->in, reader->offset_bytes);
    Cursor text = cursor_from(cursor_of(section.next, section.left), offset);
    return cursor_c_string(&text);
}

/* A string goes to `name`, and a number to `directory`. */
static LineFile take_value(FileTableReader *reader, uint64_t form)
{
    Cursor *in = &reader->in;
    switch (form) {
    case DW_FORM_string:
        return (LineFile){.name = cursor_c_string(in)};
    case DW_FORM_line_strp:
        return (LineFile){.name =
                              take_text_from(reader, reader->file->sections[DEBUG_LINE_STR].bytes)};
    case DW_FORM_strp:
        return (LineFile){.name = take_text_from(reader, reader->file->sections[DEBUG_STR].bytes)};
    case DW_FORM_GNU_strp_alt:
        return (LineFile){.name = take_text_from(reader, reader->alt->sections[DEBUG_STR].bytes)};
    case DW_FORM_udata:
        return (LineFile){.directory = take_uleb128(in)};
    case DW_FORM_data1:
        return (LineFile){.directory = cursor_unsigned(in, 1)};
    case DW_FORM_data2:
        return (LineFile){.directory = cursor_unsigned(in, 2)};
    case DW_FORM_data4:
        return (LineFile){.directory = cursor_unsigned(in, 4)};
    case DW_FORM_data8:
        return (LineFile){.directory = cursor_unsigned(in, 8)};
    case DW_FORM_data16:
    case DW_FORM_block:
        cursor_take(in, form == DW_FORM_block ? take_uleb128(in) : 16);
        return (LineFile){0};
    default:
        cursor_fail(in);
        return (LineFile){0};
    }
}

static int read_dwarf5_entries(FileTableReader *reader, LineFileList *out)
{
    unsigned field_count = take_byte(&reader->in);
    Cursor formats = reader->in;
    for (unsigned i = 0; i < 2 * field_count; i++)
        take_uleb128(&reader->in);

    for (uint64_t left = cursor_number(&reader->in, reader->in.left); left > 0; left--) {
        LineFile entry = {.name = ""};
        Cursor format = formats;
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t content = take_uleb128(&format);
            LineFile value = take_value(reader, take_uleb128(&format));
            if (content == DW_LNCT_path && value.name)
                entry.name = value.name;
            if (content == DW_LNCT_directory_index)
                entry.directory = value.directory;
        }
        if (reader->in.failed)
            break;
        TRY(VEC_PUSH(out, entry));
    }
    return 0;
}

/* Before DWARF 5, both lists count from 1. */
static int read_dwarf4_files(Cursor *in, LineFiles *files)
{
    TRY(VEC_PUSH(&files->directories, (LineFile){.name = files->comp_dir}));
    for (const char *name; (name = cursor_c_string(in))[0];)
        TRY(VEC_PUSH(&files->directories, (LineFile){.name = name}));
    TRY(VEC_PUSH(&files->files, (LineFile){.name = ""}));
    for (const char *name; (name = cursor_c_string(in))[0];) {
        TRY(VEC_PUSH(&files->files, (LineFile){.name = name, .directory = take_uleb128(in)}));
        take_uleb128(in); /* the date */
        take_uleb128(in); /* the size */
    }
    files->is_damaged = in->failed;
    return 0;
}

int line_files_read(LineFiles *files, const DwarfFile *file, const DwarfFile *alt, uint64_t offset,
                    const char *comp_dir)
{
    Header header;
    files->comp_dir = comp_dir ? comp_dir : "";
    if (!read_header(file, offset, &header))
        return 0;
    if (header.version < 5)
        return read_dwarf4_files(&header.files, files);
    FileTableReader reader = {header.files, header.offset_bytes, file, alt};
    TRY(read_dwarf5_entries(&reader, &files->directories));
    TRY(read_dwarf5_entries(&reader, &files->files));
    files->is_damaged = reader.in.failed;
    return 0;
}

static void append_to_path(Buffer *path, const char *part)
{
    if (part[0] == '/')
        buffer_truncate(path, 0);
    while (part[0] == '.' && part[1] == '/' && path->size > 0)
        part += 2;
    if (path->size > 0 && part[0] && path->data[path->size - 1] != '/')
        buffer_append_byte(path, '/');
    buffer_append_text(path, part);
}

int line_files_path(LineFiles *files, uint64_t number, Strings *strings)
{
    if (number >= files->files.count || !files->files.items[number].name[0])
        return 0;
    LineFile *file = &files->files.items[number];
    if (file->path != 0)
        return (int)file->path;

    /* Directory 0 is the compilation directory, and the others are relative to it. */
    CLEANUP(buffer_deinit) Buffer path = {0};
    append_to_path(&path, files->directories.count > 0 && files->directories.items[0].name[0]
                              ? files->directories.items[0].name
                              : files->comp_dir);
    if (file->directory > 0 && file->directory < files->directories.count)
        append_to_path(&path, files->directories.items[file->directory].name);
    append_to_path(&path, file->name);
    TRY(buffer_status(&path));
    file->path = TRY(strings_add(strings, path.data));
    return (int)file->path;
}

void line_files_deinit(LineFiles *files)
{
    VEC_DEINIT(&files->directories);
    VEC_DEINIT(&files->files);
}

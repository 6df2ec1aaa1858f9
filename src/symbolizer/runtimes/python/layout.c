#include "symbolizer/runtimes/python/layout.h"

#include "symbolizer/runtimes/symbols.h"

/* Since 3.13, _PyRuntime begins with a table of offsets for debuggers. These are words of it. */
typedef struct DebugOffsets {
    uint32_t interpreters, next_interpreter, first_state, next_state, frame, pthread, frame_owner;
} DebugOffsets;

enum { DEBUG_OFFSETS_FREE_THREADED = 2 };

typedef struct Version {
    PythonLayout layout;
    DebugOffsets debug; /* where there are these, they give `threads` and `frame.entry` */
} Version;

enum { OLDEST_MINOR = 9, NEWEST_MINOR = 15 };

/* clang-format off */
static const Version versions[NEWEST_MINOR - OLDEST_MINOR + 1] = {
    {.layout = {
        .minor = 9,
        .threads = {.interpreters = 32, .first_state = 8, .next_state = 8, .pthread = 176,
                    .frame = 24},
        .frame = {.previous = 24, .code = 32, .globals = 48, .position = 104,
                  .entries = PYTHON_ENTRIES_ALL},
        .function = {.code = 16, .globals = 24, .closure = 48, .dict = 72, .qualified_name = 104},
        .code = {.first_line = 40, .file = 104, .name = 112, .lines = 120, .size = 176},
        .str = {.ascii_data = 48, .wide_data = 72},
        .line_format = PYTHON_LINES_LNOTAB,
    }},
    {.layout = {
        .minor = 10,
        .threads = {.interpreters = 32, .first_state = 8, .next_state = 8, .pthread = 176,
                    .frame = 24, .cframe = 48, .previous_cframe = 8},
        .frame = {.previous = 24, .code = 32, .globals = 48, .position = 96,
                  .entries = PYTHON_ENTRIES_ALL},
        .function = {.code = 48, .globals = 16, .closure = 72, .dict = 88, .qualified_name = 40},
        .code = {.first_line = 40, .file = 104, .name = 112, .lines = 120, .size = 176},
        .str = {.ascii_data = 48, .wide_data = 72},
        .line_format = PYTHON_LINES_RANGES,
    }},
    {.layout = {
        .minor = 11,
        .threads = {.interpreters = 40, .first_state = 16, .next_state = 8, .pthread = 152,
                    .cframe = 56, .cframe_frame = 8, .previous_cframe = 16},
        .frame = {.previous = 48, .code = 32, .position = 56, .entries = PYTHON_ENTRIES_MARKED,
                  .entry = 68},
        .code = {.first_line = 72, .file = 112, .name = 128, .lines = 136, .size = 184},
        .str = {.ascii_data = 48, .wide_data = 72},
        .line_format = PYTHON_LINES_LOCATIONS,
    }},
    {.layout = {
        .minor = 12,
        .threads = {.interpreters = 40, .first_state = 72, .next_state = 8, .pthread = 136,
                    .cframe = 56},
        .frame = {.previous = 8, .position = 56, .entries = PYTHON_ENTRIES_SHIMS, .entry = 70},
        .code = {.first_line = 68, .version = 92, .file = 112, .name = 128, .lines = 136,
                 .size = 192},
        .str = {.ascii_data = 40, .wide_data = 56},
        .line_format = PYTHON_LINES_LOCATIONS,
    }},
    {.layout = {
        .minor = 13,
        .frame = {.previous = 8, .position = 56, .entries = PYTHON_ENTRIES_SHIMS},
        .code = {.first_line = 68, .version = 92, .file = 112, .name = 128, .lines = 136,
                 .size = 200},
        .str = {.ascii_data = 40, .wide_data = 56},
        .line_format = PYTHON_LINES_LOCATIONS,
    }, .debug = {5, 8, 9, 21, 23, 24, 33}},
    {.layout = {
        .minor = 14,
        .frame = {.previous = 8, .position = 56, .entries = PYTHON_ENTRIES_SHIMS},
        .code = {.first_line = 68, .version = 92, .file = 112, .name = 128, .lines = 136,
                 .size = 208},
        .str = {.ascii_data = 40, .wide_data = 56},
        .line_format = PYTHON_LINES_LOCATIONS,
    }, .debug = {5, 8, 9, 24, 26, 27, 36}},
    {.layout = {
        .minor = 15,
        .frame = {.previous = 8, .position = 56, .entries = PYTHON_ENTRIES_SHIMS},
        .code = {.first_line = 68, .version = 92, .file = 112, .name = 128, .lines = 136,
                 .size = 208},
        .str = {.ascii_data = 40, .wide_data = 56},
        .line_format = PYTHON_LINES_LOCATIONS,
    }, .debug = {5, 8, 9, 24, 26, 30, 44}},
};
/* clang-format on */

static Cursor bytes_of_export(const ElfFile *file, const char *name)
{
    uint64_t elf_address = runtime_find_export(file, name, NULL);
    return elf_address ? elf_file_bytes_from(file, elf_address) : cursor_of(NULL, 0);
}

/* Before 3.11 no variable holds the version, but each added functions to the stable ABI. */
static int find_minor(const ElfFile *file, Error *error)
{
    enum { LEVEL_CANDIDATE = 0xc };
    uint64_t version = cursor_element(bytes_of_export(file, "Py_Version"), 0, sizeof(uint32_t));
    if (version == 0 && runtime_find_export(file, "PyIter_Send", NULL))
        return 10;
    if (version == 0 && runtime_find_export(file, "PyFrame_GetCode", NULL))
        return 9;
    if (version == 0)
        return ERROR(error, -ENOTSUP, "this Python is older than 3.%d", OLDEST_MINOR);

    int major = (int)(version >> 24), minor = (uint8_t)(version >> 16);
    if (major != 3 || minor < OLDEST_MINOR || minor > NEWEST_MINOR)
        return ERROR(error, -ENOTSUP, "Python %d.%d is not among the known versions, 3.%d to 3.%d",
                     major, minor, OLDEST_MINOR, NEWEST_MINOR);
    if (((version >> 4) & 0xf) < LEVEL_CANDIDATE)
        return ERROR(error, -ENOTSUP, "this Python 3.%d is an alpha or a beta", minor);
    return minor;
}

/* Objects are longer without a GIL, and since 3.14 each thread specializes its own bytecode. */
static void adapt_to_free_threading(PythonLayout *layout)
{
    PythonCodeLayout *code = &layout->code;
    layout->header = 16;
    if (layout->minor >= 14) {
        code->thread_code = code->size;
        code->size += sizeof(uint64_t);
        layout->str.state_shift = 6;
    }
}

static uint32_t debug_offset(Cursor table, uint32_t word)
{
    return (uint32_t)cursor_element(table, word, sizeof(uint64_t));
}

static int apply_debug_offsets(PythonLayout *layout, const DebugOffsets *words, Cursor table)
{
    static const char cookie[8] = {'x', 'd', 'e', 'b', 'u', 'g', 'p', 'y'};
    if (table.left < sizeof(cookie) || memcmp(table.next, cookie, sizeof(cookie)) != 0)
        return -ENOTSUP;

    layout->threads = (PythonThreads){
        .interpreters = debug_offset(table, words->interpreters),
        .next_interpreter = debug_offset(table, words->next_interpreter),
        .first_state = debug_offset(table, words->first_state),
        .next_state = debug_offset(table, words->next_state),
        .frame = debug_offset(table, words->frame),
        .pthread = debug_offset(table, words->pthread),
    };
    layout->frame.entry = debug_offset(table, words->frame_owner);
    if (debug_offset(table, DEBUG_OFFSETS_FREE_THREADED))
        adapt_to_free_threading(layout);

    bool fits = layout->frame.entry > layout->frame.position &&
                layout->frame.entry < PYTHON_FRAME_WORDS * sizeof(uint64_t);
    return fits ? 0 : -ENOTSUP;
}

/* Where `struct pthread` has the thread's id. Only glibc has versioned symbols. */
static uint32_t find_tid_offset(const ElfFile *file)
{
    static const char prefix[] = "GLIBC_2.";
    Cursor names = elf_file_bytes_from(file, elf_file_dynamic_value(file, DT_STRTAB));
    size_t size = MIN(names.left, elf_file_dynamic_value(file, DT_STRSZ));
    bool is_glibc = size > 0 && memmem(names.next, size, prefix, strlen(prefix));
    if (file->header.e_machine == EM_AARCH64)
        return is_glibc ? 208 : 32;
    return is_glibc ? 720 : 48;
}

/* A fork of CPython, or a build with --with-trace-refs, has code objects of another size. */
static bool has_known_objects(const PythonLayout *layout, const ElfFile *file)
{
    Cursor field =
        cursor_from(bytes_of_export(file, "PyCode_Type"), layout->header + PYTHON_TYPE_BASIC_SIZE);
    return cursor_u64(&field) == layout->header + layout->code.size;
}

int python_layout_find(PythonLayout *out, const ElfFile *file, Error *error)
{
    uint16_t machine = file->header.e_machine;
    if (elf_file_is_32_bit(file) || (machine != EM_X86_64 && machine != EM_AARCH64))
        return ERROR(error, -ENOTSUP, "this Python is built for neither x86-64 nor arm64");

    const Version *version = &versions[TRY(find_minor(file, error)) - OLDEST_MINOR];
    PythonLayout layout = version->layout;
    int r = 0;
    if (version->debug.interpreters)
        r = apply_debug_offsets(&layout, &version->debug, bytes_of_export(file, "_PyRuntime"));
    if (r < 0 || !has_known_objects(&layout, file))
        return ERROR(error, -ENOTSUP, "this build of Python 3.%u has objects of an unknown layout",
                     layout.minor);

    layout.threads.interpreters += runtime_find_export(file, "_PyRuntime", NULL);
    layout.threads.tid = find_tid_offset(file);
    *out = layout;
    return 0;
}

static PythonField field_at(uint32_t offset, size_t size)
{
    uint64_t mask = UINT64_MAX >> (64 - 8 * size);
    return (PythonField){.word = offset / 8, .mask = mask << (offset % 8 * 8)};
}

static PythonTest byte_equals(uint32_t offset, uint64_t value)
{
    return (PythonTest){.field = field_at(offset, 1), .value = value << (offset % 8 * 8)};
}

static void plan_frames(const PythonFrameLayout *frame, PythonPlan *plan)
{
    enum { OWNED_BY_INTERPRETER = 3, REFERENCE_FLAGS = 7 };
    plan->frame_bytes = MAX(frame->position + (uint32_t)sizeof(uint32_t), frame->entry + 1);
    plan->previous = field_at(frame->previous, sizeof(uint64_t));
    plan->position = field_at(frame->position, sizeof(uint32_t));
    plan->function = field_at(frame->code, sizeof(uint64_t));
    plan->function.mask &= ~(uint64_t)REFERENCE_FLAGS;
    if (frame->globals)
        plan->globals = field_at(frame->globals, sizeof(uint64_t));
    plan->entries = frame->entries;
    if (frame->entries == PYTHON_ENTRIES_MARKED)
        plan->entry = byte_equals(frame->entry, true);
    if (frame->entries == PYTHON_ENTRIES_SHIMS)
        plan->entry = byte_equals(frame->entry, OWNED_BY_INTERPRETER);
}

static PythonText str_at(const PythonLayout *layout, uint32_t offset)
{
    return (PythonText){(uint8_t)(offset / 8), PYTHON_OBJECT_LENGTH,
                        (uint8_t)layout->str.ascii_data, (uint8_t)layout->str.wide_data};
}

static void plan_code_objects(const PythonLayout *layout, PythonPlan *plan)
{
    const PythonCodeLayout *code = &layout->code;
    uint32_t header = layout->header;
    plan->function_bytes = header + code->lines + sizeof(uint64_t);
    plan->tag_fields[0] = field_at(header + code->first_line, sizeof(uint32_t));
    plan->tag_fields[1] = field_at(header + code->name, sizeof(uint64_t));
    if (code->version) {
        plan->tag_fields[2] = field_at(header + code->version, sizeof(uint32_t));
    } else {
        plan->tag_texts[0] = str_at(layout, code->name);
        plan->tag_texts[1] = str_at(layout, code->file);
        plan->tag_texts[2] =
            (PythonText){(uint8_t)(code->lines / 8), PYTHON_OBJECT_LENGTH, PYTHON_BYTES_DATA, 0};
    }

    /* A call of a class may push a frame that checks what __init__ returns. It has no line. */
    if (layout->minor >= 13)
        plan->hidden.field = plan->tag_fields[0];
}

void python_layout_make_plan(const PythonLayout *layout, uint64_t load_bias, PythonPlan *out)
{
    *out = (PythonPlan){.threads = layout->threads};
    out->threads.interpreters += load_bias;
    plan_frames(&layout->frame, out);
    plan_code_objects(layout, out);
}

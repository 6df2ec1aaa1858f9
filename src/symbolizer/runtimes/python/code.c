#include "symbolizer/runtimes/python/code.h"

#include "common/runtime/python-walker.h"
#include "symbolizer/runtimes/python/qualified-name.h"
#include "symbolizer/runtimes/walk-read.h"

#define LINES_MAX_BYTES (256 * KIB) /* some 20,000 lines; a longer function gets none */
enum { THREAD_CODES_MAX = 1024 };
enum { UNIT_BYTES = 2 }; /* of bytecode */

/* A tag with a version says nothing of the strings, which last only as long as the object. */
static bool is_as_sampled(const PythonHeap *heap, const PythonPlan *plan, const ScriptKey *key)
{
    WalkThread thread = {.memory = heap->memory};
    PythonWalk walk = {0};
    return python_has_type(heap, key->function, "code") &&
           (!heap->layout->code.version || python_is_alive(heap, key->function)) &&
           python_read_function(plan, &thread, &walk, key->function) &&
           python_function_tag(plan, &thread, &walk) == key->tag;
}

/* Appends the line table, and then the file and the name, each with a NUL. */
static int read_texts(const PythonHeap *heap, const ScriptKey *key, Buffer *out, size_t *out_file,
                      size_t *out_name)
{
    const PythonCodeLayout *layout = &heap->layout->code;
    uint64_t object = key->function;
    int r =
        python_append_bytes(heap, python_word(heap, object, layout->lines), LINES_MAX_BYTES, out);
    if (r < 0 && r != -EFBIG)
        return r;
    *out_file = out->size;
    TRY(python_append_str(heap, python_word(heap, object, layout->file), out));
    buffer_append_byte(out, 0);
    *out_name = out->size;

    CLEANUP(buffer_deinit) Buffer name = {0};
    TRY(python_append_str(heap, python_word(heap, object, layout->name), &name));
    if (heap->layout->frame.globals)
        TRY(python_qualify_name(heap, object, key->code, &name));
    buffer_append(out, buffer_text(&name), name.size + 1);
    return buffer_status(out);
}

int python_code_new(PythonCode **out, const PythonHeap *heap, const PythonPlan *plan,
                    const ScriptKey *key)
{
    const PythonCodeLayout *layout = &heap->layout->code;
    uint64_t object = key->function;
    CLEANUP(buffer_deinit) Buffer texts = {0};
    size_t file = 0, name = 0;
    if (!is_as_sampled(heap, plan, key))
        return -ENOENT;
    int r = read_texts(heap, key, &texts, &file, &name);
    if (r < 0)
        return r == -ENOMEM ? r : -ENOENT;

    PythonCode code = {
        .address = object,
        .tag = key->tag,
        .first_line = (uint32_t)python_field(heap, object, layout->first_line, sizeof(uint32_t)),
        .bytecode_bytes = python_word(heap, object, PYTHON_OBJECT_LENGTH) * UNIT_BYTES,
    };

    if (runtime_memory_failure(heap->memory) == -EAGAIN)
        return -EAGAIN;

    /* It may have been freed after its own block was copied, and before those of its strings. */
    code.is_confirmed = !layout->version;
    if (!code.is_confirmed)
        runtime_memory_forget(heap->memory, object, plan->function_bytes);

    AUTO_FREE PythonCode *copy = TRY_ALLOC(malloc(sizeof(*copy)));
    code.texts = TRY_ALLOC(shared_bytes_get(&texts));
    const char *bytes = code.texts->data;
    code.lines = cursor_of(bytes, file);
    code.file = bytes + file;
    code.name = bytes + name;
    *copy = code;
    *out = TAKE(copy);
    return 0;
}

bool python_code_confirm(PythonCode *code, const PythonHeap *heap, const PythonPlan *plan,
                         const ScriptKey *key)
{
    if (!code->is_confirmed)
        code->is_confirmed =
            is_as_sampled(heap, plan, key) && runtime_memory_failure(heap->memory) != -EAGAIN;
    return code->is_confirmed;
}

void python_code_free(PythonCode *code)
{
    shared_bytes_unref(code->texts);
    free(code);
}

size_t python_code_bytes(const PythonCode *code)
{
    return sizeof(*code) + sizeof(*code->texts) + code->texts->size;
}

/*
 * The position is the low half of a pointer into the bytecode, or to the unit before it in a frame
 * that has yet to start.
 */
static bool find_offset(const PythonCode *code, uint64_t bytecode, uint32_t position, int64_t *out)
{
    int64_t offset = (int32_t)(position - (uint32_t)bytecode);
    if (offset < -UNIT_BYTES || (offset >= 0 && (uint64_t)offset >= code->bytecode_bytes))
        return false;
    *out = offset;
    return true;
}

static bool find_offset_in_any_thread(const PythonCode *code, const PythonHeap *heap,
                                      uint32_t position, int64_t *out)
{
    const PythonLayout *layout = heap->layout;
    if (find_offset(code, code->address + layout->header + layout->code.size, position, out))
        return true;
    if (!layout->code.thread_code)
        return false;

    uint64_t array = python_word(heap, code->address, layout->code.thread_code);
    uint64_t count = runtime_memory_word(heap->memory, array);
    for (uint64_t i = 1; i <= MIN(count, (uint64_t)THREAD_CODES_MAX); i++) {
        uint64_t bytecode = runtime_memory_word(heap->memory, array + i * sizeof(uint64_t));
        if (bytecode && find_offset(code, bytecode, position, out))
            return true;
    }
    return false;
}

uint32_t python_code_line(const PythonCode *code, const PythonHeap *heap, uint32_t position)
{
    PythonLineFormat format = heap->layout->line_format;
    int64_t offset = (int32_t)position;
    if (format == PYTHON_LINES_RANGES)
        offset *= UNIT_BYTES;
    if (format == PYTHON_LINES_LOCATIONS &&
        !find_offset_in_any_thread(code, heap, position, &offset))
        return 0;
    return offset < 0 ? code->first_line
                      : python_find_line(format, code->lines, code->first_line, (uint64_t)offset);
}

/*
 * A Method leads to its ConstMethod, which is followed by the bytecodes and the line numbers. That
 * leads to the class's ConstantPool, which is followed by its entries, and on to the Klass.
 */
#include "symbolizer/runtimes/java/methods.h"

#include "symbolizer/runtimes/java/stream.h"

enum { HAS_LINE_TABLE = 1 };                /* among a ConstMethod's flags */
enum { LINES_END = 0, LINES_ESCAPE = 255 }; /* any other byte holds two small steps */
enum { LINE_STEP_BITS = 3 };
enum { LINES_MAX = 65535 }; /* a class file has no more */

static int append_symbol(const Vm *vm, uint64_t symbol, Buffer *out)
{
    size_t start = out->size, length = vm_u16(vm, symbol + vm->structs->symbol.length);
    length = MIN(length, (size_t)SCRIPT_TEXT_MAX_BYTES);
    int r = runtime_memory_append(vm->memory, symbol + vm->structs->symbol.body, length, out);
    if (r == -ENOMEM)
        return r;
    return r == 0 && length > 0 && !memchr(out->data + start, '\0', length) ? 0 : -ENOENT;
}

static uint64_t pool_entry(const Vm *vm, uint64_t pool, uint16_t index)
{
    if (index == 0 || index >= vm_u32(vm, pool + vm->structs->pool.length))
        return 0;
    return vm_word(vm, pool + vm->structs->pool.bytes + index * sizeof(uint64_t));
}

/* A hidden class has its address in its name, and until Java 21 a lambda's has a serial number. */
static void drop_what_varies(Buffer *name)
{
    const char *lambda = strstr(name->data, "$$Lambda");
    const char *end = lambda ? lambda + strlen("$$Lambda") : strstr(name->data, "+0x");
    if (end)
        buffer_truncate(name, (size_t)(end - name->data));
}

/* `method->name` holds the class as a path, whose folder is that of the file. */
static int read_file(const Vm *vm, uint64_t pool, Method *method)
{
    const VmStructs *s = vm->structs;
    uint16_t index = s->pool.source_file_index
                         ? vm_u16(vm, pool + s->pool.source_file_index)
                         : vm_u16(vm, method->klass + s->klass.source_file_index);
    const char *path = method->name.data, *slash = strrchr(path, '/');
    if (slash)
        buffer_append(&method->file, path, (size_t)(slash + 1 - path));
    int r = append_symbol(vm, pool_entry(vm, pool, index), &method->file);
    if (r < 0)
        buffer_truncate(&method->file, 0);
    return r == -ENOMEM ? r : 0;
}

int method_read(const Vm *vm, uint64_t runtime_address, Method *out)
{
    const VmStructs *s = vm->structs;
    uint64_t constant = vm_word(vm, runtime_address + s->method.const_method);
    uint64_t pool = vm_word(vm, constant + s->const_method.constants);
    *out = (Method){.klass = vm_word(vm, pool + s->pool.holder)};
    /* A class that an agent has redefined has a new pool, while its old methods may still run. */
    uint64_t current_pool = vm_word(vm, out->klass + s->klass.constants);
    if (out->klass == 0 || vm_word(vm, current_pool + s->pool.holder) != out->klass)
        return -ENOENT;

    out->bytecodes.start = constant + s->const_method.bytes;
    out->bytecodes.end = out->bytecodes.start + vm_u16(vm, constant + s->const_method.code_size);
    uint64_t words = vm_u32(vm, constant + s->const_method.size);
    if (vm_u8(vm, constant + s->const_method.flags) & HAS_LINE_TABLE)
        out->line_table = (AddressRange){out->bytecodes.end, constant + words * sizeof(uint64_t)};

    TRY(append_symbol(vm, vm_word(vm, out->klass + s->klass.name), &out->name));
    drop_what_varies(&out->name);
    TRY(read_file(vm, current_pool, out));
    for (char *slash = out->name.data; (slash = strchr(slash, '/'));)
        *slash = '.';
    out->class_name_bytes = out->name.size;
    buffer_append_byte(&out->name, '.');
    uint16_t name_index = vm_u16(vm, constant + s->const_method.name_index);
    return append_symbol(vm, pool_entry(vm, pool, name_index), &out->name);
}

void method_deinit(Method *method)
{
    buffer_deinit(&method->name);
    buffer_deinit(&method->file);
}

typedef struct LineStart {
    uint32_t bci, line;
} LineStart;

static bool next_line(Stream *stream, LineStart *start)
{
    uint8_t byte = stream_byte(stream);
    if (byte == LINES_ESCAPE) {
        start->bci += stream_difference(stream);
        start->line += stream_difference(stream);
    } else {
        start->bci += byte >> LINE_STEP_BITS;
        start->line += byte & ((1U << LINE_STEP_BITS) - 1);
    }
    return byte != LINES_END;
}

/* The table is in no order. A bytecode has the line that starts nearest before it. */
ScriptFunction method_function(const Vm *vm, const Method *method, uint32_t bci)
{
    ScriptFunction function = {.name = buffer_text(&method->name), .file = method->file.data};
    Stream stream = {vm, method->line_table.start};
    LineStart start = {0}, best = {0};
    for (unsigned i = 0;
         i < LINES_MAX && stream.next < method->line_table.end && next_line(&stream, &start); i++) {
        if (start.bci == 0 && function.first_line == 0)
            function.first_line = start.line;
        if (start.bci <= bci && start.bci >= best.bci)
            best = start;
    }
    function.line = bci == BCI_UNKNOWN ? 0 : best.line;
    return function;
}
